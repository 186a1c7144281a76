//! The flags that name a store.

use std::path::PathBuf;
use std::sync::Arc;

use super::Failure;
use crate::api::{Fleet, Mac, Server, Uuid};
use crate::store::{self, Location, Store};
use crate::text::list;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Store")]
pub struct StoreArgs {
    /// Folder for the embedded store, boot files and downloads
    #[arg(
        long,
        value_name = "DIR",
        env = "IRONWAKE_DATA_DIR",
        default_value = "ironwake-data"
    )]
    pub data_dir: PathBuf,
    /// Use this Kubernetes cluster as the store
    #[arg(long, value_name = "FILE", env = "IRONWAKE_KUBECONFIG")]
    pub kubeconfig: Option<PathBuf>,
    /// Use the Kubernetes cluster that this pod runs in as the store
    #[arg(long, env = "IRONWAKE_IN_CLUSTER", conflicts_with = "kubeconfig")]
    pub in_cluster: bool,
}

impl StoreArgs {
    pub fn location(&self) -> Location {
        match &self.kubeconfig {
            Some(file) => Location::Kubeconfig(file.clone()),
            None if self.in_cluster => Location::InCluster,
            None => Location::Embedded(self.data_dir.clone()),
        }
    }

    pub async fn connect(&self) -> Result<Arc<dyn Store>, Failure> {
        Ok(store::connect(&self.location()).await?)
    }
}

/// The one Server that an operator means: by name, hostname, MAC or the start of its name.
pub fn find_server<'a>(fleet: &'a Fleet, wanted: &str) -> Result<&'a Arc<Server>, Failure> {
    let name = Uuid::parse(wanted).map_or_else(|| wanted.to_lowercase(), |uuid| uuid.to_string());
    if let Some(server) = fleet.servers.get(wanted).or(fleet.servers.get(&name)) {
        return Ok(server);
    }
    let mac = Mac::parse(wanted);
    let found: Vec<&Arc<Server>> = (fleet.servers.values())
        .filter(|server| {
            server.name().starts_with(&name)
                || server.spec.hostname.eq_ignore_ascii_case(wanted)
                || server.macs().any(|own| Some(own) == mac)
        })
        .collect();
    match found.as_slice() {
        [server] if !wanted.is_empty() => Ok(server),
        [] | [_] => Err(Failure::Refused(format!(
            "no Server has the name, hostname or MAC {wanted:?}; `ironwake get servers` lists them"
        ))),
        _ => Err(Failure::Refused(format!(
            "{wanted:?} could be any of {}; give the whole name",
            list(found.iter().take(10).map(|server| server.name()))
        ))),
    }
}
