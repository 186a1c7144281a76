//! The data folder: what is where, who may read it, and which process has it.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Error;

/// How long to wait for another process to let go of the store.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// How long to pause between tries.
pub const PAUSE: Duration = Duration::from_millis(20);

pub const SOCKET_NAME: &str = "ironwake.sock";

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn file(&self) -> PathBuf {
        self.0.join("ironwake.redb")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join(SOCKET_NAME)
    }

    /// A link that leads nowhere counts: its store is out of reach, not absent.
    pub fn has_store(&self) -> Result<bool, Error> {
        match fs::symlink_metadata(self.file()) {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(self.unusable(&error)),
        }
    }

    /// Makes the folder and locks it, unless another process has. The lock is on the folder so
    /// that it also holds while the file is made, checked or reopened.
    pub fn try_lock(&self) -> Result<Option<File>, Error> {
        let folder = (DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0))
        .and_then(|()| File::open(&self.0))
        .map_err(|error| self.unusable(&error))?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(folder)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(self.unusable(&error)),
        }
    }

    /// Closes the folder to others, unless it is someone else's or shared by design, as `/tmp` is.
    pub fn make_private(&self) -> io::Result<()> {
        const STICKY: u32 = 0o1000;
        let found = fs::metadata(&self.0)?;
        if found.uid() == rustix::process::geteuid().as_raw() && found.mode() & STICKY == 0 {
            fs::set_permissions(&self.0, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    pub fn busy(&self) -> Error {
        Error::Unavailable(format!(
            "another process has held the store in {} for {} seconds and does not answer on {}; \
             let that command finish, or restart `ironwake serve`",
            self.0.display(),
            PATIENCE.as_secs(),
            SOCKET_NAME,
        ))
    }

    pub fn unusable(&self, error: &io::Error) -> Error {
        let fix = match error.kind() {
            _ if is_full(error) => "the disk is full: free some space, and writes will work again",
            io::ErrorKind::PermissionDenied => {
                "run as the user who owns the folder, or give another --data-dir"
            }
            _ => "check the folder and its disk, or give another --data-dir",
        };
        let folder = self.0.display();
        Error::Unavailable(format!("cannot use the store in {folder}: {error}; {fix}"))
    }
}

pub fn is_full(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}
