//! Finds the shared libraries of an agent that is not static, as `cargo install` builds it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{BuildError, cannot};

#[derive(Debug, PartialEq)]
pub struct Library {
    /// On this host.
    pub file: PathBuf,
    /// In the initramfs, relative to its root.
    pub place: PathBuf,
}

/// The loader and all that it would load, which it is asked for as `ldd` does.
pub fn needed_by(program: &Path, loader: &Path) -> Result<Vec<Library>, BuildError> {
    let list = |flags: &[&str]| {
        let mut command = Command::new(loader);
        (command.env_clear().args(flags).arg("--list").arg(program)).output()
    };
    // The machines may have older CPUs than this host. Before glibc 2.33 there is no such flag.
    let output = (list(&["--glibc-hwcaps-mask", "none"]).ok())
        .filter(|output| output.status.success())
        .map_or_else(|| list(&[]).map_err(cannot("run", loader)), Ok)?;
    let libraries = arrange(&String::from_utf8_lossy(&output.stdout), loader);
    libraries
        .filter(|_| output.status.success())
        .ok_or_else(|| {
            let problem = "needs libraries that this host lacks; install Ironwake again, or name a \
                       static agent with --agent";
            BuildError::input(program, problem)
        })
}

/// The initramfs has no `ld.so.cache`, so all go beside the C library, where the loader looks.
fn arrange(listing: &str, loader: &Path) -> Option<Vec<Library>> {
    let mut found = Vec::new();
    for (name, rest) in (listing.lines()).filter_map(|line| line.trim().split_once(" => ")) {
        let file = Path::new(rest.rsplit_once(" (0x")?.0);
        // The loader may list itself, by its whole path.
        if !name.starts_with('/') {
            found.push((name, file));
        }
    }
    let (_, c_library) = found.iter().find(|(name, _)| name.starts_with("libc."))?;
    let folder = c_library.parent()?;
    let libraries = found.iter().map(|(name, file)| (*file, folder.join(name)));
    (libraries.chain([(loader, loader.to_owned())]))
        .map(|(file, place)| {
            let (file, place) = (file.to_owned(), place.strip_prefix("/").ok()?.to_owned());
            Some(Library { file, place })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

    #[test]
    fn every_library_goes_beside_the_c_library_and_the_loader_keeps_its_path() {
        let listing = "\tlinux-vdso.so.1 (0x00007ffd)\n\
            \tlibgcc_s.so.1 => /usr/lib/gcc/x86_64-pc-linux-gnu/14/libgcc_s.so.1 (0x00007f01)\n\
            \tlibc.so.6 => /usr/lib64/libc.so.6 (0x00007f02)\n\
            \t/lib64/ld-linux-x86-64.so.2 => /usr/lib64/ld-linux-x86-64.so.2 (0x00007f03)\n";
        let libraries = arrange(listing, Path::new(LOADER)).unwrap();
        assert_eq!(
            Vec::from_iter(libraries.iter().map(|one| one.place.to_str().unwrap())),
            [
                "usr/lib64/libgcc_s.so.1",
                "usr/lib64/libc.so.6",
                &LOADER[1..]
            ]
        );
        assert!(libraries[0].file.starts_with("/usr/lib/gcc"));
    }

    #[test]
    fn a_library_that_is_not_found_spoils_all() {
        let listing = "\tlibgcc_s.so.1 => not found\n\tlibc.so.6 => /lib/libc.so.6 (0x7f)\n";
        assert_eq!(arrange(listing, Path::new(LOADER)), None);
    }
}
