//! What a wipe would do to each disk, for an operator to see first.

use crate::api::{Disk, Key, Resource};
use crate::plan::wipe::{self, Fate};
use crate::plan::{Machine, World};

pub struct Preview<'a> {
    pub disks: Vec<PreviewedDisk<'a>>,
    /// The ServerSet whose replicas a release would lower.
    pub owner: Option<Key>,
}

pub struct PreviewedDisk<'a> {
    pub disk: &'a Disk,
    pub fate: Fate,
    /// When the agent last looked.
    pub holds_talos: bool,
}

impl<'a> Preview<'a> {
    pub const NO_DISKS: &'static str =
        "no disks are known yet; every fixed disk that no rule protects will be wiped";

    pub fn of(world: World, machine: &'a Machine) -> Self {
        let with_talos = wipe::with_talos(machine);
        let disks = wipe::fates(world, machine).into_iter();
        let owner = machine.set(world).filter(|set| machine.is_owned_by(set));
        Self {
            disks: Vec::from_iter(disks.map(|(disk, fate)| PreviewedDisk {
                disk,
                fate,
                holds_talos: with_talos.contains(&disk),
            })),
            owner: owner.map(|set| set.key()),
        }
    }
}
