//! The server's sockets, against other people's clients.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use ironwake_lab::{Scratch, enter_namespace, ip, run, tool};
use tokio::net::UdpSocket;

use super::{content, files};
use crate::boot::tftp::Server;

/// Each writes the file `out`.
const CURL: &str = "curl -sS --noproxy * --tftp-blksize 1432 -o out tftp://HOST:PORT/snp.efi";
const CURL_PLAIN: &str = "curl -sS --noproxy * --tftp-no-options -o out tftp://HOST:PORT/snp.efi";
const ATFTP: &str = "atftp --option blksize+1468 --option tsize+0 --option windowsize+4 \
                     -g -r snp.efi -l out HOST PORT";
const TFTP_HPA: &str = "tftp -m binary HOST PORT -c get snp.efi out";

fn serve(address: &str, size: usize) -> SocketAddr {
    let server = Server::bind(address.parse().unwrap(), None, files(size)).unwrap();
    let address = server.local_addr();
    tokio::spawn(server.run());
    address
}

async fn assert_fetches(client: &'static str, server: SocketAddr, size: usize) {
    let line = client.replace("HOST", &server.ip().to_string());
    let line = line.replace("PORT", &server.port().to_string());
    let fetch = move || {
        let folder = Scratch::new("tftp");
        let mut words = line.split(' ');
        let mut command = Command::new(tool(words.next().unwrap()));
        command.args(words.map(|word| word.replace('+', " ")));
        run(command.current_dir(folder.path())).success();
        fs::read(folder.join("out")).unwrap()
    };
    let file = tokio::task::spawn_blocking(fetch).await.unwrap();
    assert!(file == content(size), "{client} got {} bytes", file.len());
}

async fn assert_all_fetch(server: SocketAddr, size: usize) {
    let clients = [CURL, CURL_PLAIN, ATFTP, TFTP_HPA];
    futures::future::join_all(clients.map(|client| assert_fetches(client, server, size))).await;
}

#[tokio::test]
async fn files_arrive_whether_or_not_the_last_block_is_full() {
    for size in [1, 512 * 4, 1432 * 4, 1468 * 4, 300_001] {
        assert_all_fetch(serve("127.0.0.1:0", size), size).await;
    }
}

#[tokio::test]
async fn clients_follow_the_roll_over() {
    let size = 512 * 65_600;
    let server = serve("127.0.0.1:0", size);
    assert_fetches(CURL_PLAIN, server, size).await;
    assert_fetches(TFTP_HPA, server, size).await;
    let client = "atftp --option windowsize+7 -g -r snp.efi -l out HOST PORT";
    assert_fetches(client, server, size).await;
}

#[tokio::test]
async fn many_clients_share_one_address() {
    let server = serve("127.0.0.1:0", 100_000);
    futures::future::join_all((0..8).map(|_| assert_all_fetch(server, 100_000))).await;
}

/// Like NAT, it passes only what comes from the port that was asked. It loses one packet in 20.
async fn lossy_path(server: SocketAddr) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut buffer, mut client) = ([0; 1500], address);
        // Gaps that are odd and even in turn hit both directions.
        for passing in [18, 20].into_iter().cycle() {
            for left in (0..=passing).rev() {
                let (length, source) = socket.recv_from(&mut buffer).await.unwrap();
                if source != server {
                    client = source;
                }
                let target = if source == server { client } else { server };
                if left > 0 {
                    socket.send_to(&buffer[..length], target).await.unwrap();
                }
            }
        }
    });
    address
}

#[tokio::test]
async fn files_arrive_through_nat_with_five_percent_loss() {
    let size = 60_000;
    let server = serve("127.0.0.1:0", size);
    let fetch = async |client| assert_fetches(client, lossy_path(server).await, size).await;
    tokio::join!(fetch(CURL_PLAIN), fetch(ATFTP), fetch(TFTP_HPA));
}

#[tokio::test]
async fn the_address_asked_answers_with_blocks_that_fit_the_link() {
    if !enter_namespace() {
        return;
    }
    ip("link set lo mtu 1400");
    for wildcard in ["0.0.0.0:0", "[::]:0"] {
        let port = serve(wildcard, 5000).port();
        let client = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        client.connect(("127.0.0.7", port)).await.unwrap();
        let request = b"\0\x01snp.efi\0octet\0blksize\x001468\0";
        client.send(request).await.unwrap();
        let mut buffer = [0; 100];
        let answer = tokio::time::timeout(Duration::from_secs(60), client.recv(&mut buffer));
        let length = answer.await.unwrap().unwrap();
        assert_eq!(&buffer[..length], b"\0\x06blksize\x001368\0");
    }
}
