//! The controller as one of several: leading while elected, and otherwise standing by.

use std::sync::Arc;
use std::time::Instant;

use ironwake_api::Phase;
use ironwake_plan::{Machine, environment};
use ironwake_store::election::{Election, Term};

use super::{Controller, PowerPolicy, TICK, TIDY, catalogue};
use crate::site::{PresenceSync, Role, Site};

/// What binds a leader that has other replicas beside it.
#[derive(Clone)]
pub struct Leadership {
    pub term: Term,
    pub presence_sync: PresenceSync,
}

pub async fn run(election: Election, site: Arc<Site>, power: PowerPolicy) {
    let presence_sync = PresenceSync {
        cache: site.cache.clone(),
        leases: election.leases.clone(),
    };
    let lead = |term| {
        let presence_sync = presence_sync.clone();
        let exchange = presence_sync.clone().exchange(Role::Leader);
        let controller = Controller::elected(
            site.clone(),
            Leadership {
                term,
                presence_sync,
            },
            power,
        );
        async move {
            tokio::join!(controller.run(), exchange.run());
        }
    };
    let stand_by = || async {
        let exchange = presence_sync.clone().exchange(Role::Standby);
        tokio::join!(keep_stocked(&site), exchange.run());
    };
    election.run(lead, stand_by).await;
}

/// Downloads what the leader does, since any replica may be asked for it. Writes nothing.
async fn keep_stocked(site: &Site) {
    loop {
        let tidy_at = Instant::now() + TIDY;
        while Instant::now() < tidy_at {
            catalogue::fetch_environments(site);
            fetch_for_claims(site);
            tokio::time::sleep(TICK).await;
        }
        catalogue::drop_unused_downloads(site);
        site.cache.forget_deleted_servers();
    }
}

/// The built-in Environment, which nobody fetches until a claim needs it.
fn fetch_for_claims(site: &Site) {
    let view = site.cache.view();
    let (world, servers) = (view.world(), view.fleet.servers.values());
    for server in servers.filter(|server| server.status.phase == Some(Phase::Provisioning)) {
        let name = Machine::of(world, server).settings(world).environment;
        if let Some(needed) = view.fleet.environments.get(&name) {
            for asset in environment::assets(&needed.spec) {
                site.downloads.want(&asset);
            }
        }
    }
}
