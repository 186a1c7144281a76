//! Receives Talos's kernel log over TCP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::lines::{LONGEST_LINE, Lines};
use super::{Reports, Way};
use crate::boot::connections::{Lobby, Seat};
use crate::plan::events::Sender;

/// A node's first lines come before its config fetch shows whose address it has.
const IDENTIFICATION: Duration = Duration::from_secs(120);
const FIRST_RECHECK: Duration = Duration::from_millis(500);
const LONGEST_RECHECK: Duration = Duration::from_secs(5);
/// A node that loses power closes nothing. One that is only quiet dials again.
const SILENCE: Duration = Duration::from_secs(24 * 3600);

pub async fn serve(
    mut listener: impl Listener<Addr = SocketAddr>,
    reports: Arc<Reports>,
    way: Way,
) {
    let (lobby, mut connections) = (Lobby::shared(), JoinSet::new());
    loop {
        let (stream, peer) = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let (seat, reports) = (lobby.admit(peer.ip()), reports.clone());
        connections.spawn(async move {
            tokio::select! {
                () = receive(stream, &seat, &reports, way.sender(peer)) => {}
                () = seat.dismissed() => {}
            }
        });
    }
}

async fn receive(
    mut stream: impl AsyncRead + Unpin,
    seat: &Seat,
    reports: &Reports,
    sender: Sender,
) {
    // Meanwhile the lines wait in the socket's buffer, or on the node.
    let (end, mut pause) = (Instant::now() + IDENTIFICATION, FIRST_RECHECK);
    while reports.server_of(sender).is_none() && Instant::now() < end {
        sleep(pause).await;
        pause = (pause * 5 / 4).min(LONGEST_RECHECK);
    }
    let (mut lines, mut buffer) = (Lines::default(), vec![0; LONGEST_LINE]);
    loop {
        if !seat.is_known()
            && let Some(server) = reports.server_of(sender)
        {
            seat.belongs_to(&server);
        }
        seat.renew(SILENCE);
        let Ok(length @ 1..) = stream.read(&mut buffer).await else {
            return;
        };
        let entries = lines.push(&buffer[..length]);
        if let Err(error) = reports.take(sender, entries).await {
            tracing::warn!("cannot record what Talos logged: {error}");
        }
    }
}
