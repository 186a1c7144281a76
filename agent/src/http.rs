//! A blocking HTTP/1.1 client for small bodies, with one connection per request and no TLS.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

const MAX_RESPONSE_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Messages never quote the URL's path or query, which may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the URL is not of the form http://HOST[:PORT][/PATH]")]
    BadUrl,
    #[error("the token has characters that HTTP does not allow")]
    BadToken,
    #[error("no answer from {0}: {1}")]
    Io(String, io::Error),
    #[error("the answer from {0} is incomplete or not HTTP")]
    BadResponse(String),
}

/// No `Debug`, because a body may hold secrets.
pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

/// `timeout` bounds the whole exchange.
pub fn get(url: &str, timeout: Duration) -> Result<Response, Error> {
    request("GET", url, "", &[], timeout)
}

/// Posts JSON with a bearer token. `timeout` bounds the whole exchange.
pub fn post(url: &str, token: &str, json: &[u8], timeout: Duration) -> Result<Response, Error> {
    if !is_one_word(token) {
        return Err(Error::BadToken);
    }
    let headers = format!(
        "Authorization: Bearer {token}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n",
        json.len()
    );
    request("POST", url, &headers, json, timeout)
}

fn request(
    method: &str,
    url: &str,
    headers: &str,
    body: &[u8],
    timeout: Duration,
) -> Result<Response, Error> {
    let (host, path) = split_url(url).ok_or(Error::BadUrl)?;
    let head =
        format!("{method} /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{headers}\r\n");
    let answer = exchange(host, &[head.as_bytes(), body].concat(), timeout)
        .map_err(|error| Error::Io(host.to_owned(), error))?;
    parse_response(&answer).ok_or_else(|| Error::BadResponse(host.to_owned()))
}

fn is_one_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The host with its port, and the rest without its leading slash.
pub(crate) fn split_url(url: &str) -> Option<(&str, &str)> {
    let rest = url.strip_prefix("http://").filter(|url| is_one_word(url))?;
    let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    (!host.is_empty() && !host.contains('@')).then(|| (host, path.trim_start_matches('/')))
}

fn connect(host: &str, timeout: Duration) -> io::Result<TcpStream> {
    let addresses = if host.contains(':') && !host.ends_with(']') {
        host.to_socket_addrs()?
    } else {
        format!("{host}:80").to_socket_addrs()?
    };
    let mut stream = Err(io::Error::other("the name has no address"));
    for address in addresses {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    stream
}

fn exchange(host: &str, request: &[u8], timeout: Duration) -> io::Result<Vec<u8>> {
    let start = Instant::now();
    let mut stream = connect(host, timeout.min(CONNECT_TIMEOUT))?;
    stream.set_write_timeout(Some(timeout))?;
    stream.write_all(request)?;
    let (mut answer, mut buffer) = (Vec::new(), [0; 16 << 10]);
    while answer.len() <= MAX_RESPONSE_BYTES {
        let left = timeout.saturating_sub(start.elapsed());
        if left.is_zero() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        stream.set_read_timeout(Some(left))?;
        match stream.read(&mut buffer).map_err(|e| (e.kind(), e)) {
            Ok(0) => return Ok(answer),
            Ok(length) => answer.extend_from_slice(&buffer[..length]),
            Err((io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted, _)) => {}
            // A server that refuses a request without reading it resets after its answer.
            Err((io::ErrorKind::ConnectionReset, _)) if !answer.is_empty() => return Ok(answer),
            Err((_, error)) => return Err(error),
        }
    }
    Err(io::Error::other("the answer is too large"))
}

fn parse_response(answer: &[u8]) -> Option<Response> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(length) = head.parse(answer).ok()? else {
        return None;
    };
    let rest = answer.get(length..)?;
    let header = |name: &str| {
        let mut headers = head.headers.iter();
        let header = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(header.value).ok()
    };
    let body = match (header("transfer-encoding"), header("content-length")) {
        (Some(_), _) => join_chunks(rest)?,
        (None, Some(length)) => rest.get(..length.trim().parse().ok()?)?.to_vec(),
        (None, None) => rest.to_vec(),
    };
    let status = head.code?;
    Some(Response { status, body })
}

fn join_chunks(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let httparse::Status::Complete((start, size)) = httparse::parse_chunk_size(rest).ok()?
        else {
            return None;
        };
        if size == 0 {
            return Some(body);
        }
        let (chunk, after) = rest.get(start..)?.split_at_checked(size.try_into().ok()?)?;
        body.extend_from_slice(chunk);
        rest = after.strip_prefix(b"\r\n")?;
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    #[test]
    fn urls() {
        assert_eq!(split_url("http://h:1/a?b"), Some(("h:1", "a?b")));
        assert_eq!(split_url("http://[::1]"), Some(("[::1]", "")));
        for bad in ["https://h", "h", "http://", "http://h/a b", "http://u:p@h"] {
            assert_eq!(split_url(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_body_is_whole_or_refused() {
        for framed in [
            "Content-Length: 5\r\n\r\nhello",
            "transfer-encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n",
        ] {
            let answer = format!("HTTP/1.1 410 Gone\r\n{framed}").into_bytes();
            let response = parse_response(&answer).unwrap();
            assert_eq!((response.status, &*response.body), (410, &b"hello"[..]));
            for cut in 0..answer.len() {
                assert!(parse_response(&answer[..cut]).is_none(), "cut at {cut}");
            }
        }
    }

    #[test]
    fn a_post_carries_its_token_and_body() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap();
        let expected = format!(
            "POST /p HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nAuthorization: Bearer t\r\n\
             Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{{}}"
        );
        let server = thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            let mut request = vec![0; expected.len()];
            stream.read_exact(&mut request).unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nyes").unwrap();
            assert_eq!(String::from_utf8(request).unwrap(), expected);
        });
        let response = post(
            &format!("http://{host}/p"),
            "t",
            b"{}",
            Duration::new(60, 0),
        );
        assert_eq!(response.unwrap().body, b"yes");
        server.join().unwrap();
    }

    #[test]
    fn a_silent_server_times_out_and_the_error_hides_the_query() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap();
        let url = format!("http://{host}/?token=secret");
        let error = get(&url, Duration::from_millis(50)).err().unwrap();
        assert!(matches!(&error, Error::Io(_, e) if e.kind() == io::ErrorKind::TimedOut));
        assert!(!error.to_string().contains("secret"));
    }
}
