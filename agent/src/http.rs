//! A blocking HTTP/1.1 client, with one connection per request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

pub(crate) const HTTP: &str = "http://";
pub(crate) const HTTPS: &str = "https://";
const MAX_RESPONSE_BYTES: u64 = 16 << 20;
const MAX_HEAD_BYTES: u64 = 16 << 10;
/// A file may take any time, as long as some of it keeps coming.
const DOWNLOAD_SILENCE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Messages never quote the URL's path or query, which may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the URL is not of the form http[s]://HOST[:PORT][/PATH]")]
    BadUrl,
    #[error("the token has characters that HTTP does not allow")]
    BadToken,
    #[error("no answer from {0}: {1}")]
    Io(String, io::Error),
    #[error("the answer from {0} is incomplete or not HTTP")]
    BadResponse(String),
    #[error("{0} has another key than the boot script named")]
    OtherKey(String),
    #[error("the server answers {0}")]
    Status(u16),
}

/// No `Debug`, because a body may hold secrets.
pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

/// With no `tls` it takes only `http://` URLs, and otherwise only `https://` ones.
#[derive(Clone, Default)]
pub struct Client {
    pub tls: Option<Arc<ClientConfig>>,
}

impl Client {
    /// `timeout` bounds the whole exchange.
    pub fn get(&self, url: &str, timeout: Duration) -> Result<Response, Error> {
        self.request("GET", url, "", &[], timeout)
    }

    /// Posts JSON with a bearer token. `timeout` bounds the whole exchange.
    pub fn post(
        &self,
        url: &str,
        token: &str,
        json: &[u8],
        timeout: Duration,
    ) -> Result<Response, Error> {
        if !is_one_word(token) {
            return Err(Error::BadToken);
        }
        let headers = format!(
            "Authorization: Bearer {token}\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n",
            json.len()
        );
        self.request("POST", url, &headers, json, timeout)
    }

    fn request(
        &self,
        method: &str,
        url: &str,
        headers: &str,
        body: &[u8],
        timeout: Duration,
    ) -> Result<Response, Error> {
        let scheme = if self.tls.is_some() { HTTPS } else { HTTP };
        let (host, path) = split_url(scheme, url).ok_or(Error::BadUrl)?;
        let request = [head(method, host, path, headers).as_bytes(), body].concat();
        let end = Instant::now() + timeout;
        let talk = || {
            let socket = Timed(connect(host, timeout.min(CONNECT_TIMEOUT))?, end);
            let Some(config) = &self.tls else {
                return exchange(socket, &request);
            };
            let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
            let name = ServerName::try_from(name.trim_matches(['[', ']']).to_owned());
            let tls = ClientConnection::new(config.clone(), name.map_err(io::Error::other)?);
            exchange(
                StreamOwned::new(tls.map_err(io::Error::other)?, socket),
                &request,
            )
        };
        let answer = talk().map_err(|error| {
            match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => Error::OtherKey(host.to_owned()),
                _ => Error::Io(host.to_owned(), error),
            }
        })?;
        parse_response(&answer).ok_or_else(|| Error::BadResponse(host.to_owned()))
    }
}

/// The length of a file at an `http://` URL, and its bytes as they come.
pub fn download(url: &str) -> Result<(u64, impl Read + use<>), Error> {
    let (host, path) = split_url(HTTP, url).ok_or(Error::BadUrl)?;
    let ask = || {
        let mut stream = connect(host, CONNECT_TIMEOUT)?;
        stream.set_read_timeout(Some(DOWNLOAD_SILENCE))?;
        stream.write_all(head("GET", host, path, "").as_bytes())?;
        let (mut rest, mut answer) = (BufReader::new(stream).take(MAX_HEAD_BYTES), Vec::new());
        while rest.read_until(b'\n', &mut answer)? > "\r\n".len() {}
        Ok((answer, rest.into_inner()))
    };
    let (answer, body) = ask().map_err(|error| Error::Io(host.to_owned(), error))?;
    match Head::parse(&answer).map(|head| (head.status, head.length)) {
        Some((200, Some(length))) => Ok((length, body.take(length))),
        Some((200, None)) | None => Err(Error::BadResponse(host.to_owned())),
        Some((status, _)) => Err(Error::Status(status)),
    }
}

fn head(method: &str, host: &str, path: &str, headers: &str) -> String {
    format!("{method} /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{headers}\r\n")
}

fn is_one_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The host with its port, and the rest without its leading slash.
pub(crate) fn split_url<'a>(scheme: &str, url: &'a str) -> Option<(&'a str, &'a str)> {
    let rest = url.strip_prefix(scheme).filter(|url| is_one_word(url))?;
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
    // A TLS handshake ends in several small writes, which must not wait for each other.
    stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream))
}

/// A socket on which nothing waits beyond a moment.
struct Timed(TcpStream, Instant);

impl Timed {
    fn within<T>(
        &mut self,
        mut call: impl FnMut(&mut TcpStream) -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            let left = self.1.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            self.0.set_read_timeout(Some(left))?;
            self.0.set_write_timeout(Some(left))?;
            match call(&mut self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
    }
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.within(|stream| stream.read(buffer))
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.within(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn exchange(mut stream: impl Read + Write, request: &[u8]) -> io::Result<Vec<u8>> {
    use io::ErrorKind::{ConnectionReset, UnexpectedEof};
    stream.write_all(request)?;
    let mut answer = Vec::new();
    match stream.take(MAX_RESPONSE_BYTES).read_to_end(&mut answer) {
        Ok(length) if length as u64 == MAX_RESPONSE_BYTES => {
            Err(io::Error::other("the answer is too large"))
        }
        // A server that refuses a request without reading it resets after its answer.
        Err(error)
            if answer.is_empty() || ![ConnectionReset, UnexpectedEof].contains(&error.kind()) =>
        {
            Err(error)
        }
        _ => Ok(answer),
    }
}

struct Head {
    status: u16,
    /// In bytes, of the head itself.
    size: usize,
    length: Option<u64>,
    is_chunked: bool,
}

impl Head {
    fn parse(answer: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(size) = head.parse(answer).ok()? else {
            return None;
        };
        let header = |name: &str| {
            let mut headers = head.headers.iter();
            let header = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(header.value).ok()
        };
        let length = header("content-length").map(|length| length.trim().parse());
        Some(Self {
            status: head.code?,
            size,
            length: length.transpose().ok()?,
            is_chunked: header("transfer-encoding").is_some(),
        })
    }
}

fn parse_response(answer: &[u8]) -> Option<Response> {
    let head = Head::parse(answer)?;
    let rest = answer.get(head.size..)?;
    let body = match head.length {
        _ if head.is_chunked => join_chunks(rest)?,
        Some(length) => rest.get(..length.try_into().ok()?)?.to_vec(),
        None => rest.to_vec(),
    };
    let status = head.status;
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
        assert_eq!(split_url(HTTP, "http://h:1/a?b"), Some(("h:1", "a?b")));
        assert_eq!(split_url(HTTP, "http://[::1]"), Some(("[::1]", "")));
        for bad in ["https://h", "h", "http://", "http://h/a b", "http://u:p@h"] {
            assert_eq!(split_url(HTTP, bad), None, "{bad}");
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
        let response = Client::default().post(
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
        let error = Client::default()
            .get(&url, Duration::from_millis(50))
            .err()
            .unwrap();
        assert!(matches!(&error, Error::Io(_, e) if e.kind() == io::ErrorKind::TimedOut));
        assert!(!error.to_string().contains("secret"));
    }
}
