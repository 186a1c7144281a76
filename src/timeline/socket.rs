//! How commands read the timeline of a running `serve`, on either store.
//!
//! A connection to a socket in the data folder carries one question and its answer, as JSON.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Story;
use crate::api::Mac;
use crate::plan::Machine;
use crate::site::Site;

const NAME: &str = "timeline.sock";
const TIME_LIMIT: Duration = Duration::from_secs(10);
const LARGEST_QUESTION: u64 = 4096;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub enum Question {
    Server(String),
    Mac([u8; 6]),
    Address(IpAddr),
    /// The last step of every stranger, and of each Server that is stalled or has moved since then.
    News(Timestamp),
}

#[derive(Debug, thiserror::Error)]
pub enum Unheard {
    #[error(
        "no `ironwake serve` is using {0}; the timeline is in its memory, so run this on its host \
         or in its pod, with its --data-dir"
    )]
    NotRunning(PathBuf),
    #[error("cannot ask `ironwake serve` in {0}: {1}; run this as its user, with the same release")]
    Failed(PathBuf, io::Error),
}

pub async fn ask(folder: &Path, question: &Question) -> Result<Vec<Story>, Unheard> {
    let exchange = async {
        let mut stream = UnixStream::connect(path_in(&File::open(folder)?)).await?;
        stream.write_all(&serde_json::to_vec(question)?).await?;
        stream.shutdown().await?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).await?;
        Ok::<_, io::Error>(serde_json::from_slice(&answer)?)
    };
    let outcome = timeout(TIME_LIMIT, exchange).await;
    (outcome.unwrap_or_else(|elapsed| Err(elapsed.into()))).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => Unheard::NotRunning(folder.into()),
        _ => Unheard::Failed(folder.into(), error),
    })
}

/// It fits the 108 bytes of a socket's address, however long the folder's name is.
fn path_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd()).into()
}

/// Dropping it removes the socket.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub async fn bind(folder: &Path) -> io::Result<Self> {
        (DirBuilder::new().recursive(true).mode(0o700)).create(folder)?;
        let open = File::open(folder)?;
        let path = path_in(&open);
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
            path: folder.join(NAME),
        })
    }

    pub async fn serve(self, site: Arc<Site>) {
        let mut connections = JoinSet::new();
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) => {
                    connections.spawn(timeout(TIME_LIMIT, answer(stream, site.clone())));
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

async fn answer(mut stream: UnixStream, site: Arc<Site>) -> io::Result<()> {
    let mut question = Vec::new();
    ((&mut stream)
        .take(LARGEST_QUESTION)
        .read_to_end(&mut question))
    .await?;
    let question = serde_json::from_slice(&question)?;
    let answer = tokio::task::spawn_blocking(move || serde_json::to_vec(&look_up(&site, question)));
    stream.write_all(&answer.await??).await
}

fn look_up(site: &Site, question: Question) -> Vec<Story> {
    match question {
        Question::Server(name) => {
            let machine = Machine::named(site.view().world(), &name);
            Vec::from_iter(machine.map(|machine| site.story_of(&machine)))
        }
        Question::Mac(bytes) => vec![site.story_of_mac(Mac(bytes))],
        Question::Address(address) => vec![site.story_of_address(address)],
        Question::News(since) => [site.stories_since(since), site.strangers()].concat(),
    }
}
