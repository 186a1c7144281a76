//! The store for when there is no cluster: one transactional file in the data folder.
//!
//! One process at a time holds the file, and keeps a copy of it in memory for reads. While that is
//! `serve`, commands reach it through a socket.

mod call;
mod client;
mod engine;
mod file;
mod folder;
mod rules;
mod socket;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use tokio::time::Instant;

use super::Error;
pub use client::EmbeddedClient;
pub use engine::Embedded;
pub use folder::Folder;
use folder::{PATIENCE, PAUSE};

/// Takes the store in a folder, making it if need be, and answers commands on its socket.
pub async fn serve(path: &Path) -> Result<Arc<Embedded>, Error> {
    let folder = Folder::new(path);
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(store) = Embedded::try_open_for_writing(&folder).await? {
            let store = Arc::new(store);
            store.keep(socket::listen(&folder, Arc::downgrade(&store)).await?);
            return Ok(store);
        }
        if socket::dial(&folder).await?.is_some() {
            return Err(Error::Unavailable(format!(
                "another `ironwake serve` is using {}; stop it, or give another --data-dir",
                path.display()
            )));
        }
        if Instant::now() > deadline {
            return Err(folder.busy());
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Runs disk I/O away from the async runtime, which may have a single thread.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    (tokio::task::spawn_blocking(work).await).unwrap_or_else(|_| Err(stopped()))
}

fn stopped() -> Error {
    Error::Unavailable("the embedded store has stopped; start Ironwake again".into())
}
