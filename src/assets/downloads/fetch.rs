//! Brings one asset into the folder: under a temporary name, then checked, then renamed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironwake_api::Asset;
use ironwake_text::hex;
use reqwest::Url;
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN, SHA512, SHA512_OUTPUT_LEN, digest};
use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::error::{FetchError, storing};
use super::http::{Download, Report};
use super::{Availability, Reach};

const PARTIAL: &str = "part";
const CHUNK: usize = 256 << 10;

/// A digest, so that nothing in a manifest can choose a path and no password is in one.
/// Exported bundles depend on it staying the same.
pub fn file_name(asset: &Asset) -> String {
    let mut identity = format!("{:?}", (&asset.url, checksum(asset)));
    // A copy outlives its source, so its name must show that `Reach` has judged that source.
    if Url::parse(&asset.url).is_ok_and(|url| url.scheme() == "file") {
        identity += " within reach";
    }
    hex(digest(&SHA256, identity.as_bytes()).as_ref())
}

/// The [`file_name`] of a whole or partial download. None for anybody else's file.
pub fn name_of(path: &Path) -> Option<&str> {
    let name = path.file_stem()?.to_str()?;
    let ours = path.extension().is_none_or(|ending| ending == PARTIAL);
    (ours && is_download(name)).then_some(name)
}

pub fn is_download(name: &str) -> bool {
    is_hex(name, SHA256_OUTPUT_LEN)
}

fn checksum(asset: &Asset) -> Option<String> {
    Some(asset.sha512.trim().to_ascii_lowercase()).filter(|sum| !sum.is_empty())
}

fn is_hex(text: &str, bytes: usize) -> bool {
    text.len() == 2 * bytes && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

enum Origin {
    File(PathBuf, Arc<Reach>),
    Http(Download),
}

pub struct Fetch {
    origin: Origin,
    sha512: Option<String>,
    path: PathBuf,
}

impl Fetch {
    pub fn new(asset: &Asset, path: PathBuf, reach: Arc<Reach>) -> Result<Self, FetchError> {
        let sha512 = checksum(asset);
        if (sha512.as_ref()).is_some_and(|sum| !is_hex(sum, SHA512_OUTPUT_LEN)) {
            return Err(FetchError::BadChecksum);
        }
        let url = Url::parse(&asset.url).map_err(|_| FetchError::BadUrl)?;
        let origin = match url.scheme() {
            "http" | "https" => Origin::Http(Download::new(url, sha512.is_some())),
            "file" => Origin::File(url.to_file_path().map_err(|()| FetchError::BadUrl)?, reach),
            _ => return Err(FetchError::BadUrl),
        };
        Ok(Self {
            origin,
            sha512,
            path,
        })
    }

    /// Gives the file's SHA-512.
    pub async fn attempt(&mut self, report: Report<'_>) -> Result<String, FetchError> {
        let source = self.open_source().await?;
        // With no checksum to say which content is meant, a local file's present content is.
        let follows_source = self.sha512.is_none() && source.is_some();
        if !follows_source && let Ok(sha512) = self.check(&self.path).await {
            return Ok(sha512);
        }
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder).await.map_err(storing(folder))?;
        }
        let partial = self.path.with_extension(PARTIAL);
        match &mut self.origin {
            Origin::File(..) => copy(source.ok_or_else(absent)?, &partial).await?,
            Origin::Http(download) => download.complete(&partial, report).await?,
        }
        let checked = self.check(&partial).await;
        if checked.is_err() {
            fs::remove_file(&partial).await.map_err(storing(&partial))?;
        }
        let sha512 = checked?;
        let land = async {
            File::open(&partial).await?.sync_all().await?;
            fs::rename(&partial, &self.path).await
        };
        land.await.map_err(storing(&self.path)).map(|()| sha512)
    }

    /// Whether an attempt could succeed. Nothing is written.
    pub async fn probe(&self) -> Result<Availability, FetchError> {
        let source = self.open_source().await?;
        if self.check(&self.path).await.is_ok() {
            return Ok(Availability::Downloaded);
        }
        match &self.origin {
            Origin::Http(download) => download.probe().await?,
            Origin::File(..) => {
                let source = source.ok_or_else(absent)?;
                self.check_content(source, FetchError::Read).await?;
            }
        }
        Ok(Availability::AtOrigin)
    }

    /// A local origin's file, if it is there. It comes before any look at the copy, since the copy
    /// of a forbidden file must not be served either.
    async fn open_source(&self) -> Result<Option<File>, FetchError> {
        let Origin::File(source, reach) = &self.origin else {
            return Ok(None);
        };
        let (source, reach) = (source.clone(), reach.clone());
        let opened = tokio::task::spawn_blocking(move || reach.open(&source)).await;
        let opened = opened.map_err(|error| FetchError::Read(error.into()))?;
        Ok(opened?.map(File::from_std))
    }

    /// Judges what is on the disk, not what was meant to be written.
    async fn check(&self, path: &Path) -> Result<String, FetchError> {
        let file = File::open(path).await.map_err(storing(path))?;
        self.check_content(file, storing(path)).await
    }

    async fn check_content(
        &self,
        file: File,
        unreadable: impl Fn(io::Error) -> FetchError,
    ) -> Result<String, FetchError> {
        if file.metadata().await.map_err(&unreadable)?.len() == 0 {
            return Err(FetchError::Empty);
        }
        match sha512_of(file).await.map_err(unreadable)? {
            actual if self.sha512.iter().all(|wanted| actual == *wanted) => Ok(actual),
            actual => Err(FetchError::Mismatch { actual }),
        }
    }
}

fn absent() -> FetchError {
    FetchError::Read(rustix::io::Errno::NOENT.into())
}

async fn copy(source: File, target: &Path) -> Result<(), FetchError> {
    let write = async {
        let mut target = File::create(target).await?;
        let mut source = tokio::io::BufReader::with_capacity(CHUNK, source);
        tokio::io::copy_buf(&mut source, &mut target).await?;
        target.flush().await
    };
    write.await.map_err(storing(target))
}

async fn sha512_of(mut file: File) -> io::Result<String> {
    let (mut digest, mut chunk) = (Context::new(&SHA512), vec![0; CHUNK]);
    loop {
        match file.read(&mut chunk).await? {
            0 => return Ok(hex(digest.finish().as_ref())),
            length => digest.update(&chunk[..length]),
        }
    }
}
