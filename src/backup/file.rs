//! The backup file. Every later release must read what this one writes.
//!
//! Format 1 is lines of JSON: a header, one line for each object, and a line with the SHA-256 of
//! those before it. A file that was cut short therefore lacks its end.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use ironwake_api::Kind;
use ironwake_store::key_of;
use ironwake_text::hex;
use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Backup, own_kinds};

const FORMAT: u64 = 1;
/// How every format starts.
const MAGIC: &str = r#"{"ironwakeBackup":"#;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    ironwake_backup: u64,
    taken: Timestamp,
    signing_key: Option<Value>,
}

/// No variant quotes the file, which holds keys.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(
        "is not a backup; `ironwake backup` writes one, and `ironwake apply -f` takes manifests"
    )]
    Foreign,
    #[error(
        "has format {0}, from a newer Ironwake, and this one reads format {FORMAT}; upgrade Ironwake"
    )]
    Newer(u64),
    #[error("holds a kind that this release does not know, on line {0}; upgrade Ironwake")]
    UnknownKind(usize),
    #[error("is cut short; copy it again, or use another backup")]
    Truncated,
    #[error("is damaged or was edited; copy it again, or use another backup")]
    Damaged,
}

impl Backup {
    pub fn to_text(&self) -> String {
        let header = Header {
            ironwake_backup: FORMAT,
            taken: self.taken,
            signing_key: self.signing_key.clone(),
        };
        let objects = self.objects.iter().map(|(_, object)| object.to_string());
        let lines = Vec::from_iter([json!(header).to_string()].into_iter().chain(objects));
        format!(
            "{}\n{}\n",
            lines.join("\n"),
            json!({"sha256": checksum(&lines)})
        )
    }

    /// Line ends and a byte order mark may have been changed on the way.
    pub fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        let rest = text.strip_prefix(MAGIC).ok_or(Fault::Foreign)?;
        match rest.split([',', '}']).next().map(str::parse) {
            Some(Ok(newer)) if newer > FORMAT => return Err(Fault::Newer(newer)),
            _ => {}
        }
        let mut lines = Vec::from_iter(text.lines());
        let end: Option<Value> = lines.pop().and_then(|line| serde_json::from_str(line).ok());
        let stated = end.as_ref().and_then(|end| end["sha256"].as_str());
        if stated.ok_or(Fault::Truncated)? != checksum(&lines) {
            return Err(Fault::Damaged);
        }
        let (header, lines) = lines.split_first().ok_or(Fault::Damaged)?;
        let header: Header = serde_json::from_str(header).map_err(|_| Fault::Damaged)?;
        let (mut objects, mut seen) = (Vec::new(), BTreeSet::new());
        for (line, number) in lines.iter().zip(2..) {
            let object: Value = serde_json::from_str(line).map_err(|_| Fault::Damaged)?;
            let kind =
                (own_kinds().chain([Kind::Secret])).find(|kind| object["kind"] == kind.name());
            let key = key_of(kind.ok_or(Fault::UnknownKind(number))?, &object);
            if key.name.is_empty() || !seen.insert(key.clone()) {
                return Err(Fault::Damaged);
            }
            objects.push((key, object));
        }
        Ok(Self {
            taken: header.taken,
            signing_key: header.signing_key,
            objects,
        })
    }
}

fn checksum(lines: &[impl AsRef<str>]) -> String {
    let mut sum = Context::new(&SHA256);
    for line in lines {
        sum.update(line.as_ref().as_bytes());
        sum.update(b"\n");
    }
    hex(sum.finish().as_ref())
}

/// Whether the file is one, or is empty, so that replacing it loses nothing else.
pub fn is_backup(path: &Path) -> io::Result<bool> {
    if !fs::metadata(path)?.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?
        .take(MAGIC.len() as u64)
        .read_to_end(&mut start)?;
    Ok(start.is_empty() || start == MAGIC.as_bytes())
}

/// The file has mode 0600 from its first byte, and gets its name only once it is on the disk.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut draft = tempfile::Builder::new()
        .prefix(".ironwake-backup")
        .tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backup::{Options, restore};
    use crate::cache::View;
    use ironwake_api::Phase;

    /// What the first release with backups wrote. Never write it anew.
    const FORMAT_1: &str = include_str!("../../tests/data/backup-v1.jsonl");

    fn fault(text: &str) -> Fault {
        Backup::parse(text.as_bytes()).err().unwrap()
    }

    #[tokio::test]
    async fn a_backup_of_format_1_restores() {
        let backup = Backup::parse(FORMAT_1.as_bytes()).unwrap();
        assert_eq!(backup.to_text(), FORMAT_1);
        let store = ironwake_store::in_memory();
        restore(&*store, &backup, &Options::default(), &|_| {})
            .await
            .unwrap();
        let view = View::read(&*store).await.unwrap();
        assert_eq!(view.fleet.malformed, [].into());
        let hosts = view.hosts();
        let phases = Vec::from_iter(hosts.iter().map(|host| host.phase()));
        assert_eq!(
            phases,
            [
                Phase::Provisioned,
                Phase::Held,
                Phase::Held,
                Phase::Available
            ]
        );
        assert_eq!(hosts[0].record().safeguards.protected.len(), 1);
        assert_eq!(
            hosts[1].record().assignment.as_ref().unwrap().address,
            "10.0.0.12"
        );
    }

    #[test]
    fn no_cut_and_no_changed_byte_passes() {
        let whole = FORMAT_1.trim_end().as_bytes();
        let line_ends = (0..whole.len()).filter(|at| whole[*at] == b'\n');
        for at in (0..whole.len()).step_by(7).chain(line_ends) {
            let expected = if at < MAGIC.len() {
                Fault::Foreign
            } else {
                Fault::Truncated
            };
            assert_eq!(
                Backup::parse(&whole[..at]).err(),
                Some(expected),
                "cut at {at}"
            );
            let mut changed = whole.to_vec();
            changed[at] ^= 1;
            assert!(Backup::parse(&changed).is_err(), "changed at {at}");
        }
        assert_eq!(fault(&FORMAT_1.repeat(2)), Fault::Damaged);
        let from_windows = format!("\u{feff}{}\r\n", FORMAT_1.replace('\n', "\r\n"));
        assert!(Backup::parse(from_windows.as_bytes()).is_ok());
    }

    #[test]
    fn a_newer_format_or_kind_asks_for_an_upgrade() {
        assert_eq!(
            fault(r#"{"ironwakeBackup":2} and whatever follows"#),
            Fault::Newer(2)
        );
        let mut backup = Backup::parse(FORMAT_1.as_bytes()).unwrap();
        backup.objects[0].1["kind"] = json!("Rack");
        assert_eq!(fault(&backup.to_text()), Fault::UnknownKind(2));
    }
}
