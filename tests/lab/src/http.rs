//! An HTTP service on loopback that can answer with any bytes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    /// The method and the path.
    pub line: String,
    /// By name in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

pub struct Service {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Service {
    pub fn start(mut respond: impl FnMut(&Request) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let service = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
        };
        let requests = service.requests.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                if let Some(request) = read(&stream) {
                    let answer = respond(&request);
                    requests.lock().unwrap().push(request);
                    // The client may hang up on an answer that it has seen enough of.
                    drop(stream.write_all(answer.as_bytes()));
                }
            }
        });
        service
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Every request but the GETs, each as its method, path and body.
    pub fn writes(&self) -> Vec<String> {
        (self.requests().iter())
            .filter(|request| !request.line.starts_with("GET "))
            .map(|request| {
                format!("{} {}", request.line, request.body)
                    .trim_end()
                    .to_owned()
            })
            .collect()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let line = lines.next()?.strip_suffix(" HTTP/1.1")?.to_owned();
    let headers: BTreeMap<String, String> = lines
        .map_while(|line| {
            let (name, value) = line.split_once(": ")?;
            Some((name.to_lowercase(), value.to_owned()))
        })
        .collect();
    let length = (headers.get("content-length")).map_or(Ok(0), |length| length.parse());
    let body = std::io::read_to_string(reader.take(length.ok()?)).ok()?;
    Some(Request {
        line,
        headers,
        body,
    })
}

pub fn reply(status: u16, headers: &[&str], body: &Value) -> String {
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n{body}")
}

pub fn ok(body: &Value) -> String {
    reply(200, &[], body)
}

pub fn status(status: u16) -> String {
    reply(status, &[], &Value::Null)
}
