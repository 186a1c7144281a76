//! One tar file with the boot files and downloads, for a site with no internet.
//!
//! It holds `assets/…`, `downloads/…` and, last, `SHA256SUMS` as `sha256sum` writes it. An import
//! moves nothing into place until every file has matched.

use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ironwake_text::hex;
use ironwake_text::one_line;
use ring::digest::{Context, SHA256};
use tempfile::NamedTempFile;

use super::downloads::is_download;
use super::files::{AGENT_FOLDER, IPXE_FOLDER};

const SUMS: &str = "SHA256SUMS";
const LONGEST_SUMS: u64 = 16 << 20;
const MODE: u32 = 0o644;
/// The Environments may be applied well after the import, and unused downloads are deleted.
const RESERVED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("cannot {action} {}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error(
        "{} {problem}; nothing was imported. Copy it again, or make it with `ironwake assets export`",
        path.display()
    )]
    Unsound { path: PathBuf, problem: String },
}

fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> BundleError {
    move |source| BundleError::Io {
        action,
        path: path.to_owned(),
        source,
    }
}

pub struct Folders {
    pub assets: PathBuf,
    pub downloads: PathBuf,
}

impl Folders {
    /// Where a member of a bundle belongs. None for any name that an export does not give.
    fn place_of(&self, member: &str) -> Option<PathBuf> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
        let parts: Vec<&str> = member.split('/').collect();
        if (parts.iter())
            .any(|part| part.is_empty() || part.starts_with('.') || !part.chars().all(is_plain))
        {
            return None;
        }
        match parts[..] {
            ["assets", IPXE_FOLDER, _] | ["assets", AGENT_FOLDER, _, _] => {
                Some(self.assets.join(parts[1..].join("/")))
            }
            ["downloads", name] if is_download(name) => Some(self.downloads.join(name)),
            _ => None,
        }
    }

    /// Each file that belongs in a bundle, with its name there.
    fn members(&self) -> Result<Vec<(String, PathBuf)>, BundleError> {
        let mut names = Vec::new();
        let mut folders = vec![
            (
                format!("assets/{IPXE_FOLDER}"),
                self.assets.join(IPXE_FOLDER),
            ),
            ("downloads".to_owned(), self.downloads.clone()),
        ];
        let agents = self.assets.join(AGENT_FOLDER);
        for arch in names_in(&agents)? {
            folders.push((format!("assets/{AGENT_FOLDER}/{arch}"), agents.join(arch)));
        }
        for (prefix, folder) in folders {
            names.extend(
                names_in(&folder)?
                    .iter()
                    .map(|name| format!("{prefix}/{name}")),
            );
        }
        names.sort();
        Ok((names.into_iter())
            .filter_map(|name| self.place_of(&name).map(|path| (name, path)))
            .filter(|(_, path)| path.is_file())
            .collect())
    }
}

fn names_in(folder: &Path) -> Result<Vec<String>, BundleError> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(cannot("list", folder))?.into_iter();
    Ok(entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect())
}

/// Gives the bundle's size. The same files always give the same bytes.
pub fn export(folders: &Folders, bundle: &Path) -> Result<u64, BundleError> {
    let mut archive = tar::Builder::new(stage(bundle)?);
    let mut append = |name: &str, size: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(MODE);
        (archive.append_data(&mut header, name, content)).map_err(cannot("write", bundle))
    };
    let mut sums = String::new();
    for (name, path) in folders.members()? {
        let mut file = File::open(&path).map_err(cannot("read", &path))?;
        let (sum, size) = measure(&mut file).map_err(cannot("read", &path))?;
        append(&name, size, &mut file)?;
        sums += &sum_line(&sum, &name);
    }
    append(SUMS, sums.len() as u64, &mut sums.as_bytes())?;
    land(
        archive.into_inner().map_err(cannot("write", bundle))?,
        bundle,
    )
}

/// Gives each file that it put in place, with its size.
pub fn import(bundle: &Path, folders: &Folders) -> Result<Vec<(PathBuf, u64)>, BundleError> {
    let unsound = |problem: String| BundleError::Unsound {
        path: bundle.to_owned(),
        problem,
    };
    // The cause quotes whatever bytes were in a header's place.
    let unreadable = |_| unsound("is cut short, or is no tar file".to_owned());
    let file = File::open(bundle).map_err(cannot("read", bundle))?;
    let mut archive = tar::Archive::new(file);
    let (mut staged, mut sums) = (Vec::new(), String::new());
    for entry in archive.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        let name = one_line(&String::from_utf8_lossy(&entry.path_bytes()));
        let kind = entry.header().entry_type();
        if name == SUMS {
            (entry.take(LONGEST_SUMS).read_to_string(&mut sums)).map_err(unreadable)?;
        } else if !kind.is_dir() {
            let place = (folders.place_of(&name).filter(|_| kind.is_file()))
                .ok_or_else(|| unsound(format!("holds {name}, which is no boot file")))?;
            let mut file = stage(&place)?;
            let copied = io::copy(&mut entry, &mut file).and_then(|_| measure(file.as_file_mut()));
            let (sum, _) = copied.map_err(cannot("write", &place))?;
            staged.push((sum_line(&sum, &name), name, file, place));
        }
    }
    let listed: Vec<&str> = sums.split_inclusive('\n').collect();
    if listed.is_empty() || listed.len() != staged.len() {
        return Err(unsound(format!(
            "is cut short: its {SUMS} or a file is missing"
        )));
    }
    if let Some((_, name, ..)) = staged.iter().find(|(line, ..)| !listed.contains(&&**line)) {
        return Err(unsound(format!(
            "is damaged: {name} does not match its checksum"
        )));
    }
    let reserved = FileTimes::new().set_accessed(SystemTime::now() + RESERVED);
    let put = |(_, _, file, place): (_, _, NamedTempFile, PathBuf)| {
        if place.starts_with(&folders.downloads) {
            (file.as_file().set_times(reserved)).map_err(cannot("write", &place))?;
        }
        land(file, &place).map(|size| (place, size))
    };
    staged.into_iter().map(put).collect()
}

fn sum_line(sum: &str, name: &str) -> String {
    format!("{sum}  {name}\n")
}

/// A file's checksum and size. It is left at its start.
fn measure(file: &mut File) -> io::Result<(String, u64)> {
    file.rewind()?;
    let (mut digest, mut chunk, mut size) = (Context::new(&SHA256), vec![0; 256 << 10], 0);
    while let length @ 1.. = file.read(&mut chunk)? {
        digest.update(&chunk[..length]);
        size += length as u64;
    }
    file.rewind()?;
    Ok((hex(digest.finish().as_ref()), size))
}

/// A hidden file beside `place`, which goes away unless it is landed.
fn stage(place: &Path) -> Result<NamedTempFile, BundleError> {
    let folder = place.parent().unwrap_or(place);
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(MODE));
    (fs::create_dir_all(folder).and_then(|()| builder.tempfile_in(folder)))
        .map_err(cannot("write", place))
}

fn land(file: NamedTempFile, place: &Path) -> Result<u64, BundleError> {
    let steps = || {
        file.as_file().sync_all()?;
        Ok(file.persist(place)?.metadata()?.len())
    };
    steps().map_err(cannot("write", place))
}
