//! The event sink.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::routing::post;
use ironwake_proto::telemetry::meaning::{Event, interpret};
use ironwake_proto::telemetry::messages::EventRequest;

use super::grpc::{self, Status};
use super::{Reports, Transport};

const PUBLISH: &str = "/events.EventSinkService/Publish";

/// A refused event blocks all later ones, so only a fault that will pass is refused.
pub fn routes(reports: Arc<Reports>, transport: Transport) -> Router {
    let publish = async move |ConnectInfo(peer): ConnectInfo<SocketAddr>, body: Body| {
        let request = grpc::read::<EventRequest>(body).await;
        let sender = transport.sender(peer);
        match request.and_then(|request| interpret(&request.data?)) {
            Some(Event::Entry(entry)) => reports.take(sender, vec![entry]).await?,
            Some(Event::Names(names)) => reports.take_names(sender, names).await?,
            None => {}
        }
        Ok::<_, Status>(grpc::reply(&()))
    };
    Router::new().route(PUBLISH, post(publish))
}
