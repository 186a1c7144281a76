//! Reads sysfs, where an attribute that is missing or unreadable is an ordinary answer.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// An attribute without its padding, or nothing.
pub fn text(path: impl AsRef<Path>) -> String {
    let bytes = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim().to_owned()
}

pub fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path).parse().ok()
}

/// An attribute such as `0x1003`.
pub fn hex(path: impl AsRef<Path>) -> Option<u32> {
    u32::from_str_radix(text(path).trim_start_matches("0x"), 16).ok()
}

pub fn flag(path: impl AsRef<Path>) -> bool {
    text(path) == "1"
}

/// A directory's entries, sorted.
pub fn entries(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A path's last component.
pub fn name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
