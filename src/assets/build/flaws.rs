//! Finds boot files that are not what their names say, such as a saved error page.

use ironwake_proto::Platform;

use super::{Architecture, INITRAMFS, KERNEL, ipxe};
use crate::assets::BootFiles;
use crate::assets::files::{AGENT_FOLDER, IPXE_FOLDER, check_archive};

/// Each starts with a path below the assets folder.
pub fn flaws(files: &BootFiles) -> Vec<String> {
    let mut flaws = Vec::new();
    for (name, firmware, _) in ipxe::BINARIES {
        if (files.ipxe(name)).is_some_and(|program| Platform::that_runs(&program) != Some(firmware))
        {
            flaws.push(format!(
                "{IPXE_FOLDER}/{name} is no program for {}",
                firmware.name()
            ));
        }
    }
    for arch in [Architecture::Amd64, Architecture::Arm64] {
        let name = arch.name();
        if (files.agent(name, KERNEL)).is_some_and(|image| arch.kernel_release(&image).is_none()) {
            flaws.push(format!(
                "{AGENT_FOLDER}/{name}/{KERNEL} is no Linux kernel for {name}"
            ));
        }
        if (files.agent(name, INITRAMFS)).is_some_and(|archive| check_archive(&archive).is_err()) {
            flaws.push(format!("{AGENT_FOLDER}/{name}/{INITRAMFS} is no initramfs"));
        }
    }
    flaws
}
