//! The embedded store in the process that holds it.
//!
//! One thread takes all writes in turn. Those that queue up during a commit share the next one.
//! Readers and watchers see a write only once it is on the disk.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};

use crate::packed::Packed;
use async_trait::async_trait;
use futures::StreamExt;
use ironwake_api::{Key, Kind};
use jiff::Timestamp;
use parking_lot::Mutex;
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::Value;
use tokio::sync::{broadcast, oneshot};

use super::call::{Answer, Call, Callee, Changes, Write};
use super::file::{Content, Edits, StoreFile};
use super::folder::Folder;
use super::rules::{self, Outcome, Stamp};
use super::socket::Listening;
use super::{off_thread, stopped};
use crate::memory;
use crate::{Change, Error, Listing};

const WRITES_PER_COMMIT: usize = 256;
/// A watcher that falls further behind than this lists again.
pub const BACKLOG: usize = 1024;

pub struct Embedded {
    committed: Arc<Mutex<Committed>>,
    /// Taken only when the store is dropped.
    writer: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    socket: OnceLock<Listening>,
}

struct Committed {
    content: Content,
    watchers: BTreeMap<Kind, broadcast::Sender<Event>>,
    /// The revision at which the file was read, and that of the last write to each kind since.
    opened: u64,
    editions: BTreeMap<Kind, u64>,
}

#[derive(Clone)]
enum Event {
    Put(Arc<str>),
    Deleted(Arc<str>),
}

struct Job {
    key: Key,
    write: Write,
    answer: oneshot::Sender<Result<Value, Error>>,
}

impl Embedded {
    /// Opens the folder's store, unless another process has it. The file is made by the first write.
    pub async fn try_open(folder: &Folder) -> Result<Option<Self>, Error> {
        Self::try_open_then(folder, |_| Ok(())).await
    }

    /// The same, but fails now if writes could not work later.
    pub async fn try_open_for_writing(folder: &Folder) -> Result<Option<Self>, Error> {
        Self::try_open_then(folder, StoreFile::prepare).await
    }

    async fn try_open_then(
        folder: &Folder,
        prepare: fn(&mut StoreFile) -> Result<(), Error>,
    ) -> Result<Option<Self>, Error> {
        let folder = folder.clone();
        off_thread(move || {
            let Some((mut file, content)) = StoreFile::try_open(&folder)? else {
                return Ok(None);
            };
            prepare(&mut file)?;
            Self::start(Some(file), content).map(Some)
        })
        .await
    }

    /// As a copy of the file would be: with these objects' UIDs, versions and status.
    #[cfg(any(test, feature = "test-support"))]
    pub fn holding(objects: &[(Key, Value)]) -> Result<Self, Error> {
        let mut content = Content::default();
        for (key, object) in objects {
            content.revision = content.revision.max(crate::version_number(object));
            content.put(key.clone(), &object.to_string());
        }
        Self::start(None, content)
    }

    fn start(file: Option<StoreFile>, content: Content) -> Result<Self, Error> {
        let committed = Arc::new(Mutex::new(Committed::new(content)));
        let (queue, jobs) = mpsc::channel();
        let writer = Writer {
            file,
            committed: committed.clone(),
        };
        let thread = (thread::Builder::new().name("store".into()))
            .spawn(move || writer.run(&jobs))
            .map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?;
        Ok(Self {
            committed,
            writer: Some((queue, thread)),
            socket: OnceLock::new(),
        })
    }

    /// Keeps the socket for as long as the store lives.
    pub fn keep(&self, socket: Listening) {
        drop(self.socket.set(socket));
    }

    async fn write(&self, key: Key, write: Write) -> Result<Value, Error> {
        let (answer, answered) = oneshot::channel();
        let (queue, _) = self.writer.as_ref().ok_or_else(stopped)?;
        (queue.send(Job { key, write, answer })).map_err(|_| stopped())?;
        answered.await.map_err(|_| stopped())?
    }
}

impl Drop for Embedded {
    /// Waits until the file is closed, so that it needs no recovery even if the process ends next.
    fn drop(&mut self) {
        // The socket goes first: once the file is free, its path may be another server's.
        self.socket.take();
        if let Some((queue, thread)) = self.writer.take() {
            drop(queue);
            drop(thread.join());
        }
    }
}

#[async_trait]
impl Callee for Embedded {
    async fn call(&self, call: Call) -> Answer {
        let texts = match call {
            Call::Write(key, write) => return Ok(vec![self.write(key, write).await?]),
            Call::Get(key) => Vec::from_iter(self.committed.lock().get(&key)),
            Call::List(kind) => self.committed.lock().list(kind),
        };
        texts.iter().map(|packed| parse(&packed.text())).collect()
    }

    async fn texts(&self, kind: Kind) -> Result<Listing, Error> {
        Ok(Listing::of_texts(self.committed.lock().list(kind)))
    }

    fn last_write(&self, kind: Kind) -> Option<u64> {
        let committed = self.committed.lock();
        Some(*committed.editions.get(&kind).unwrap_or(&committed.opened))
    }

    fn changes(&self, kind: Kind) -> Changes {
        let start = (
            Arc::downgrade(&self.committed),
            None::<broadcast::Receiver<Event>>,
        );
        futures::stream::unfold(start, move |(committed, mut events)| async move {
            let event = match &mut events {
                Some(events) => events.recv().await.ok(),
                None => None,
            };
            let change = match event {
                Some(Event::Put(text)) => parse(&text).map(Change::Put),
                Some(Event::Deleted(text)) => parse(&text).map(Change::Deleted),
                None => {
                    let (texts, following) = committed.upgrade()?.lock().list_and_follow(kind);
                    events = Some(following);
                    Ok(Change::Listed(Listing::of_texts(texts)))
                }
            };
            Some((change, (committed, events)))
        })
        .boxed()
    }
}

impl Committed {
    fn new(content: Content) -> Self {
        Self {
            opened: content.revision,
            content,
            watchers: BTreeMap::new(),
            editions: BTreeMap::new(),
        }
    }

    fn get(&self, key: &Key) -> Option<Packed> {
        self.content.objects.get(key).cloned()
    }

    fn list(&self, kind: Kind) -> Vec<Packed> {
        let (namespace, name) = Default::default();
        let first = Key {
            kind,
            namespace,
            name,
        };
        (self.content.objects.range(first..))
            .take_while(|(key, _)| key.kind == kind)
            .map(|(_, text)| text.clone())
            .collect()
    }

    fn list_and_follow(&mut self, kind: Kind) -> (Vec<Packed>, broadcast::Receiver<Event>) {
        let watchers = self.watchers.entry(kind);
        let events = (watchers.or_insert_with(|| broadcast::Sender::new(BACKLOG))).subscribe();
        (self.list(kind), events)
    }

    fn publish(&mut self, batch: Batch) {
        self.content.revision = batch.revision;
        for (key, text) in batch.edits {
            match text {
                Some(text) => self.content.put(key, &text),
                None => drop(self.content.objects.remove(&key)),
            }
        }
        for (kind, event) in batch.events {
            self.editions.insert(kind, batch.revision);
            if let Some(watchers) = self.watchers.get(&kind) {
                // This fails only when nobody watches any more.
                drop(watchers.send(event));
            }
        }
    }
}

struct Writer {
    file: Option<StoreFile>,
    committed: Arc<Mutex<Committed>>,
}

/// Writes that are decided and not yet on the disk.
struct Batch {
    revision: u64,
    edits: Edits,
    events: Vec<(Kind, Event)>,
}

impl Writer {
    fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            let waiting = jobs.try_iter().take(WRITES_PER_COMMIT - 1);
            let (writes, callers): (Vec<_>, Vec<_>) = (std::iter::once(first).chain(waiting))
                .map(|job| ((job.key, job.write), job.answer))
                .unzip();
            // A refusal may rest on an earlier write of the group, so they all fail together.
            let answers =
                (self.commit(writes)).unwrap_or_else(|error| vec![Err(error); callers.len()]);
            for (caller, answer) in callers.into_iter().zip(answers) {
                drop(caller.send(answer));
            }
            memory::return_unused();
        }
    }

    fn commit(&mut self, writes: Vec<(Key, Write)>) -> Result<Vec<Result<Value, Error>>, Error> {
        self.catch_up()?;
        let mut batch = Batch {
            revision: self.committed.lock().content.revision,
            edits: Edits::new(),
            events: Vec::new(),
        };
        let answers = (writes.into_iter())
            .map(|(key, write)| self.stage(&mut batch, key, write))
            .collect();
        if let Some(file) = self.file.as_mut().filter(|_| !batch.edits.is_empty()) {
            file.commit(batch.revision, &batch.edits)?;
        }
        self.committed.lock().publish(batch);
        Ok(answers)
    }

    /// Takes in a commit that was reported as failed and reached the disk all the same.
    fn catch_up(&mut self) -> Result<(), Error> {
        let revision = self.committed.lock().content.revision;
        if let Some(file) = &mut self.file
            && let Some(content) = file.recover(revision)?
        {
            // Watchers whose channel closes list again.
            *self.committed.lock() = Committed::new(content);
        }
        Ok(())
    }

    fn stage(&self, batch: &mut Batch, key: Key, write: Write) -> Result<Value, Error> {
        let old = match batch.edits.get(&key) {
            Some(edited) => edited.clone(),
            None => (self.committed.lock().get(&key)).map(|packed| packed.text().into()),
        };
        let old = old.as_deref().map(parse).transpose()?;
        let mut stamp = Stamp {
            revision: batch.revision.saturating_add(1),
            now: Timestamp::now(),
            random: [0; 16],
        };
        (SystemRandom::new().fill(&mut stamp.random))
            .map_err(|_| Error::Unavailable("the system gives no random numbers".into()))?;
        let (answer, text, event) = match rules::decide(&key, old, write, &stamp)? {
            Outcome::Unchanged(object) => return Ok(object),
            Outcome::Stored(object) => {
                let text: Arc<str> = object.to_string().into();
                (object, Some(text.clone()), Event::Put(text))
            }
            Outcome::Removed { last, answer } => {
                (answer, None, Event::Deleted(last.to_string().into()))
            }
        };
        batch.revision = stamp.revision;
        batch.events.push((key.kind, event));
        batch.edits.insert(key, text);
        Ok(answer)
    }
}

fn parse(text: &str) -> Result<Value, Error> {
    serde_json::from_str(text)
        .map_err(|error| Error::Unavailable(format!("a stored object is not JSON: {error}")))
}
