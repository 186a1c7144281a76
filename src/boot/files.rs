//! The HTTP routes that serve files. Each takes HEAD and a range.
//!
//! A path's parts are only ever keys of a table, so no request can name a file on the disk.

use std::ops::Range;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http_range_header::{RangeUnsatisfiableError, parse_range_header};
use ironwake_api::Arch;
use ironwake_plan::environment;
use serde::Deserialize;
use tower_http::services::ServeFile;

use super::{Refusal, Service};
use crate::assets::{self, Edition, FileCache};

const BINARY: &str = "application/octet-stream";

type Shared = State<Arc<Service>>;

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/boot.ipxe", get(boot_script))
        .route("/tftp/{file}", get(tftp_file))
        .route("/agent/{arch}/{file}", get(agent_file))
        .route("/env/{name}/{file}", get(environment_file))
        .route("/env/{name}/{arch}/{file}", get(environment_file))
}

fn no_file() -> Refusal {
    Refusal::NotFound("no such file".to_owned())
}

async fn boot_script(State(service): Shared, headers: HeaderMap) -> Response {
    from_memory(service.scripts.boot().into(), "text/plain", &headers)
}

async fn tftp_file(
    State(service): Shared,
    Path(file): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let content = service.files.ipxe(&file).ok_or_else(no_file)?;
    let kind = match file.ends_with(".efi") {
        true => "application/efi",
        false => BINARY,
    };
    Ok(from_memory(content, kind, &headers))
}

async fn agent_file(
    State(service): Shared,
    Path((arch, file)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let content = service.files.agent(&arch, &file).ok_or_else(no_file)?;
    Ok(from_memory(content, BINARY, &headers))
}

#[derive(Deserialize)]
struct EnvironmentPath {
    name: String,
    arch: Option<String>,
    file: String,
}

async fn environment_file(
    State(service): Shared,
    Path(EnvironmentPath { name, arch, file }): Path<EnvironmentPath>,
    request: Request,
) -> Result<Response, Refusal> {
    let environment =
        environment::named(&service.cache.index().fleet(), &name).ok_or_else(no_file)?;
    let arch = (arch.as_deref().map_or(Some(Arch::Amd64), Arch::named)).ok_or_else(no_file)?;
    let image = environment::image(&environment.spec, arch).map_err(|_| no_file())?;
    let mut files = image.files.named().into_iter();
    let (_, asset) = files.find(|(name, _)| *name == file).ok_or_else(no_file)?;
    // Another replica may have given out the script.
    if !environment::is_built_in(&environment) {
        service.downloads.want(asset);
    }
    let not_ready = || Refusal::Unavailable(format!("see the conditions of Environment {name}"));
    let assets::State::Ready { path, .. } = service.downloads.state(asset) else {
        return Err(not_ready());
    };
    from_disk(&path, request).await.ok_or_else(not_ready)
}

/// `ServeFile` judges ranges and conditions, and the cache has the bytes. None if the file is gone,
/// or was replaced meanwhile.
async fn from_disk(path: &std::path::Path, mut request: Request) -> Option<Response> {
    let edition = Arc::new(Edition::open(path).ok()?);
    let method = std::mem::replace(request.method_mut(), Method::HEAD);
    let head = ServeFile::new(path).try_call(request).await.ok()?;
    if method == Method::HEAD || !head.status().is_success() {
        return Some(head.into_response());
    }
    let range = range_in(head.headers()).filter(|_| edition.is_current())?;
    let body = match FileCache::shared().lend(&edition).await {
        Some(whole) => Body::from(whole.slice_ref(whole.get(range)?)),
        None => Body::from_stream(edition.read(range.start as u64..range.end as u64)),
    };
    Some(head.map(|_| body))
}

/// The bytes that a response promises.
fn range_in(response: &HeaderMap) -> Option<Range<usize>> {
    let text = |name| response.get(name)?.to_str().ok();
    let start = match text(header::CONTENT_RANGE) {
        Some(range) => range
            .strip_prefix("bytes ")?
            .split_once('-')?
            .0
            .parse()
            .ok()?,
        None => 0,
    };
    Some(start..start + text(header::CONTENT_LENGTH)?.parse::<usize>().ok()?)
}

fn from_memory(content: Bytes, kind: &str, request: &HeaderMap) -> Response {
    let length = content.len();
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::ACCEPT_RANGES, "bytes"),
    ];
    // These files have no ETag or date, so a condition on one cannot hold.
    let asked = (request.get(header::RANGE))
        .filter(|_| !request.contains_key(header::IF_RANGE))
        .and_then(|range| part(range.to_str().ok()?, length));
    match asked {
        None => (headers, content).into_response(),
        Some(part) if part.is_empty() => {
            let range = [(header::CONTENT_RANGE, format!("bytes */{length}"))];
            (StatusCode::RANGE_NOT_SATISFIABLE, range).into_response()
        }
        Some(part) => {
            let range = format!("bytes {}-{}/{length}", part.start, part.end - 1);
            let range = [(header::CONTENT_RANGE, range)];
            (
                StatusCode::PARTIAL_CONTENT,
                headers,
                range,
                content.slice(part),
            )
                .into_response()
        }
    }
}

/// What a `Range` header selects. None for several ranges or bad syntax, which RFC 9110 lets a
/// server ignore.
fn part(range: &str, length: usize) -> Option<Range<usize>> {
    match parse_range_header(range)
        .ok()?
        .validate(length as u64)
        .as_deref()
    {
        Ok([only]) => Some(*only.start() as usize..(*only.end() as usize + 1).min(length)),
        Err(RangeUnsatisfiableError::FileSuffixOutOfBounds) => Some(0..length),
        Err(RangeUnsatisfiableError::RangeReversed) => Some(length..length),
        _ => None,
    }
}
