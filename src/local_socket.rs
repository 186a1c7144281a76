//! How a command asks a running `serve` for what only that process knows, on either store.
//!
//! A connection to a socket in the data folder carries one question and its answer, as JSON. Only
//! the user of `serve` may connect.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const LARGEST_QUESTION: u64 = 4096;
const PAUSE: Duration = Duration::from_millis(100);

/// None if no `serve` listens there.
pub async fn ask<Answer: DeserializeOwned>(
    folder: &Path,
    name: &str,
    question: &impl Serialize,
) -> io::Result<Option<Answer>> {
    use ErrorKind::{ConnectionRefused, NotFound};
    let exchange = async {
        let mut stream = UnixStream::connect(path_in(&File::open(folder)?, name)).await?;
        stream.write_all(&serde_json::to_vec(question)?).await?;
        stream.shutdown().await?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).await?;
        Ok::<_, io::Error>(serde_json::from_slice(&answer)?)
    };
    match timeout(TIME_LIMIT, exchange).await? {
        Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// It fits the 108 bytes of a socket's address, however long the folder's name is.
fn path_in(folder: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}

/// Dropping it removes the socket.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub async fn bind(folder: &Path, name: &str) -> io::Result<Self> {
        (DirBuilder::new().recursive(true).mode(0o700)).create(folder)?;
        let open = File::open(folder)?;
        let path = path_in(&open, name);
        match UnixStream::connect(&path).await {
            Ok(_) => return Err(io::Error::other("another `ironwake serve` answers there")),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(_) => fs::remove_file(&path)?,
        }
        let socket = UnixSocket::new_stream()?;
        socket.bind(&path)?;
        // Nobody can connect before `listen`, so the socket is never open to others.
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        Ok(Self {
            socket: socket.listen(128)?,
            path: folder.join(name),
        })
    }

    /// `answer` takes a question's JSON and gives the answer's.
    pub async fn serve<Answer>(self, answer: impl Fn(Vec<u8>) -> Answer + Clone + Send + 'static)
    where
        Answer: Future<Output = io::Result<Vec<u8>>> + Send + 'static,
    {
        let mut connections = JoinSet::new();
        loop {
            match self.socket.accept().await {
                Ok((mut stream, _)) => {
                    let answer = answer.clone();
                    connections.spawn(timeout(TIME_LIMIT, async move {
                        let mut question = Vec::new();
                        let mut start = (&mut stream).take(LARGEST_QUESTION);
                        start.read_to_end(&mut question).await?;
                        let answering = answer(question);
                        stream.write_all(&answering.await?).await
                    }));
                }
                // The process is out of file descriptors, which passes.
                Err(_) => sleep(PAUSE).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.path));
    }
}
