//! The store's operations as data, so that they can wait in a queue and cross the socket.

use async_trait::async_trait;
use futures::stream::BoxStream;
use ironwake_api::{Key, Kind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Change, Error, Listing, Notice, Precondition, Store, request};

#[derive(Serialize, Deserialize)]
pub enum Call {
    Get(Key),
    List(Kind),
    Write(Key, Write),
}

/// The values have passed through [`request`].
#[derive(Serialize, Deserialize)]
pub enum Write {
    Create(Value),
    Patch(Value),
    PatchStatus(Value),
    Delete(Precondition),
}

/// The objects that a call found or wrote.
pub type Answer = Result<Vec<Value>, Error>;

pub type Changes = BoxStream<'static, Result<Change, Error>>;

/// A way to the embedded store.
#[async_trait]
pub trait Callee: Send + Sync + 'static {
    async fn call(&self, call: Call) -> Answer;

    fn changes(&self, kind: Kind) -> Changes;

    /// See [`Store::listing`].
    async fn texts(&self, kind: Kind) -> Result<Listing, Error> {
        Ok(Listing::from_iter(self.call(Call::List(kind)).await?))
    }

    /// See [`Store::edition`].
    fn last_write(&self, _kind: Kind) -> Option<u64> {
        None
    }
}

#[async_trait]
impl<T: Callee> Store for T {
    async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        Ok(self.call(Call::Get(key.clone())).await?.pop())
    }

    async fn list(&self, kind: Kind) -> Result<Vec<Value>, Error> {
        self.call(Call::List(kind)).await
    }

    async fn listing(&self, kind: Kind) -> Result<Listing, Error> {
        self.texts(kind).await
    }

    fn edition(&self, kind: Kind) -> Option<u64> {
        self.last_write(kind)
    }

    async fn create(&self, key: &Key, object: Value) -> Result<Value, Error> {
        write(self, key, Write::Create(request::new_object(key, object)?)).await
    }

    async fn patch(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        write(self, key, Write::Patch(request::patch(key, patch)?)).await
    }

    async fn patch_status(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        write(self, key, Write::PatchStatus(request::patch(key, patch)?)).await
    }

    async fn delete(&self, key: &Key, only_if: Precondition) -> Result<(), Error> {
        write(self, key, Write::Delete(only_if)).await.map(drop)
    }

    fn watch(&self, kind: Kind) -> Changes {
        self.changes(kind)
    }

    async fn notify(&self, _: Notice) -> Result<(), Error> {
        Ok(())
    }
}

async fn write(callee: &impl Callee, key: &Key, write: Write) -> Result<Value, Error> {
    let mut written = callee.call(Call::Write(key.clone(), write)).await?;
    written.pop().ok_or_else(|| Error::NotFound(key.clone()))
}
