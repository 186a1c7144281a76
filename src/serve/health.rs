//! The routes of `--health-addr`. They answer from the start until the process ends.

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::metrics::{self, Dialect, FleetState};
use crate::net::connections;
use crate::timeline::Timeline;

#[derive(Clone)]
pub struct Health {
    /// Set once machines are served.
    pub timeline: Arc<OnceLock<Arc<Timeline>>>,
    pub stopping: CancellationToken,
}

impl Health {
    pub async fn serve(self, listener: TcpListener) {
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(scrape));
        // Probes are answered to the very end.
        connections::serve(listener, routes.with_state(self), Default::default()).await;
    }
}

async fn ready(State(health): State<Health>) -> (StatusCode, &'static str) {
    let not_ready = |why| (StatusCode::SERVICE_UNAVAILABLE, why);
    match health.timeline.get() {
        _ if health.stopping.is_cancelled() => not_ready("stopping\n"),
        None => not_ready("the store has not been read yet\n"),
        Some(_) => (StatusCode::OK, "ok\n"),
    }
}

async fn scrape(State(health): State<Health>, headers: HeaderMap) -> Response {
    let accepted = (headers.get(header::ACCEPT)).and_then(|value| value.to_str().ok());
    let dialect = Dialect::accepted_by(accepted.unwrap_or_default());
    let state = health.timeline.get().map(|timeline| FleetState {
        index: timeline.cache().index(),
        unregistered_stalls: timeline.stalls_of_strangers(),
    });
    match metrics::scrape(state, dialect) {
        Ok(text) => ([(header::CONTENT_TYPE, dialect.content_type())], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
