//! Each server's log, as two files of bounded size in the data folder.
//!
//! Files outlive a restart, and `ironwake logs` reads them with no port to protect.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::Entry;

/// A boot of Talos logs about half of this.
const FILE_SIZE: u64 = 256 * 1024;
const EXTENSIONS: [&str; 2] = ["old", "log"];
/// A Server that is restored or registered again finds its log.
const KEPT_AFTER_DELETION: Duration = Duration::from_secs(24 * 3600);

pub struct Journal {
    folder: PathBuf,
    /// The number of each server's latest record, which Talos repeats after a broken connection.
    latest: HashMap<String, u64>,
    is_failing: bool,
}

impl Journal {
    pub fn new(data_dir: &Path) -> Self {
        Self {
            folder: data_dir.join("logs"),
            latest: HashMap::new(),
            is_failing: false,
        }
    }

    /// The older file and the one that grows.
    fn files(&self, server: &str) -> [PathBuf; 2] {
        EXTENSIONS.map(|extension| self.folder.join(format!("{server}.{extension}")))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A full disk loses lines and stops nothing.
    pub fn append(&mut self, server: &str, now: Timestamp, entries: &[Entry]) {
        let mut text = String::new();
        for entry in entries {
            let is_repeat = (entry.number).is_some_and(|number| {
                self.latest.insert(server.to_owned(), number) == Some(number)
            });
            if !is_repeat {
                text.push_str(&format!("{now:.0} {}\n", entry.text));
            }
        }
        let outcome = self.write(server, &text);
        if let (Err(error), false) = (&outcome, self.is_failing) {
            let folder = self.folder.display();
            tracing::warn!("servers' logs are lost until {folder} can be written: {error}");
        }
        self.is_failing = outcome.is_err();
    }

    fn write(&self, server: &str, text: &str) -> io::Result<()> {
        let [old, current] = self.files(server);
        match fs::metadata(&current) {
            Ok(file) if file.len() + text.len() as u64 > FILE_SIZE => fs::rename(&current, old)?,
            Ok(_) => {}
            Err(_) => (DirBuilder::new().recursive(true).mode(0o700)).create(&self.folder)?,
        }
        let mut file = (File::options().append(true).create(true).mode(0o600)).open(current)?;
        file.write_all(text.as_bytes())
    }

    /// Deletes the logs of servers that are gone.
    pub fn prune(&mut self, exists: impl Fn(&str) -> bool) {
        self.latest.retain(|server, _| exists(server));
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = file.file_name();
            let is_orphan = (name.to_str().and_then(|name| name.rsplit_once('.')))
                .is_some_and(|(server, end)| EXTENSIONS.contains(&end) && !exists(server));
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            if is_orphan && age() > Some(KEPT_AFTER_DELETION) {
                drop(fs::remove_file(file.path()));
            }
        }
    }

    pub fn reader(&self, server: &str) -> Reader {
        Reader {
            files: self.files(server),
            open: None,
        }
    }
}

/// Follows one server's log from file to file.
pub struct Reader {
    files: [PathBuf; 2],
    open: Option<File>,
}

impl Reader {
    /// What has been written since the last call.
    pub fn read(&mut self) -> io::Result<Vec<u8>> {
        let mut found = Vec::new();
        // Newest first: a file that is renamed meanwhile is then seen twice, rather than missed.
        for path in self.files.iter().rev() {
            match File::open(path) {
                Ok(file) => found.push((file.metadata()?.ino(), file)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        found.dedup_by_key(|(inode, _)| *inode);
        let mut bytes = Vec::new();
        if let Some(open) = &mut self.open {
            open.read_to_end(&mut bytes)?;
            let inode = open.metadata()?.ino();
            let newer = found.iter().take_while(|(other, _)| *other != inode);
            found.truncate(newer.count());
        }
        for (_, file) in found.into_iter().rev() {
            self.open.insert(file).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn append(journal: &mut Journal, server: &str, number: u64) {
        let entry = Entry {
            text: format!("{number:1000}"),
            number: Some(number),
            fact: None,
        };
        journal.append(server, Timestamp::UNIX_EPOCH, &[entry]);
    }

    fn numbers(bytes: Vec<u8>) -> Vec<u64> {
        let text = String::from_utf8(bytes).unwrap();
        let number = |line: &str| {
            line.strip_prefix("1970-01-01T00:00:00Z")?
                .trim()
                .parse()
                .ok()
        };
        text.lines().map(|line| number(line).unwrap()).collect()
    }

    #[test]
    fn a_log_is_bounded_and_a_follower_gets_each_line_once() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::new(folder.path());
        let (mut follower, mut followed) = (journal.reader("a"), Vec::new());
        for number in 0..=2100 {
            append(&mut journal, "a", number);
            append(&mut journal, "a", number);
            if number % 300 == 0 {
                followed.extend(follower.read().unwrap());
            }
        }
        assert_eq!(numbers(followed), Vec::from_iter(0..=2100));
        let kept = journal.reader("a").read().unwrap();
        assert!((FILE_SIZE..=2 * FILE_SIZE).contains(&(kept.len() as u64)));
        let kept = numbers(kept);
        assert_eq!(kept, Vec::from_iter(kept[0]..=2100));
    }

    #[test]
    fn only_the_old_log_of_a_deleted_server_is_pruned() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::new(folder.path());
        for (server, days) in [("here", 2), ("gone", 2), ("just-gone", 0)] {
            append(&mut journal, server, 1);
            let file = File::open(&journal.files(server)[1]).unwrap();
            file.set_modified(SystemTime::now() - KEPT_AFTER_DELETION * days)
                .unwrap();
        }
        journal.prune(|server| server == "here");
        let is_kept = |server| journal.files(server)[1].exists();
        assert_eq!(
            ["here", "gone", "just-gone"].map(is_kept),
            [true, false, true]
        );
    }
}
