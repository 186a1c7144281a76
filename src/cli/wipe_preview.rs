//! Says which disks a command will wipe, and asks before it does.

use super::output::{confirm, note};
use super::{Failure, control_plane};
use crate::api::{Key, format_bytes};
use crate::operate::{Preview, PreviewedDisk};
use crate::plan::allocation::Members;
use crate::plan::wipe::Fate;
use crate::plan::{Machine, World};
use crate::site::View;
use crate::store::Store;
use crate::text::{count, one_line};

pub fn show(world: World, machine: &Machine) {
    let hostname = match machine.server.spec.hostname.as_str() {
        "" => String::new(),
        hostname => format!(" ({})", one_line(hostname)),
    };
    note(&format!("server {}{hostname}:", machine.name()));
    let preview = Preview::of(world, machine);
    if preview.disks.is_empty() {
        note(&format!("  {}", Preview::NO_DISKS));
    }
    for PreviewedDisk {
        disk,
        fate,
        holds_talos,
    } in preview.disks
    {
        let fate = match fate {
            Fate::Wiped if holds_talos => "WIPE, holds Talos".to_owned(),
            Fate::Wiped => "WIPE".to_owned(),
            kept => format!("keep: {kept}"),
        };
        let size = format_bytes(disk.size);
        let (device, model, serial) = (&disk.device_name, &disk.product_name, &disk.serial_number);
        note(&one_line(&format!(
            "  {device:<14}{size:>9}  {model:<24} {serial:<20} {fate}"
        )));
    }
}

/// For sets that are to hold these numbers of servers.
pub async fn confirm_scaling(
    store: &dyn Store,
    sizes: &[(Key, u32)],
    yes: bool,
) -> Result<(), Failure> {
    if sizes.is_empty() {
        return Ok(());
    }
    let view = View::read(store).await?;
    let machines = view.machines();
    let machines: Vec<&Machine> = machines.iter().collect();
    let mut wiped = Vec::new();
    for (key, replicas) in sizes {
        if let Some(set) = view.fleet.sets.get(key) {
            let members = Members::of(view.world(), set, &machines);
            let leaving = members.beyond(usize::try_from(*replicas).unwrap_or(usize::MAX));
            wiped.extend(leaving.filter(|member| member.is_wiped_on_release()));
        }
    }
    if wiped.is_empty() {
        return Ok(());
    }
    wiped.iter().for_each(|machine| show(view.world(), machine));
    let role = control_plane::warn(store, &wiped).await;
    let servers = count(wiped.len(), "server");
    confirm(&format!("Release and wipe {servers}{role}?"), yes)
}
