//! Which files a `file://` URL may name. Whatever it names is published to the boot network.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags, PROC_SUPER_MAGIC};

use super::error::FetchError;

#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// Folders whose files may be read, at any depth.
    pub allowed: Vec<PathBuf>,
    /// Files and folders that hold keys. A file is refused under any name. A folder is refused
    /// unless the allowed folder lies within it, as the assets do within the data folder.
    pub private: Vec<PathBuf>,
    /// Files and folders of manifests, which may hold Secrets. Boot files may lie beside them.
    pub manifests: Vec<PathBuf>,
}

impl Reach {
    /// None if the path is allowed and nothing is there.
    ///
    /// The file that is judged is the one already held, so a link that changes meanwhile gains
    /// nothing. A forbidden path gets the same answer whether it exists or not.
    pub(super) fn open(&self, path: &Path) -> Result<Option<File>, FetchError> {
        // `PATH` holds a file without opening it, which a device would notice and a pipe wait for.
        let held = match rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            Ok(held) => File::from(held),
            Err(error) => {
                self.judge(&resolved(path))?;
                return match io::Error::from(error) {
                    error if error.kind() == io::ErrorKind::NotFound => Ok(None),
                    error => Err(FetchError::Read(error)),
                };
            }
        };
        let handle = PathBuf::from(format!("/proc/self/fd/{}", held.as_raw_fd()));
        let place = fs::read_link(&handle).map_err(FetchError::Read)?;
        self.judge(&place)?;
        let found = held.metadata().map_err(FetchError::Read)?;
        // Through /proc, a path can lead to a file that has this name in another mount namespace.
        if !is_at(&found, &place) {
            return Err(FetchError::OutOfReach);
        }
        // A device or a pipe would never end.
        if !found.is_file() {
            return Err(FetchError::NotAFile);
        }
        // /proc has each process's environment and memory.
        let is_of_process =
            rustix::fs::fstatfs(&held).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC);
        let mut named = self.private.iter().chain(&self.manifests);
        if is_of_process || named.any(|path| is_at(&found, path)) || self.is_manifest(&place) {
            return Err(FetchError::Private);
        }
        File::open(handle).map(Some).map_err(FetchError::Read)
    }

    fn is_manifest(&self, place: &Path) -> bool {
        let ending = place.extension().unwrap_or_default();
        (["yaml", "yml", "json"].iter()).any(|known| ending.eq_ignore_ascii_case(known))
            && (self.manifests.iter()).any(|folder| place.starts_with(resolved(folder)))
    }

    /// `place` has no link in it.
    fn judge(&self, place: &Path) -> Result<(), FetchError> {
        let nearest = |folders: &[PathBuf]| {
            let around = folders.iter().map(|folder| resolved(folder));
            (around.filter(|folder| place.starts_with(folder)))
                .map(|folder| folder.components().count())
                .max()
        };
        match (nearest(&self.allowed), nearest(&self.private)) {
            (allowed, Some(private)) if allowed <= Some(private) => Err(FetchError::Private),
            (None, _) => Err(FetchError::OutOfReach),
            _ => Ok(()),
        }
    }
}

fn is_at(file: &Metadata, path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|there| (there.dev(), there.ino()) == (file.dev(), file.ino()))
}

/// Where a path leads, or would if its end existed.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut place = PathBuf::new();
    let mut exists = true;
    for part in path.components() {
        match part {
            Component::ParentDir => drop(place.pop()),
            _ => place.push(part),
        }
        if exists {
            match place.canonicalize() {
                Ok(real) => place = real,
                Err(_) => exists = false,
            }
        }
    }
    place
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Each file holds its own name.
    fn tree() -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        for name in [
            "boot/deep/kernel",
            "boot/deep/secret.yaml",
            "boot-old/kernel",
            "data/assets/kernel",
            "data/logs/node",
            "data/store",
        ] {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, name).unwrap();
        }
        for (link, target) in [
            ("boot/latest", "deep/kernel"),
            ("boot/out", "../boot-old"),
            ("boot/store", "../data/store"),
            ("alias", "boot"),
        ] {
            symlink(target, top.path().join(link)).unwrap();
        }
        fs::hard_link(top.path().join("data/store"), top.path().join("boot/twin")).unwrap();
        top
    }

    fn read(top: &Path, allowed: &[&str], path: &str) -> String {
        let reach = Reach {
            allowed: allowed.iter().map(|name| top.join(name)).collect(),
            private: vec![top.join("data"), top.join("data/store")],
            manifests: vec![top.join("boot/deep")],
        };
        match reach.open(&top.join(path)) {
            Ok(Some(file)) => io::read_to_string(file).unwrap(),
            Ok(None) => "absent".to_owned(),
            Err(error) => format!("{error:?}"),
        }
    }

    #[test]
    fn a_path_counts_for_where_it_leads() {
        let top = tree();
        let pipe = top.path().join("boot/pipe");
        rustix::fs::mkfifoat(rustix::fs::CWD, pipe, Mode::RUSR).unwrap();
        for (path, outcome) in [
            ("boot/deep/kernel", "boot/deep/kernel"),
            ("boot/latest", "boot/deep/kernel"),
            ("alias/deep/../latest", "boot/deep/kernel"),
            ("boot/none", "absent"),
            ("later/kernel", "absent"),
            ("boot/deep", "NotAFile"),
            ("boot/pipe", "NotAFile"),
            ("boot-old/kernel", "OutOfReach"),
            ("boot-old/none", "OutOfReach"),
            ("boot/../boot-old/kernel", "OutOfReach"),
            ("boot/none/../../boot-old/kernel", "OutOfReach"),
            ("boot/out/kernel", "OutOfReach"),
            ("boot/out/none", "OutOfReach"),
            ("boot/store", "Private"),
            ("boot/twin", "Private"),
            ("boot/deep/secret.yaml", "Private"),
        ] {
            let found = read(top.path(), &["alias", "later"], path);
            assert_eq!(found, outcome, "{path}");
        }
    }

    #[test]
    fn keys_stay_private_within_an_allowed_folder() {
        let top = tree();
        for wide in ["/", ".", "data"] {
            let read = |path| read(top.path(), &[wide, "data/assets"], path);
            assert_eq!(read("data/assets/kernel"), "data/assets/kernel");
            for path in ["data/store", "data/logs/node", "data/assets/../store"] {
                assert_eq!(read(path), "Private", "{path} within {wide}");
            }
        }
        assert_eq!(read(top.path(), &["/"], "/proc/self/comm"), "Private");
    }
}
