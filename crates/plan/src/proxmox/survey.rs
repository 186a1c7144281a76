//! What was last seen of a site's guests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironwake_api::{OwnerMarker, Spot, Uuid, VmConfig};

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The VMs that the token sees, by id.
    pub vms: BTreeMap<u32, Vm>,
    /// The ids of containers and templates.
    pub others: BTreeSet<u32>,
    /// Ids on a pool's list of VMs that Proxmox has said are free. Absence from a listing proves nothing.
    pub free: BTreeSet<u32>,
    /// In one byte order.
    by_uuid: BTreeSet<(Uuid, u32)>,
}

#[derive(Clone, Debug)]
pub struct Vm {
    pub spot: Spot,
    /// Some seconds old.
    pub is_running: bool,
    /// Absent until it has been read once, as on a node that is offline.
    pub config: Option<Arc<VmConfig>>,
    pub marker: Option<OwnerMarker>,
}

impl Vm {
    pub fn new(spot: Spot, is_running: bool, config: Option<Arc<VmConfig>>) -> Self {
        Self {
            marker: (config.as_ref()).and_then(|config| OwnerMarker::of(config, spot.id)),
            spot,
            is_running,
            config,
        }
    }

    pub fn uuid(&self) -> Option<Uuid> {
        self.config.as_ref()?.uuid()
    }

    pub fn lock(&self) -> Option<&str> {
        self.config.as_ref()?.lock()
    }
}

impl Survey {
    pub fn add(&mut self, vm: Vm) {
        self.by_uuid
            .extend(vm.uuid().map(|uuid| (either_way(uuid), vm.spot.id)));
        self.vms.insert(vm.spot.id, vm);
    }

    /// Proxmox does not keep UUIDs unique.
    pub fn with_uuid(&self, uuid: Uuid) -> impl Iterator<Item = &Vm> {
        let uuid = either_way(uuid);
        let found = self.by_uuid.range((uuid, 0)..=(uuid, u32::MAX));
        found.filter_map(|(_, id)| self.vms.get(id))
    }
}

fn either_way(uuid: Uuid) -> Uuid {
    uuid.min(uuid.swapped())
}
