//! Miniatures of what `ironwake assets` takes, made with the real compiler and packer.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use ironwake_lab::{Output, Scratch, run, run_with_stdin, tool};

pub const RELEASE: &str = "6.1.0-9-amd64";
pub const MODULES: &str = "kernel/lib/modules/6.1.0-9-amd64";
pub const KERNEL: &str = "kernel/boot/vmlinuz-6.1.0-9-amd64";
pub const BIOS: &[u8] = b"\xea\x08\x00\xc0\x07 iPXE";

/// A folder that holds `agent`, `ipxe/` and `kernel/`, laid out as in Debian's packages.
pub struct Inputs(pub Scratch);

impl Inputs {
    pub fn new() -> Self {
        let inputs = Self(Scratch::new("assets"));
        inputs.compile("agent", "-static -nostdlib", "void _start(void) {}");
        inputs.put("ipxe/undionly.kpxe", BIOS);
        inputs.put("ipxe/snponly.efi", &efi(0x8664));
        inputs.put(KERNEL, &kernel(RELEASE));
        inputs.put(&format!("{MODULES}/modules.order"), b"");
        for (path, facts) in [
            ("drivers/net/ethernet/nic", "depends=phy_core alias=pci:v1*"),
            ("lib/phy-core", "softdep=crc"),
            ("lib/crc", ""),
            ("drivers/scsi/scsi_debug", ""),
            ("sound/beep", ""),
        ] {
            inputs.module(path, facts);
        }
        inputs.run("xz", &format!("{MODULES}/kernel/lib/crc.ko"));
        inputs
    }

    pub fn put(&self, name: &str, content: &[u8]) {
        fs::write(self.place(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn compile(&self, name: &str, flags: &str, source: &str) {
        let mut cc = Command::new(tool("cc"));
        cc.args(flags.split_whitespace()).args(["-xc", "-", "-o"]);
        run_with_stdin(cc.arg(self.place(name)), source).success();
    }

    /// `facts` are what `modinfo` will say, separated by spaces.
    pub fn module(&self, path: &str, facts: &str) {
        let facts = format!("vermagic={RELEASE} {facts}").replace(' ', "\\0");
        let source = format!(r#"char facts[] __attribute__((section(".modinfo"))) = "{facts}";"#);
        self.compile(&format!("{MODULES}/kernel/{path}.ko"), "-c", &source);
    }

    /// Packs the folder `name` as `name.deb`.
    pub fn package(&self, name: &str) {
        let control = format!("Package: {name}\nVersion: 1\nArchitecture: all\n");
        self.put(&format!("{name}/DEBIAN/control"), control.as_bytes());
        self.run("dpkg-deb", &format!("--nocheck --build {name}"));
    }

    /// Runs `ironwake assets` with `arguments`, which are separated by spaces.
    pub fn assets(&self, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ironwake"));
        command.args(["assets", "--assets-dir", "out"]);
        command.env("no_proxy", "127.0.0.1");
        run((command.current_dir(self.0.path())).args(arguments.split_whitespace()))
    }

    /// Everything that would be served, by its path below `out`.
    pub fn served(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for folder in ["agent/amd64", "ipxe"] {
            let entries = fs::read_dir(self.0.join("out").join(folder));
            for entry in entries.into_iter().flatten().flatten() {
                let name = format!("{folder}/{}", entry.file_name().display());
                files.insert(name, fs::read(entry.path()).unwrap());
            }
        }
        files
    }

    /// The mode and content of each regular file, over all of the initramfs's archives.
    pub fn initramfs(&self) -> BTreeMap<String, (u32, Vec<u8>)> {
        self.run("zstd", "-df out/agent/amd64/initramfs -o unpacked");
        let unpacked = self.read("unpacked");
        let (mut rest, mut files) = (unpacked.as_slice(), BTreeMap::new());
        while !rest.is_empty() {
            let mut reader = cpio::NewcReader::new(rest).unwrap();
            let (name, mode) = (reader.entry().name().to_owned(), reader.entry().mode());
            let mut content = Vec::new();
            reader.read_to_end(&mut content).unwrap();
            rest = reader.finish().unwrap();
            if mode & 0o170_000 == 0o100_000 {
                files.insert(name, (mode & 0o777, content));
            }
        }
        files
    }

    fn run(&self, program: &str, arguments: &str) {
        let mut command = Command::new(tool(program));
        run((command.current_dir(self.0.path())).args(arguments.split(' '))).success();
    }

    fn place(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}

/// The header of Linux's x86 boot protocol.
pub fn kernel(release: &str) -> Vec<u8> {
    let mut image = vec![0; 0x300];
    image[0x202..0x206].copy_from_slice(b"HdrS");
    image[0x20f] = 1;
    image.extend(format!("{release} (builder) #1\0").bytes());
    image
}

/// The header of an EFI program.
pub fn efi(machine: u16) -> Vec<u8> {
    let mut program = b"MZ".to_vec();
    program.resize(0x3c, 0);
    program.extend(b"\x40\0\0\0PE\0\0");
    program.extend(machine.to_le_bytes());
    program
}
