//! Downloads a file, going on from where the last attempt stopped if that is safe.

use std::path::Path;
use std::time::Duration;

use ironwake_text::redact_url;
use reqwest::header::{
    CONTENT_RANGE, CONTENT_TYPE, ETAG, HeaderName, HeaderValue, IF_RANGE, LAST_MODIFIED, RANGE,
};
use reqwest::{Client, Response, StatusCode, Url};
use tokio::fs::{self, File};
use tokio::io::AsyncWriteExt;

use super::error::{FetchError, storing};

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// An image factory builds the file before it sends the first byte.
const SILENCE_LIMIT: Duration = Duration::from_secs(300);

/// Hears of the bytes so far, and of the size if the origin tells it.
pub type Report<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

pub struct Download {
    url: Url,
    /// Whether a checksum will expose a file that is pieced together from two versions.
    checked: bool,
    /// The server's name for the version of which a part is on the disk.
    version: Option<HeaderValue>,
}

impl Download {
    pub fn new(url: Url, checked: bool) -> Self {
        Self {
            url,
            checked,
            version: None,
        }
    }

    /// Makes `partial` the whole file. After an error it holds what has arrived.
    pub async fn complete(&mut self, partial: &Path, report: Report<'_>) -> Result<(), FetchError> {
        let have = match fs::metadata(partial).await {
            Ok(file) if self.checked || self.version.is_some() => file.len(),
            _ => 0,
        };
        let mut response = self.get(have).await?;
        let resumes = have > 0 && starts_at(&response, have);
        let wrong_part = [
            StatusCode::PARTIAL_CONTENT,
            StatusCode::RANGE_NOT_SATISFIABLE,
        ];
        if !resumes {
            if have > 0 && wrong_part.contains(&response.status()) {
                response = self.get(0).await?;
            }
            self.version = whole_file(&response)?;
        }
        let (url, bytes) = (redact_url(self.url.as_str()), response.content_length());
        tracing::info!(%url, bytes, resumes, "downloading");

        let mut options = File::options();
        options.create(true).write(true);
        let file = options.append(resumes).truncate(!resumes).open(partial);
        let mut file = file.await.map_err(storing(partial))?;
        let mut done = if resumes { have } else { 0 };
        let total = bytes.map(|rest| rest.saturating_add(done));
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).await.map_err(storing(partial))?;
            // A write that is still under way at an error would falsify the next attempt's length.
            file.flush().await.map_err(storing(partial))?;
            done += chunk.len() as u64;
            report(done, total);
        }
        Ok(())
    }

    /// Whether the file is on offer. Signed URLs refuse `HEAD`, so this hangs up after the headers.
    pub async fn probe(&self) -> Result<(), FetchError> {
        whole_file(&self.get(0).await?).map(drop)
    }

    async fn get(&self, from: u64) -> Result<Response, FetchError> {
        let mut request = client(&self.url)?.get(self.url.clone());
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
            if let Some(version) = &self.version {
                request = request.header(IF_RANGE, version);
            }
        }
        Ok(request.send().await?)
    }
}

/// It honours `HTTP_PROXY`, `HTTPS_PROXY`, `NO_PROXY` and `SSL_CERT_FILE`.
pub fn client(url: &Url) -> reqwest::Result<Client> {
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("ironwake/", env!("CARGO_PKG_VERSION")))
            // It would show a signed URL to the host that a redirect names.
            .referer(false)
            .connect_timeout(CONNECT_LIMIT)
            .read_timeout(SILENCE_LIMIT);
        // A proxy would take such a URL to mean itself.
        match url.host_str() {
            Some("localhost" | "127.0.0.1" | "[::1]") => builder.no_proxy(),
            _ => builder,
        }
    };
    match builder().build() {
        // Plain HTTP must work on a host that has no CA certificates.
        Err(_) if url.scheme() == "http" => builder().tls_certs_only([]).build(),
        client => client,
    }
}

fn starts_at(response: &Response, offset: u64) -> bool {
    response.status() == StatusCode::PARTIAL_CONTENT
        && header(response, CONTENT_RANGE).starts_with(&format!("bytes {offset}-"))
}

/// Refuses anything but a file from its start, and gives its version if the server names one.
fn whole_file(response: &Response) -> Result<Option<HeaderValue>, FetchError> {
    match response.status() {
        StatusCode::OK => {}
        StatusCode::PARTIAL_CONTENT => return Err(FetchError::WrongPart),
        status => return Err(FetchError::Status(status)),
    }
    // Login pages and captive portals say 200.
    if header(response, CONTENT_TYPE).starts_with("text/html") {
        return Err(FetchError::WebPage);
    }
    let headers = response.headers();
    let strong_tag = (headers.get(ETAG)).filter(|tag| !tag.as_bytes().starts_with(b"W/"));
    Ok(strong_tag.or(headers.get(LAST_MODIFIED)).cloned())
}

fn header(response: &Response, name: HeaderName) -> String {
    let value = response.headers().get(name);
    let text = value.and_then(|value| value.to_str().ok());
    text.unwrap_or_default().to_ascii_lowercase()
}
