//! What lies beneath the kernel: a hypervisor, a TPM, and Secure Boot.

use std::fs;
use std::path::Path;

use ironwake_wire::Tpm;

use super::smbios::Smbios;
use crate::sysfs;

const SECURE_BOOT: &str = "firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
/// Starts of the system's manufacturer or product, for hypervisors that hide from the processor
/// or run on arm64, which has no flag for them.
const HYPERVISORS: [&str; 7] = [
    "KVM",
    "Parallels",
    "QEMU",
    "Virtual Machine",
    "VirtualBox",
    "VMware",
    "Xen",
];

pub fn is_virtual(root: &Path, smbios: &Smbios) -> bool {
    let processors = sysfs::text(root.join("proc/cpuinfo"));
    let flags = processors.lines().find(|line| line.starts_with("flags"));
    let system = smbios.system();
    let names_hypervisor = |text: &String| {
        let rest = HYPERVISORS.iter().find_map(|name| text.strip_prefix(name));
        rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
    };
    flags.is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"))
        || smbios.says_virtual()
        || [system.manufacturer, system.product_name]
            .iter()
            .any(names_hypervisor)
}

pub fn tpm(sys: &Path) -> Tpm {
    let version = match &*sysfs::text(sys.join("class/tpm/tpm0/tpm_version_major")) {
        "1" => "1.2",
        "2" => "2.0",
        _ => "",
    };
    Tpm {
        version: version.to_owned(),
    }
}

pub fn has_secure_boot(sys: &Path) -> bool {
    // The variable's attributes come before its value.
    fs::read(sys.join(SECURE_BOOT)).is_ok_and(|variable| matches!(variable[..], [_, _, _, _, 1]))
}
