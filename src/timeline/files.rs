//! Notes how each download over HTTP ends.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

use super::Timeline;
use super::Transfer;
use crate::metrics::Protocol;

/// A smaller frame fits in the socket's buffer, so holding back its end would prove nothing.
const LARGE: usize = 512 * 1024;

/// A layer for the routes that serve files.
pub async fn watch_file(
    State(timeline): State<Arc<Timeline>>,
    request: Request,
    next: Next,
) -> Response {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    let (Some(ConnectInfo(peer)), &Method::GET) = (peer, request.method()) else {
        return next.run(request).await;
    };
    let path = request.uri().path().trim_start_matches('/');
    let name = path.strip_prefix("tftp/").unwrap_or(path).to_owned();
    let address = peer.ip();
    let response = next.run(request).await;
    let note = |transfer| timeline.note_file(Protocol::Http, address, &name, transfer);
    match response.status() {
        StatusCode::OK | StatusCode::PARTIAL_CONTENT => note(Transfer::Asked),
        StatusCode::NOT_FOUND | StatusCode::SERVICE_UNAVAILABLE => {
            note(Transfer::Missing);
            return response;
        }
        _ => return response,
    }
    let stated = (response.headers().get(header::CONTENT_LENGTH))
        .and_then(|length| length.to_str().ok()?.parse().ok());
    response.map(|body| {
        Body::new(Download {
            left: stated.or(body.size_hint().exact()),
            body,
            held: None,
            timeline,
            address,
            name,
        })
    })
}

struct Download {
    body: Body,
    /// The bytes that have not been handed to the connection, if that is known.
    left: Option<u64>,
    /// The last byte. A connection takes a frame whole, and asks for more once it has written it.
    held: Option<Bytes>,
    timeline: Arc<Timeline>,
    address: IpAddr,
    name: String,
}

impl HttpBody for Download {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let mut next = match self.held.take() {
            Some(end) => Some(Ok(Frame::data(end))),
            None => ready!(Pin::new(&mut self.body).poll_frame(context)),
        };
        match &mut next {
            None => self.left = self.left.or(Some(0)),
            Some(Ok(frame)) => {
                if let Some(data) = frame.data_mut() {
                    if data.len() > LARGE && self.left == Some(data.len() as u64) {
                        self.held = Some(data.split_off(data.len() - 1));
                    }
                    self.left = (self.left).map(|left| left.saturating_sub(data.len() as u64));
                }
            }
            Some(Err(_)) => {}
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.left
            .map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        let transfer = match self.left {
            Some(0) => Transfer::Sent,
            _ => Transfer::Aborted,
        };
        (self.timeline).note_file(Protocol::Http, self.address, &self.name, transfer);
    }
}
