//! Kubernetes events. kube's recorder is not used, since it folds events whose messages differ.

use std::collections::VecDeque;

use jiff::Timestamp;
use kube::api::Patch;
use kube::core::Request;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::errors::Fault;
use super::{Kubernetes, is_addressable, patch_params, post_params};
use crate::{Notice, meta_text};

const REMEMBERED: usize = 1024;
/// The API server's limit, in bytes.
const LONGEST_NOTE: usize = 1024;

/// The latest events, into which a repeat is folded.
#[derive(Default)]
pub struct Recent(Mutex<VecDeque<Series>>);

struct Series {
    notice: Notice,
    name: String,
    count: i32,
}

impl Recent {
    /// The name of the event that this notice repeats, and how often it has now happened.
    fn repeat(&self, notice: &Notice) -> Option<(String, i32)> {
        let mut recent = self.0.lock();
        let series = recent.iter_mut().find(|series| series.notice == *notice)?;
        series.count = series.count.saturating_add(1);
        Some((series.name.clone(), series.count))
    }

    fn remember(&self, notice: &Notice, name: &str) {
        let mut recent = self.0.lock();
        recent.retain(|series| series.notice != *notice);
        recent.truncate(REMEMBERED - 1);
        recent.push_front(Series {
            notice: notice.clone(),
            name: name.to_owned(),
            count: 1,
        });
    }
}

impl Kubernetes {
    pub(super) async fn record(&self, notice: &Notice) -> Result<(), Fault> {
        if !is_addressable(&notice.about) {
            return Ok(());
        }
        // Events of cluster-scoped objects belong in `default`.
        let namespace = match notice.about.namespace.as_str() {
            "" => "default",
            namespace => namespace,
        };
        let events = Request::new(format!(
            "/apis/events.k8s.io/v1/namespaces/{namespace}/events"
        ));
        let now = format!("{:.6}", Timestamp::now());
        if let Some((name, count)) = self.events.repeat(notice) {
            let patch = Patch::Merge(json!({"series": {"count": count, "lastObservedTime": now}}));
            match self
                .send(events.patch(&name, &patch_params(), &patch))
                .await
            {
                // The event has expired, so a new one starts.
                Err(fault) if fault.is_not_found() => {}
                outcome => return outcome.map(drop),
            }
        }
        let body = event(notice, &now).to_string().into_bytes();
        let created = self.send(events.create(&post_params(), body)).await?;
        self.events.remember(notice, meta_text(&created, "name"));
        Ok(())
    }
}

fn event(notice: &Notice, now: &str) -> Value {
    let Notice { about, message, .. } = notice;
    // In a pod, this is the name of the replica.
    let host = std::env::var("HOSTNAME")
        .ok()
        .filter(|name| !name.is_empty());
    json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"generateName": format!("{}-", about.kind.name().to_lowercase())},
        "eventTime": now,
        "type": if notice.is_warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "action": notice.reason,
        "note": message[..message.floor_char_boundary(LONGEST_NOTE)],
        "regarding": {
            "apiVersion": about.kind.api_version(),
            "kind": about.kind.name(),
            "namespace": about.namespace,
            "name": about.name,
            "uid": notice.uid,
        },
        "reportingController": "ironwake",
        "reportingInstance": host.as_deref().unwrap_or("ironwake"),
    })
}
