//! A folder that stands for a machine's root in unit tests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

pub struct Root(tempfile::TempDir);

impl Root {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes files below `folder`, each given as `NAME=CONTENT`.
    pub fn write(&self, folder: &str, files: &[&str]) {
        for file in files {
            let (name, content) = file.split_once('=').unwrap();
            let path = self.with_parent(&format!("{folder}/{name}"));
            fs::write(path, format!("{content}\n")).unwrap();
        }
    }

    pub fn link(&self, path: &str, target: &str) {
        symlink(target, self.with_parent(path)).unwrap();
    }

    pub fn with_parent(&self, path: &str) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}
