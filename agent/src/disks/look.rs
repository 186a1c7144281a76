//! The look: whether a disk holds Talos, something else or nothing. It only reads.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use ironwake_wire::{Content, Disk, Sighting};

use super::device::{Device, MIB, Volume};
use super::{meta, partitions};
use crate::bytes::all_are;
use crate::console::say;

/// Any one will do: STATE and EPHEMERAL appear only at the first boot, and EPHEMERAL may have a disk
/// of its own. Talos's other labels, EFI, BIOS and BOOT, are used by everybody.
const TALOS_LABELS: [&str; 3] = ["META", "STATE", "EPHEMERAL"];
/// A dying disk must not keep the machine from registering.
const PATIENCE: Duration = Duration::from_secs(90);

/// Looks at all disks at once, and answers in their order. `root` is the folder that holds `dev`.
pub fn at_all(root: &Path, disks: &[Disk]) -> Vec<Sighting> {
    let deadline = Instant::now() + PATIENCE;
    let start = |disk: &Disk| {
        let (sender, receiver) = mpsc::channel();
        let (root, disk) = (root.to_owned(), disk.clone());
        let look = move || {
            at(
                &disk.device_name,
                &Device::for_reading(&root, &disk)?.whole(),
            )
        };
        // Without a thread the sender is dropped, and the disk counts as unreadable.
        drop(thread::Builder::new().spawn(move || sender.send(look())));
        receiver
    };
    let answers: Vec<_> = disks.iter().map(start).collect();
    let sightings = disks.iter().zip(answers).map(|(disk, answer)| {
        let answer = answer.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let answer = answer.unwrap_or_else(|_| Err(io::Error::other("it does not answer")));
        answer.unwrap_or_else(|error| {
            say(format_args!("cannot read {}: {error}", disk.device_name));
            Sighting::new(&disk.device_name, Content::Unreadable)
        })
    });
    sightings.collect()
}

pub(crate) fn at(device_name: &str, disk: &Volume) -> io::Result<Sighting> {
    let mut seen = Sighting::new(device_name, Content::Other);
    // Resetting Talos clears the start of the disk, and may leave the second copy of its GPT.
    if is_erased(&disk.part(0, MIB))? {
        match is_erased(&disk.tail(MIB))? {
            true => seen.content = Content::Blank,
            false => seen.has_blank_start = true,
        }
        return Ok(seen);
    }
    let copies = partitions::gpt_copies(disk)?;
    if let Some(first) = copies.first() {
        seen.table = format!("{:032x}", first.guid);
    }
    let mut partitions = copies.iter().flat_map(|copy| &copy.partitions);
    if (partitions.clone()).any(|partition| TALOS_LABELS.contains(&&*partition.label)) {
        seen.content = Content::Talos;
    }
    if let Some(partition) = partitions.find(|partition| partition.label == "META") {
        // A META that cannot be read must not hide that the disk holds Talos.
        seen.stamp = meta::stamp(&partition.volume).unwrap_or_default();
    }
    Ok(seen)
}

/// Erased flash may read as ones.
fn is_erased(volume: &Volume) -> io::Result<bool> {
    let bytes = volume.read(0, volume.size())?;
    Ok(all_are(&bytes, 0) || all_are(&bytes, 0xff))
}
