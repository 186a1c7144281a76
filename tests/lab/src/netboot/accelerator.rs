//! Chooses between KVM and software emulation.

use std::env;
use std::fmt;
use std::fs::File;
use std::process::Command;
use std::sync::OnceLock;

use super::boot_files;
use super::machine::{OVMF_CODE, OVMF_VARS};
use crate::{run, tool};

const OVERRIDE: &str = "IRONWAKE_LAB_ACCEL";
/// Linux panics if an emulated guest gets no CPU while it tests its timer.
pub const NO_TIMER_CHECK: &str = "no_timer_check";
/// The last two only save time.
pub const EMULATION_ARGS: [&str; 3] = [NO_TIMER_CHECK, "cryptomgr.notests", "mitigations=off"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accelerator {
    Kvm,
    Tcg,
}

impl Accelerator {
    /// KVM where it works, unless `IRONWAKE_LAB_ACCEL` says otherwise.
    pub fn chosen() -> Self {
        static CHOICE: OnceLock<Accelerator> = OnceLock::new();
        *CHOICE.get_or_init(|| match env::var(OVERRIDE).unwrap_or_default().as_str() {
            "kvm" => Self::Kvm,
            "tcg" => Self::Tcg,
            "" if kvm_works() => Self::Kvm,
            "" => Self::Tcg,
            other => panic!("{OVERRIDE} is {other:?}; it must be kvm or tcg"),
        })
    }
}

impl fmt::Display for Accelerator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Kvm => "kvm",
            Self::Tcg => "tcg",
        })
    }
}

/// Inside some VMs `/dev/kvm` opens and yet cannot run firmware, so this boots OVMF and a kernel.
/// The kernel finds no root file system and resets, which ends QEMU. If that takes longer than
/// emulation would, KVM is of no use either.
fn kvm_works() -> bool {
    let device = File::options().read(true).write(true).open("/dev/kvm");
    if device.is_err() {
        return false;
    }
    let mut probe = Command::new(tool("timeout"));
    probe
        .args(["--foreground", "--signal=KILL", "8"])
        .arg(tool("qemu-system-x86_64"))
        .args("-machine q35 -accel kvm -m 512 -nodefaults -display none".split(' '))
        .args(["-no-reboot", "-serial", "stdio"])
        .args(["-append", "console=ttyS0 quiet panic=-1", "-kernel"])
        .arg(boot_files::installer().join("vmlinuz"));
    for image in [OVMF_CODE, OVMF_VARS] {
        let drive = format!("if=pflash,format=raw,readonly=on,file={image}");
        probe.args(["-drive", &drive]);
    }
    run(&mut probe)
        .into_result()
        .is_ok_and(|console| console.contains("Unable to mount root fs"))
}
