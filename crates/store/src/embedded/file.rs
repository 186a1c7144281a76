//! The store's file. Every later release must open what this one writes.
//!
//! Format 1 is a redb database with two tables. `meta` holds `format` and `revision`, the last
//! resource version given out. `objects` maps `KIND/NAMESPACE/NAME` to the object as JSON.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, Once};

use crate::packed::{Packed, Packer};
use ironwake_api::{Key, Kind};
use redb::backends::{FileBackend, InMemoryBackend};
use redb::{Database, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};
use serde::Deserialize;
use serde::de::{IgnoredAny, IntoDeserializer, value};

use super::folder::{Folder, is_full};
use crate::Error;

const FORMAT: u64 = 1;
pub const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const OBJECTS: TableDefinition<&str, &str> = TableDefinition::new("objects");
/// Reads are answered from memory, so the cache only has to serve commits.
const CACHE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Content {
    pub revision: u64,
    pub objects: BTreeMap<Key, Packed>,
    packers: BTreeMap<Kind, Packer>,
}

impl Content {
    pub fn put(&mut self, key: Key, text: &str) {
        let packed = self.packers.entry(key.kind).or_default().pack(text);
        self.objects.insert(key, packed);
    }
}

/// Objects to store, and as `None` those to remove.
pub type Edits = BTreeMap<Key, Option<Arc<str>>>;

pub struct StoreFile {
    folder: Folder,
    /// Opened by the first write, since opening changes the file, and again after a failed one.
    database: Option<Database>,
    /// Once true, a missing file is an error and not a reason to start afresh.
    exists: bool,
    has_failed: bool,
    /// Last, so that it is released after the database is closed.
    _lock: File,
}

impl StoreFile {
    /// Takes the folder's store and reads it without changing a byte, unless another process has it.
    pub fn try_open(folder: &Folder) -> Result<Option<(Self, Content)>, Error> {
        let Some(lock) = folder.try_lock()? else {
            return Ok(None);
        };
        let exists = folder.has_store()?;
        let content = match exists {
            true => guarded(|| inspect(&folder.file())).map_err(|fault| fault.explain(folder))?,
            false => Content::default(),
        };
        let file = Self {
            folder: folder.clone(),
            database: None,
            exists,
            has_failed: false,
            _lock: lock,
        };
        Ok(Some((file, content)))
    }

    /// Makes the file if there is none, and proves that it may be written. A full disk passes,
    /// because machines can boot from a store that is only read.
    pub fn prepare(&mut self) -> Result<(), Error> {
        match guarded(|| self.database().map(drop)) {
            Err(Fault::Io(error)) if is_full(&error) => Ok(()),
            outcome => outcome.map_err(|fault| fault.explain(&self.folder)),
        }
    }

    /// Reopens the file after a failure. A commit that failed may have landed all the same: then
    /// the file is past this revision, and its content is returned.
    pub fn recover(&mut self, revision: u64) -> Result<Option<Content>, Error> {
        if !self.has_failed {
            return Ok(None);
        }
        self.attempt(|database| match read_revision(database)? == revision {
            true => Ok(None),
            false => read(database).map(Some),
        })
    }

    /// Returns once the edits are on the disk.
    pub fn commit(&mut self, revision: u64, edits: &Edits) -> Result<(), Error> {
        self.attempt(|database| write(database, revision, edits))
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&Database) -> Result<T, Fault>) -> Result<T, Error> {
        let outcome = guarded(|| work(self.database()?));
        self.has_failed = outcome.is_err();
        outcome.map_err(|fault| {
            // After an I/O error, redb refuses everything until it is reopened.
            drop(guarded(|| {
                self.database = None;
                Ok(())
            }));
            fault.explain(&self.folder)
        })
    }

    fn database(&mut self) -> Result<&Database, Fault> {
        let database = match self.database.take() {
            Some(database) => database,
            None => {
                let path = self.folder.file();
                if !self.exists {
                    create(&self.folder)?;
                    self.exists = true;
                }
                let database = builder().open(&path)?;
                // A copy from a backup may be open to others. Only its owner can change that.
                drop(fs::set_permissions(&path, Permissions::from_mode(0o600)));
                database
            }
        };
        Ok(self.database.insert(database))
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    builder.set_check_integrity_on_open(true);
    builder
}

/// The file gets its name only when it is whole, so an empty or partial one is always damage.
fn create(folder: &Folder) -> Result<(), Fault> {
    folder.make_private()?;
    let draft = folder.file().with_extension("new");
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600);
    let database = builder().create_with_backend(FileBackend::new(options.open(&draft)?))?;
    write(&database, 0, &Edits::new())?;
    database.close()?;
    fs::rename(&draft, folder.file())?;
    Ok(File::open(folder.path())?.sync_all()?)
}

fn inspect(path: &Path) -> Result<Content, Fault> {
    if let Ok(database) = builder().open_read_only(path) {
        return read(&database);
    }
    // After a crash the file needs a recovery, which writes. It is tried on a copy, since the file
    // may yet prove to be newer or damaged.
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    if length == 0 {
        return Err(Fault::Damaged("it is empty".into()));
    }
    let copy = InMemoryBackend::new();
    copy.set_len(length)?;
    let mut chunk = vec![0; 1 << 16];
    let mut offset = 0;
    while let count @ 1.. = file.read(&mut chunk)? {
        copy.write(offset, &chunk[..count])?;
        offset += count as u64;
    }
    let recovered = builder().create_with_backend(copy);
    read(&recovered.map_err(|error| Fault::Damaged(error.to_string()))?)
}

fn read_revision(database: &impl ReadableDatabase) -> Result<u64, Fault> {
    let meta = database.begin_read()?.open_table(META)?;
    let number = |name: &str| match meta.get(name)? {
        Some(number) => Ok(number.value()),
        None => Err(Fault::Damaged(format!("it has no {name}"))),
    };
    match number("format")? {
        FORMAT => number("revision"),
        0 => Err(Fault::Damaged("its format is 0".into())),
        newer => Err(Fault::Newer(newer)),
    }
}

fn read(database: &impl ReadableDatabase) -> Result<Content, Fault> {
    let mut content = Content {
        revision: read_revision(database)?,
        ..Content::default()
    };
    for row in database.begin_read()?.open_table(OBJECTS)?.iter()? {
        let (name, text) = row?;
        // A later release may add kinds within this format. Their objects stay in the file.
        let Some(key) = parse_row_name(name.value()) else {
            continue;
        };
        if serde_json::from_str::<IgnoredAny>(text.value()).is_err() {
            return Err(Fault::Damaged(format!("{key} is not JSON")));
        }
        content.put(key, text.value());
    }
    Ok(content)
}

fn write(database: &Database, revision: u64, edits: &Edits) -> Result<(), Fault> {
    let mut transaction = database.begin_write()?;
    // With one phase, damage to the last commit looks like a crash during it, and recovery would
    // silently go back past a write that was acknowledged.
    transaction.set_two_phase_commit(true);
    {
        let mut meta = transaction.open_table(META)?;
        meta.insert("format", FORMAT)?;
        meta.insert("revision", revision)?;
        let mut objects = transaction.open_table(OBJECTS)?;
        for (key, text) in edits {
            let name = format!("{}/{}/{}", key.kind, key.namespace, key.name);
            match text {
                Some(text) => objects.insert(name.as_str(), &**text)?,
                None => objects.remove(name.as_str())?,
            };
        }
    }
    Ok(transaction.commit()?)
}

fn parse_row_name(row: &str) -> Option<Key> {
    let (kind, path) = row.split_once('/')?;
    let (namespace, name) = path.split_once('/')?;
    let kind: Result<Kind, value::Error> = Kind::deserialize(kind.into_deserializer());
    Some(kind.ok()?.key(namespace, name))
}

enum Fault {
    Io(io::Error),
    Damaged(String),
    Newer(u64),
    InUse,
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        match error.into() {
            redb::Error::Io(error) if error.raw_os_error().is_some() => Self::Io(error),
            redb::Error::DatabaseAlreadyOpen => Self::InUse,
            other => Self::Damaged(other.to_string()),
        }
    }
}

impl Fault {
    fn explain(self, folder: &Folder) -> Error {
        let file = folder.file();
        let file = file.display();
        Error::Unavailable(match self {
            Self::Io(error) => return folder.unusable(&error),
            Self::Damaged(how) => format!(
                "{file} is damaged or is not an Ironwake store ({how}); it was left as it is: \
                 restore it from a backup, or move it away to start with an empty store"
            ),
            Self::Newer(format) => format!(
                "{file} has format {format}, from a newer Ironwake, and this one reads format \
                 {FORMAT}; it was left as it is: upgrade Ironwake"
            ),
            Self::InUse => format!("another program has {file} open; stop it and try again"),
        })
    }
}

/// Turns a panic in redb, which a damaged file can cause, into a fault, and keeps it off the terminal.
fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                report(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| Err(Fault::Damaged("its structure is inconsistent".into())))
}
