//! Unary gRPC on axum's HTTP/2, which is all that Talos's calls need.

use std::convert::Infallible;

use axum::body::{self, Body};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use bytes::{BufMut, Bytes};
use futures::stream;
use http_body_util::BodyExt;
use ironwake_proto::telemetry::messages::unframe;
use prost::Message;

use crate::admission::Busy;

const CONTENT_TYPE: &str = "application/grpc";
const STATUS: &str = "grpc-status";
const LARGEST_REQUEST: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidArgument = 3,
    NotFound = 5,
    PermissionDenied = 7,
    Unimplemented = 12,
    Unavailable = 14,
}

/// A refusal. Talos logs the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status(pub Code, pub &'static str);

impl From<ironwake_store::Error> for Status {
    fn from(error: ironwake_store::Error) -> Self {
        tracing::warn!("cannot record what Talos sent: {error}");
        Self(
            Code::Unavailable,
            "the store refused or cannot be reached; see the server's log",
        )
    }
}

impl From<Busy> for Status {
    fn from(_: Busy) -> Self {
        Self(Code::Unavailable, Busy::WHY)
    }
}

impl IntoResponse for Status {
    fn into_response(self) -> Response {
        let code = (self.0 as u8).to_string();
        let headers = [
            ("content-type", CONTENT_TYPE),
            (STATUS, &code),
            ("grpc-message", self.1),
        ];
        (headers, Body::empty()).into_response()
    }
}

/// The one message of a request, unless it is too large, compressed or malformed.
pub async fn read<T: Message + Default>(body: Body) -> Option<T> {
    unframe(&body::to_bytes(body, LARGEST_REQUEST).await.ok()?)
}

fn frame(message: &impl Message) -> Bytes {
    let encoded = message.encode_to_vec();
    let mut framed = vec![0];
    framed.put_u32(u32::try_from(encoded.len()).unwrap_or(u32::MAX));
    framed.extend(encoded);
    framed.into()
}

pub fn reply(message: &impl Message) -> Response {
    let mut trailers = HeaderMap::new();
    trailers.insert(STATUS, HeaderValue::from_static("0"));
    // A stream has no length, at which a client might stop before the trailers.
    let data = Body::from_stream(stream::iter([Ok::<_, Infallible>(frame(message))]));
    let body = data.with_trailers(async { Some(Ok(trailers)) });
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], Body::new(body)).into_response()
}
