//! `ironwake serve`: wires the parts together, and runs them until a signal comes.

mod args;
mod dashboard;
mod health;
mod operations;
mod ports;
mod replicas;
mod reports;
mod sockets;
mod tasks;

use std::path::Path;
use std::sync::Arc;

use ironwake_store::election::Election;
use ironwake_store::manifest::Follower;
use ironwake_store::{self as store, Index};
use ironwake_text::list;
use jiff::Timestamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Failure;
use crate::assets::BootFiles;
use crate::boot::{Scripts, Service, http, listen};
use crate::cache::Cache;
use crate::controller::{Controller, replica};
use crate::power::Power;
use crate::site::{Parts, Signer, Site};
use crate::talos_api::TalosApi;
use crate::timeline::{StallDetector, socket};
use crate::ui::link;
pub use args::Args;
use health::Health;
pub use ports::{Port, Protocol};
pub use sockets::Layout;
use tasks::{Signals, Tasks};

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

pub async fn run(args: Args) -> Result<(), Failure> {
    let log = args.operations.start_logging();
    raise_file_limit();
    let mut signals = Signals::catch()?;
    let election = (args.replicas)
        .election(&args.store.location(), &namespace(&args))
        .await?;
    let limit = args.operations.shutdown_timeout;
    let mut tasks = Tasks::default();
    tasks.parts.spawn(log.clone().keep_summing_up());
    let running = async {
        start(args, election.clone(), &mut tasks).await?;
        Err(tasks.failure().await)
    };
    tokio::select! {
        outcome = running => return outcome,
        () = signals.next() => {}
    }
    tracing::info!("stopping");
    tokio::select! {
        () = tasks.stop(election, limit) => {}
        () = signals.next() => tracing::warn!("a second signal came, so nothing is waited for"),
    }
    log.sum_up();
    tracing::info!("stopped");
    Ok(())
}

async fn start(args: Args, election: Option<Election>, tasks: &mut Tasks) -> Result<(), Failure> {
    let Tasks {
        leading,
        draining,
        parts,
        stopping,
    } = tasks;
    let data_dir = &args.store.data_dir;
    let sockets = args.network.open(load_files(&args.assets_folder())?)?;
    let dashboard = args.dashboard.open(&sockets)?;
    let health = Health {
        timeline: Arc::default(),
        stopping: stopping.clone(),
    };
    if let Some(listener) = sockets.health {
        parts.spawn(health.clone().serve(listener));
    }

    let store = store::open_for_serving(&args.store.location()).await?;
    let index = Index::start(store.clone());
    if !args.manifests.is_empty() {
        parts.spawn(
            Follower::start(index.clone(), args.manifests.clone())
                .await?
                .run(),
        );
    }
    let namespace = namespace(&args);
    let signer = Signer::load(&*index, &namespace).await?;
    let dashboard = (args.dashboard).lock(dashboard, store, &args.store, &namespace);
    let dashboard = dashboard.await?;
    // Before this, an installed machine would look new.
    index.synced().await;
    let site = Site::new(Parts {
        cache: Cache::new(index, args.lifecycle.policy(), Box::new(Timestamp::now)),
        signer,
        downloads: args.downloads(),
        power: Arc::new(Power::new(sockets.broadcast)),
        etcd: Arc::new(TalosApi::default()),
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
        let serving = http::serve(web.listener, Arc::new(service), routes, stopping.clone());
        draining.spawn(async { drop(serving.await) });
    }
    for tftp in sockets.tftp {
        draining.spawn(
            tftp.reporting_to(site.timeline.clone())
                .until(stopping.clone())
                .run(),
        );
    }
    for dhcp in sockets.dhcp {
        draining.spawn(
            dhcp.consulting(site.timeline.clone())
                .until(stopping.clone())
                .run(),
        );
    }
    parts.spawn(StallDetector::new(site.timeline.clone(), listen::neighbour_mac).run());
    match socket::listen(data_dir).await {
        Ok(listener) => drop(parts.spawn(socket::serve(listener, site.timeline.clone()))),
        Err(error) => tracing::warn!(
            "commands cannot read the boot timeline in {}: {error}; give another --data-dir",
            data_dir.display()
        ),
    }
    health.timeline.get_or_init(|| site.timeline.clone());
    let power = args.lifecycle.power_policy();
    let links = (link::listen(data_dir).await).inspect_err(|error| {
        tracing::warn!(
            "`ironwake dashboard` cannot ask for a link in {}: {error}; give another --data-dir",
            data_dir.display()
        );
    });
    match dashboard {
        Ok(door) => {
            parts.spawn(door.serve(site.clone(), data_dir.clone(), power.boot_mode, links.ok()));
        }
        Err(why) => parts.extend(links.ok().map(|links| link::refuse(links, why))),
    }
    match election {
        Some(election) => leading.spawn(replica::run(election, site, power)),
        None => leading.spawn(Controller::new(site, power).run()),
    };
    tracing::info!("ready");
    Ok(())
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

pub fn namespace(args: &Args) -> String {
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
