//! One test for each way in which operators have lost, or feared losing, a disk.

mod actions;
mod addresses;
mod backups;
mod clusters;
mod config_urls;
mod control_planes;
mod copies;
mod crowds;
mod deletions;
mod delivery;
mod disks;
mod evidence;
mod floods;
mod hand_overs;
mod hardware_changes;
mod identity;
mod impostors;
mod inference;
mod leftovers;
mod orders;
mod power;
mod provider;
mod provider_offers;
mod reloads;
mod replicas;
mod reports;
mod sets;
mod stalls;

use ironwake_api::{Action, Kind, Phase, WipeMode};
use ironwake_plan::Policy;
use ironwake_wire::Content;
use serde_json::json;

use super::Sim;
use super::machine::{Deed, Machine, Runs, Talos, Writing, disk};
use super::operator::{find, set_key};

/// A machine that has run Talos since before Ironwake knew it.
fn running_node(number: u8) -> Machine {
    let mut machine = Machine::new(number);
    machine.disks[0].1 = Content::Talos;
    machine
}
