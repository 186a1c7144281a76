//! The HTTP routes: Sidero's, and the agent's.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use bytes::Bytes;
use ironwake_agent::wire::{
    Activity, LONG_POLL_SECONDS, Order, POLL_PATH, REGISTER_PATH, Registered, Registration,
};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};
use tower_http::services::ServeFile;

use super::{ConfigRequest, Refusal, ScriptRequest, Service, listen};
use crate::assets;
use crate::plan::environment;

/// Room for the inventory of a machine with a thousand disks, within what etcd stores.
const LARGEST_BODY: usize = 512 * 1024;
/// How often a held poll looks for a change to its Server.
const RECHECK: Duration = Duration::from_millis(250);
const FILE_CHUNK: usize = 256 * 1024;

type Shared = State<Arc<Service>>;
type Peer = ConnectInfo<SocketAddr>;

pub async fn serve(listener: TcpListener, service: Arc<Service>) -> std::io::Result<()> {
    let routes = Router::new()
        .route(
            "/boot.ipxe",
            get(async |State(service): Shared| service.scripts.boot()),
        )
        .route("/ipxe", get(script))
        .route("/configdata", get(config))
        .route("/tftp/{file}", get(tftp_file))
        .route("/agent/{arch}/{file}", get(agent_file))
        .route("/env/{name}/{file}", get(environment_file))
        .route(REGISTER_PATH, post(register))
        .route(POLL_PATH, post(poll))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(service);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(
        listener,
        routes.into_make_service_with_connect_info::<SocketAddr>(),
    )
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
    Query(request): Query<ScriptRequest>,
) -> Result<Response, Refusal> {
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

fn no_file() -> Refusal {
    Refusal::NotFound("no such file".to_owned())
}

async fn tftp_file(State(service): Shared, Path(file): Path<String>) -> Result<Response, Refusal> {
    let content = service.files.ipxe(&file).ok_or_else(no_file)?;
    let kind = match file.ends_with(".efi") {
        true => "application/efi",
        false => "application/octet-stream",
    };
    Ok(([(header::CONTENT_TYPE, kind)], content).into_response())
}

async fn agent_file(
    State(service): Shared,
    Path((arch, file)): Path<(String, String)>,
) -> Result<Bytes, Refusal> {
    service.files.agent(&arch, &file).ok_or_else(no_file)
}

async fn environment_file(
    State(service): Shared,
    Path((name, file)): Path<(String, String)>,
    request: Request,
) -> Result<Response, Refusal> {
    let environment =
        environment::named(&service.site.index().fleet(), &name).ok_or_else(no_file)?;
    let asset = match file.as_str() {
        "vmlinuz" => &environment.spec.kernel.asset,
        "initramfs.xz" => &environment.spec.initrd,
        _ => return Err(no_file()),
    };
    let not_ready = || Refusal::Unavailable(format!("see the conditions of Environment {name}"));
    let assets::State::Ready(path) = service.site.downloads.state(asset) else {
        return Err(not_ready());
    };
    let mut file = ServeFile::new(path).with_buf_chunk_size(FILE_CHUNK);
    let response = file.try_call(request).await.map_err(|_| not_ready())?;
    Ok(response.into_response())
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

/// Holds an idle agent's poll until its Server changes, so that an order reaches it at once.
async fn poll(
    State(service): Shared,
    headers: HeaderMap,
    Json(activity): Json<Activity>,
) -> Result<Json<Order>, Refusal> {
    let session = service.session(bearer(&headers))?;
    let version = || {
        let fleet = service.site.index().fleet();
        let server = fleet.servers.get(&session.server);
        server.map(|server| server.metadata.resource_version.clone())
    };
    let end = Instant::now() + Duration::from_secs(LONG_POLL_SECONDS);
    let seen = version();
    let order = service.poll(&session, &activity).await?;
    if activity != Activity::Idle || !matches!(order, Order::Wait { .. }) {
        return Ok(Json(order));
    }
    while Instant::now() < end && version() == seen {
        sleep(RECHECK).await;
    }
    // The agent asks again. Deciding here could give an order to a machine that has gone off.
    Ok(Json(order))
}
