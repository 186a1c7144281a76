//! A request's body, which must come in time and counts against the table's room until it has.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::table::Slot;
use super::{REQUEST_TIME, SILENCE};

pub struct Metered {
    body: Incoming,
    slot: Arc<Slot>,
    held: usize,
}

impl Metered {
    pub fn new(body: Incoming, slot: Arc<Slot>) -> Self {
        slot.renew(REQUEST_TIME);
        Self {
            body,
            slot,
            held: 0,
        }
    }
}

impl Body for Metered {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(data) = frame.iter().flatten().find_map(Frame::data_ref) {
            self.held += data.len();
            self.slot.hold_body(data.len());
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        self.slot.release_body(self.held);
        self.slot.renew(SILENCE);
    }
}
