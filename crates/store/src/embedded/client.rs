//! The embedded store as a command sees it: through the server if one runs, else from the file.
//!
//! The way is chosen for each call, and the file is let go when it is idle. So a command that waits
//! at a prompt or watches for hours keeps neither other commands nor a starting server out.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use ironwake_api::Kind;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::call::{Answer, Call, Callee, Changes};
use super::folder::{Folder, PATIENCE, PAUSE};
use super::socket::{self, Connection};
use super::{Embedded, off_thread};
use crate::{Change, Error, Listing};

const IDLE: Duration = Duration::from_millis(250);
/// How often a watch lists while no server runs. Longer than it takes to let go of the file.
const POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct EmbeddedClient {
    folder: Folder,
    held: Arc<Mutex<Option<Held>>>,
}

struct Held {
    store: Arc<Embedded>,
    was_used: bool,
}

enum Way {
    Server(Connection),
    File(Arc<Embedded>),
    NoStore,
}

impl EmbeddedClient {
    pub fn new(path: &std::path::Path) -> Self {
        Self {
            folder: Folder::new(path),
            held: Arc::default(),
        }
    }

    async fn find_way(&self, is_write: bool) -> Result<Way, Error> {
        let deadline = Instant::now() + PATIENCE;
        let mut held = self.held.lock().await;
        loop {
            if let Some(held) = &mut *held {
                held.was_used = true;
                return Ok(Way::File(held.store.clone()));
            }
            if let Some(connection) = socket::dial(&self.folder).await? {
                return Ok(Way::Server(connection));
            }
            let folder = self.folder.clone();
            if !is_write && !off_thread(move || folder.has_store()).await? {
                return Ok(Way::NoStore);
            }
            if let Some(store) = Embedded::try_open(&self.folder).await? {
                let store = Arc::new(store);
                *held = Some(Held {
                    store,
                    was_used: true,
                });
                // A thread, because a prompt blocks the runtime. Without it the file is merely
                // held until the command ends.
                let slot = Arc::downgrade(&self.held);
                drop(thread::Builder::new().spawn(move || release_when_idle(&slot)));
            } else if Instant::now() > deadline {
                return Err(self.folder.busy());
            } else {
                sleep(PAUSE).await;
            }
        }
    }

    /// The start of a watch, and the connection that carries the rest if a server runs.
    async fn begin_watch(&self, kind: Kind) -> Result<(Change, Option<Connection>), Error> {
        let objects = match self.find_way(false).await? {
            Way::Server(mut connection) => {
                connection.watch(kind).await?;
                return Ok((connection.next_change().await?, Some(connection)));
            }
            Way::File(store) => store.texts(kind).await?,
            Way::NoStore => Listing::default(),
        };
        Ok((Change::Listed(objects), None))
    }
}

fn release_when_idle(slot: &Weak<Mutex<Option<Held>>>) {
    loop {
        thread::sleep(IDLE);
        let Some(slot) = slot.upgrade() else { return };
        let mut slot = slot.blocking_lock();
        match &mut *slot {
            Some(held) if held.was_used || Arc::strong_count(&held.store) > 1 => {
                held.was_used = false;
            }
            _ => {
                *slot = None;
                return;
            }
        }
    }
}

#[async_trait]
impl Callee for EmbeddedClient {
    async fn call(&self, call: Call) -> Answer {
        match self.find_way(matches!(call, Call::Write(..))).await? {
            Way::Server(connection) => connection.call(call).await,
            Way::File(store) => store.call(call).await,
            Way::NoStore => Ok(Vec::new()),
        }
    }

    async fn texts(&self, kind: Kind) -> Result<Listing, Error> {
        match self.find_way(false).await? {
            Way::Server(connection) => connection.call(Call::List(kind)).await,
            Way::File(store) => store.texts(kind).await,
            Way::NoStore => Ok(Listing::default()),
        }
    }

    fn changes(&self, kind: Kind) -> Changes {
        let start = (self.clone(), None::<Connection>, Duration::ZERO);
        futures::stream::unfold(start, move |(client, connection, pause)| async move {
            if let Some(mut connection) = connection
                && let Ok(change) = connection.next_change().await
            {
                return Some((Ok(change), (client, Some(connection), POLL)));
            }
            sleep(pause).await;
            Some(match client.begin_watch(kind).await {
                Ok((listed, connection)) => (Ok(listed), (client, connection, POLL)),
                Err(error) => (Err(error), (client, None, POLL)),
            })
        })
        .boxed()
    }
}
