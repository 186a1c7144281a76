//! Keeps the steps of stalled machines that have no Server across a restart. Firmware that has given
//! up never asks again, and there is no status to hold its diagnosis.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ironwake_api::Mac;
use ironwake_plan::history::Entry;

use super::Timeline;
use super::event_log::Caller;

const FILE: &str = "stalled-machines.json";
const PAUSE: Duration = Duration::from_secs(2);
/// Anyone on the boot network can add a machine.
const MOST: usize = 200;

/// Each machine's MAC and steps.
type Saved = Vec<(String, Vec<Entry>)>;

impl Timeline {
    /// A file that is lost or damaged loses only explanations.
    pub async fn keep_saved(self: Arc<Self>, data_dir: PathBuf) {
        let path = data_dir.join(FILE);
        let bytes = tokio::fs::read(&path).await.unwrap_or_default();
        let mut saved: Saved = serde_json::from_slice(&bytes).unwrap_or_default();
        self.replay(&saved);
        loop {
            tokio::time::sleep(PAUSE).await;
            let stalled = self.stalled_strangers();
            let is_same = stalled
                .iter()
                .map(|it| &it.0)
                .eq(saved.iter().map(|it| &it.0));
            if !is_same
                && let Err(error) =
                    tokio::fs::write(&path, serde_json::json!(stalled).to_string()).await
            {
                tracing::debug!("cannot write {}: {error}", path.display());
            }
            saved = stalled;
        }
    }

    fn replay(&self, saved: &Saved) {
        let mut event_log = self.event_log();
        for (mac, entries) in saved
            .iter()
            .take(MOST)
            .filter_map(|(mac, it)| Some((Mac::parse(mac)?, it)))
        {
            for entry in entries {
                let repeat = (entry.count > 1).then_some(entry.last);
                for at in [entry.first].into_iter().chain(repeat) {
                    event_log.note(
                        Caller::Nic(mac),
                        at.as_microsecond(),
                        entry.step,
                        &entry.detail,
                    );
                }
            }
        }
    }

    fn stalled_strangers(&self) -> Saved {
        let (fleet, event_log) = (self.cache.index().fleet(), self.event_log());
        let mut stalled =
            Vec::from_iter(
                event_log
                    .callers
                    .iter()
                    .filter_map(|(caller, page)| match caller {
                        Caller::Nic(mac)
                            if page.track.stall.is_some()
                                && event_log.owners(&fleet, *caller).is_empty() =>
                        {
                            Some((*mac, page))
                        }
                        _ => None,
                    }),
            );
        stalled.sort_by_key(|(mac, _)| *mac);
        let saved = stalled.into_iter().take(MOST);
        saved
            .map(|(mac, page)| (mac.to_string(), page.track.machine_log.entries().collect()))
            .collect()
    }
}
