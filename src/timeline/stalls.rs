//! Follows phases, and judges each boot when its time is up. Every replica does so.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ironwake_api::{Key, Kind};
use ironwake_api::{Mac, Record};
use ironwake_plan::Host;
use ironwake_plan::diagnosis::{self, Stall, Verdict};
use ironwake_plan::history::Step;
use ironwake_store::Feed;

use super::Timeline;
use super::event_log::{Caller, Sighting, Track};
use super::machine_log::{Micros, SECOND};
use crate::metrics;

const TICK: Duration = Duration::from_secs(1);
const SWEEP: Micros = 60 * SECOND;
/// A stall can end with no step here: at another replica, or by a change to the Server.
const RECHECK: Micros = 15 * SECOND;
/// Of Servers, and of other machines. The rest wait, so that a storm keeps the processor.
const JUDGED_AT_ONCE: usize = 500;
/// Each reads the kernel's whole table of neighbours.
const LOOKUPS_AT_ONCE: usize = 8;

pub struct StallDetector {
    timeline: Arc<Timeline>,
    /// The MAC behind an address on one of this host's links.
    neighbour: fn(IpAddr) -> Option<Mac>,
    changes: Arc<Feed<Key>>,
    swept: Micros,
}

impl StallDetector {
    pub fn new(timeline: Arc<Timeline>, neighbour: fn(IpAddr) -> Option<Mac>) -> Self {
        Self {
            swept: timeline.cache.now().as_microsecond(),
            changes: timeline.cache.index().feed(),
            neighbour,
            timeline,
        }
    }

    pub async fn run(mut self) {
        loop {
            self.pass();
            tokio::time::sleep(TICK).await;
        }
    }

    pub fn pass(&mut self) {
        let now = self.timeline.cache.now().as_microsecond();
        self.follow_servers(now);
        self.judge_callers(now);
        self.judge_servers(now);
        if (now - self.swept).abs() >= SWEEP {
            self.swept = now;
            let fleet = self.timeline.cache.index().fleet();
            self.timeline.event_log().sweep(&fleet, now);
        }
    }

    /// By their records, since status may skip a short phase.
    fn follow_servers(&self, now: Micros) {
        let (changes, timeline) = (self.changes.take(), &self.timeline);
        let fleet = timeline.cache.index().fleet();
        if (changes.iter())
            .any(|key| key.kind == Kind::Server && !fleet.servers.contains_key(&key.name))
        {
            timeline.event_log().forget_deleted(&fleet);
        }
        let servers = changes.iter().filter(|key| key.kind == Kind::Server);
        for server in servers.filter_map(|key| fleet.servers.get(&key.name)) {
            let (name, meta) = (server.name(), &server.metadata);
            let record = Record::stored(server).filter(|record| record.uid == meta.uid);
            let mut event_log = timeline.event_log();
            for mac in server.macs() {
                event_log
                    .callers
                    .entry(Caller::Nic(mac))
                    .and_modify(|it| it.was_owned = true);
            }
            let page = event_log.servers.entry(name.into()).or_default();
            page.track.judge_by(now);
            let is_new = |phase| page.phase.is_none_or(|(old, _)| old != phase);
            let Some(record) = record.filter(|record| is_new(record.state.phase())) else {
                continue;
            };
            let (phase, began) = (record.state.phase(), record.since.as_microsecond());
            // A wipe that fails changes the phase and not the state, which the record dates.
            let is_dated = page.phase.is_none_or(|(_, entered)| began > entered);
            let began = if is_dated { began } else { now };
            let earlier = page.phase.replace((phase, began));
            if let Some((left, entered)) = earlier {
                metrics::phase_ended(left, (began - entered).max(0) as f64 / SECOND as f64);
            }
            if earlier.is_some() || began >= timeline.since.as_microsecond() {
                event_log.note_server(name, began, Step::Phase, &phase.to_string());
            }
        }
    }

    /// Hands the NICs of Servers on to them, and judges the others.
    fn judge_callers(&self, now: Micros) {
        let (fleet, timeline) = (self.timeline.cache.index().fleet(), &self.timeline);
        let due = take_due(
            (timeline.event_log().callers.iter_mut())
                .map(|(caller, page)| (caller, &mut page.track)),
            now,
        );
        let mut lookups = 0;
        for caller in due {
            let mut event_log = timeline.event_log();
            let owners =
                Vec::from_iter(event_log.owners(&fleet, caller).into_iter().map(Box::from));
            for name in &owners {
                let page = event_log.servers.entry(Box::clone(name)).or_default();
                page.track.judge_by(now);
            }
            event_log
                .callers
                .entry(caller)
                .and_modify(|it| it.was_owned |= !owners.is_empty());
            drop(event_log);
            if !owners.is_empty() {
                continue;
            }
            let history = timeline.history_of_caller(caller);
            let verdict = diagnosis::of_stranger(&history, self.timeline.cache.now());
            // A boot that goes well names its MAC by itself, and more reliably.
            if let (Caller::Address(address), Verdict::Stalled(_)) = (caller, &verdict)
                && lookups < LOOKUPS_AT_ONCE
            {
                lookups += 1;
                if let Some(mac) = (self.neighbour)(address) {
                    timeline
                        .event_log()
                        .place(mac, address, now, Sighting::Request);
                    continue;
                }
            }
            let is_news = (timeline.event_log().callers.get_mut(&caller))
                .is_some_and(|page| take_verdict(&mut page.track, &verdict, None));
            if let Some(stall) = verdict.stall().filter(|_| is_news) {
                let (reason, message) = (stall.reason, stall.diagnosis().message);
                let mac = matches!(caller, Caller::Nic(_)).then(|| caller.to_string());
                let address = history.address.map(tracing::field::display);
                tracing::warn!(mac, address, %reason, "machine {caller}: {message}");
            }
        }
    }

    /// The controller puts the result in the Server's status, and in the log.
    fn judge_servers(&self, now: Micros) {
        let (cache, timeline) = (&*self.timeline.cache, &self.timeline);
        let due = take_due(
            (timeline.event_log().servers.iter_mut()).map(|(name, page)| (name, &mut page.track)),
            now,
        );
        let view = cache.view();
        for host in (due.iter()).filter_map(|name| Host::named(view.world(), name)) {
            let (presence, history) = (cache.presence(&host), timeline.history_of(&host.server));
            let verdict = diagnosis::of_server(view.world(), &host, &presence, &history);
            let condition = verdict.stall().map(Stall::condition).map(Arc::new);
            if presence.stall != condition {
                cache.with_presence(&host, |presence| presence.stall = condition);
            }
            if let Some(page) = timeline.event_log().servers.get_mut(host.name()) {
                take_verdict(&mut page.track, &verdict, Some(now + RECHECK));
            }
        }
    }
}

fn take_due<'a, K: Clone + 'a>(
    tracks: impl Iterator<Item = (&'a K, &'a mut Track)>,
    now: Micros,
) -> Vec<K> {
    tracks
        .filter_map(|(key, track)| track.due.take_if(|due| *due <= now).map(|_| key.clone()))
        .take(JUDGED_AT_ONCE)
        .collect()
}

/// Says whether the reason has changed.
fn take_verdict(track: &mut Track, verdict: &Verdict, recheck: Option<Micros>) -> bool {
    let next = match verdict {
        Verdict::Fine => None,
        Verdict::UnderWay(end) => Some(end.as_microsecond() + 1),
        Verdict::Stalled(_) => recheck,
    };
    next.into_iter().for_each(|at| track.judge_by(at));
    let reason = verdict.stall().map(|stall| stall.reason);
    std::mem::replace(&mut track.stall, reason) != reason
}
