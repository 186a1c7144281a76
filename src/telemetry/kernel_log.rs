//! Receives Talos's kernel log over TCP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use ironwake_plan::lifecycle::telemetry::Sender;
use ironwake_proto::telemetry::lines::{LONGEST_LINE, Lines};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::{Reports, Transport};
use crate::net::connections::{ConnectionTable, Dismissal, Slot};

/// A node's first lines come before its config fetch shows whose address it has.
const IDENTIFICATION: Duration = Duration::from_secs(120);
const FIRST_RECHECK: Duration = Duration::from_millis(500);
const LONGEST_RECHECK: Duration = Duration::from_secs(5);
/// A node that loses power closes nothing. One that is only quiet dials again.
const SILENCE: Duration = Duration::from_secs(24 * 3600);
/// A connection that outlives its address is lost, so one from a moving machine is read only briefly.
const LAST_READ: Duration = Duration::from_millis(3);
const MOST_UNREAD: u64 = 256 << 10;

pub async fn serve(
    mut listener: impl Listener<Addr = SocketAddr>,
    reports: Arc<Reports>,
    transport: Transport,
) {
    let (table, mut connections) = (ConnectionTable::shared(), JoinSet::new());
    loop {
        let (stream, peer) = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let (slot, reports) = (table.admit(peer.ip()), reports.clone());
        if matches!(transport, Transport::Direct) {
            reports.admit(&slot);
        }
        connections
            .spawn(async move { receive(stream, &slot, &reports, transport.sender(peer)).await });
    }
}

async fn receive(
    mut stream: impl AsyncRead + Unpin,
    slot: &Slot,
    reports: &Reports,
    sender: Sender,
) {
    let (mut lines, mut buffer) = (Lines::default(), vec![0; LONGEST_LINE]);
    let mut take = async |bytes: &[u8]| {
        if let Err(error) = reports.take(sender, lines.push(bytes)).await {
            tracing::warn!("cannot record what Talos logged: {error}");
        }
    };
    tokio::select! {
        () = identification(reports, sender) => {}
        () = slot.dismissed() => {}
    }
    while slot.dismissal().is_none() {
        if !slot.is_known()
            && let Some(server) = reports.server_of(sender)
        {
            slot.belongs_to(&server);
        }
        slot.renew(SILENCE);
        tokio::select! {
            read = stream.read(&mut buffer) => match read {
                Ok(length @ 1..) => take(&buffer[..length]).await,
                _ => return,
            },
            () = slot.dismissed() => {}
        }
    }
    if slot.dismissal() == Some(Dismissal::Moving) {
        // Talos does not repeat what it has written.
        let (mut rest, mut stream) = (Vec::new(), stream.take(MOST_UNREAD));
        drop(timeout(LAST_READ, stream.read_to_end(&mut rest)).await);
        drop(stream);
        take(&rest).await;
    }
}

/// Meanwhile the lines wait in the socket's buffer, or on the node.
async fn identification(reports: &Reports, sender: Sender) {
    let (end, mut pause) = (Instant::now() + IDENTIFICATION, FIRST_RECHECK);
    while reports.server_of(sender).is_none() && Instant::now() < end {
        sleep(pause).await;
        pause = (pause * 5 / 4).min(LONGEST_RECHECK);
    }
}
