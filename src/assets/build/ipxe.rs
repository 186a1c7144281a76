//! Finds iPXE's binaries and gives them the names that DHCP servers set up for Sidero ask for.

use std::path::{Path, PathBuf};

use ironwake_proto::Platform::{self, Bios, UefiAmd64, UefiArm64};

use super::debian::Unpacked;
use super::{BuildError, Cache, NOTICE, Output, cannot, read};

/// Each name that is served, what runs it, and the names that the file may come under, best first.
/// Debian has no `snp` build for arm64, and DHCP servers name it, so the full build stands in.
pub const BINARIES: [(&str, Platform, &[&str]); 6] = [
    ("undionly.kpxe", Bios, &["undionly.kpxe"]),
    // Some firmware and DHCP servers add `.0` to whatever name they are given.
    ("undionly.kpxe.0", Bios, &["undionly.kpxe"]),
    ("ipxe.efi", UefiAmd64, &["ipxe.efi", "ipxe-amd64.efi"]),
    (
        "snp.efi",
        UefiAmd64,
        &["snp.efi", "snponly.efi", "snponly-amd64.efi", "ipxe.efi"],
    ),
    ("ipxe-arm64.efi", UefiArm64, &["ipxe-arm64.efi"]),
    (
        "snp-arm64.efi",
        UefiArm64,
        &["snp-arm64.efi", "snponly-arm64.efi", "ipxe-arm64.efi"],
    ),
];

pub fn from_package(package: &Path, cache: &Cache) -> Result<Vec<Output>, BuildError> {
    let unpacked = Unpacked::new(package, cache)?;
    collect(package, |wanted| unpacked.find(|name| name == wanted))
}

pub fn from_folder(folder: &Path) -> Result<Vec<Output>, BuildError> {
    folder.read_dir().map_err(cannot("list", folder))?;
    collect(folder, |name| {
        Some(folder.join(name)).filter(|file| file.is_file())
    })
}

fn collect(
    source: &Path,
    find: impl Fn(&str) -> Option<PathBuf>,
) -> Result<Vec<Output>, BuildError> {
    let output = |name, file: PathBuf| read(&file).map(|content| Output { name, content });
    let mut outputs = Vec::new();
    for (name, firmware, candidates) in BINARIES {
        let Some((found, file)) = candidates.iter().find_map(|&c| Some((c, find(c)?))) else {
            continue;
        };
        let binary = output(name, file)?;
        if Platform::that_runs(&binary.content) != Some(firmware) {
            let problem = format!("holds a {found} that is no program for {}", firmware.name());
            return Err(BuildError::input(source, problem));
        }
        outputs.push(binary);
    }
    if outputs.is_empty() {
        let problem = "holds no iPXE binary, such as undionly.kpxe, ipxe.efi or snponly.efi";
        return Err(BuildError::input(source, problem));
    }
    if let Some(file) = [NOTICE, "COPYING"].into_iter().find_map(find) {
        outputs.push(output(NOTICE, file)?);
    }
    Ok(outputs)
}

/// Binaries in `folder` that `outputs` do not replace, and that machines will still be offered.
pub fn left_over(folder: &Path, outputs: &[Output]) -> Vec<PathBuf> {
    (BINARIES.into_iter())
        .filter(|(name, ..)| outputs.iter().all(|output| output.name != *name))
        .map(|(name, ..)| folder.join(name))
        .filter(|file| file.exists())
        .collect()
}
