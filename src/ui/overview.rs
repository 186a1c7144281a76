//! The fleet as its lists show it: one copy for all viewers, and none while nobody looks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ironwake_api::{ANY_CLASS, Condition, Holder, Key, Phase, Record, Server, ServerBinding};
use ironwake_plan::config::Classes;
use ironwake_plan::diagnosis::STALLED;
use ironwake_plan::status::machine_summary;
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::task::{JoinError, spawn_blocking};

use super::parts::{joined, phase_name, title_of};
use crate::timeline::BootSummary;
use crate::timeline::Timeline;

/// However fast the fleet changes, it is counted no more often.
const FRESH: Duration = Duration::from_secs(1);
/// It is dropped after this long without a viewer.
const KEPT: Duration = Duration::from_secs(300);

pub struct Row {
    pub server: Arc<Server>,
    pub binding: Option<Arc<ServerBinding>>,
    pub title: String,
    pub holder: Option<Holder>,
    pub claim: Option<Key>,
    /// When it entered its phase.
    pub since: Option<Timestamp>,
    /// Every class whose conditions hold.
    pub classes: Vec<String>,
    pub trouble: Option<Trouble>,
    /// What a search looks through, in lower case.
    pub words: String,
    /// Sorts `node-9` before `node-10`.
    order: String,
}

/// Why a server needs a person.
#[derive(Clone)]
pub struct Trouble {
    pub is_failure: bool,
    pub text: String,
    /// When it began, if that is not when the phase did.
    pub since: Option<Timestamp>,
}

impl Trouble {
    /// The gravest first.
    pub fn all(server: &Server, binding: Option<&ServerBinding>) -> Vec<Self> {
        let status = &server.status;
        let is_halted = matches!(status.phase, Some(Phase::Held | Phase::Failed));
        // The dashboard has buttons where that condition spells out commands.
        let is_said = |it: &Condition| is_halted && matches!(&*it.r#type, "ActionNeeded" | "Wiped");
        // A refusal is an answer to a request, and no state that needs mending.
        let is_trouble = |it: &&Condition| {
            !it.severity.is_empty() && !is_said(it) && it.r#type != "ActionAccepted"
        };
        let mut own = Vec::from_iter(status.conditions.iter().filter(is_trouble));
        // A diagnosis says why the machine needs whatever the others ask for.
        own.sort_by_key(|it| it.r#type != STALLED);
        let of_config = (binding.iter().flat_map(|it| &it.status.conditions))
            .filter(|it| it.r#type == "ConfigValid" && !it.holds())
            .filter(|_| status.phase == Some(Phase::Provisioning));
        let halt = is_halted.then(|| Self {
            is_failure: status.phase == Some(Phase::Failed),
            text: status.message.clone(),
            since: None,
        });
        let others = of_config.chain(own).map(|condition| Self {
            is_failure: false,
            text: condition.message.clone(),
            since: condition.last_transition_time,
        });
        halt.into_iter().chain(others).collect()
    }
}

impl Row {
    fn new(server: Arc<Server>, binding: Option<Arc<ServerBinding>>, classes: Vec<String>) -> Self {
        let record = Record::stored(&server).filter(|record| record.uid == server.metadata.uid);
        let holder = (binding.as_deref().map(Holder::of))
            .or_else(|| Some(record.as_ref()?.claim.as_ref()?.holder.clone()));
        let title = title_of(&server, binding.as_deref());
        let mut row = Self {
            order: natural(&title),
            title,
            claim: holder.as_ref().map(Holder::key),
            holder,
            since: record.map(|record| record.since),
            classes,
            trouble: Trouble::all(&server, binding.as_deref()).into_iter().next(),
            words: String::new(),
            server,
            binding,
        };
        row.words = row.searchable().join("\n").to_lowercase();
        row
    }

    pub fn phase(&self) -> Option<Phase> {
        self.server.status.phase
    }

    /// The class that it was allocated through, then the others that match.
    pub fn shown_classes(&self) -> impl Iterator<Item = &str> {
        let selected = (self.binding.as_ref()).and_then(|it| it.spec.server_class_ref.target());
        let others = (self.classes.iter().map(String::as_str))
            .filter(move |class| *class != ANY_CLASS && Some(*class) != selected);
        selected.into_iter().chain(others)
    }

    pub fn model(&self) -> String {
        let system = &self.server.spec.hardware.system;
        joined([&system.manufacturer, &system.product_name])
    }

    /// Its serial number and its MAC.
    pub fn marks(&self) -> String {
        let machine = machine_summary(&self.server, None);
        let mac = Some(&self.server.status.machine.mac)
            .filter(|it| !it.is_empty())
            .unwrap_or(&machine.mac);
        joined([
            Some(&*machine.serial)
                .filter(|it| *it != machine.mac)
                .unwrap_or_default(),
            mac,
        ])
    }

    fn searchable(&self) -> Vec<String> {
        let Server {
            metadata,
            spec,
            status,
        } = &*self.server;
        let system = &spec.hardware.system;
        let mut words = vec![self.title.clone(), self.model(), phase_name(self.phase())];
        words.extend([&metadata.name, &spec.hostname, &system.serial_number].map(String::clone));
        words.extend([&system.version, &system.family].map(String::clone));
        words.extend(self.server.macs().map(|mac| mac.to_string()));
        words.extend(status.addresses.iter().map(|it| it.address.clone()));
        words.extend(self.binding.iter().flat_map(|it| it.spec.addresses.clone()));
        words.extend(self.shown_classes().map(str::to_owned));
        words.extend(self.holder.iter().map(Holder::to_string));
        words.extend((metadata.labels.iter()).map(|(name, value)| format!("{name}={value}")));
        words.extend(spec.cordoned.then(|| "cordoned".to_owned()));
        words.extend([&status.state, &status.message].map(|it| ironwake_text::redact_urls(it)));
        words.extend(
            Trouble::all(&self.server, self.binding.as_deref())
                .iter()
                .map(|it| ironwake_text::redact_urls(&it.text)),
        );
        for disk in self.server.disks() {
            words.extend(
                [&disk.device_name, &disk.product_name, &disk.serial_number].map(String::clone),
            );
        }
        words
    }
}

fn natural(title: &str) -> String {
    let title = title.to_lowercase();
    let runs = (title.as_bytes()).chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| match String::from_utf8_lossy(run) {
        digits if run.iter().all(u8::is_ascii_digit) => format!("{digits:0>12}"),
        text => text.into_owned(),
    })
    .collect()
}

pub struct Overview {
    /// By title.
    pub rows: Vec<Arc<Row>>,
    pub classes: Arc<Classes>,
    /// The machines that have no Server.
    pub strangers: Vec<BootSummary>,
    /// The index's clock when it was taken.
    tick: u64,
    taken: Instant,
}

impl Overview {
    /// Works only on the servers that have changed since `last`.
    fn take(timeline: &Timeline, tick: u64, last: Option<&Self>) -> Self {
        let (servers, classes) = {
            let view = timeline.cache().view();
            let pair = |(name, server): (&String, &Arc<Server>)| {
                (server.clone(), view.fleet.bindings.get(name).cloned())
            };
            let servers = Vec::from_iter(view.fleet.servers.iter().map(pair));
            (servers, view.classes.clone())
        };
        let known: HashMap<&str, &Arc<Row>> = (last.iter())
            .filter(|last| Arc::ptr_eq(&last.classes, &classes))
            .flat_map(|last| &last.rows)
            .map(|row| (row.server.name(), row))
            .collect();
        let row = |(server, binding): (Arc<Server>, Option<Arc<ServerBinding>>)| {
            let matching = match known.get(server.name()) {
                Some(&old)
                    if Arc::ptr_eq(&old.server, &server)
                        && old.binding.as_ref().map(Arc::as_ptr)
                            == binding.as_ref().map(Arc::as_ptr) =>
                {
                    return old.clone();
                }
                Some(old)
                    if old.server.metadata.labels == server.metadata.labels
                        && old.server.spec.hardware == server.spec.hardware =>
                {
                    old.classes.clone()
                }
                _ => classes.matching(&server),
            };
            Arc::new(Row::new(server, binding, matching))
        };
        let mut rows = Vec::from_iter(servers.into_iter().map(row));
        rows.sort_by(|left, right| left.order.cmp(&right.order));
        Self {
            rows,
            classes,
            strangers: timeline.strangers(),
            tick,
            taken: Instant::now(),
        }
    }
}

pub struct OverviewCache {
    timeline: Arc<Timeline>,
    latest: Arc<Mutex<Latest>>,
}

#[derive(Default)]
struct Latest {
    overview: Option<Overview>,
    /// `None` while there is no overview, and so no task that waits to drop it.
    used: Option<Instant>,
}

impl OverviewCache {
    pub fn new(timeline: Arc<Timeline>) -> Self {
        let latest = Arc::default();
        Self { timeline, latest }
    }

    /// Callers take turns on a blocking thread, so all viewers together use one core at most.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Overview) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let mut latest = self.latest.clone().lock_owned().await;
        if latest.used.replace(Instant::now()).is_none() {
            tokio::spawn(drop_when_idle(self.latest.clone()));
        }
        let timeline = self.timeline.clone();
        spawn_blocking(move || {
            let tick = *timeline.cache().index().changes().borrow();
            let overview = match latest.overview.take() {
                Some(last) if last.taken.elapsed() < FRESH => last,
                Some(last) if last.tick == tick => Overview {
                    strangers: timeline.strangers(),
                    taken: Instant::now(),
                    ..last
                },
                last => Overview::take(&timeline, tick, last.as_ref()),
            };
            work(latest.overview.insert(overview))
        })
        .await
    }
}

async fn drop_when_idle(latest: Arc<Mutex<Latest>>) {
    loop {
        tokio::time::sleep(KEPT).await;
        let mut latest = latest.lock().await;
        if latest.used.is_none_or(|used| used.elapsed() >= KEPT) {
            let stale = std::mem::take(&mut *latest);
            spawn_blocking(move || drop(stale));
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["node-10", "Node-9", "é2", "node-9a", "é10", "2"];
        names.sort_by_key(|name| super::natural(name));
        assert_eq!(names, ["2", "Node-9", "node-9a", "node-10", "é2", "é10"]);
    }
}
