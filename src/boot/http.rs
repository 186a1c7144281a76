//! The HTTP routes: Sidero's, and the agent's.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json};
use ironwake_plan::lifecycle::agent;
use ironwake_wire::{Activity, Order, POLL_PATH, REGISTER_PATH, Registered, Registration};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{ConfigRequest, Refusal, ScriptRequest, Service, files};
use crate::net::connections::{self, Routes, Slot};
use crate::net::listen;
use crate::timeline;
use crate::token::Grant;

/// Room for the inventory of a machine with a thousand disks, within what etcd stores.
const LARGEST_BODY: usize = 512 * 1024;

type Shared = State<Arc<Service>>;
type Peer = ConnectInfo<SocketAddr>;

/// `grpc` has the calls that Talos makes on this port. Returns once it is `stopping` and idle.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    grpc: Routes,
    stopping: CancellationToken,
) -> std::io::Result<()> {
    // A GET here is recorded as a netboot or as the start of an install, which a probe is not.
    let no_head = async || (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET")]);
    let router = files::routes()
        .route_layer(from_fn_with_state(
            service.timeline.clone(),
            timeline::watch_file,
        ))
        .route("/ipxe", get(script).head(no_head))
        .route("/configdata", get(config).head(no_head))
        .route(REGISTER_PATH, post(register))
        .route(POLL_PATH, post(poll).layer(Extension(stopping.clone())))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(service)
        .merge(grpc.router);
    let routes = Routes {
        router,
        gate: grpc.gate,
    };
    connections::serve(listener, routes, stopping).await;
    Ok(())
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::BadToken => StatusCode::UNAUTHORIZED,
            Self::SessionOver => StatusCode::GONE,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, format!("{self}\n")).into_response()
    }
}

fn address(ConnectInfo(peer): Peer) -> IpAddr {
    peer.ip().to_canonical()
}

/// Scripts hold tokens, and configs hold keys.
fn private(body: String) -> Response {
    let never = HeaderValue::from_static("no-store");
    ([(header::CACHE_CONTROL, never)], body).into_response()
}

async fn script(State(service): Shared, peer: Peer, uri: Uri) -> Response {
    let request = ScriptRequest::of(uri.query().unwrap_or_default());
    (service.script(&request, address(peer)).map(private)).into_response()
}

async fn config(
    State(service): Shared,
    peer: Peer,
    Query(request): Query<ConfigRequest>,
) -> Result<Response, Refusal> {
    let address = address(peer);
    // The kernel's table has a line for each machine on the link, and a token makes it needless.
    let neighbour = match (service.signer).verify(request.token.expose(), service.cache.now()) {
        Some(Grant::Config { .. }) => None,
        _ => listen::shared_neighbour_mac(address).await,
    };
    let config = service.config(&request, address, neighbour).await?;
    Ok(private(config.expose().to_owned()))
}

fn bearer(headers: &HeaderMap) -> &str {
    let value = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    value
        .and_then(|value| value.strip_prefix("Bearer "))
        .unwrap_or_default()
}

async fn register(
    State(service): Shared,
    peer: Peer,
    headers: HeaderMap,
    Json(report): Json<Registration>,
) -> Result<Json<Registered>, Refusal> {
    service
        .register(bearer(&headers), report, address(peer))
        .await
        .map(Json)
}

async fn poll(
    State(service): Shared,
    Extension(stopping): Extension<CancellationToken>,
    slot: Option<Extension<Arc<Slot>>>,
    headers: HeaderMap,
    Json(mut activity): Json<Activity>,
) -> Result<Json<Order>, Refusal> {
    let session = service.session(bearer(&headers))?;
    agent::shorten(&mut activity);
    slot.inspect(|slot| slot.belongs_to(&session.server));
    (service.held_poll(&session, &activity, &stopping).await).map(Json)
}
