//! A folder that stands for a machine, with sparse files as its disks.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ironwake_agent::disks;
use ironwake_agent::wipe::{self, Progress, WipeError};
use ironwake_lab::{Scratch, run, run_with_stdin, tool};
use ironwake_wire::{Content, DiskId, WipeMode, WipeOrder};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
pub const TALOS: &str = "label: gpt
    size=4M, name=EFI
    size=1M, name=BIOS
    size=4M, name=BOOT
    size=1M, name=META
    size=4M, name=STATE
    name=EPHEMERAL";

pub struct Host(Scratch);

impl Host {
    pub fn new() -> Self {
        Self(Scratch::new("agent"))
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// Adds a blank disk whose serial is its name in capitals, or resizes the one that is there.
    pub fn disk(&self, name: &str, size: u64) -> Image {
        self.set(name, "size", &(size / 512).to_string());
        self.set(name, "serial", &name.to_uppercase());
        fs::create_dir_all(self.0.join("dev")).unwrap();
        Image::sized(self.0.join("dev").join(name), size)
    }

    /// Adds a disk with the content of an image in `tests/data/disks`.
    pub fn recorded_disk(&self, name: &str, recording: &str) -> Image {
        let disk = self.disk(name, 128 * MIB);
        let folder = env!("CARGO_MANIFEST_DIR");
        let packed = format!("{folder}/tests/data/disks/{recording}.img.zst");
        disk.run(&format!("zstd -qdf --sparse {packed} -o"));
        disk
    }

    /// Sets a disk's attribute in sysfs.
    pub fn set(&self, name: &str, attribute: &str, value: &str) {
        let folder = self.0.join("sys/block").join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(attribute), value).unwrap();
    }

    /// An order for these disks, as they are listed now.
    pub fn order(&self, mode: WipeMode, names: &[&str]) -> WipeOrder {
        let listed = disks::list(&self.0.join("sys"));
        let id = |name| {
            let mut disks = listed.iter();
            DiskId::of(
                disks
                    .find(|disk| disk.device_name == format!("/dev/{name}"))
                    .unwrap(),
            )
        };
        WipeOrder {
            id: "order".into(),
            mode,
            disks: names.iter().map(id).collect(),
            unless_talos: false,
        }
    }

    pub fn carry_out(&self, order: &WipeOrder) -> Result<(), WipeError> {
        wipe::carry_out(self.root(), order, &Progress::default())
    }

    pub fn look(&self) -> Vec<Content> {
        let sightings = disks::look::at_all(self.root(), &disks::list(&self.0.join("sys")));
        sightings.iter().map(|sighting| sighting.content).collect()
    }
}

pub struct Image(pub PathBuf);

impl Image {
    pub fn sized(path: PathBuf, size: u64) -> Self {
        let file = File::options().create(true).append(true).open(&path);
        file.unwrap().set_len(size).unwrap();
        Self(path)
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(tool(words.next().unwrap()));
        command.args(words).arg(&self.0);
        command
    }

    /// Runs a command line with this image as its last argument.
    pub fn run(&self, line: &str) -> String {
        self.feed(line, "")
    }

    pub fn feed(&self, line: &str, input: &str) -> String {
        run_with_stdin(&mut self.command(line), input).success()
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        let file = File::options().write(true).open(&self.0).unwrap();
        file.write_all_at(bytes, offset).unwrap();
    }

    pub fn read(&self, offset: u64, length: u64) -> Vec<u8> {
        let (file, mut bytes) = (File::open(&self.0).unwrap(), vec![0; length as usize]);
        file.read_exact_at(&mut bytes, offset).unwrap();
        bytes
    }

    pub fn size(&self) -> u64 {
        self.0.metadata().unwrap().len()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.read(0, self.size())
    }

    /// Copies another image in, keeping this one sparse.
    pub fn embed(&self, offset: u64, other: &Image) {
        let mut dd = Command::new(tool("dd"));
        dd.args(["bs=64K", "conv=notrunc,sparse", "oflag=seek_bytes"]);
        dd.arg(format!("if={}", other.0.display()));
        dd.arg(format!("of={}", self.0.display()));
        run(dd.arg(format!("seek={offset}"))).success();
    }

    /// The type of every signature that `wipefs` finds, copies included.
    pub fn signatures(&self) -> Vec<String> {
        let found = self.run("wipefs --no-act --force --noheadings --output TYPE");
        found.lines().map(str::to_owned).collect()
    }

    /// What `blkid` would find if a partition were made here. Empty for nothing.
    pub fn probe(&self, offset: u64, size: u64) -> String {
        let found = run(&mut self.command(&format!("blkid -p -o export -O {offset} -S {size}")));
        // 2 means that it found nothing.
        assert!(
            matches!(found.status.code(), Some(0 | 2)),
            "{}",
            found.stderr
        );
        let types = found
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("TYPE=").or(line.strip_prefix("PTTYPE=")));
        types.collect::<Vec<_>>().join(" ")
    }
}
