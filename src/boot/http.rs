//! The HTTP routes: Sidero's, and the agent's.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, DefaultBodyLimit, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use ironwake_plan::Peer;
use ironwake_plan::lifecycle::agent;
use ironwake_wire::{Activity, Order, POLL_PATH, REGISTER_PATH, Registered, Registration};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{ConfigRequest, Refusal, ScriptRequest, Service, files, oauth};
use crate::net::connections::{self, Encrypted, Routes, Slot};
use crate::net::listen;
use crate::timeline;

/// Room for the inventory of a machine with a thousand disks, within what etcd stores.
const LARGEST_BODY: usize = 512 * 1024;

type Shared = State<Arc<Service>>;
type Remote = ConnectInfo<SocketAddr>;

/// `grpc` has the calls that Talos makes on this port. Returns once it is `stopping` and idle.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    grpc: Routes,
    stopping: CancellationToken,
) -> std::io::Result<()> {
    // A GET here is recorded as a netboot or as the start of an install, which a probe is not.
    let no_head = async || (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET")]);
    let of_agent = Router::new()
        .route(REGISTER_PATH, post(register))
        .route(POLL_PATH, post(poll).layer(Extension(stopping.clone())))
        .route_layer(from_fn(require_tls));
    let tls = Some(service.tls.config.clone().into());
    let router = files::routes()
        .route_layer(from_fn_with_state(
            service.timeline.clone(),
            timeline::watch_file,
        ))
        .route("/ipxe", get(script).head(no_head))
        .route("/configdata", get(config).head(no_head))
        .route(
            "/uki-args",
            get(async |State(service): Shared| service.uki_args()),
        )
        .route(oauth::DEVICE_PATH, post(authorize))
        .route(
            oauth::TOKEN_PATH,
            post(async || Json(oauth::access_token())),
        )
        .merge(of_agent)
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(service)
        .merge(grpc.router);
    let routes = Routes {
        router,
        gate: grpc.gate,
        tls,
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

async fn peer(ConnectInfo(remote): Remote) -> Peer {
    let address = remote.ip().to_canonical();
    let mac = listen::shared_neighbour_mac(address).await;
    Peer { address, mac }
}

/// An order may hold a config or a password. 410 makes an agent of an earlier release reboot.
async fn require_tls(request: Request, next: Next) -> Response {
    let why = "the agent must use TLS; rebuild it with `ironwake assets`\n";
    match request.extensions().get::<Encrypted>() {
        Some(_) => next.run(request).await,
        None => (StatusCode::GONE, why).into_response(),
    }
}

/// Scripts hold tokens, and configs hold keys.
fn private(body: String) -> Response {
    let never = HeaderValue::from_static("no-store");
    ([(header::CACHE_CONTROL, never)], body).into_response()
}

async fn script(State(service): Shared, remote: Remote, uri: Uri) -> Response {
    let request = ScriptRequest::of(uri.query().unwrap_or_default());
    (service.script(&request, peer(remote).await).map(private)).into_response()
}

async fn config(
    State(service): Shared,
    remote: Remote,
    Query(request): Query<ConfigRequest>,
) -> Result<Response, Refusal> {
    let config = service.config(&request, peer(remote).await).await?;
    Ok(private(config.expose().to_owned()))
}

async fn authorize(
    State(service): Shared,
    remote: Remote,
    Query(request): Query<ConfigRequest>,
) -> Result<Response, Refusal> {
    service.authorize(&request, peer(remote).await).await?;
    Ok(Json(oauth::authorization()).into_response())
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
    remote: Remote,
    headers: HeaderMap,
    Json(report): Json<Registration>,
) -> Result<Json<Registered>, Refusal> {
    service
        .register(bearer(&headers), report, peer(remote).await)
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
