//! How requests share BMCs. The test plays each BMC by hand, so no outcome rests on timing.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::*;

pub fn server(spec: Value) -> Server {
    Server::from_json(&json!({"metadata": {"name": "one"}, "spec": spec})).unwrap()
}

struct Bmc {
    listener: TcpListener,
    power: Arc<Power>,
}

impl Bmc {
    async fn new(power: &Arc<Power>) -> Self {
        Self {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap(),
            power: power.clone(),
        }
    }

    /// Asks for the state of one of the machines behind this BMC.
    fn ask(&self, machine: &str) -> JoinHandle<Result<PowerState, Error>> {
        let endpoint = format!("{}/{machine}", self.listener.local_addr().unwrap());
        let server = server(json!({"managementApi": {"endpoint": endpoint}}));
        let (target, power) = (Target::of(&server, &[]).unwrap(), self.power.clone());
        tokio::spawn(async move { power.run(&target.unwrap(), Request::Status).await })
    }

    /// The next connection, once its request has come.
    async fn accept(&self) -> TcpStream {
        let (mut stream, _) = self.listener.accept().await.unwrap();
        let mut lines = BufReader::new(&mut stream).lines();
        while !lines.next_line().await.unwrap().unwrap().is_empty() {}
        stream
    }
}

async fn say_on(mut stream: TcpStream) {
    let answer = b"HTTP/1.1 200 OK\r\nContent-Length: 18\r\n\r\n{\"PoweredOn\":true}";
    stream.write_all(answer).await.unwrap();
    assert_closed(stream).await;
}

async fn assert_closed(mut stream: TcpStream) {
    let read = timeout(Duration::from_secs(60), stream.read_u8()).await;
    assert!(read.expect("the connection stays open").is_err());
}

#[tokio::test]
async fn a_hung_bmc_gets_one_connection_and_delays_no_other() {
    let power = Arc::new(Power::new(None));
    let (hung, healthy) = (Bmc::new(&power).await, Bmc::new(&power).await);
    let waiting = ["a", "a", "b"].map(|machine| hung.ask(machine));
    let first = hung.accept().await;

    let other = healthy.ask("a");
    say_on(healthy.accept().await).await;
    assert_eq!(other.await.unwrap().unwrap(), PowerState::On);
    assert!(!waiting.iter().any(JoinHandle::is_finished));
    assert!(hung.listener.accept().now_or_never().is_none());

    say_on(first).await;
    for _ in 1..waiting.len() {
        say_on(hung.accept().await).await;
    }
    for request in waiting {
        assert_eq!(request.await.unwrap().unwrap(), PowerState::On);
    }
}

#[tokio::test]
async fn a_cancelled_request_closes_its_connection_and_gives_up_its_turn() {
    let bmc = Bmc::new(&Arc::new(Power::new(None))).await;
    let cancelled = bmc.ask("a");
    let stream = bmc.accept().await;
    let next = bmc.ask("a");
    cancelled.abort();
    assert_closed(stream).await;
    say_on(bmc.accept().await).await;
    assert_eq!(next.await.unwrap().unwrap(), PowerState::On);
}

fn impatient() -> Arc<Power> {
    Arc::new(Power {
        limit: Duration::from_millis(100),
        ..Power::new(None)
    })
}

#[tokio::test]
async fn a_request_has_a_limit_of_its_own() {
    let bmc = Bmc::new(&impatient()).await;
    let error = bmc.ask("a").await.unwrap().unwrap_err();
    assert!(error.to_string().contains("did not finish"), "{error}");
    assert!(!error.needs_a_person());
}

#[tokio::test]
async fn a_request_that_never_gets_its_turn_sends_nothing() {
    let bmc = Bmc::new(&impatient()).await;
    let turn = (bmc.power)
        .turns
        .of(format!("http://{}", bmc.listener.local_addr().unwrap()));
    let _held = turn.lock().await;
    let error = bmc.ask("a").await.unwrap().unwrap_err();
    assert!(error.to_string().contains("nothing was sent"), "{error}");
    assert!(bmc.listener.accept().now_or_never().is_none());
}
