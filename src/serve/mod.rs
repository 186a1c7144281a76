//! `ironwake serve`: wires the parts together, and runs them until a signal comes.

mod dashboard;
mod health;
mod network;
mod options;
mod ports;
mod replicas;
mod sockets;
mod tasks;
mod telemetry;
mod values;

use std::path::Path;
use std::sync::Arc;

use ironwake_store::election::Election;
use ironwake_store::manifest::Follower;
use ironwake_store::{self as store, Index};
use ironwake_text::list;
use jiff::Timestamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::admission::Admission;
use crate::assets::BootFiles;
use crate::boot::{Scripts, Service, Tls, http};
use crate::cache::Cache;
use crate::controller::Parts;
use crate::controller::{Controller, replica};
use crate::failure::Failure;
use crate::hosts::Hosts;
use crate::logging::Log;
use crate::net::listen;
use crate::power::Power;
use crate::power::PowerControl;
use crate::talos_api::TalosApi;
use crate::timeline::Timeline;
use crate::timeline::{StallDetector, socket};
use crate::token::Signer;
use crate::ui::{self, link};
pub use dashboard::Dashboard;
use health::Health;
use ironwake_plan::Policy;
pub use network::Network;
pub use options::Options;
pub use ports::{Port, Protocol};
pub use replicas::Replicas;
pub use sockets::Layout;
use tasks::{Signals, Tasks};
pub use telemetry::Reporting;

pub async fn run(options: Options, log: Log) -> Result<(), Failure> {
    raise_file_limit();
    let mut signals = Signals::catch()?;
    let election = (options.replicas)
        .election(&options.location, &options.namespace)
        .await?;
    let limit = options.shutdown_timeout;
    let mut tasks = Tasks::default();
    tasks.parts.spawn(log.clone().keep_summing_up());
    let running = async {
        start(options, election.clone(), &mut tasks).await?;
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

async fn start(
    options: Options,
    election: Option<Election>,
    tasks: &mut Tasks,
) -> Result<(), Failure> {
    let Tasks {
        leading,
        draining,
        parts,
        stopping,
    } = tasks;
    let data_dir = &options.data_dir;
    let sockets = options.network.open(load_files(&options.assets_folder)?)?;
    let dashboard = options.dashboard.open(&sockets)?;
    let health = Health {
        timeline: Arc::default(),
        stopping: stopping.clone(),
    };
    if let Some(listener) = sockets.health {
        parts.spawn(health.clone().serve(listener));
    }

    let store = store::open_for_serving(&options.location).await?;
    let index = Index::start(store.clone());
    if !options.manifests.is_empty() {
        parts.spawn(
            Follower::start(index.clone(), options.manifests.clone())
                .await?
                .run(),
        );
    }
    Follower::publish_error(&*index, None).await;
    let namespace = &options.namespace;
    let signer = Signer::load(&*index, namespace).await?;
    let dashboard =
        (options.dashboard).lock(dashboard, store, (&options.location, data_dir), namespace);
    let dashboard = dashboard.await?;
    // Before this, an installed machine would look new.
    index.synced().await;
    let power = PowerControl::new(index.clone(), Arc::new(Power::new(sockets.broadcast)));
    let webs = [&sockets.first].into_iter().chain(&sockets.others);
    let policy = Policy {
        base_urls: webs.map(|web| web.scripts.base.clone()).collect(),
        ..options.policy.clone()
    };
    let cache = Cache::new(index, policy, Box::new(Timestamp::now));
    let (hosts, timeline) = (Hosts::new(cache.clone()), Timeline::new(cache.clone()));
    let (signer, admission) = (Arc::new(signer), Arc::<Admission>::default());
    let bind = sockets.first.address.ip();
    let others = Vec::from_iter(sockets.others.iter().map(|web| web.address.ip()));
    let reporting = (options.reporting.start(
        (hosts.clone(), admission.clone()),
        (bind, &others),
        data_dir,
        parts,
    ))
    .await?;
    for web in [sockets.first].into_iter().chain(sockets.others) {
        let base = &web.scripts.base;
        let tls = Tls::new(&signer, base).map_err(|error| {
            Failure::Refused(format!(
                "cannot make a certificate for {base}: {error}; correct --api-endpoint"
            ))
        })?;
        let service = Service {
            tls,
            cache: cache.clone(),
            hosts: hosts.clone(),
            signer: signer.clone(),
            admission: admission.clone(),
            power: power.clone(),
            timeline: timeline.clone(),
            downloads: options.downloads.clone(),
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
    let has_interface = !bind.is_loopback();
    for tftp in sockets.tftp {
        draining.spawn(
            tftp.reporting_to(timeline.clone())
                .until(stopping.clone())
                .run(),
        );
    }
    for dhcp in sockets.dhcp {
        draining.spawn(
            dhcp.consulting(timeline.clone())
                .until(stopping.clone())
                .run(),
        );
    }
    parts.spawn(StallDetector::new(timeline.clone(), listen::neighbour_mac).run());
    parts.spawn(timeline.clone().keep_saved(data_dir.clone()));
    match socket::listen(data_dir).await {
        Ok(listener) => drop(parts.spawn(socket::serve(listener, timeline.clone()))),
        Err(error) => tracing::warn!(
            "commands cannot read the boot timeline in {}: {error}; give another --data-dir",
            data_dir.display()
        ),
    }
    health.timeline.get_or_init(|| timeline.clone());
    let links = (link::listen(data_dir).await).inspect_err(|error| {
        tracing::warn!(
            "`ironwake dashboard` cannot ask for a link in {}: {error}; give another --data-dir",
            data_dir.display()
        );
    });
    match dashboard {
        Ok(dashboard) => {
            let shown = ui::Parts {
                hosts: hosts.clone(),
                power: power.clone(),
                timeline: timeline.clone(),
                downloads: options.downloads.clone(),
                has_interface,
            };
            parts.spawn(dashboard.serve(
                shown,
                data_dir.clone(),
                options.power.boot_mode,
                links.ok(),
            ));
        }
        Err(why) => parts.extend(links.ok().map(|links| link::refuse(links, why))),
    }
    let parts = Parts {
        hosts,
        downloads: options.downloads,
        power,
        power_policy: options.power,
        etcd: Arc::new(TalosApi::default()),
        snapshot_dir: options.snapshot_dir,
        timeline,
    };
    match election {
        Some(election) => leading.spawn(replica::run(election, parts)),
        None => leading.spawn(Controller::new(parts, None).run()),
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
