//! The HTTP routes: Sidero's, and the agent's.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Extension, Json};
use ironwake_agent::wire::{Activity, Order, POLL_PATH, REGISTER_PATH, Registered, Registration};
use tokio::net::TcpListener;

use super::{ConfigRequest, Refusal, ScriptRequest, Service, files, listen};
use crate::shutdown::Stopping;
use crate::timeline;

/// Room for the inventory of a machine with a thousand disks, within what etcd stores.
const LARGEST_BODY: usize = 512 * 1024;

type Shared = State<Arc<Service>>;
type Peer = ConnectInfo<SocketAddr>;

/// `grpc` has the calls that Talos makes on this port. Returns once it is `stopping` and idle.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    grpc: axum::Router,
    stopping: Stopping,
) -> std::io::Result<()> {
    // A GET here is recorded as a netboot or as the start of an install, which a probe is not.
    let no_head = async || (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET")]);
    let routes = files::routes()
        .route_layer(from_fn_with_state(
            service.site.clone(),
            timeline::watch_file,
        ))
        .route("/ipxe", get(script).head(no_head))
        .route("/configdata", get(config).head(no_head))
        .route(REGISTER_PATH, post(register))
        .route(POLL_PATH, post(poll).layer(Extension(stopping.clone())))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(service)
        .merge(grpc);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(
        listener,
        routes.into_make_service_with_connect_info::<SocketAddr>(),
    )
    .with_graceful_shutdown(async move { stopping.requested().await })
    .await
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
    ([(header::CACHE_CONTROL, "no-store")], body).into_response()
}

async fn script(
    State(service): Shared,
    peer: Peer,
    Query(pairs): Query<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let request = ScriptRequest::of(&pairs);
    service.script(&request, address(peer)).map(private)
}

async fn config(
    State(service): Shared,
    peer: Peer,
    Query(request): Query<ConfigRequest>,
) -> Result<Response, Refusal> {
    let address = address(peer);
    let config = service
        .config(&request, address, listen::neighbour_mac(address))
        .await?;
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
    Extension(stopping): Extension<Stopping>,
    headers: HeaderMap,
    Json(activity): Json<Activity>,
) -> Result<Json<Order>, Refusal> {
    let session = service.session(bearer(&headers))?;
    (service.held_poll(&session, &activity, &stopping).await).map(Json)
}
