//! Writes compressed cpio archives. The same files always give the same bytes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use cpio::newc::{self, Builder, ModeFileType};

use super::libraries::Library;
use super::tool::ZSTD;
use super::{BuildError, Cache, cannot, files_below, read};

/// The agent as `/init`, and what it needs before it has mounted anything.
pub fn with_init(
    agent: &[u8],
    libraries: &[Library],
    cache: &Cache,
) -> Result<Vec<u8>, BuildError> {
    let mut archive = Archive::create(cache)?;
    for folder in ["dev", "proc", "sys"] {
        archive.folder(Path::new(folder))?;
    }
    // Linux opens this as init's standard streams.
    let console = Builder::new("dev/console").mode(0o600);
    let console = console.set_mode_file_type(ModeFileType::Char);
    archive.add(console.rdev_major(5).rdev_minor(1), &[])?;
    archive.file(Path::new("init"), 0o755, agent)?;
    archive.folders_of(libraries.iter().map(|library| &library.place))?;
    for library in libraries {
        archive.file(&library.place, 0o755, &read(&library.file)?)?;
    }
    archive.compress()
}

/// Every regular file below a folder.
pub fn of_folder(root: &Path, cache: &Cache) -> Result<Vec<u8>, BuildError> {
    let files = files_below(root)?;
    let mut archive = Archive::create(cache)?;
    archive.folders_of(files.iter())?;
    for file in &files {
        archive.file(file, 0o644, &read(&root.join(file))?)?;
    }
    archive.compress()
}

/// Entries belong to root, date from the epoch and are numbered in order.
struct Archive {
    out: BufWriter<File>,
    path: PathBuf,
    entries: u32,
    _scratch: tempfile::TempDir,
}

impl Archive {
    fn create(cache: &Cache) -> Result<Self, BuildError> {
        let scratch = cache.scratch()?;
        let path = scratch.path().join("archive.cpio");
        Ok(Self {
            out: BufWriter::new(File::create(&path).map_err(cannot("create", &path))?),
            path,
            entries: 0,
            _scratch: scratch,
        })
    }

    fn folders_of<'a>(
        &mut self,
        files: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<(), BuildError> {
        let folders: BTreeSet<&Path> = (files.flat_map(|file| file.ancestors().skip(1)))
            .filter(|folder| !folder.as_os_str().is_empty())
            .collect();
        folders
            .into_iter()
            .try_for_each(|folder| self.folder(folder))
    }

    fn folder(&mut self, name: &Path) -> Result<(), BuildError> {
        let entry = Builder::new(&name.to_string_lossy()).mode(0o755);
        self.add(entry.set_mode_file_type(ModeFileType::Directory), &[])
    }

    fn file(&mut self, name: &Path, mode: u32, content: &[u8]) -> Result<(), BuildError> {
        let entry = Builder::new(&name.to_string_lossy()).mode(mode);
        self.add(entry.set_mode_file_type(ModeFileType::Regular), content)
    }

    fn add(&mut self, entry: Builder, content: &[u8]) -> Result<(), BuildError> {
        self.entries += 1;
        let write = || {
            let size = u32::try_from(content.len()).map_err(io::Error::other)?;
            let mut writer = entry.ino(self.entries).write(&mut self.out, size);
            writer.write_all(content)?;
            writer.finish().map(drop)
        };
        write().map_err(cannot("write", &self.path))
    }

    fn compress(mut self) -> Result<Vec<u8>, BuildError> {
        (newc::trailer(&mut self.out).and_then(Write::flush))
            .map_err(cannot("write", &self.path))?;
        ZSTD.run_with(|command| command.args(["-9", "-T0", "-c"]).arg(&self.path))
    }
}
