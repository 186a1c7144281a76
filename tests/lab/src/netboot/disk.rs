//! A guest's disk, as a sparse file that the host can inspect.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;
use serde_json::Value;

use super::machine::DiskSpec;
use crate::{run, run_with_stdin, tool};

const SECTOR: u64 = 512;
const BLOCK: usize = 4096;
/// `int 0x18`. A BIOS runs any first sector that has a partition table, and would hang in zeros.
const NEXT_BOOT_DEVICE: [u8; 2] = [0xcd, 0x18];

#[derive(Clone)]
pub struct DiskImage {
    /// The name that Linux gives it, if the machine fixes that.
    pub device: &'static str,
    pub serial: String,
    pub(crate) path: PathBuf,
}

/// Every byte of a disk: its blocks that are not all zero, by offset.
#[derive(PartialEq, Eq)]
pub struct Contents(BTreeMap<u64, Vec<u8>>);

impl DiskImage {
    /// A disk that has been in use: it has a partition with data in it.
    pub(super) fn create(folder: &Path, serial: String, spec: DiskSpec) -> Self {
        let image = Self {
            device: spec.device,
            ..Self::blank(folder, serial, spec.gibibytes << 30)
        };
        image.fill();
        image
    }

    pub(crate) fn blank(folder: &Path, serial: String, bytes: u64) -> Self {
        let path = folder.join(format!("{serial}.img"));
        (File::create(&path).and_then(|file| file.set_len(bytes)))
            .expect("cannot create a disk image");
        Self {
            device: "",
            serial,
            path,
        }
    }

    /// Gives it a partition with data in it.
    pub fn fill(&self) {
        self.fill_as("old-data");
    }

    /// The same, with a label of the caller's choice.
    pub fn fill_as(&self, label: &str) {
        let file = File::options().write(true).open(&self.path);
        let file = file.expect("cannot open a disk image");
        file.write_all_at(self.serial.repeat(4096).as_bytes(), 2048 * SECTOR)
            .expect("cannot write a disk image");
        let mut sfdisk = Command::new(tool("sfdisk"));
        sfdisk
            .args(["--no-reread", "--no-tell-kernel"])
            .arg(&self.path);
        let table = format!("label: gpt\nstart=2048, name={label}\n");
        run_with_stdin(&mut sfdisk, &table).success();
        file.write_all_at(&NEXT_BOOT_DEVICE, 0)
            .expect("cannot write a disk image");
    }

    /// Whether `wipefs` finds no signature.
    pub fn is_blank(&self) -> bool {
        let mut wipefs = Command::new(tool("wipefs"));
        let listing = run(wipefs.arg("--no-act").arg(&self.path));
        listing.success().is_empty()
    }

    /// The config that the stand-in installer was served, if it installed to this disk.
    pub fn installed_config(&self) -> Option<String> {
        let partitions = self.partitions();
        let state = partitions.iter().find(|entry| entry["name"] == "STATE")?;
        let mut bytes = vec![0; (state["size"].as_u64()? * SECTOR) as usize];
        self.open()
            .read_exact_at(&mut bytes, state["start"].as_u64()? * SECTOR)
            .expect("cannot read a disk image");
        let config = bytes.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(config).into_owned())
    }

    /// The labels of its partitions.
    pub fn labels(&self) -> Vec<String> {
        let partitions = self.partitions();
        let labels = partitions.iter().filter_map(|entry| entry["name"].as_str());
        labels.map(str::to_owned).collect()
    }

    pub fn contents(&self) -> Contents {
        let file = self.open();
        let mut blocks = BTreeMap::new();
        let mut offset = 0;
        loop {
            offset = match seek(&file, SeekFrom::Data(offset)) {
                Ok(data) => data - data % BLOCK as u64,
                Err(Errno::NXIO) => return Contents(blocks),
                Err(error) => panic!("cannot seek in a disk image: {error}"),
            };
            let mut block = vec![0; BLOCK];
            file.read_exact_at(&mut block, offset)
                .expect("cannot read a disk image");
            if block != [0; BLOCK] {
                blocks.insert(offset, block);
            }
            offset += BLOCK as u64;
        }
    }

    fn partitions(&self) -> Vec<Value> {
        if self.is_blank() {
            return Vec::new();
        }
        let table = run(Command::new(tool("sfdisk")).arg("--json").arg(&self.path)).json();
        let partitions = table["partitiontable"]["partitions"].as_array();
        partitions.cloned().unwrap_or_default()
    }

    fn open(&self) -> File {
        File::open(&self.path).expect("cannot open a disk image")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scratch;
    use crate::netboot::Machine;

    #[test]
    fn one_changed_byte_anywhere_changes_the_contents() {
        let folder = Scratch::new("disk");
        let disk = DiskImage::create(folder.path(), "S".into(), Machine::esxi().system_disk);
        let before = disk.contents();
        assert!(!disk.is_blank());
        assert_eq!(disk.installed_config(), None);

        let file = File::options().write(true).open(&disk.path).unwrap();
        file.write_all_at(&[1], 20 << 30).unwrap();
        assert!(disk.contents() != before);
        file.write_all_at(&[0], 20 << 30).unwrap();
        assert!(disk.contents() == before);
    }
}
