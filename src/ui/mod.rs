//! The dashboard: pages that are rendered here, and a script that fetches them again.
//!
//! It reads the index and the status that the controller wrote, and asks for changes as the
//! commands do, so it works on any replica. Nothing is computed between requests, and whatever
//! takes time in proportion to the fleet runs on one thread that is not the boot service's.

mod act;
mod assets;
mod bulk;
mod checker;
mod explainer;
mod filter;
mod gate;
mod guard;
mod layout;
pub mod link;
mod operation;
mod overview;
pub mod own_token;
mod pages;
mod parts;
mod power;
mod sessions;
mod token;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Router, middleware};
use tokio::net::TcpListener;

use crate::assets::Downloads;
use crate::cache::Cache;
use crate::hosts::Hosts;
use crate::local_socket::Listener;
use crate::power::BootMode;
use crate::power::PowerControl;
use crate::telemetry::Journal;
use crate::timeline::Timeline;
use checker::Checker;
use explainer::Explainer;
pub use guard::Guard;
use overview::OverviewCache;
pub use own_token::TOKEN_FILE;
pub use sessions::{LINK_SECONDS, Sessions};
pub use token::{Token, read_start};

const LARGEST_FORM: usize = 16 * 1024;

/// What the pages show and act through.
pub struct Parts {
    pub hosts: Arc<Hosts>,
    pub power: Arc<PowerControl>,
    pub timeline: Arc<Timeline>,
    pub downloads: Downloads,
    pub has_interface: bool,
}

/// The dashboard's port, and who may come in.
pub struct Unstarted {
    pub listener: TcpListener,
    pub address: SocketAddr,
    pub guard: Guard,
    pub sessions: Sessions,
}

struct Dashboard {
    cache: Arc<Cache>,
    hosts: Arc<Hosts>,
    power: Arc<PowerControl>,
    timeline: Arc<Timeline>,
    downloads: Downloads,
    guard: Guard,
    sessions: Sessions,
    journal: Journal,
    /// For a Server that names none and whose inventory does not tell.
    boot_mode: BootMode,
    overview: OverviewCache,
    explainer: Explainer,
    checker: Checker,
    /// Whether `serve` answers DHCP on some interface.
    has_interface: bool,
}

impl Unstarted {
    pub async fn serve(
        self,
        parts: Parts,
        data_dir: PathBuf,
        boot_mode: BootMode,
        links: Option<Listener>,
    ) {
        let ui = Arc::new(Dashboard {
            overview: OverviewCache::new(parts.timeline.clone()),
            explainer: Explainer::default(),
            checker: Checker::default(),
            has_interface: parts.has_interface,
            cache: parts.hosts.cache.clone(),
            hosts: parts.hosts,
            power: parts.power,
            downloads: parts.downloads,
            timeline: parts.timeline,
            guard: self.guard,
            sessions: self.sessions,
            journal: Journal::new(&data_dir),
            boot_mode,
        });
        let links = async {
            match links {
                Some(links) => link::give(links, ui.clone(), self.address).await,
                None => std::future::pending().await,
            }
        };
        let routes = routes(ui.clone());
        tokio::select! {
            _ = crate::net::connections::serve(self.listener, routes, Default::default()) => {}
            () = links => {}
            () = ui.sessions.keep() => {}
        }
    }
}

fn routes(ui: Arc<Dashboard>) -> Router {
    let home = || get(async || Redirect::to("/"));
    Router::new()
        .route("/", get(pages::fleet::show))
        .route("/servers", home())
        .route("/servers/{name}", get(pages::server::show))
        .route("/servers/{name}/log", get(pages::log::whole))
        .route(
            "/servers/{name}/{operation}",
            get(act::ask).post(act::carry_out),
        )
        .route(
            bulk::ASK,
            home()
                .post(bulk::ask)
                .layer(DefaultBodyLimit::max(bulk::LARGEST_FORM)),
        )
        .route(
            bulk::CARRY_OUT,
            home()
                .post(bulk::carry_out)
                .layer(DefaultBodyLimit::max(bulk::LARGEST_FORM)),
        )
        .route("/unregistered", get(pages::timeline::show_all))
        .route("/unregistered/{name}", get(pages::timeline::show_one))
        .route("/claims", get(pages::claims::show))
        .route("/clusters", get(pages::clusters::show))
        .route("/classes", get(pages::classes::show))
        .route("/environments", get(pages::environments::show))
        .route("/proxmox", get(pages::proxmox::show))
        .route("/assets/{name}", get(gate::asset))
        .route(gate::SIGN_IN, get(gate::follow_link).post(gate::sign_in))
        .route(layout::SIGN_OUT, home().post(gate::sign_out))
        .fallback(gate::not_found)
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .layer(middleware::from_fn_with_state(ui.clone(), gate::pass))
        .with_state(ui)
}
