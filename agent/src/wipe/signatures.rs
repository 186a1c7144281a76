//! Where signatures can lie on a disk.
//!
//! No format is recognised by its magic number, so unknown ones go too. Every volume on the disk
//! loses its head, its tail and the few places where some format keeps a copy of its label.

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use super::containers;
use crate::disks::device::{MIB, Volume};
use crate::disks::partitions;

const GIB: u64 = 1 << 30;
/// The farthest signature from a volume's start is LUKS2's second header, at up to 4 MiB.
const HEAD: u64 = 5 * MIB;
/// Covers the second GPT, md 0.90 and 1.0, two of ZFS's labels and the formats of firmware RAID.
const TAIL: u64 = 2 * MIB;
const BLUESTORE_COPIES: [u64; 4] = [GIB, 10 * GIB, 100 * GIB, 1000 * GIB];
const BTRFS_COPIES: [u64; 2] = [64 * MIB, 256 * GIB];
const COPY_BYTES: u64 = 4096;

/// Enough for a partition table in a logical volume, on RAID, in a partition.
const MAX_DEPTH: usize = 5;
const MAX_VOLUMES: usize = 4096;

/// The ranges to zero, a pass for each volume. What describes a volume goes in a later pass than the
/// volume, so a wipe that is cut short can be repeated and still finds everything.
pub fn passes(disk: &Volume) -> io::Result<Vec<Vec<Range<u64>>>> {
    let mut survey = Survey::default();
    // Nearly every first partition and first logical volume starts here, so this finds what a
    // table used to describe before somebody removed it. It overlaps tables, and so goes late.
    let usual_first = disk.part(MIB, u64::MAX);
    survey.visit(disk, 0)?;
    let mut volumes = survey.volumes;
    volumes.insert(volumes.len().min(1), usual_first);
    Ok(volumes.iter().rev().map(places).collect())
}

fn places(volume: &Volume) -> Vec<Range<u64>> {
    let copies = BLUESTORE_COPIES.into_iter().chain(BTRFS_COPIES);
    let copies = copies.map(|offset| volume.part(offset, COPY_BYTES));
    let places = copies.chain([volume.tail(TAIL), volume.part(0, HEAD)]);
    let ranges = places.map(|place| place.range);
    ranges.filter(|range| !range.is_empty()).collect()
}

#[derive(Default)]
struct Survey<'a> {
    /// Each comes before those inside it.
    volumes: Vec<Volume<'a>>,
    seen: HashSet<Range<u64>>,
}

impl<'a> Survey<'a> {
    fn visit(&mut self, volume: &Volume<'a>, depth: usize) -> io::Result<()> {
        if volume.size() == 0 || !self.seen.insert(volume.range.clone()) {
            return Ok(());
        }
        if self.volumes.len() == MAX_VOLUMES {
            let problem = format!("there are more than {MAX_VOLUMES}");
            return Err(io::Error::other(problem));
        }
        self.volumes.push(volume.clone());
        if depth < MAX_DEPTH {
            for inner in inside(volume)? {
                self.visit(&inner, depth + 1)?;
            }
        }
        Ok(())
    }
}

fn inside<'a>(volume: &Volume<'a>) -> io::Result<Vec<Volume<'a>>> {
    let mut volumes = Vec::new();
    for gpt in partitions::gpt_copies(volume)? {
        volumes.push(gpt.extent);
        volumes.extend(gpt.partitions.into_iter().map(|partition| partition.volume));
    }
    volumes.extend(partitions::mbr_volumes(volume)?);
    volumes.extend(containers::raid_data(volume)?);
    volumes.extend(containers::logical_volumes(volume)?);
    Ok(volumes)
}
