//! How commands reach the store of a running server.
//!
//! A connection carries one request, as a line of JSON. A call is answered with one line, and a
//! watch with a line for each change.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Weak;
use std::time::Duration;

use futures::StreamExt;
use ironwake_api::Kind;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::call::{Answer, Call, Callee, Changes};
use super::folder::{Folder, PAUSE, SOCKET_NAME};
use super::{off_thread, stopped};
use crate::{Change, Error, Listing};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const LARGEST_REQUEST: u64 = 8 << 20;
const PIECE: usize = 64 * 1024;

#[derive(Serialize, Deserialize)]
enum Request {
    Call(Call),
    Watch(Kind),
}

/// A socket that is being served. Dropping it closes and removes the socket.
pub struct Listening {
    path: PathBuf,
    task: AbortHandle,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.task.abort();
        drop(fs::remove_file(&self.path));
    }
}

/// The caller holds the store, so a socket that is already there is stale.
pub async fn listen(folder: &Folder, store: Weak<impl Callee>) -> Result<Listening, Error> {
    let path = folder.socket();
    let folder = folder.clone();
    let listener =
        off_thread(move || bind(&folder).map_err(|error| folder.unusable(&error))).await?;
    let task = tokio::spawn(accept(listener, store)).abort_handle();
    Ok(Listening { path, task })
}

fn bind(folder: &Folder) -> io::Result<UnixListener> {
    match fs::remove_file(folder.socket()) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let socket = UnixSocket::new_stream()?;
    socket.bind(&Address::of(folder)?.path)?;
    // Nobody can connect before `listen`, so the socket is never open to others.
    fs::set_permissions(folder.socket(), Permissions::from_mode(0o600))?;
    socket.listen(1024)
}

/// A path to the socket that fits the 108 bytes of a socket address.
struct Address {
    path: PathBuf,
    _folder: Option<File>,
}

impl Address {
    fn of(folder: &Folder) -> io::Result<Self> {
        let path = folder.socket();
        if path.as_os_str().len() < 108 {
            return Ok(Self {
                path,
                _folder: None,
            });
        }
        let open = File::open(folder.path())?;
        Ok(Self {
            path: format!("/proc/self/fd/{}/{SOCKET_NAME}", open.as_raw_fd()).into(),
            _folder: Some(open),
        })
    }
}

async fn accept(listener: UnixListener, store: Weak<impl Callee>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(answer(stream, store.clone()))),
            // The process is out of file descriptors, which passes.
            Err(_) => sleep(PAUSE).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn answer(mut stream: UnixStream, store: Weak<impl Callee>) -> io::Result<()> {
    let mut line = Vec::new();
    let mut limited = BufReader::new((&mut stream).take(LARGEST_REQUEST));
    timeout(TIME_LIMIT, limited.read_until(b'\n', &mut line)).await??;
    let answer: Answer = match (serde_json::from_slice(&line), store.upgrade()) {
        (Ok(Request::Call(Call::List(kind))), Some(store)) => match store.texts(kind).await {
            Ok(listing) => return write_listing(&mut stream, &listing, |all| all).await,
            Err(error) => Err(error),
        },
        (Ok(Request::Call(call)), Some(store)) => store.call(call).await,
        (Ok(Request::Watch(kind)), Some(store)) => {
            let changes = store.changes(kind);
            drop(store);
            return forward(changes, stream).await;
        }
        (Ok(_), None) => Err(stopped()),
        (Err(_), _) => Err(other_release()),
    };
    stream.write_all(&to_line(&answer)?).await
}

async fn forward(changes: Changes, mut stream: UnixStream) -> io::Result<()> {
    let (mut from_client, mut to_client) = stream.split();
    let hung_up = Box::pin(from_client.read_u8());
    let mut changes = changes.take_until(hung_up);
    while let Some(change) = changes.next().await {
        match change {
            Ok(Change::Listed(all)) => write_listing(&mut to_client, &all, Change::Listed).await?,
            change => to_client.write_all(&to_line(&change)?).await?,
        }
    }
    Ok(())
}

/// Writes the line of `Ok(message(listing))` an object at a time. For 10,000 Servers it has 50 MB,
/// which each command would otherwise add to the server's memory.
async fn write_listing<T: Serialize>(
    out: impl AsyncWrite + Unpin,
    listing: &Listing,
    message: fn(Listing) -> T,
) -> io::Result<()> {
    let frame = to_line(&Ok::<T, Error>(message(Listing::default())))?;
    let (before, after) = frame.split_at(frame.iter().take_while(|byte| **byte != b']').count());
    let mut out = BufWriter::with_capacity(PIECE, out);
    out.write_all(before).await?;
    for (position, text) in listing.texts().enumerate() {
        if position > 0 {
            out.write_all(b",").await?;
        }
        out.write_all(text.as_bytes()).await?;
    }
    out.write_all(after).await?;
    out.flush().await
}

/// A connection to the folder's server, if one is running.
pub async fn dial(folder: &Folder) -> Result<Option<Connection>, Error> {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, WouldBlock};
    let connect = async {
        let address = Address::of(folder)?;
        UnixStream::connect(&address.path).await
    };
    match connect.await {
        Ok(stream) => Ok(Some(Connection(BufReader::new(stream)))),
        Err(error) => match error.kind() {
            NotFound | ConnectionRefused | ConnectionReset | WouldBlock => Ok(None),
            _ => Err(folder.unusable(&error)),
        },
    }
}

pub struct Connection(BufReader<UnixStream>);

impl Connection {
    pub async fn call<T: DeserializeOwned>(mut self, call: Call) -> Result<T, Error> {
        let exchange = async {
            self.send(&Request::Call(call)).await?;
            self.receive().await
        };
        (timeout(TIME_LIMIT, exchange).await).unwrap_or_else(|_| Err(no_answer()))
    }

    /// Asks for the changes that [`Self::next_change`] gives.
    pub async fn watch(&mut self, kind: Kind) -> Result<(), Error> {
        self.send(&Request::Watch(kind)).await
    }

    pub async fn next_change(&mut self) -> Result<Change, Error> {
        self.receive().await
    }

    async fn send(&mut self, request: &Request) -> Result<(), Error> {
        let line = to_line(request).map_err(|_| other_release())?;
        if let Request::Call(Call::Write(key, _)) = request
            && line.len() as u64 > LARGEST_REQUEST
        {
            let problem = format!("it has {} bytes, more than an object may have", line.len());
            return Err(Error::Invalid(key.clone(), problem));
        }
        self.0.write_all(&line).await.map_err(|_| no_answer())
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let mut line = Vec::new();
        match self.0.read_until(b'\n', &mut line).await {
            Ok(_) if line.ends_with(b"\n") => {
                serde_json::from_slice(&line).unwrap_or_else(|_| Err(other_release()))
            }
            _ => Err(no_answer()),
        }
    }
}

fn to_line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

fn no_answer() -> Error {
    let text = "`ironwake serve` stopped answering, so a change may or may not have been made; \
                see its log, and try again";
    Error::Unavailable(text.into())
}

fn other_release() -> Error {
    let text = "this command and the running `ironwake serve` do not understand each other; \
                use the same release for both";
    Error::Unavailable(text.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_listing_in_pieces_is_the_line_that_it_would_be_whole() {
        for count in 0..3 {
            let objects = (0..count).map(|number| json!({"spec": [number, "]".repeat(PIECE)]}));
            let listing = Listing::from_iter(objects);
            let mut line = Vec::new();
            write_listing(&mut line, &listing, Change::Listed)
                .await
                .unwrap();
            assert_eq!(
                line,
                to_line(&Ok::<_, Error>(Change::Listed(listing))).unwrap()
            );
        }
    }
}
