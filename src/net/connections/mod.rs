//! Serves a router within limits that no client can stretch. `docs/limits.md` lists them.

mod body;
mod eviction;
mod socket;
mod table;
#[cfg(test)]
mod tests;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::ConnectInfo;
use axum::http::{Request, StatusCode};
use axum::response::Response;
use futures::TryFutureExt;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use rustix::io::Errno;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::metrics::{self, Limit};
use body::Metered;
use socket::Socket;
pub use table::{ConnectionTable, Dismissal, Slot};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

/// For the first request's head, and again for each body.
const REQUEST_TIME: Duration = Duration::from_secs(30);
/// How long a connection may go without taking a byte from the server.
const SILENCE: Duration = Duration::from_secs(120);
const LARGEST_HEAD: usize = 16 << 10;
/// Talos makes one call at a time.
const MOST_STREAMS: u32 = 16;
const SWEEP: Duration = Duration::from_secs(2);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// Sees each HTTP/2 connection before its handshake, and may dismiss it.
pub type Gate = Arc<dyn Fn(&Slot) + Send + Sync>;

#[derive(Clone)]
pub struct Routes {
    pub router: Router,
    pub gate: Option<Gate>,
    /// For clients that begin with a handshake. The others are served in the clear.
    pub tls: Option<TlsAcceptor>,
}

/// An extension of each request that came over TLS.
#[derive(Clone, Copy)]
pub struct Encrypted;

impl From<Router> for Routes {
    fn from(router: Router) -> Self {
        Self {
            router,
            gate: None,
            tls: None,
        }
    }
}

/// Returns once `stopping` has fired and every answer is complete. Handlers get
/// `ConnectInfo<SocketAddr>`, and with a body also the connection's `Arc<Slot>`.
pub async fn serve(listener: TcpListener, routes: impl Into<Routes>, stopping: CancellationToken) {
    serve_in(ConnectionTable::shared(), listener, routes, stopping).await;
}

async fn serve_in(
    table: Arc<ConnectionTable>,
    listener: TcpListener,
    routes: impl Into<Routes>,
    stopping: CancellationToken,
) {
    // Until it has a state, a router builds its handlers anew for each request.
    let mut routes = routes.into();
    routes.router = routes.router.with_state(());
    let mut connections = JoinSet::new();
    let mut sweeps = tokio::time::interval(SWEEP);
    let mut stop = pin!(stopping.cancelled());
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            _ = sweeps.tick() => table.dismiss_the_overdue(),
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    let slot = table.admit(peer.ip());
                    slot.renew(REQUEST_TIME);
                    connections.spawn(converse(stream, peer, slot, routes.clone(), stopping.clone()));
                }
                Err(error) => recover(&table, &error).await,
            },
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn recover(table: &ConnectionTable, error: &io::Error) {
    match Errno::from_io_error(error) {
        Some(Errno::CONNABORTED | Errno::CONNRESET) => return,
        Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM) => {
            table.free_descriptors()
        }
        _ => {}
    }
    tracing::warn!("cannot accept a connection: {error}");
    // The connection is still queued, so trying again at once would spin.
    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
}

async fn converse(
    stream: TcpStream,
    peer: SocketAddr,
    slot: Arc<Slot>,
    Routes { router, gate, tls }: Routes,
    stopping: CancellationToken,
) {
    let socket = Socket::new(stream, slot.clone(), gate);
    let open = async {
        match tls {
            // Boxed, so that a connection in the clear does not pay for the room.
            Some(tls) if socket.starts_with_tls().await => Box::pin(tls.accept(socket))
                .await
                .map(|stream| Either::Right(Box::new(stream))),
            _ => Ok(Either::Left(socket)),
        }
    };
    let socket = tokio::select! {
        biased;
        socket = open => socket,
        () = slot.dismissed() => return,
        () = stopping.cancelled() => return,
    };
    let Ok(socket) = socket else {
        return;
    };
    let encrypted = matches!(socket, Either::Right(_)).then_some(Encrypted);
    let router = TowerToHyperService::new(router);
    let own_slot = slot.clone();
    let service = service_fn(move |mut request: Request<Incoming>| {
        if let Some(encrypted) = encrypted {
            request.extensions_mut().insert(encrypted);
        }
        let request = prepared(request, peer, &own_slot);
        router.call(request).inspect_ok(count_refusal)
    });
    let mut protocols = Builder::new(TokioExecutor::new());
    protocols.http1().max_buf_size(LARGEST_HEAD);
    (protocols.http2())
        .max_concurrent_streams(MOST_STREAMS)
        .max_header_list_size(LARGEST_HEAD as u32);
    let mut connection = pin!(protocols.serve_connection(TokioIo::new(socket), service));
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = slot.dismissed() => return,
        () = stopping.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    drop(connection.await);
}

fn prepared(mut request: Request<Incoming>, peer: SocketAddr, slot: &Arc<Slot>) -> Request<Body> {
    request.extensions_mut().insert(ConnectInfo(peer));
    if request.body().is_end_stream() {
        slot.renew(SILENCE);
        return request.map(|_| Body::empty());
    }
    request.extensions_mut().insert(slot.clone());
    request.map(|body| Body::new(Metered::new(body, slot.clone())))
}

fn count_refusal(response: &Response) {
    if response.status() == StatusCode::PAYLOAD_TOO_LARGE {
        metrics::refused(Limit::Bodies);
    }
}
