//! Faults during a storm of simulated machines, against the real `serve`.
//!
//! Each test runs in a network namespace of its own, shows that its fault happened, and ends in
//! [`audit`]. `IRONWAKE_FAULT_SEED` gives another seed than 1.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod crashes;
mod garbage;
mod limits;
mod network;
mod store;
mod stranger;

use std::time::Duration;

use ironwake_storm::{Goal, Options, Rack, Site, Store, audit};

const MACHINES: u32 = 40;
/// The time within which a wave of machines is switched on.
const SURGE: Duration = Duration::from_millis(200);

fn seed() -> u64 {
    std::env::var("IRONWAKE_FAULT_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn site(store: Store) -> Site {
    Site::new(env!("CARGO_BIN_EXE_ironwake"), store, MACHINES)
}

fn rack() -> Rack {
    Rack::new(Options {
        seed: seed(),
        goal: Goal::Installed,
        haste: 8,
        shelved_disks: 0,
    })
}

/// Every machine must end provisioned once.
fn finish(rack: Rack, site: &mut Site) {
    let accounts = rack.finish();
    assert_eq!(accounts.len(), MACHINES as usize);
    audit(site, &accounts, Goal::Installed);
}
