//! Chooses the kernel modules that the agent may need, and lays them out as `/lib/modules`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::tool::{DEPMOD, GZIP, MODINFO, Tool, XZ, ZSTD};
use super::{Architecture, BuildError, cannot, create_dir, files_below, read, write};

/// Starts of paths below `kernel/`. What these modules depend on comes with them.
const WANTED: &[&str] = &[
    // Ethernet. A NIC asks for its PHY's driver at run time, so that is no dependency.
    "drivers/net/ethernet/",
    "drivers/net/hyperv/",
    "drivers/net/mdio/",
    "drivers/net/phy/",
    "drivers/net/usb/",
    "drivers/net/virtio",
    "drivers/net/vmxnet3/",
    "drivers/net/xen-netfront",
    "net/8021q/",
    // Storage.
    "drivers/ata/",
    "drivers/block/mtip32xx/",
    "drivers/block/virtio_blk",
    "drivers/block/xen-blkfront",
    "drivers/message/fusion/",
    "drivers/misc/cardreader/",
    "drivers/mmc/",
    "drivers/nvme/host/nvme.",
    "drivers/scsi/",
    "drivers/ufs/",
    "drivers/usb/storage/",
    // The buses that these sit on, such as Intel VMD in front of NVMe.
    "drivers/hv/hv_vmbus",
    "drivers/pci/controller/",
    "drivers/usb/host/",
    "drivers/virtio/virtio_mmio",
    "drivers/virtio/virtio_pci",
    // IPMI, and the SMBus controller through which some boards reach it.
    "drivers/char/ipmi/",
    "drivers/i2c/busses/i2c-i801",
    // For the inventory: the TPM, and whether Secure Boot is on.
    "drivers/char/tpm/tpm_crb",
    "drivers/char/tpm/tpm_tis.",
    "fs/efivarfs/",
    // Checksums that drivers ask the crypto layer for by name.
    "crypto/crc32c",
    "crypto/crc64",
    "crypto/crct10dif",
];

/// On a system-on-chip, a NIC or disk controller starts only after what clocks and connects it.
const WANTED_ON_ARM64: &[&str] = &[
    "drivers/clk/",
    "drivers/gpio/",
    "drivers/i2c/busses/",
    "drivers/phy/",
    "drivers/pinctrl/",
    "drivers/regulator/",
    "drivers/reset/",
];

pub fn wanted(arch: Architecture) -> Vec<&'static str> {
    match arch {
        Architecture::Amd64 => WANTED.to_vec(),
        Architecture::Arm64 => [WANTED, WANTED_ON_ARM64].concat(),
    }
}

/// Exceptions to [`WANTED`]: what serves disks to others, makes them up, or acts on the power.
pub const UNWANTED: &[&str] = &[
    "drivers/char/ipmi/ipmi_poweroff",
    "drivers/char/ipmi/ipmi_watchdog",
    "drivers/scsi/elx/",
    "drivers/scsi/qla2xxx/tcm_",
    "drivers/scsi/scsi_debug",
];

/// What `depmod` reads.
const DEPMOD_INPUTS: [&str; 3] = [
    "modules.builtin",
    "modules.builtin.modinfo",
    "modules.order",
];

/// What the agent reads.
const INDEXES: [&str; 4] = [
    "modules.alias",
    "modules.builtin",
    "modules.dep",
    "modules.softdep",
];

/// A module's file.
struct Module {
    /// Below the kernel's modules folder.
    file: PathBuf,
    /// The same, without the ending of its compression.
    plain: String,
    decompressor: Option<Tool>,
}

impl Module {
    fn at(file: PathBuf) -> Option<Self> {
        let (stem, ending) = file.to_str()?.rsplit_once(".ko")?;
        let decompressor = match ending {
            "" => None,
            ".gz" => Some(GZIP),
            ".xz" => Some(XZ),
            ".zst" => Some(ZSTD),
            _ => return None,
        };
        Some(Self {
            plain: format!("{stem}.ko"),
            file,
            decompressor,
        })
    }

    fn name(&self) -> String {
        let file = self.plain.rsplit('/').next().unwrap_or_default();
        canonical(file.trim_end_matches(".ko"))
    }

    fn is_wanted(&self, wanted: &[&str]) -> bool {
        // A driver from outside the kernel's tree was put there on purpose.
        self.plain.strip_prefix("kernel/").is_none_or(|path| {
            let among = |starts: &[&str]| starts.iter().any(|start| path.starts_with(start));
            among(wanted) && !among(UNWANTED)
        })
    }
}

/// Linux does not tell `-` from `_` in a module's name.
fn canonical(name: &str) -> String {
    name.replace('-', "_")
}

/// Fills `ROOT/lib/modules/RELEASE` from `source`, and gives the number of modules.
pub fn stage(
    source: &Path,
    release: &str,
    arch: Architecture,
    root: &Path,
) -> Result<usize, BuildError> {
    let target = root.join("lib/modules").join(release);
    // Of two modules with one name the later wins, which puts `updates/` before `kernel/`.
    let mut available: BTreeMap<String, Module> = (files_below(source)?.into_iter())
        .filter_map(Module::at)
        .map(|module| (module.name(), module))
        .collect();
    let starts = wanted(arch);
    let wanted = available.extract_if(.., |_, module| module.is_wanted(&starts));
    let mut batch: Vec<Module> = wanted.map(|(_, module)| module).collect();
    // In the folder above the right one, every module of every kernel would count as an addition.
    if batch.is_empty() || !source.join("kernel").is_dir() {
        let problem =
            format!("holds no drivers in kernel/; name a folder such as /lib/modules/{release}");
        return Err(BuildError::input(source, problem));
    }

    let mut staged = 0;
    while !batch.is_empty() {
        staged += batch.len();
        let files = (batch.iter())
            .map(|module| copy_plain(module, source, &target))
            .collect::<Result<Vec<_>, _>>()?;
        check_release(&files, source, release)?;
        let needed = dependencies(&files)?;
        batch = (needed.iter().filter_map(|name| available.remove(name))).collect();
    }
    write_indexes(source, release, root, &target)?;
    Ok(staged)
}

/// The agent has no decompressor, and the archive as a whole compresses better this way.
fn copy_plain(module: &Module, source: &Path, target: &Path) -> Result<PathBuf, BuildError> {
    let (from, to) = (source.join(&module.file), target.join(&module.plain));
    let content = match module.decompressor {
        Some(tool) => tool.run_with(|command| command.args(["-dc", "--"]).arg(&from))?,
        None => read(&from)?,
    };
    to.parent().map(create_dir).transpose()?;
    fs::write(&to, content).map_err(cannot("write", &to))?;
    Ok(to)
}

/// One field of every module, a line each.
fn field(name: &str, files: &[PathBuf]) -> Result<String, BuildError> {
    let output = MODINFO.run_with(|command| command.args(["-F", name]).args(files))?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

fn check_release(files: &[PathBuf], source: &Path, release: &str) -> Result<(), BuildError> {
    let versions = field("vermagic", files)?;
    let mut releases = versions.lines().filter_map(|line| line.split(' ').next());
    match releases.find(|built_for| *built_for != release) {
        None => Ok(()),
        Some(other) => Err(BuildError::input(
            source,
            format!("holds modules for Linux {other}, but the kernel is {release}"),
        )),
    }
}

fn dependencies(files: &[PathBuf]) -> Result<BTreeSet<String>, BuildError> {
    let names = field("depends", files)? + &field("softdep", files)?;
    Ok(names.split([',', ' ', '\n']).map(canonical).collect())
}

fn write_indexes(
    source: &Path,
    release: &str,
    root: &Path,
    target: &Path,
) -> Result<(), BuildError> {
    for name in DEPMOD_INPUTS {
        let content = fs::read(source.join(name)).unwrap_or_default();
        write(&target.join(name), &content)?;
    }
    // Some builds of depmod look below /usr/lib. The link is left out of the archive.
    let usr = root.join("usr");
    std::os::unix::fs::symlink(".", &usr).map_err(cannot("create", &usr))?;
    DEPMOD.run_with(|command| (command.args(["-C", "/dev/null", "-b"]).arg(root)).arg(release))?;

    for file in files_below(target)? {
        let name = file.to_string_lossy();
        if name.starts_with("modules.") && !INDEXES.contains(&&*name) {
            let path = target.join(&file);
            fs::remove_file(&path).map_err(cannot("remove", &path))?;
        }
    }
    Ok(())
}
