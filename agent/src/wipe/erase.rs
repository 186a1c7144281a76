//! Zeroes one disk, or the places on it where signatures lie, and checks the result.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ironwake_wire::WipeMode;

use super::signatures;
use crate::bytes::all_are;
use crate::disks::device::{Device, MIB, pieces};

/// How much is zeroed between two updates of the progress.
const STEP: u64 = 64 * MIB;
/// A full wipe reads back this much of each step.
const SAMPLE: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum EraseError {
    #[error("cannot find its partitions: {0}; a Full wipe does not need them")]
    Survey(io::Error),
    #[error("cannot write at byte {0}: {1}")]
    Write(u64, io::Error),
    #[error("cannot finish writing: {0}")]
    Flush(io::Error),
    #[error("cannot read back from byte {0}: {1}")]
    ReadBack(u64, io::Error),
    #[error("it accepted zeros at byte {0} but still returns data there")]
    NotZero(u64),
}

/// Bytes zeroed, over all disks of an order.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Stops at 99, since flushing and checking come after the last byte.
    pub fn percent(&self) -> u8 {
        let (done, total) = (self.done.load(Relaxed), self.total.load(Relaxed));
        (u128::from(done) * 100 / u128::from(total.max(1))).min(99) as u8
    }
}

pub fn erase(device: &Device, mode: WipeMode, progress: &Progress) -> Result<(), EraseError> {
    let whole = device.whole();
    let passes = signatures::passes(&whole);
    // Signatures go first in a full wipe too: if it is cut short, it has destroyed the tables by
    // which a later fast wipe would find them.
    let (passes, bulk) = match mode {
        WipeMode::Fast => (passes.map_err(EraseError::Survey)?, 0..0),
        WipeMode::Full => (passes.unwrap_or_default(), whole.range),
    };
    let ranges = passes.iter().flatten().chain([&bulk]);
    let total = ranges.map(|range| range.end - range.start).sum();
    progress.total.fetch_add(total, Relaxed);

    for pass in &passes {
        zero(device, pass, progress)?;
    }
    zero(device, std::slice::from_ref(&bulk), progress)?;

    let samples = pieces(&bulk, STEP).map(|step| step.start..step.start + SAMPLE);
    let mut checked = passes.into_iter().flatten().chain(samples);
    checked.try_for_each(|range| check_zero(device, &range))
}

fn zero(device: &Device, ranges: &[Range<u64>], progress: &Progress) -> Result<(), EraseError> {
    for step in ranges.iter().flat_map(|range| pieces(range, STEP)) {
        (device.zero(&step)).map_err(|error| EraseError::Write(step.start, error))?;
        progress.done.fetch_add(step.end - step.start, Relaxed);
    }
    device.flush().map_err(EraseError::Flush)
}

/// Worn-out flash and some controllers acknowledge writes that they drop.
fn check_zero(device: &Device, range: &Range<u64>) -> Result<(), EraseError> {
    for Range { start, end } in pieces(range, MIB) {
        let bytes = device.whole().read(start, end - start);
        if !all_are(
            &bytes.map_err(|error| EraseError::ReadBack(start, error))?,
            0,
        ) {
            return Err(EraseError::NotZero(start));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::testing::Root;
    use ironwake_wire::Disk;

    fn device(root: &Root, content: &[u8]) -> Device {
        fs::write(root.with_parent("dev/sda"), content).unwrap();
        let disk = Disk {
            device_name: "/dev/sda".into(),
            size: content.len() as u64,
            ..Disk::default()
        };
        Device::for_writing(root.path(), &disk).unwrap()
    }

    #[test]
    fn one_byte_that_is_left_fails_the_check() {
        let mut content = vec![0; 2 * MIB as usize];
        content[2 * MIB as usize - 1] = 1;
        let device = device(&Root::new(), &content);
        check_zero(&device, &(0..2 * MIB - 1)).unwrap();
        let checked = check_zero(&device, &(0..2 * MIB));
        assert!(matches!(checked, Err(EraseError::NotZero(MIB))));
    }

    #[test]
    fn a_wipe_that_is_cut_short_after_any_pass_can_be_repeated() {
        const SIZE: usize = 32 << 20;
        const PARTITION: usize = 12 << 20;
        let mut content = vec![0; SIZE];
        content[PARTITION] = 1;
        // An MBR with one partition of 8 MiB.
        content[450] = 0x83;
        content[454..458].copy_from_slice(&(PARTITION as u32 / 512).to_le_bytes());
        content[458..462].copy_from_slice(&16384_u32.to_le_bytes());
        content[510..512].copy_from_slice(&[0x55, 0xaa]);
        let passes = signatures::passes(&device(&Root::new(), &content).whole()).unwrap();
        for done in 0..passes.len() {
            let (device, progress) = (device(&Root::new(), &content), Progress::default());
            zero(&device, &passes[..done].concat(), &progress).unwrap();
            erase(&device, WipeMode::Fast, &progress).unwrap();
            check_zero(&device, &(0..SIZE as u64)).unwrap();
        }
    }
}
