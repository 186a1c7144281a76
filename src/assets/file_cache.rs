//! Lends out downloaded files: one sealed copy of each for all its readers, while it is in demand.
//!
//! Whatever happens to a file on the disk, a reader gets bytes of one version only, or an error.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, stream};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::sealed::{gather, seal};

/// Room for the files of four Talos releases.
const MOST_BYTES: u64 = 512 << 20;
/// A container's limit on memory. Unlike the page cache, a copy cannot be dropped under pressure.
const MEMORY_LIMIT: &str = "/sys/fs/cgroup/memory.max";
/// How often a copy is checked for readers, and dropped if it has none.
const LINGER: Duration = Duration::from_secs(60);
/// What each reader of a file without a copy holds at a time.
const CHUNK: u64 = 64 << 10;

/// Its access time and so its change time move whenever old downloads are looked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    inode: (u64, u64),
    length: u64,
    modified: (i64, i64),
}

impl From<Metadata> for Version {
    fn from(file: Metadata) -> Self {
        Self {
            inode: (file.dev(), file.ino()),
            length: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }
}

/// A file, as it was when it was opened.
pub struct Edition {
    path: PathBuf,
    file: File,
    version: Version,
}

impl Edition {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self {
            path: path.to_owned(),
            version: file.metadata()?.into(),
            file,
        })
    }

    /// Whether its path still leads to it.
    pub fn is_current(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| self.version == file.into())
    }

    /// To be called after a read, since a write sets the time before it changes a byte.
    fn check(&self) -> io::Result<()> {
        match self.version == self.file.metadata()?.into() {
            true => Ok(()),
            false => Err(io::Error::other("the file changed while it was read")),
        }
    }

    /// For a file that the cache has no room for.
    pub fn read(self: Arc<Self>, range: Range<u64>) -> impl Stream<Item = io::Result<Bytes>> {
        stream::try_unfold((self, range), |(edition, range)| async move {
            let step = move || {
                let mut chunk = vec![0; (range.end - range.start).min(CHUNK) as usize];
                edition.file.read_exact_at(&mut chunk, range.start)?;
                edition.check()?;
                let rest = range.start + chunk.len() as u64..range.end;
                Ok((!chunk.is_empty()).then(|| (Bytes::from(chunk), (edition, rest))))
            };
            spawn_blocking(step).await?
        })
    }
}

pub struct FileCache {
    room: u64,
    copies: Arc<Mutex<HashMap<Version, Weak<Bytes>>>>,
}

struct Loan(Arc<Bytes>);

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl FileCache {
    /// The process's own.
    pub fn shared() -> &'static Self {
        static SHELF: LazyLock<FileCache> = LazyLock::new(|| {
            let limit = fs::read_to_string(MEMORY_LIMIT).ok();
            let limit = limit.and_then(|text| text.trim().parse::<u64>().ok());
            FileCache::new(limit.map_or(MOST_BYTES, |limit| MOST_BYTES.min(limit / 4)))
        });
        &SHELF
    }

    fn new(room: u64) -> Self {
        Self {
            room,
            copies: Arc::default(),
        }
    }

    /// The whole file, unless there is no room for it or it cannot be copied.
    pub async fn lend(&self, edition: &Arc<Edition>) -> Option<Bytes> {
        let version = edition.version;
        let mut copies = self.copies.clone().lock_owned().await;
        if let Some(copy) = copies.get(&version).and_then(Weak::upgrade) {
            return Some(Bytes::from_owner(Loan(copy)));
        }
        copies.retain(|_, copy| copy.strong_count() > 0);
        let taken: u64 = copies.keys().map(|version| version.length).sum();
        if taken + version.length > self.room {
            return None;
        }
        let edition = edition.clone();
        // The lock goes with the work, so clients that hang up cannot start copy after copy.
        let copy = move || {
            (&edition.file).rewind().ok()?;
            let copy = Arc::new(seal(&edition.file).ok()?);
            edition.check().ok()?;
            gather(&copy);
            copies.insert(version, Arc::downgrade(&copy));
            tokio::spawn(keep_while_lent(copy.clone()));
            Some(Bytes::from_owner(Loan(copy)))
        };
        spawn_blocking(copy).await.ok()?
    }
}

async fn keep_while_lent(copy: Arc<Bytes>) {
    tokio::time::sleep(LINGER).await;
    while Arc::strong_count(&copy) > 1 {
        tokio::time::sleep(LINGER).await;
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::time::SystemTime;

    use futures::{StreamExt, TryStreamExt};

    use super::*;

    fn edition(path: &Path, content: &[u8]) -> Arc<Edition> {
        fs::write(path, content).unwrap();
        Arc::new(Edition::open(path).unwrap())
    }

    #[tokio::test]
    async fn readers_share_one_copy_which_outlasts_changes_to_the_file() {
        let (folder, file_cache) = (tempfile::tempdir().unwrap(), FileCache::new(100));
        let path = folder.path().join("kernel");
        let old = edition(&path, b"the old one");
        let first = file_cache.lend(&old).await.unwrap();
        let again = Arc::new(Edition::open(&path).unwrap());
        assert_eq!(
            first.as_ptr(),
            file_cache.lend(&again).await.unwrap().as_ptr()
        );

        let new = edition(&path, b"new");
        assert!(!old.is_current() && new.is_current());
        assert_eq!(file_cache.lend(&new).await.unwrap(), "new");
        assert_eq!(first, "the old one");
    }

    #[tokio::test(start_paused = true)]
    async fn room_comes_back_when_the_last_reader_has_left() {
        let (folder, file_cache) = (tempfile::tempdir().unwrap(), FileCache::new(10));
        let [one, other] = ["a", "b"].map(|name| edition(&folder.path().join(name), b"sixsix"));
        let lent = file_cache.lend(&one).await.unwrap();
        tokio::time::sleep(3 * LINGER).await;
        assert_eq!(file_cache.lend(&other).await, None);
        drop(lent);
        tokio::time::sleep(2 * LINGER).await;
        assert_eq!(file_cache.lend(&other).await.unwrap(), "sixsix");
    }

    #[tokio::test]
    async fn a_file_without_a_copy_is_read_whole_or_ends_in_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kernel");
        let content: Vec<u8> = (0..3 * CHUNK).map(|at| (at % 251) as u8).collect();
        let read = || {
            fs::write(&path, &content).unwrap();
            let file = File::options().write(true).open(&path).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            (
                Arc::new(Edition::open(&path).unwrap()).read(5..3 * CHUNK - 5),
                file,
            )
        };
        let chunks: Vec<Bytes> = read().0.try_collect().await.unwrap();
        assert!(chunks.concat() == content[5..content.len() - 5]);

        let changes: [fn(File) -> io::Result<()>; 2] = [
            |file| file.set_len(CHUNK + 9),
            |file| file.write_all_at(b"new", CHUNK + 9),
        ];
        for change in changes {
            let (chunks, file) = read();
            let mut chunks = pin!(chunks);
            chunks.next().await.unwrap().unwrap();
            change(file).unwrap();
            chunks.next().await.unwrap().unwrap_err();
        }
    }
}
