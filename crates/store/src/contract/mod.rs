//! The contract of [`Store`]: every case runs on every way to a store.
//!
//! The Kubernetes cases share one real API server, so each keeps to objects named after itself.
//! They run as the ServiceAccount of `deploy/rbac.yaml`, which proves that the role suffices.

mod agreement;
mod cluster;
mod outage;
mod watches;
mod workload;
mod writes;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ironwake_api::{Key, Kind};
use ironwake_lab::{KubeApi, Scratch, repository, wait_until};
use serde_json::{Value, json};

use super::{Location, Store, connect, open_for_serving};

const PATIENCE: Duration = Duration::from_secs(120);

macro_rules! contract {
    ($($module:ident::$case:ident),* $(,)?) => {$(
        mod $case {
            contract!(@on $module::$case: served, socket, file, kubernetes);
        }
    )*};
    (@on $module:ident::$case:ident: $($way:ident),*) => {$(
        #[tokio::test]
        async fn $way() {
            let subject = super::Subject::$way(stringify!($case)).await;
            super::$module::$case(&subject).await;
        }
    )*};
}

contract![
    writes::a_created_object_is_stamped_and_found,
    writes::an_absent_object_is_not_found,
    writes::only_a_change_advances_the_version,
    writes::a_stale_version_conflicts,
    writes::racing_writers_lose_no_update,
    writes::one_of_racing_creators_wins,
    writes::status_is_apart_from_spec,
    writes::finalizers_hold_a_deletion,
    writes::a_deletion_keeps_its_preconditions,
    writes::identity_cannot_be_patched,
    writes::a_free_form_value_is_kept,
    writes::namespaces_keep_objects_apart,
    writes::a_secret_is_folded_and_never_quoted,
    writes::an_oversized_object_is_refused,
    watches::a_watch_lists_and_then_follows,
    watches::the_index_reads_its_own_writes,
    watches::the_index_learns_of_other_writers,
];

/// A store for one case.
struct Subject {
    store: Arc<dyn Store>,
    /// Starts the name of each object of the case.
    prefix: String,
    _server: Option<Arc<dyn Store>>,
    _folder: Option<Scratch>,
}

impl Subject {
    fn new(case: &str, store: Arc<dyn Store>) -> Self {
        Self {
            store,
            prefix: case.replace('_', "-") + ".",
            _server: None,
            _folder: None,
        }
    }

    /// The embedded store within `serve`.
    async fn served(case: &str) -> Self {
        let folder = Scratch::new("store");
        let store = open_for_serving(&embedded(&folder)).await.unwrap();
        Self {
            _folder: Some(folder),
            ..Self::new(case, store)
        }
    }

    /// A command while `serve` runs.
    async fn socket(case: &str) -> Self {
        let mut subject = Self::file(case).await;
        let location = embedded(subject._folder.as_ref().unwrap());
        subject._server = Some(open_for_serving(&location).await.unwrap());
        subject
    }

    /// A command while it does not.
    async fn file(case: &str) -> Self {
        let folder = Scratch::new("store");
        let store = connect(&embedded(&folder)).await.unwrap();
        Self {
            _folder: Some(folder),
            ..Self::new(case, store)
        }
    }

    async fn kubernetes(case: &str) -> Self {
        let location = Location::Kubeconfig(CLUSTER.1.clone());
        Self::new(case, open_for_serving(&location).await.unwrap())
    }

    fn key(&self, kind: Kind, name: &str) -> Key {
        kind.named(&format!("{}{name}", self.prefix))
    }

    async fn create_server(&self, name: &str) -> (Key, Value) {
        let key = self.key(Kind::Server, name);
        let created = self.store.create(&key, hostname("first")).await.unwrap();
        (key, created)
    }

    async fn get(&self, key: &Key) -> Option<Value> {
        self.store.get(key).await.unwrap()
    }
}

fn embedded(folder: &Scratch) -> Location {
    Location::Embedded(folder.join("data"))
}

fn hostname(name: &str) -> Value {
    json!({"spec": {"hostname": name}})
}

/// The shared API server, and the kubeconfig of `serve`.
static CLUSTER: LazyLock<(KubeApi, std::path::PathBuf)> = LazyLock::new(|| {
    let api = KubeApi::start();
    api.install_crds(repository().join("crds"));
    let rbac = std::fs::read_to_string(repository().join("deploy/rbac.yaml")).unwrap();
    api.apply(&rbac).success();
    wait_until("the role is in force", PATIENCE, || {
        cluster::serve_may(&api, "watch", "servers")
    });
    let kubeconfig = api.kubeconfig_for_service_account("ironwake-system", "ironwake");
    (api, kubeconfig)
});

/// Lets the runtime work until `holds`.
async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let outcome = tokio::time::timeout(PATIENCE, wait).await;
    assert!(outcome.is_ok(), "gave up waiting until {what}");
}

/// Asserts that a call failed in this way.
macro_rules! assert_fails {
    ($call:expr, $variant:ident) => {{
        let outcome = $call.await;
        let is_expected = matches!(outcome, Err(crate::Error::$variant { .. }));
        assert!(is_expected, "not {}: {outcome:?}", stringify!($variant));
    }};
}
use assert_fails;
