//! A client on the boot network that is none of the rack's machines.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use ironwake_lab::with_tls;
use ironwake_storm::net::{HTTP_PORT, SERVER, http};
use ironwake_storm::{Identity, PATIENCE};
use ironwake_wire::{ARG_TOKEN, REGISTER_PATH, Registration};

/// Whatever `serve` answers to these bytes. `then` tells it that no more will come.
pub fn send(request: &[u8], then: Option<Shutdown>) -> Vec<u8> {
    let mut stream = TcpStream::connect((SERVER, HTTP_PORT)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    exchange(&mut stream, request, |stream| {
        drop(then.map(|how| stream.shutdown(how)))
    })
}

fn exchange<S: Read + Write>(stream: &mut S, request: &[u8], then: impl FnOnce(&S)) -> Vec<u8> {
    // It may hang up on a request of which it has seen enough.
    drop(stream.write_all(request));
    then(stream);
    let mut answer = Vec::new();
    drop(stream.read_to_end(&mut answer));
    answer
}

/// The status and the body.
pub fn call(path: &str, post: Option<(&str, &[u8])>) -> (u16, String) {
    let request = http::request(&format!("{}{path}", http::base()), post);
    let mut stream = with_tls(TcpStream::connect((SERVER, HTTP_PORT)).unwrap());
    stream.sock.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.sock.set_nodelay(true).unwrap();
    let response = http::parse(exchange(&mut stream, &request, |_| ())).unwrap();
    (response.status, String::from_utf8(response.body).unwrap())
}

/// Anyone who asks for a boot script gets one.
pub fn token(machine: Identity) -> String {
    let query = format!("/ipxe?uuid={}&mac={}", machine.uuid(), machine.mac_text(0));
    let script = call(&query, None).1;
    let mut words = script.split_whitespace();
    let token = words.find_map(|word| word.strip_prefix(ARG_TOKEN)?.strip_prefix('='));
    token.unwrap().to_owned()
}

/// Of a machine that the set's class does not match.
pub fn registration(machine: Identity) -> Registration {
    let mut report = machine.registration();
    report.hardware.system.manufacturer = "Somebody Else".into();
    report
}

pub fn register(machine: Identity, report: &Registration) -> (u16, String) {
    let body = serde_json::to_vec(report).unwrap();
    call(REGISTER_PATH, Some((&token(machine), &body)))
}
