//! What keeps a pool's VM from being destroyed. Each test runs again, on fresh reads, just before.

use ironwake_api::RETIRING_ANNOTATION;
use ironwake_api::{OwnerMarker, Server, State, VmConfig, is_csi_volume};
use serde_json::{Value, json};

use crate::presence::SILENCE;
use crate::{Host, Presence, World, wipe};

/// Whether a wipe of ours has finished, by a valid record, and nobody has had or asked for the
/// machine since.
pub fn is_released(world: World, host: &Host) -> bool {
    let clean = State::Available {
        needs_inventory: false,
    };
    host.has_stored_record()
        && host.record().state == clean
        && host.record().wipes > 0
        && !is_unseen(host)
        && host.record().claim.is_none()
        && !world.fleet.bindings.contains_key(host.name())
        && host.pending_action().is_none()
        && host.blocking_error(world).is_none()
}

/// It was restored, and may have become a node since the backup was made.
pub fn is_unseen(host: &Host) -> bool {
    let record = host.record();
    let is_said_clean =
        matches!(record.state, State::Available { needs_inventory } if !needs_inventory);
    record.is_dormant || is_said_clean && record.agent.is_none()
}

/// Retired as this very object, and not asked for anything since.
pub fn is_retiring(host: &Host) -> bool {
    let server = &host.server;
    server.spec.cordoned && server.metadata.annotation(RETIRING_ANNOTATION) == Some(&host.mark())
}

/// Takes the Server out of allocation, unless it has changed since it was judged.
pub fn retirement(host: &Host) -> Value {
    cordon(&host.server, json!(host.mark()), json!(true))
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
pub fn runs_the_agent(world: World, host: &Host, presence: &Presence) -> bool {
    host.running_agent().is_some() && world.is_within(SILENCE, presence.heard)
}

/// The reasons here continue a sentence that starts with "VM 100".
pub fn safeguard(host: &Host) -> Option<String> {
    let disk = (wipe::safeguarded(host).iter()).find(|disk| !is_csi_volume(disk))?;
    Some(format!(
        "has the disk {}, which no wipe takes; remove any rule that protects it, and run \
         `ironwake unprotect {}`",
        disk.device_name,
        host.name()
    ))
}

/// Proxmox destroys every volume in the config that is named after the VM, attached or not, and
/// has no way to leave one out. So a VM that has one which the pool did not make is kept.
pub fn obstacle(config: &VmConfig, marker: &OwnerMarker) -> Option<String> {
    if config.get("protection") == "1" {
        return Some("has protection turned on in Proxmox".to_owned());
    }
    let is_made_slot = |slot: &str| {
        let position = slot
            .strip_prefix("scsi")
            .and_then(|number| number.parse().ok());
        ["efidisk0", "tpmstate0"].contains(&slot)
            || position.is_some_and(|it: usize| it < marker.disks)
    };
    let foreign = config.volumes().find(|volume| {
        (volume.name_after(marker.id))
            .is_some_and(|name| !name.starts_with("disk-") || !is_made_slot(volume.slot))
    })?;
    Some(format!(
        "has the volume {} as {}, which the pool did not make and which Proxmox would destroy with \
         it; reassign the volume to another VM, or remove it",
        foreign.id, foreign.slot
    ))
}
