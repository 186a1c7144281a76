//! One narrow interface to where objects live, with Kubernetes' semantics on every back end.
//!
//! Objects cross it as JSON and are changed by merge patches, so fields that this release does not
//! know survive. Every read here is uncached; the index is the cache.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Key, Kind, Resource};

#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Value>, Error>;

    /// Every object of a kind, in all namespaces.
    async fn list(&self, kind: Kind) -> Result<Vec<Value>, Error>;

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
    Listed(Vec<Value>),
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
    InCluster,
}

/// Opens a store for a command.
pub async fn connect(location: &Location) -> Result<Arc<dyn Store>, Error> {
    Err(Error::Unavailable(format!("no back end for {location:?}")))
}
