//! How `ironwake dashboard` gets a link from the running `serve`, wherever the token came from.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::token::Purpose;
use super::{Dashboard, gate};
use crate::local_socket::{self, Listener};

const SOCKET: &str = "dashboard.sock";

#[derive(Serialize, Deserialize)]
pub struct Link {
    /// Where the dashboard listens.
    pub address: SocketAddr,
    /// From `--ui-host`.
    pub names: Vec<String>,
    /// With the code.
    pub path: String,
}

/// None if no `serve` uses the folder. The inner error says why that one has no dashboard.
pub async fn ask(data_dir: &Path) -> io::Result<Option<Result<Link, String>>> {
    local_socket::ask(data_dir, SOCKET, &()).await
}

pub async fn listen(data_dir: &Path) -> io::Result<Listener> {
    Listener::bind(data_dir, SOCKET).await
}

/// For a `serve` that has no dashboard.
pub async fn refuse(listener: Listener, why: String) {
    let answer = move |_| std::future::ready(written(Err(why.clone())));
    listener.serve(answer).await;
}

pub(super) async fn give(listener: Listener, ui: Arc<Dashboard>, address: SocketAddr) {
    let answer = move |question: Vec<u8>| {
        let ui = ui.clone();
        async move {
            // Another `serve` connects without a word, to learn whether the socket is in use.
            serde_json::from_slice::<()>(&question)?;
            let code = ui.sessions.open(Purpose::Link).await;
            written(code.map_err(|error| error.to_string()).map(|code| Link {
                address,
                names: ui.guard.names.iter().map(ToString::to_string).collect(),
                path: format!("{}?code={code}", gate::SIGN_IN),
            }))
        }
    };
    listener.serve(answer).await;
}

fn written(answer: Result<Link, String>) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&answer)?)
}
