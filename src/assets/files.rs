//! The assets folder, held in memory so that a boot request never waits for a disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;

use super::sealed::seal;

pub(super) const IPXE_FOLDER: &str = "ipxe";
pub(super) const AGENT_FOLDER: &str = "agent";
pub(super) const KERNEL: &str = "vmlinuz";
pub(super) const INITRAMFS: &str = "initramfs";
/// Beside the agent's architectures: archives that are appended to each one's initramfs.
const EXTRA_FOLDER: &str = "extra";

/// Without these, some amd64 machines cannot register.
const NEEDED_IPXE: [&str; 2] = ["undionly.kpxe", "snp.efi"];

#[derive(Debug, thiserror::Error)]
#[error("cannot read the boot files at {}", path.display())]
pub struct LoadError {
    path: PathBuf,
    source: io::Error,
}

type Folder = BTreeMap<String, Bytes>;

/// iPXE and the agent. Names are looked up in a table, so no request can reach another file.
#[derive(Clone, Default)]
pub struct BootFiles {
    ipxe: Arc<Folder>,
    /// By architecture.
    agent: Arc<BTreeMap<String, Folder>>,
}

impl BootFiles {
    /// Reads what is there. [`Self::missing`] tells what is not.
    pub fn load(dir: &Path) -> Result<Self, LoadError> {
        let mut agent = BTreeMap::new();
        for (arch, path) in entries(&dir.join(AGENT_FOLDER))? {
            if path.is_dir() {
                agent.insert(arch, read_folder(&path)?);
            }
        }
        let extra = agent.remove(EXTRA_FOLDER).unwrap_or_default();
        for (name, archive) in &extra {
            check_archive(archive).map_err(|source| LoadError {
                path: dir.join(AGENT_FOLDER).join(EXTRA_FOLDER).join(name),
                source,
            })?;
        }
        let extended = agent.values_mut().filter(|_| !extra.is_empty());
        for initramfs in extended.filter_map(|files| files.get_mut(INITRAMFS)) {
            *initramfs = joined([&*initramfs].into_iter().chain(extra.values()));
        }
        Ok(Self {
            ipxe: Arc::new(read_folder(&dir.join(IPXE_FOLDER))?),
            agent: Arc::new(agent),
        })
    }

    /// The files that amd64 machines need and that are absent, as paths below the assets folder.
    pub fn missing(&self) -> Vec<String> {
        let ipxe = (NEEDED_IPXE.into_iter())
            .filter(|name| self.ipxe(name).is_none())
            .map(|name| format!("{IPXE_FOLDER}/{name}"));
        let agent = ([KERNEL, INITRAMFS].into_iter())
            .filter(|file| self.agent("amd64", file).is_none())
            .map(|file| format!("{AGENT_FOLDER}/amd64/{file}"));
        ipxe.chain(agent).collect()
    }

    /// Adds a file to the TFTP root, in place of any with that name.
    pub fn with_file(mut self, name: &str, content: Bytes) -> Self {
        Arc::make_mut(&mut self.ipxe).insert(name.to_owned(), content);
        self
    }

    /// A file of the TFTP root.
    pub fn ipxe(&self, name: &str) -> Option<Bytes> {
        self.ipxe.get(name).cloned()
    }

    /// The agent's `vmlinuz` or `initramfs` for an architecture such as `amd64`.
    pub fn agent(&self, arch: &str, file: &str) -> Option<Bytes> {
        self.agent.get(arch)?.get(file).cloned()
    }
}

/// Linux stops unpacking at anything else, and says little about it.
pub(super) fn check_archive(content: &[u8]) -> io::Result<()> {
    const STARTS: [&[u8]; 4] = [b"07070", b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"];
    if STARTS.iter().any(|start| content.starts_with(start)) {
        return Ok(());
    }
    Err(io::Error::other(
        "this is no initramfs; pack it with `cpio -o -H newc`, and with gzip, xz or zstd if you like",
    ))
}

/// Linux unpacks archives that follow one another, if each starts at a multiple of four bytes.
fn joined<'a>(archives: impl Iterator<Item = &'a Bytes>) -> Bytes {
    let mut whole = Vec::new();
    for archive in archives {
        whole.resize(whole.len().next_multiple_of(4), 0);
        whole.extend_from_slice(archive);
    }
    seal(&whole[..]).unwrap_or_else(|_| whole.into())
}

fn read_folder(dir: &Path) -> Result<Folder, LoadError> {
    let mut folder = Folder::new();
    for (name, path) in entries(dir)? {
        if path.is_file() {
            // A sandbox may forbid files in memory.
            let content = (fs::File::open(&path).and_then(seal))
                .or_else(|_| fs::read(&path).map(Bytes::from))
                .map_err(|source| LoadError { path, source })?;
            // An empty file is a copy that failed, and firmware would hang on it.
            if !content.is_empty() {
                folder.insert(name, content);
            }
        }
    }
    Ok(folder)
}

/// The entries of a folder that are not hidden. A folder that does not exist has none.
fn entries(dir: &Path) -> Result<Vec<(String, PathBuf)>, LoadError> {
    let listing = match fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Ok(listing) => listing,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(source) => {
            let path = dir.to_owned();
            return Err(LoadError { path, source });
        }
    };
    Ok((listing.iter())
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
        .filter(|(name, _)| !name.starts_with('.'))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absent_folder_lacks_everything() {
        let dir = tempfile::tempdir().unwrap();
        let files = BootFiles::load(&dir.path().join("none")).unwrap();
        assert_eq!(
            files.missing(),
            [
                "ipxe/undionly.kpxe",
                "ipxe/snp.efi",
                "agent/amd64/vmlinuz",
                "agent/amd64/initramfs"
            ]
        );
    }

    #[test]
    fn extra_archives_follow_the_initramfs_and_other_files_are_refused() {
        let dir = tempfile::tempdir().unwrap();
        let load_with = |path: &str, content: &str| {
            let path = dir.path().join(AGENT_FOLDER).join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
            BootFiles::load(dir.path())
        };
        load_with("arm64/initramfs", "agent").unwrap();
        load_with("extra/b.cpio", "070701b").unwrap();
        let files = load_with("extra/a.cpio", "070701a").unwrap();
        let initramfs = files.agent("arm64", "initramfs").unwrap();
        assert_eq!(initramfs, "agent\0\0\x00070701a\x00070701b");

        let error = load_with("extra/nic.fw", "firmware").err().unwrap();
        let error = ironwake_text::with_causes(&error);
        assert!(error.contains("nic.fw: this is no initramfs"), "{error}");
    }

    #[test]
    fn only_whole_visible_files_of_the_folder_are_served() {
        let dir = tempfile::tempdir().unwrap();
        for (path, content) in [
            ("ipxe/undionly.kpxe", "bios"),
            ("ipxe/snp.efi", ""),
            ("ipxe/.hidden", "hidden"),
            ("agent/amd64/vmlinuz", "kernel"),
            ("agent/amd64/initramfs", "agent"),
            ("private", "private"),
        ] {
            let path = dir.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let files = BootFiles::load(dir.path()).unwrap();
        let files = files.with_file("autoexec.ipxe", Bytes::from("script"));

        assert_eq!(files.missing(), ["ipxe/snp.efi"]);
        assert_eq!(files.ipxe("undionly.kpxe").unwrap(), "bios");
        assert_eq!(files.ipxe("autoexec.ipxe").unwrap(), "script");
        assert_eq!(files.agent("amd64", "vmlinuz").unwrap(), "kernel");
        assert_eq!(files.ipxe(".hidden"), None);
        assert_eq!(files.ipxe("../private"), None);
        assert_eq!(files.agent("..", "private"), None);
    }
}
