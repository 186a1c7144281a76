//! Finds iPXE's binaries and gives them the names that DHCP servers set up for Sidero ask for.

use std::path::{Path, PathBuf};

use super::debian::Unpacked;
use super::{BuildError, Cache, NOTICE, Output, cannot, read};

/// Each name that is served, and the names that the file may come under, best first.
const BINARIES: [(&str, &[&str]); 6] = [
    ("undionly.kpxe", &["undionly.kpxe"]),
    // Some firmware and DHCP servers add `.0` to whatever name they are given.
    ("undionly.kpxe.0", &["undionly.kpxe"]),
    ("ipxe.efi", &["ipxe.efi", "ipxe-amd64.efi"]),
    ("snp.efi", &["snp.efi", "snponly.efi", "snponly-amd64.efi"]),
    ("ipxe-arm64.efi", &["ipxe-arm64.efi"]),
    ("snp-arm64.efi", &["snp-arm64.efi", "snponly-arm64.efi"]),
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
    for (name, candidates) in BINARIES {
        if let Some(file) = candidates.iter().find_map(|candidate| find(candidate)) {
            outputs.push(output(name, file)?);
        }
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
