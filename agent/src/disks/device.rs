//! An open disk, and the stretches of it that hold partitions and other volumes.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use ironwake_wire::Disk;

use crate::sys;

pub const MIB: u64 = 1 << 20;

pub struct Device {
    file: File,
    size: u64,
}

impl Device {
    pub fn for_reading(root: &Path, disk: &Disk) -> io::Result<Self> {
        Self::open(root, disk, OpenOptions::new().read(true))
    }

    /// Fails if anything else holds the disk.
    pub fn for_writing(root: &Path, disk: &Disk) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).custom_flags(libc::O_EXCL);
        Self::open(root, disk, &options)
    }

    fn open(root: &Path, disk: &Disk, options: &OpenOptions) -> io::Result<Self> {
        let mut file = options.open(root.join(disk.device_name.trim_start_matches('/')))?;
        let size = file.seek(SeekFrom::End(0))?;
        // The name may have passed to another disk since the list was made.
        if size != disk.size {
            let problem = format!("it has {size} bytes, but was listed with {}", disk.size);
            return Err(io::Error::other(problem));
        }
        Ok(Self { file, size })
    }

    pub fn whole(&self) -> Volume<'_> {
        Volume {
            device: self,
            range: 0..self.size,
        }
    }

    pub fn zero(&self, range: &Range<u64>) -> io::Result<()> {
        // Refused for a range that is not whole sectors, and by devices that overstate what they
        // can do. If the disk itself is at fault, writing fails too.
        sys::zero_range(&self.file, range).or_else(|_| self.write_zeros(range))
    }

    fn write_zeros(&self, range: &Range<u64>) -> io::Result<()> {
        let zeros = vec![0; MIB as usize];
        pieces(range, MIB).try_for_each(|piece| {
            let length = (piece.end - piece.start) as usize;
            self.file.write_all_at(&zeros[..length], piece.start)
        })
    }

    /// Returns once the medium has what was written, and later reads will come from it.
    pub fn flush(&self) -> io::Result<()> {
        self.file.sync_all()?;
        sys::forget_cached(&self.file)
    }
}

/// A range, cut into ranges of at most `size`.
pub fn pieces(range: &Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> + use<> {
    let end = range.end;
    let starts = range.clone().step_by(size as usize);
    starts.map(move |start| start..end.min(start.saturating_add(size)))
}

/// A stretch of a disk. Offsets count from its start, and whatever lies past its end is left out,
/// so that no table on the disk can lead outside.
#[derive(Clone)]
pub struct Volume<'a> {
    device: &'a Device,
    /// On the disk.
    pub range: Range<u64>,
}

impl Volume<'_> {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn part(&self, offset: u64, length: u64) -> Self {
        let start = self.range.start.saturating_add(offset).min(self.range.end);
        Self {
            device: self.device,
            range: start..start.saturating_add(length).min(self.range.end),
        }
    }

    pub fn tail(&self, length: u64) -> Self {
        self.part(self.size().saturating_sub(length), length)
    }

    /// The caller bounds `length`.
    pub fn read(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let part = self.part(offset, length);
        let mut bytes = vec![0; part.size() as usize];
        (self.device.file).read_exact_at(&mut bytes, part.range.start)?;
        Ok(bytes)
    }
}
