//! Finds the files that a list of paths stands for, and loads them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ironwake_yaml as yaml;

use super::{Diagnostic, Severity};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Debug)]
pub struct Unreadable(PathBuf, io::Error);

impl From<Unreadable> for Diagnostic {
    fn from(Unreadable(path, error): Unreadable) -> Self {
        Self {
            severity: Severity::Error,
            place: None,
            object: None,
            field: String::new(),
            message: format!("cannot read {}: {error}", name(&path).display()),
        }
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call a file.
pub fn name(path: &Path) -> PathBuf {
    if is_stdin(path) {
        return "<stdin>".into();
    }
    path.to_string_lossy().into_owned().into()
}

/// A path that is no folder stands for itself, whatever its name.
pub fn find(paths: &[PathBuf]) -> Vec<Result<PathBuf, Unreadable>> {
    let mut search = Search::default();
    for path in paths {
        if !is_stdin(path) && path.is_dir() {
            search.folder(path);
        } else {
            search.found.push(Ok(path.clone()));
        }
    }
    search.found
}

/// Reads one byte more than the parser takes, so that it can refuse an endless file.
pub fn load(path: &Path) -> Result<Vec<u8>, Unreadable> {
    let limit = yaml::MAX_BYTES as u64 + 1;
    let mut bytes = Vec::new();
    let read = if is_stdin(path) {
        io::stdin().lock().take(limit).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes))
    };
    read.map_err(|error| Unreadable(path.to_owned(), error))?;
    Ok(bytes)
}

#[derive(Default)]
struct Search {
    found: Vec<Result<PathBuf, Unreadable>>,
    /// By their real paths, so that links cannot lead round in a circle.
    visited: BTreeSet<PathBuf>,
}

impl Search {
    fn folder(&mut self, folder: &Path) {
        match self.entries(folder) {
            Ok(entries) => entries.into_iter().for_each(|path| self.entry(path)),
            Err(error) => self.found.push(Err(Unreadable(folder.to_owned(), error))),
        }
    }

    fn entries(&mut self, folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
        let mut entries = BTreeSet::new();
        if self.visited.insert(folder.canonicalize()?) {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                // A mounted ConfigMap has each file again under `..data`, and editors hide theirs.
                if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    entries.insert(entry.path());
                }
            }
        }
        Ok(entries)
    }

    fn entry(&mut self, path: PathBuf) {
        let extension = path.extension().unwrap_or_default();
        let is_wanted = (EXTENSIONS.iter()).any(|wanted| extension.eq_ignore_ascii_case(wanted));
        match fs::metadata(&path) {
            Ok(found) if found.is_dir() => self.folder(&path),
            Ok(found) if is_wanted && found.is_file() => self.found.push(Ok(path)),
            Err(error) if is_wanted => self.found.push(Err(Unreadable(path, error))),
            _ => {}
        }
    }
}
