//! The limits, over loopback, in a table of a few slots.

use std::net::Ipv4Addr;

use axum::Extension;
use axum::routing::{get, post};
use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::*;
use crate::assets::seal;

const SLOTS: usize = 20;
const BODY_ROOM: usize = 100_000;
const PATIENCE: Duration = Duration::from_secs(25);
const GET: &str = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";
const POLL: &str = "POST /poll HTTP/1.1\r\nConnection: close\r\nContent-Length: 1\r\n\r\n";
const DOWNLOAD: &str = "GET /file HTTP/1.1\r\nConnection: close\r\n\r\n";

/// More than loopback's buffers hold.
fn file() -> Vec<u8> {
    Vec::from_iter(0..251).repeat(100_000)
}

struct Server {
    address: SocketAddr,
    table: Arc<ConnectionTable>,
    /// How many polls are held. They are answered once it is stopping.
    polls: watch::Receiver<usize>,
    stopping: CancellationToken,
    task: JoinHandle<()>,
}

impl Server {
    async fn start() -> Self {
        let (count, polls) = watch::channel(0);
        let stopping = CancellationToken::default();
        let end = stopping.clone();
        let poll = async move |Extension(slot): Extension<Arc<Slot>>, server: String| {
            slot.belongs_to(&server);
            count.send_modify(|count| *count += 1);
            end.cancelled().await;
            "order"
        };
        let routes = Router::new()
            .route(
                "/",
                get("hello").post(async |body: Bytes| body.len().to_string()),
            )
            .route("/poll", post(poll))
            .route("/file", get(async || seal(&file()[..]).unwrap()));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let table = ConnectionTable::new(SLOTS, BODY_ROOM);
        Self {
            address: listener.local_addr().unwrap(),
            task: tokio::spawn(serve_in(table.clone(), listener, routes, stopping.clone())),
            table,
            polls,
            stopping,
        }
    }

    /// From 127.0.0.`host`.
    async fn send(&self, host: u8, text: &str) -> TcpStream {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, host], 0).into()).unwrap();
        let mut stream = socket.connect(self.address).await.unwrap();
        // It may have been dismissed already.
        drop(stream.write_all(text.as_bytes()).await);
        stream
    }

    async fn wait_until(&self, holds: impl Fn((usize, usize)) -> bool) {
        let wait = async {
            while !holds(self.table.taken()) {
                sleep(Duration::from_millis(5)).await;
            }
        };
        timeout(PATIENCE, wait).await.unwrap();
    }
}

/// Everything up to the close, or the reset that unread bytes turn it into.
async fn rest(mut stream: TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    drop(
        timeout(PATIENCE, stream.read_to_end(&mut bytes))
            .await
            .unwrap(),
    );
    bytes
}

async fn answer(stream: TcpStream) -> String {
    String::from_utf8(rest(stream).await).unwrap()
}

async fn let_pass(time: Duration) {
    tokio::time::pause();
    sleep(time + 2 * SWEEP).await;
    tokio::time::resume();
}

#[tokio::test]
async fn a_flood_from_the_machines_own_address_locks_none_of_them_out() {
    let mut server = Server::start().await;
    let mut polls = Vec::new();
    for name in 0..10 {
        polls.push(server.send(1, &format!("{POLL}{name}")).await);
    }
    server.polls.wait_for(|held| *held == 10).await.unwrap();
    let first = server.send(1, "GET / HT").await;
    let_pass(Duration::ZERO).await;
    let mut flood = Vec::new();
    for _ in 0..10 * SLOTS {
        flood.push(server.send(1, "GET / HT").await);
    }

    let refusal = answer(first).await;
    assert!(refusal.starts_with("HTTP/1.1 503 ") && refusal.ends_with("try again\n"));
    let_pass(Duration::ZERO).await;
    for host in [1, 2] {
        assert!(
            answer(server.send(host, GET).await)
                .await
                .ends_with("hello")
        );
    }
    assert!(server.table.taken().0 <= SLOTS);
    server.stopping.cancel();
    for poll in polls {
        assert!(answer(poll).await.ends_with("order"));
    }
}

#[tokio::test]
async fn slow_heads_and_bodies_go_first_and_then_idlers_and_stalled_readers() {
    let server = Server::start().await;
    let mut slow = Vec::new();
    for text in [
        "",
        "GET / HTTP/1.1\r\nA",
        "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc",
    ] {
        slow.push(server.send(1, text).await);
    }
    let mut idle = server.send(1, "GET / HTTP/1.1\r\n\r\n").await;
    let mut stalled = server.send(1, DOWNLOAD).await;
    for stream in [&mut idle, &mut stalled] {
        stream.read_u8().await.unwrap();
    }
    server.wait_until(|taken| taken == (5, 3)).await;

    let_pass(REQUEST_TIME / 2).await;
    slow[1].write_all(b"B").await.unwrap();
    slow[2].write_all(b"d").await.unwrap();
    server.wait_until(|taken| taken == (5, 4)).await;
    let_pass(REQUEST_TIME / 2).await;
    assert_eq!(server.table.taken(), (2, 0));
    for stream in slow {
        assert!(answer(stream).await.starts_with("HTTP/1.1 408 "));
    }

    // Buffers may take a little more of the file meanwhile, which counts as progress.
    let_pass(SILENCE).await;
    let_pass(SILENCE).await;
    assert!(answer(idle).await.ends_with("hello"));
    assert!(rest(stalled).await.len() < file().len());
}

#[tokio::test]
async fn unfinished_bodies_share_a_fixed_room_and_the_oldest_give_way() {
    let server = Server::start().await;
    let post = |length: usize, sent: usize| {
        let body = "x".repeat(sent);
        format!("POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
    };
    let hoarder = server.send(1, &post(500_000, BODY_ROOM)).await;
    server.wait_until(|taken| taken == (1, BODY_ROOM)).await;
    let_pass(Duration::ZERO).await;

    assert!(
        answer(server.send(1, &post(5000, 5000)).await)
            .await
            .ends_with("\r\n5000")
    );
    assert!(answer(hoarder).await.starts_with("HTTP/1.1 503 "));
    server.wait_until(|taken| taken == (0, 0)).await;
}

#[tokio::test]
async fn a_large_head_is_refused() {
    let server = Server::start().await;
    for (length, status) in [(8000, "200"), (4 * LARGEST_HEAD, "431")] {
        let head = GET.replacen("\r\n", &format!("\r\nA: {}\r\n", "a".repeat(length)), 1);
        assert_eq!(&answer(server.send(1, &head).await).await[9..12], status);
    }
}

#[tokio::test]
async fn a_stream_beyond_the_limit_is_refused() {
    const REFUSED_STREAM: [u8; 4] = [0, 0, 0, 7];
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [
            &[0, 0, payload.len() as u8, kind, flags],
            &stream.to_be_bytes()[..],
            payload,
        ]
        .concat()
    };
    let server = Server::start().await;
    let mut stream = server.send(1, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await;
    stream.write_all(&frame(4, 0, 0, &[])).await.unwrap();
    for number in 0..=MOST_STREAMS {
        // POST, http and /, with a body to follow.
        let head = frame(1, 4, 2 * number + 1, &[0x83, 0x86, 0x84]);
        stream.write_all(&head).await.unwrap();
    }
    let reset = frame(3, 0, 2 * MOST_STREAMS + 1, &REFUSED_STREAM);
    let mut heard = Vec::new();
    while !heard.ends_with(&reset) {
        heard.push(timeout(PATIENCE, stream.read_u8()).await.unwrap().unwrap());
    }
}

#[tokio::test]
async fn stopping_finishes_a_download_and_takes_no_more() {
    let server = Server::start().await;
    let mut download = server.send(1, DOWNLOAD).await;
    download.read_u8().await.unwrap();
    server.stopping.cancel();
    assert!(
        rest(download)
            .await
            .ends_with(&[b"\r\n\r\n", &file()[..]].concat())
    );
    timeout(PATIENCE, server.task).await.unwrap().unwrap();
    assert!(TcpStream::connect(server.address).await.is_err());
}
