//! How much of the store those who merely netboot may fill.

use ironwake_api::inventory_size;
use ironwake_api::{entries_of, fits_in_record, format_bytes};
use ironwake_wire::{Registration, Sighting};

use crate::{Host, World};

/// Several times the inventory of a usual server. A known machine may always have this much.
const ORDINARY_INVENTORY: u64 = 32 * 1024;
const LONGEST_HOSTNAME: usize = 253;
/// A disk counts twice, with what is on it. Matching lists costs more than their length.
const MOST_ENTRIES: usize = 8192;
/// With long SAS paths, this many fill the largest request that the boot service takes.
const MOST_DISKS: usize = 640;
/// A GUID has this many digits, and a stamp fewer.
const LONGEST_MARK: usize = 32;

/// Drops what would be stored beside the inventory, if no agent could have sent it.
pub fn tidy(report: &mut Registration) {
    if report.hostname.len() > LONGEST_HOSTNAME {
        report.hostname = String::new();
    }
    for seen in &mut report.look {
        for mark in [&mut seen.table, &mut seen.stamp] {
            if mark.len() > LONGEST_MARK || !mark.bytes().all(|it| it.is_ascii_hexdigit()) {
                *mark = String::new();
            }
        }
    }
}

pub fn check_entries(report: &Registration) -> Result<(), String> {
    let disks = &report.hardware.storage.devices;
    if disks.len() > MOST_DISKS {
        return Err(format!(
            "the machine has {} disks, and {MOST_DISKS} is the most; detach some, or their enclosure",
            disks.len()
        ));
    }
    if !fits_in_record(disks) {
        return Err(
            "the disks' identifiers are too long to be recorded; detach some disks".to_owned(),
        );
    }
    match entries_of(&report.hardware) + report.look.len() {
        ..=MOST_ENTRIES => Ok(()),
        entries => Err(format!(
            "the inventory has {entries} entries, and {MOST_ENTRIES} is the most; detach some devices"
        )),
    }
}

/// What a report holds in memory beside its inventory, in bytes.
pub fn look_size(report: &Registration) -> u64 {
    let size = |seen: &Sighting| (size_of::<Sighting>() + seen.device_name.len()) as u64;
    report.look.iter().map(size).sum()
}

/// `size` is that of its inventory. The error is shown on the machine's console.
pub fn admit_new(world: World, size: u64) -> Result<(), String> {
    let (fleet, policy) = (world.fleet, world.policy);
    let (servers, unaccepted) = (fleet.servers.len(), fleet.totals().unaccepted);
    if unaccepted >= policy.max_unaccepted {
        return Err(format!(
            "{unaccepted} Servers wait to be accepted; accept or delete some, or raise \
             --max-unaccepted-servers"
        ));
    }
    if servers >= policy.max_servers {
        return Err(format!(
            "there are {servers} Servers; delete some, or raise --max-servers"
        ));
    }
    check_room(world, size)
}

/// Anyone can make a Server and so be known. Only a large inventory that grows is ever refused, and
/// not that of a machine in use.
pub fn admit_known(world: World, host: &Host, size: u64) -> Result<(), String> {
    let stored = inventory_size(&host.server.spec.hardware);
    if size <= stored.max(ORDINARY_INVENTORY) || host.holder().is_some() {
        return Ok(());
    }
    check_room(world, size - stored)
}

fn check_room(world: World, more: u64) -> Result<(), String> {
    let used = world.fleet.totals().inventory_size;
    if used.saturating_add(more) <= world.policy.max_inventory_size {
        return Ok(());
    }
    Err(format!(
        "the Servers' inventories take {}, with no room for {} more; delete some, or raise \
         --max-inventory-size",
        format_bytes(used),
        format_bytes(more),
    ))
}
