//! `ironwake serve`: wires the parts together, and runs them until a signal comes.

mod args;
mod replicas;
mod reports;
mod sockets;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use jiff::Timestamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tracing_subscriber::EnvFilter;

use super::Failure;
use crate::assets::{BootFiles, DOWNLOADS_FOLDER, Downloads};
use crate::boot::{Scripts, Service, http};
use crate::controller::{Controller, replica};
use crate::election::Election;
use crate::manifest::Follower;
use crate::power::Power;
use crate::site::{Noticeboard, Parts, Signer, Site};
use crate::store::{self, Index};
use crate::text::list;
pub use args::Args;

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

pub async fn run(args: Args) -> Result<(), Failure> {
    start_logging();
    raise_file_limit();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let election = (args.replicas)
        .election(&args.store.location(), &namespace(&args))
        .await?;
    let mut parts = JoinSet::new();
    tokio::select! {
        outcome = serve(args, election.clone(), &mut parts) => return outcome,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    tracing::info!("stopping");
    // Every step is safe to repeat, so the parts stop in any order, but all before the Lease goes.
    parts.shutdown().await;
    if let Some(election) = election {
        election.resign().await;
    }
    Ok(())
}

async fn serve(
    args: Args,
    election: Option<Election>,
    parts: &mut JoinSet<()>,
) -> Result<(), Failure> {
    let data_dir = &args.store.data_dir;
    let sockets = args.network.open(load_files(&args.assets_folder())?)?;
    let is_ready = Arc::new(AtomicBool::new(false));
    if let Some(listener) = sockets.health {
        parts.spawn(serve_health(listener, is_ready.clone()));
    }

    let index = Index::start(store::open_for_serving(&args.store.location()).await?);
    if !args.manifests.is_empty() {
        parts.spawn(
            Follower::start(index.clone(), args.manifests.clone())
                .await?
                .run(),
        );
    }
    let signer = Signer::load(&*index, &namespace(&args)).await?;
    // Before this, an installed machine would look new.
    index.synced().await;
    let site = Site::new(Parts {
        index,
        policy: args.lifecycle.policy(),
        signer,
        downloads: Downloads::new(data_dir.join(DOWNLOADS_FOLDER)),
        power: Arc::new(Power::new(sockets.broadcast)),
        clock: Box::new(Timestamp::now),
    });
    let bind = sockets.first.address.ip();
    let others = Vec::from_iter(sockets.others.iter().map(|web| web.address.ip()));
    let reporting = (args
        .reporting
        .start(&site, (bind, &others), data_dir, parts))
    .await?;
    for web in [sockets.first].into_iter().chain(sockets.others) {
        let service = Service {
            site: site.clone(),
            files: web.files,
            scripts: Scripts {
                destinations: reporting.destinations.clone(),
                ..web.scripts
            },
        };
        let routes = reporting.routes.clone();
        parts.spawn(async { drop(http::serve(web.listener, Arc::new(service), routes).await) });
    }
    parts.extend(sockets.tftp.into_iter().map(|tftp| tftp.run()));
    parts.extend((sockets.dhcp.into_iter()).map(|dhcp| dhcp.consulting(site.clone()).run()));
    let power = args.lifecycle.power_policy();
    match election {
        Some(election) => {
            let leases = election.leases.clone();
            parts.spawn(replica::run(election, Noticeboard { site, leases }, power))
        }
        None => parts.spawn(Controller::new(site, power).run()),
    };
    is_ready.store(true, Ordering::Relaxed);
    tracing::info!("ready");

    let cause = parts.join_next().await.and_then(Result::err);
    Err(Failure::Refused(format!(
        "a part of the server has stopped ({}); start it again, and report this",
        cause.map_or("it returned".to_owned(), |cause| cause.to_string())
    )))
}

fn start_logging() {
    // Other crates log URLs and headers at finer levels, so RUST_LOG is not followed.
    let level = std::env::var("IRONWAKE_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    let filter = EnvFilter::new(format!(
        "error,ironwake={}",
        level.unwrap_or(tracing::Level::INFO)
    ));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(super::output::has_colour(&std::io::stderr()))
        .with_writer(std::io::stderr)
        .init();
}

/// Each waiting agent holds a connection, and the usual soft limit is 1024.
fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let raised = Rlimit {
        current: maximum,
        maximum,
    };
    if let Err(error) = setrlimit(Resource::Nofile, raised) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

fn load_files(dir: &Path) -> Result<BootFiles, Failure> {
    let files = BootFiles::load(dir)?;
    let missing = files.missing();
    if !missing.is_empty() {
        tracing::warn!(
            "machines cannot register: {} lacks {}; run `ironwake assets` and start again",
            dir.display(),
            list(missing)
        );
    }
    Ok(files)
}

fn namespace(args: &Args) -> String {
    let of_pod = || {
        std::fs::read_to_string(POD_NAMESPACE)
            .ok()
            .filter(|_| args.store.in_cluster)
    };
    args.namespace
        .clone()
        .or_else(of_pod)
        .unwrap_or_default()
        .trim()
        .to_owned()
}

async fn serve_health(listener: TcpListener, is_ready: Arc<AtomicBool>) {
    let ready = async move || match is_ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the store has not been read yet\n",
        ),
    };
    let routes = (Router::new().route("/healthz", get("ok\n"))).route("/readyz", get(ready));
    drop(axum::serve(listener, routes).await);
}
