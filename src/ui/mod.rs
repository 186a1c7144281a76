//! The dashboard: pages that are rendered here, and a script that fetches them again.
//!
//! It reads the index and the status that the controller wrote, and asks for changes as the
//! commands do, so it works on any replica. Nothing runs between requests, and whatever takes time
//! in proportion to the fleet runs on one thread that is not the boot service's.

mod act;
mod assets;
mod attention;
mod census;
mod deed;
mod explainer;
mod filter;
mod gate;
mod guard;
mod layout;
mod pages;
mod parts;
mod token;

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Router, middleware};
use tokio::net::TcpListener;

use crate::power::BootMode;
use crate::reports::Journal;
use crate::site::Site;
use census::Keeper;
use explainer::Explainer;
pub use guard::Guard;
pub use token::Token;

const LARGEST_FORM: usize = 16 * 1024;

/// The dashboard's port, and who may come in.
pub struct Door {
    pub listener: TcpListener,
    pub guard: Guard,
}

struct Dashboard {
    site: Arc<Site>,
    guard: Guard,
    journal: Journal,
    /// For a Server that names none and whose inventory does not tell.
    boot_mode: BootMode,
    census: Keeper,
    explainer: Explainer,
}

impl Door {
    pub async fn serve(self, site: Arc<Site>, data_dir: PathBuf, boot_mode: BootMode) {
        let ui = Arc::new(Dashboard {
            census: Keeper::new(site.clone()),
            explainer: Explainer::default(),
            site,
            guard: self.guard,
            journal: Journal::new(&data_dir),
            boot_mode,
        });
        crate::boot::connections::serve(self.listener, routes(ui), Default::default()).await;
    }
}

fn routes(ui: Arc<Dashboard>) -> Router {
    let home = || get(async || Redirect::to("/"));
    Router::new()
        .route("/", get(pages::fleet::show))
        .route("/servers", home())
        .route("/servers/{name}", get(pages::server::show))
        .route("/servers/{name}/log", get(pages::log::whole))
        .route("/servers/{name}/{deed}", get(act::ask).post(act::carry_out))
        .route("/unregistered", get(pages::timeline::show_all))
        .route("/unregistered/{name}", get(pages::timeline::show_one))
        .route("/claims", get(pages::claims::show))
        .route("/classes", get(pages::classes::show))
        .route("/environments", get(pages::environments::show))
        .route("/proxmox", get(pages::proxmox::show))
        .route("/assets/{name}", get(assets::get))
        .route(gate::SIGN_IN, home().post(gate::sign_in))
        .route(gate::SIGN_OUT, home().post(gate::sign_out))
        .fallback(gate::not_found)
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .layer(middleware::from_fn_with_state(ui.clone(), gate::pass))
        .with_state(ui)
}
