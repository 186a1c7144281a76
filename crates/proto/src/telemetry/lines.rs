//! Reads Talos's kernel log: a JSON object on each line.

use ironwake_api::Step;
use ironwake_api::telemetry::Fact;
use serde::Deserialize;

use super::Entry;
use super::redact::redact;

/// The kernel's own limit is 1 KiB, which JSON can make six times as long.
pub const LONGEST_LINE: usize = 8 * 1024;
/// It installs Talos 1.14, and publishes no events.
const INSTALLER: &str = "runtime.UnattendedInstallController";

/// Cuts a stream into records. One that is too long, cut short or not JSON is dropped.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Entry> {
        let mut entries = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = LONGEST_LINE - self.partial.len();
            self.partial.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                entries.extend(
                    serde_json::from_slice(&self.partial)
                        .ok()
                        .map(Record::into_entry),
                );
                self.partial.clear();
            }
        }
        entries
    }
}

#[derive(Deserialize)]
struct Record {
    msg: String,
    #[serde(rename = "talos-level")]
    level: Option<String>,
    seq: Option<u64>,
    /// Microseconds since boot. The node's time of day is not set yet when it matters most.
    clock: Option<u64>,
}

impl Record {
    fn into_entry(self) -> Entry {
        let level = (self.level.as_deref())
            .filter(|level| ["debug", "warn", "error"].contains(level))
            .unwrap_or("info");
        let milliseconds = self.clock.unwrap_or(0) / 1000;
        let (seconds, rest) = (milliseconds / 1000, milliseconds % 1000);
        let message = redact(&self.msg);
        Entry {
            text: format!("{level:5} [{seconds:4}.{rest:03}] {message}"),
            number: self.seq,
            fact: fact(&message),
        }
    }
}

fn fact(message: &str) -> Option<Fact> {
    if !message.contains(INSTALLER) {
        return None;
    }
    if let Some((_, error)) = message.split_once("failed to run installer: ") {
        let error = error.strip_suffix("\"}").unwrap_or(error);
        return Some(Fact::Failed(Step::Install, error.replace("\\\"", "\"")));
    }
    message
        .contains("install successful")
        .then_some(Fact::Installed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn bad_lines_cost_only_themselves_however_the_stream_is_cut(size in 1..20_000_usize) {
            let stream = format!(
                "{}\n{{\"msg\":\"cut\n{{\"msg\":\"{}\"}}\n[]\n{}\n{{\"msg\":\"unfinished\"}}",
                r#"{"msg":"first\n","talos-level":"warn","clock":12345678,"seq":1}"#,
                "x".repeat(3 * LONGEST_LINE),
                r#"{"msg":"last","talos-level":"\u001b"}"#,
            );
            let mut lines = Lines::default();
            let entries = stream.as_bytes().chunks(size).flat_map(|chunk| lines.push(chunk));
            let texts: Vec<String> = entries.map(|entry| entry.text).collect();
            prop_assert_eq!(texts, ["warn  [  12.345] first", "info  [   0.000] last"]);
        }
    }

    #[test]
    fn only_the_unattended_installer_is_believed() {
        let fields = format!(r#"{{"component": "controller-runtime", "controller": "{INSTALLER}""#);
        assert_eq!(
            fact(&format!("[talos] install successful {fields}}}")),
            Some(Fact::Installed)
        );
        assert_eq!(
            fact(&format!(
                r#"[talos] controller failed {fields}, "error": "failed to run installer: no \"x\""}}"#
            )),
            Some(Fact::Failed(Step::Install, "no \"x\"".into()))
        );
        assert_eq!(fact("[talos] task install (1/1): install successful"), None);
    }
}
