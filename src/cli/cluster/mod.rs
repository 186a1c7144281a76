//! The commands that work on one TalosCluster.

pub mod access;
pub mod etcd;
pub mod wait;

use std::sync::Arc;

use ironwake_api::{ClusterSecret, Key, Kind, Secret, Sensitive, TalosCluster};
use ironwake_store::Store;

use super::selection::Namespace;
use super::{Failure, StoreArgs};

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The TalosCluster's name
    name: String,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    store: StoreArgs,
}

impl ClusterArgs {
    fn key(&self) -> Key {
        Kind::TalosCluster.key(&self.namespace.namespace, &self.name)
    }

    async fn open(&self) -> Result<(Arc<dyn Store>, TalosCluster), Failure> {
        let store = self.store.connect().await?;
        let cluster = self.read(&*store).await?;
        Ok((store, cluster))
    }

    async fn read(&self, store: &dyn Store) -> Result<TalosCluster, Failure> {
        let key = self.key();
        let missing = || {
            Failure::Refused(format!(
                "{key} does not exist; `ironwake get talosclusters` lists them"
            ))
        };
        store.read(&key).await?.ok_or_else(missing)
    }
}

async fn secret_text(
    store: &dyn Store,
    cluster: &TalosCluster,
    purpose: ClusterSecret,
) -> Result<Sensitive, Failure> {
    let key = cluster.secret(purpose);
    let secret = store
        .read::<Secret>(&key)
        .await?
        .filter(|it| cluster.has_made(&it.metadata));
    let secret = secret.ok_or_else(|| {
        Failure::Refused(format!(
            "{key} has not been made yet; `ironwake wait {}` says why",
            cluster.name()
        ))
    })?;
    secret.text(purpose.entry()).map_err(Failure::Refused)
}
