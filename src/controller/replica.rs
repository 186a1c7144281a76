//! The controller as one of several: leading while elected, and otherwise standing by.

use std::time::Instant;

use ironwake_api::Kind;
use ironwake_plan::Host;
use ironwake_store::election::Election;

use super::catalogue::Catalogue;
use super::leadership::Leadership;
use super::{Controller, Parts, TICK, TIDY};
use crate::cache::{PresenceSync, Role};

pub async fn run(election: Election, parts: Parts) {
    let presence_sync = PresenceSync {
        cache: parts.hosts.cache.clone(),
        leases: election.leases.clone(),
    };
    let lead = |term| {
        let presence_sync = presence_sync.clone();
        let exchange = presence_sync.clone().exchange(Role::Leader);
        let controller = Controller::new(
            parts.clone(),
            Some(Leadership {
                term,
                presence_sync,
            }),
        );
        async move {
            tokio::join!(controller.run(), exchange.run());
        }
    };
    let stand_by = || async {
        let exchange = presence_sync.clone().exchange(Role::Standby);
        tokio::join!(keep_stocked(&parts), exchange.run());
    };
    election.run(lead, stand_by).await;
}

/// Downloads what the leader does, since any replica may be asked for it. Writes nothing.
async fn keep_stocked(parts: &Parts) {
    let cache = &parts.hosts.cache;
    let (changes, mut catalogue) = (
        cache.index().feed(),
        Catalogue::new(cache.clone(), parts.downloads.clone()),
    );
    loop {
        let tidy_at = Instant::now() + TIDY;
        while Instant::now() < tidy_at {
            let (keys, view) = (changes.take(), cache.view());
            for key in keys.iter().filter(|key| key.kind == Kind::Server) {
                catalogue.note_install(
                    view.world(),
                    &key.name,
                    Host::named(view.world(), &key.name).as_ref(),
                );
            }
            drop(view);
            catalogue.fetch_environments();
            tokio::time::sleep(TICK).await;
        }
        catalogue.drop_unused_downloads();
        cache.forget_deleted_servers();
    }
}
