//! What keeps a pool's VM from being destroyed. Each test runs again, on fresh reads, just before.

use ironwake_api::{OwnerMarker, Server, State, VmConfig, is_csi_volume};
use serde_json::{Value, json};

use crate::lifecycle::power::SILENCE;
use crate::{Machine, Presence, World, wipe};

/// On a Server that its pool has cordoned in order to destroy it: its [`Machine::mark`] then.
pub const RETIRING_ANNOTATION: &str = "ironwake.dev/retiring";

/// Whether a wipe of ours has finished, by a valid record, and nobody has had or asked for the
/// machine since.
pub fn is_released(world: World, machine: &Machine) -> bool {
    let clean = State::Available {
        needs_inventory: false,
    };
    machine.has_stored_record()
        && machine.record().state == clean
        && machine.record().wipes > 0
        && !is_unseen(machine)
        && machine.record().claim.is_none()
        && !world.fleet.bindings.contains_key(machine.name())
        && machine.pending_action().is_none()
        && machine.doubt(world).is_none()
}

/// It was restored, and may have become a node since the backup was made.
pub fn is_unseen(machine: &Machine) -> bool {
    let record = machine.record();
    let is_said_clean =
        matches!(record.state, State::Available { needs_inventory } if !needs_inventory);
    record.is_dormant || is_said_clean && record.agent.is_none()
}

pub fn was_retired(server: &Server) -> bool {
    server.metadata.annotation(RETIRING_ANNOTATION).is_some()
}

/// Retired as this very object, and not asked for anything since.
pub fn is_retiring(machine: &Machine) -> bool {
    let server = &machine.server;
    server.spec.cordoned && server.metadata.annotation(RETIRING_ANNOTATION) == Some(&machine.mark())
}

/// Takes the Server out of allocation, unless it has changed since it was judged.
pub fn retirement(machine: &Machine) -> Value {
    cordon(&machine.server, json!(machine.mark()), json!(true))
}

pub fn reprieve(server: &Server) -> Value {
    cordon(server, Value::Null, Value::Null)
}

fn cordon(server: &Server, mark: Value, cordoned: Value) -> Value {
    json!({
        "metadata": {
            "resourceVersion": server.metadata.resource_version,
            "annotations": {RETIRING_ANNOTATION: mark},
        },
        "spec": {"cordoned": cordoned},
    })
}

/// A store can be rolled back to when a node was clean. Hearing the agent proves that it still is.
pub fn runs_the_agent(world: World, machine: &Machine, presence: &Presence) -> bool {
    machine.running_agent().is_some() && world.is_within(SILENCE, presence.heard)
}

/// The reasons here continue a sentence that starts with "VM 100".
pub fn safeguard(machine: &Machine) -> Option<String> {
    let disk = (wipe::safeguarded(machine).iter()).find(|disk| !is_csi_volume(disk))?;
    Some(format!(
        "has the disk {}, which no wipe takes; remove any rule that protects it, and run \
         `ironwake unprotect {}`",
        disk.device_name,
        machine.name()
    ))
}

/// Proxmox destroys every volume in the config that is named after the VM, attached or not, and
/// has no way to leave one out. So a VM that has one which the pool did not make is kept.
pub fn obstacle(config: &VmConfig, deed: &OwnerMarker) -> Option<String> {
    if config.get("protection") == "1" {
        return Some("has protection turned on in Proxmox".to_owned());
    }
    let is_made_slot = |slot: &str| {
        let position = slot
            .strip_prefix("scsi")
            .and_then(|number| number.parse().ok());
        ["efidisk0", "tpmstate0"].contains(&slot)
            || position.is_some_and(|it: usize| it < deed.disks)
    };
    let foreign = config.volumes().find(|volume| {
        (volume.name_after(deed.id))
            .is_some_and(|name| !name.starts_with("disk-") || !is_made_slot(volume.slot))
    })?;
    Some(format!(
        "has the volume {} as {}, which the pool did not make and which Proxmox would destroy with \
         it; reassign the volume to another VM, or remove it",
        foreign.id, foreign.slot
    ))
}
