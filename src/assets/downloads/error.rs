//! Why a file could not be had. Whoever shows one of these adds the URL.

use std::io;
use std::path::{Path, PathBuf};

use reqwest::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("the URL must be http://HOST/PATH, https://HOST/PATH or file:///PATH")]
    BadUrl,
    #[error("sha512 must be 128 hexadecimal digits, as sha512sum prints them")]
    BadChecksum,
    #[error("its SHA-512 is {actual}, not the Environment's sha512; correct that or the URL")]
    Mismatch { actual: String },
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the server sent a web page, not a boot file; check the URL and any proxy")]
    WebPage,
    #[error("the server sent another part of the file than was asked for")]
    WrongPart,
    #[error("it is empty")]
    Empty,
    #[error("it is not a regular file")]
    NotAFile,
    #[error(
        "it is outside the folders that file:// may reach, or a link leads out of them; give the \
         folder that the file is really in to --allow-files"
    )]
    OutOfReach,
    #[error(
        "it is among Ironwake's own data, manifests or credentials, which are never served; put \
         boot files in the assets folder, or in a folder of their own for --allow-files"
    )]
    Private,
    #[error(transparent)]
    Http(reqwest::Error),
    #[error(transparent)]
    Read(io::Error),
    #[error("cannot store it at {}", path.display())]
    Store { path: PathBuf, source: io::Error },
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        // Its query may hold a signature.
        Self::Http(error.without_url())
    }
}

/// For `map_err`.
pub fn storing(path: &Path) -> impl Fn(io::Error) -> FetchError {
    move |source| FetchError::Store {
        path: path.to_owned(),
        source,
    }
}
