//! Reads and writes single objects of a running site, on either store.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use ironwake_api::{Key, Kind};
use ironwake_lab::cluster_api::minimal_crd;
use ironwake_store::{Location, Store};
use ironwake_storm::Site;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

const AT_ONCE: usize = 32;

pub struct Client {
    store: Arc<dyn Store>,
    runtime: Runtime,
}

pub fn install_cluster_api(site: &Site) {
    if let Some(api) = &site.api {
        let crds = [
            minimal_crd("Cluster", "clusters"),
            minimal_crd("Machine", "machines"),
        ];
        let list = json!({"apiVersion": "v1", "kind": "List", "items": crds});
        api.install_crds(site.folder.write("cluster-api.json", list.to_string()));
    }
}

impl Client {
    pub fn of(site: &Site) -> Self {
        #[expect(deprecated, reason = "the workspace builds no other provider")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let location = match &site.api {
            Some(api) => Location::Kubeconfig(api.kubeconfig().to_owned()),
            None => Location::Embedded(site.data_dir.clone()),
        };
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("cannot start a runtime");
        let store = runtime.block_on(ironwake_store::connect(&location));
        Self {
            store: store.expect("cannot reach the store"),
            runtime,
        }
    }

    pub fn get(&self, key: &Key) -> Value {
        self.runtime
            .block_on(self.store.get(key))
            .expect("cannot read")
            .unwrap_or_default()
    }

    pub fn patch(&self, key: &Key, patch: Value) {
        self.runtime
            .block_on(self.store.patch(key, patch))
            .expect("cannot write");
    }

    /// With their Cluster and Machines, as Cluster API would make them.
    pub fn create_metal_machines(&self, count: u32) {
        let (store, cluster) = (&self.store, Kind::Cluster.key("", "main"));
        let create = |number: u32| async move {
            let name = format!("node-{number}");
            let spec = json!({"bootstrap": {"dataSecretName": "base"}});
            let machine = store
                .create(&Kind::Machine.key("", &name), json!({"spec": spec}))
                .await?;
            let owner = json!({"apiVersion": Kind::Machine.api_version(), "kind": "Machine", "name": name, "uid": machine["metadata"]["uid"]});
            let claim = json!({
                "metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "main"}, "ownerReferences": [owner]},
                "spec": {"serverClassRef": {"name": "workers"}},
            });
            store
                .create(&Kind::MetalMachine.key("", &name), claim)
                .await
                .map(drop)
        };
        let all = async {
            store.create(&cluster, json!({"spec": {}})).await?;
            let status = json!({"status": {"initialization": {"infrastructureProvisioned": true}}});
            store.patch_status(&cluster, status).await?;
            futures::stream::iter(0..count)
                .map(create)
                .buffer_unordered(AT_ONCE)
                .try_collect::<()>()
                .await
        };
        self.runtime
            .block_on(all)
            .expect("cannot create the MetalMachines");
    }
}
