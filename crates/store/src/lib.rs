//! One narrow interface to where objects live, with Kubernetes' semantics on every back end.
//!
//! Objects cross it as JSON and are changed by merge patches, so fields that this release does not
//! know survive. Every read here is uncached; the index is the cache.

#[cfg(test)]
mod contract;
pub mod election;
mod embedded;
mod feed;
mod index;
mod kubernetes;
mod listing;
pub mod manifest;
pub mod memory;
pub mod packed;
mod request;
mod retry;
mod sharing;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use ironwake_api::{Key, Kind, Resource};
use ironwake_fleet::Fleet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use embedded::EmbeddedClient;
pub use feed::{Feed, Feeds};
pub use index::{Currency, Index, Moment};
pub use kubernetes::leases::Leases;
pub use kubernetes::{Context, Kubernetes, Right, Verb, Workload};
pub use listing::Listing;
pub use request::drop_nulls_in_lists;
pub use retry::Retry;
pub use sharing::{PerKey, SharedRead};

#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Value>, Error>;

    /// Every object of a kind, in all namespaces.
    async fn list(&self, kind: Kind) -> Result<Vec<Value>, Error>;

    /// The same, in a fraction of the memory.
    async fn listing(&self, kind: Kind) -> Result<Listing, Error> {
        Ok(Listing::from_iter(self.list(kind).await?))
    }

    /// Every object of a kind with its metadata alone, where that costs less than a list.
    async fn heads(&self, _kind: Kind) -> Result<Option<Vec<Value>>, Error> {
        Ok(None)
    }

    /// A number that changes with every write to a kind, where the back end itself is at hand.
    fn edition(&self, _kind: Kind) -> Option<u64> {
        None
    }

    /// Fails if the object exists. Status is dropped.
    async fn create(&self, key: &Key, object: Value) -> Result<Value, Error>;

    /// Applies a JSON merge patch to everything but status. A `metadata.resourceVersion` in the
    /// patch makes it a compare-and-swap.
    async fn patch(&self, key: &Key, patch: Value) -> Result<Value, Error>;

    /// The same, for status alone.
    async fn patch_status(&self, key: &Key, patch: Value) -> Result<Value, Error>;

    /// An object with finalizers is only marked, and goes when the last one is removed.
    async fn delete(&self, key: &Key, only_if: Precondition) -> Result<(), Error>;

    /// Starts with [`Change::Listed`], and lists again whenever it has lost its place.
    fn watch(&self, kind: Kind) -> BoxStream<'static, Result<Change, Error>>;

    /// Records a Kubernetes event, where the back end has them.
    async fn notify(&self, notice: Notice) -> Result<(), Error>;

    /// Creates a namespace if the back end needs that and lacks it.
    async fn ensure_namespace(&self, _name: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Whether the kind's CRD is being deleted, which deletes every object of the kind.
    async fn is_being_uninstalled(&self, _kind: Kind) -> Result<bool, Error> {
        Ok(false)
    }
}

impl dyn Store + '_ {
    pub async fn read<T: Resource>(&self, key: &Key) -> Result<Option<T>, Error> {
        let object = self.get(key).await?;
        object.map(|object| typed(key, &object)).transpose()
    }
}

pub fn typed<T: Resource>(key: &Key, object: &Value) -> Result<T, Error> {
    T::from_json(object).map_err(|error| Error::Invalid(key.clone(), error.to_string()))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Precondition {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    /// Every object of the kind. Any other is gone.
    Listed(Listing),
    Put(Value),
    /// The object as it last was.
    Deleted(Value),
}

/// Something that `kubectl describe` should show on an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub about: Key,
    pub uid: String,
    pub is_warning: bool,
    /// One word in CamelCase.
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    #[error("{0} does not exist")]
    NotFound(Key),
    #[error("{0} already exists")]
    AlreadyExists(Key),
    #[error("{0} was changed by someone else meanwhile; try again")]
    Conflict(Key),
    #[error("{0} is not valid: {1}")]
    Invalid(Key, String),
    /// The store cannot be used. The text names the cause and the fix.
    #[error("{0}")]
    Unavailable(String),
}

/// Which store the operator named.
#[derive(Clone, Debug)]
pub enum Location {
    /// The embedded file in this data folder.
    Embedded(PathBuf),
    Kubeconfig(PathBuf),
    Context(Context),
    InCluster,
}

impl Location {
    /// The namespace that kubectl would take where a call names none.
    pub fn namespace_of_context(&self) -> Option<String> {
        match self {
            Self::Context(context) => context.namespace(),
            _ => None,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Embedded(folder) => write!(out, "the data folder {}", folder.display()),
            Self::Kubeconfig(file) => write!(out, "the cluster of {}", file.display()),
            Self::Context(context) => write!(out, "the cluster of {context}"),
            Self::InCluster => out.write_str("this cluster"),
        }
    }
}

/// Opens a store for a command.
pub async fn connect(location: &Location) -> Result<Arc<dyn Store>, Error> {
    Ok(match reach(location).await? {
        BackEnd::Folder(folder) => Arc::new(EmbeddedClient::new(folder)),
        BackEnd::Cluster(cluster) => cluster,
    })
}

/// Opens a store for a command that writes manifests, of which older CRDs would drop parts.
pub async fn connect_for_applying(location: &Location) -> Result<Arc<dyn Store>, Error> {
    match reach(location).await? {
        BackEnd::Folder(folder) => Ok(Arc::new(EmbeddedClient::new(folder))),
        BackEnd::Cluster(cluster) => {
            cluster.check_crds_if_allowed().await?;
            Ok(cluster)
        }
    }
}

/// Opens a store for `serve`. An embedded one answers commands on its socket until it is dropped.
pub async fn open_for_serving(location: &Location) -> Result<Arc<dyn Store>, Error> {
    match reach(location).await? {
        BackEnd::Folder(folder) => Ok(embedded::serve(folder).await?),
        BackEnd::Cluster(cluster) => {
            cluster.check_crds().await?;
            Ok(cluster)
        }
    }
}

/// The Leases of a namespace, on a connection that no other call can hold up.
pub async fn leases(
    location: &Location,
    namespace: &str,
) -> Result<Option<Arc<dyn Leases>>, Error> {
    Ok(match reach(location).await? {
        BackEnd::Folder(_) => None,
        BackEnd::Cluster(cluster) => Some(Arc::new(kubernetes::leases::InNamespace {
            cluster: Arc::unwrap_or_clone(cluster),
            namespace: Kind::Secret.key(namespace, "").namespace,
        })),
    })
}

/// The cluster itself, for questions that only a cluster can answer.
pub async fn cluster(location: &Location) -> Result<Option<Arc<Kubernetes>>, Error> {
    Ok(match reach(location).await? {
        BackEnd::Folder(_) => None,
        BackEnd::Cluster(cluster) => Some(cluster),
    })
}

enum BackEnd<'a> {
    Folder(&'a Path),
    Cluster(Arc<Kubernetes>),
}

async fn reach(location: &Location) -> Result<BackEnd<'_>, Error> {
    let cluster = match location {
        Location::Embedded(folder) => return Ok(BackEnd::Folder(folder)),
        Location::Kubeconfig(file) => Kubernetes::from_kubeconfig(file).await?,
        Location::Context(context) => Kubernetes::from_context(context).await?,
        Location::InCluster => Kubernetes::in_cluster()?,
    };
    Ok(BackEnd::Cluster(Arc::new(cluster)))
}

/// Where the embedded store of a data folder is.
pub fn embedded_file(data_dir: &Path) -> PathBuf {
    embedded::Folder::new(data_dir).file()
}

/// An embedded store with no file behind it, for tests.
#[cfg(any(test, feature = "test-support"))]
pub fn in_memory() -> Arc<dyn Store> {
    holding(&[])
}

/// The same, with these objects exactly as they are, as after a restore of the whole store.
#[cfg(any(test, feature = "test-support"))]
#[allow(clippy::expect_used, reason = "only tests call it")]
pub fn holding(objects: &[(Key, Value)]) -> Arc<dyn Store> {
    Arc::new(embedded::Embedded::holding(objects).expect("a thread can be started"))
}

/// Everything that bears on a Server but Secrets, for a command that has no index.
pub async fn snapshot(store: &dyn Store) -> Result<Fleet, Error> {
    let mut fleet = Fleet::default();
    read_into(&mut fleet, store, Kind::of_fleet()).await?;
    Ok(fleet)
}

/// Adds every object of these kinds, which are listed in order.
pub async fn read_into(
    fleet: &mut Fleet,
    store: &dyn Store,
    kinds: impl IntoIterator<Item = Kind>,
) -> Result<(), Error> {
    for kind in kinds {
        for object in store.listing(kind).await?.objects() {
            fleet.put(&key_of(kind, &object), &object);
        }
    }
    Ok(())
}

pub fn key_of(kind: Kind, object: &Value) -> Key {
    kind.key(meta_text(object, "namespace"), meta_text(object, "name"))
}

/// A text field of an object's metadata, or nothing.
pub fn meta_text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

/// An object's resource version. Both back ends count them up, across all kinds.
pub fn version_number(object: &Value) -> u64 {
    meta_text(object, "resourceVersion").parse().unwrap_or(0)
}

pub fn finalizers(object: &Value) -> &[Value] {
    (object["metadata"]["finalizers"].as_array()).map_or(&[], Vec::as_slice)
}

fn is_deleting(object: &Value) -> bool {
    !meta_text(object, "deletionTimestamp").is_empty()
}

/// Whether the write that gave this object took its last finalizer, and so removed it.
fn is_finalized(object: &Value) -> bool {
    is_deleting(object) && finalizers(object).is_empty()
}
