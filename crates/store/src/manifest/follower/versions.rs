//! Tells whether files have changed, and whether one may still be being written.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::manifest::files;

/// One for each file, or `None` where it cannot be read.
pub type Stamps = Vec<Option<Stamp>>;

/// Changes whenever a file is written or replaced. Unlike the time of modification, the time of
/// change cannot be carried over by a copy.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    path: PathBuf,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

pub fn stamps(paths: &[PathBuf]) -> Stamps {
    let found = files::find(paths).into_iter();
    found.map(|file| stamp(&file.ok()?)).collect()
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some(Stamp {
        path: path.to_owned(),
        inode: metadata.ino(),
        size: metadata.size(),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    })
}

pub type Contents = BTreeMap<PathBuf, Content>;

pub struct Content(Vec<u8>);

impl Content {
    /// It is the start of the old content, or it ends in the middle of a line where that did not.
    pub fn may_be_start_of_rewrite(&self, old: &Self) -> bool {
        let (new, old) = (&self.0, &old.0);
        let has_lost_lines = old
            .strip_prefix(&new[..])
            .is_some_and(|rest| !rest.trim_ascii().is_empty());
        let ends_early = old.ends_with(b"\n") && !new.ends_with(b"\n") && !old.starts_with(new);
        has_lost_lines || ends_early
    }
}

pub fn contents(paths: &[PathBuf]) -> Contents {
    let content = |file: PathBuf| Some((file.clone(), Content(files::load(&file).ok()?)));
    (files::find(paths).into_iter().flatten())
        .filter_map(content)
        .collect()
}
