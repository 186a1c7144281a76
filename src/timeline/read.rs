//! The timeline as commands and the dashboard see it.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::sync::atomic::Ordering;

use ironwake_api::{Mac, Server};
use ironwake_plan::Host;
use ironwake_plan::diagnosis::{self, Diagnosis, Reason, Stall};
use ironwake_plan::history::{Entry, History};
use ironwake_plan::status;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Timeline;
use super::event_log::{Caller, EventLog};

/// One machine's timeline. This JSON is an interface: add fields, and rename none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BootSummary {
    /// None for a machine that has not registered.
    pub server: Option<String>,
    /// Of a machine that has not registered, if it is known.
    pub mac: Option<String>,
    pub address: Option<IpAddr>,
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub diagnosis: Option<Diagnosis>,
    /// When `serve` started.
    pub recorded_since: Timestamp,
}

impl BootSummary {
    /// What to call the machine.
    pub fn name(&self) -> String {
        (self.server.clone().or(self.mac.clone()))
            .or(self.address.map(|address| address.to_string()))
            .unwrap_or_default()
    }

    fn of(history: History, diagnosis: Option<Diagnosis>) -> Self {
        Self {
            server: None,
            mac: None,
            address: history.address,
            entries: history.entries,
            diagnosis,
            recorded_since: history.recorded_since,
        }
    }

    fn of_stranger(caller: Caller, history: History, now: Timestamp) -> Self {
        let diagnosis = match history.entries.is_empty() {
            true => Some(Diagnosis::never_heard()),
            false => (diagnosis::of_stranger(&history, now).stall()).map(Stall::diagnosis),
        };
        Self {
            mac: matches!(caller, Caller::Nic(_)).then(|| caller.to_string()),
            ..Self::of(history, diagnosis)
        }
    }

    fn with_last_entry_only(mut self) -> Self {
        self.entries = Vec::from_iter(self.entries.pop());
        self
    }
}

impl Timeline {
    pub(super) fn history_of(&self, server: &Server) -> History {
        let (entries, address) = self.event_log().of_server(server);
        self.history(entries, address)
    }

    pub(super) fn history_of_caller(&self, caller: Caller) -> History {
        let event_log = self.event_log();
        let page = event_log.callers.get(&caller);
        let entries = page
            .into_iter()
            .flat_map(|page| page.track.machine_log.entries());
        let address = match caller {
            Caller::Nic(_) => page.and_then(|page| page.address),
            Caller::Address(address) => Some(address),
        };
        self.history(entries.collect(), address)
    }

    fn history(&self, entries: Vec<Entry>, address: Option<IpAddr>) -> History {
        History {
            entries,
            address,
            recorded_since: self.since,
            is_partial: self.is_partial.load(Ordering::Relaxed),
        }
    }

    pub fn story_of(&self, host: &Host) -> BootSummary {
        let (view, presence) = (self.cache.view(), self.cache.presence(host));
        let history = self.history_of(&host.server);
        let verdict = diagnosis::of_server(view.world(), host, &presence, &history);
        let stall = verdict.stall();
        let diagnosis = (stall.map(Stall::diagnosis))
            .or_else(|| Diagnosis::among(diagnosis::inherited(view.world(), host, &presence)))
            .or_else(|| Diagnosis::among(&status::overdue(view.world(), host, &presence)));
        BootSummary {
            server: Some(host.name().to_owned()),
            ..BootSummary::of(history, diagnosis)
        }
    }

    /// That of the Server which has this NIC, if there is one.
    pub fn story_of_mac(&self, mac: Mac) -> BootSummary {
        self.story_of_caller(Caller::Nic(mac))
    }

    /// That of whatever was last seen at this address.
    pub fn story_of_address(&self, address: IpAddr) -> BootSummary {
        let there = (self.event_log().callers.iter())
            .filter(|(caller, page)| {
                page.address == Some(address) || **caller == Caller::Address(address)
            })
            .max_by_key(|(_, page)| page.track.machine_log.last_at())
            .map(|(caller, _)| *caller);
        self.story_of_caller(there.unwrap_or(Caller::Address(address)))
    }

    fn story_of_caller(&self, caller: Caller) -> BootSummary {
        let view = self.cache.view();
        let owner =
            (self.event_log().owners(&view.fleet, caller).first()).map(|name| name.to_string());
        match owner.and_then(|name| Host::named(view.world(), &name)) {
            Some(host) => self.story_of(&host),
            None => {
                BootSummary::of_stranger(caller, self.history_of_caller(caller), self.cache.now())
            }
        }
    }

    /// The machines that have no Server, each with its last step alone. The latest comes first.
    pub fn strangers(&self) -> Vec<BootSummary> {
        let fleet = self.cache.index().fleet();
        let callers: Vec<Caller> = {
            let event_log = self.event_log();
            let strangers =
                (event_log.callers.keys()).filter(|it| event_log.owners(&fleet, **it).is_empty());
            strangers.copied().collect()
        };
        drop(fleet);
        let now = self.cache.now();
        // One at a time, so that no boot request waits for the whole list.
        let mut stories: Vec<BootSummary> = (callers.into_iter())
            .map(|caller| (caller, self.history_of_caller(caller)))
            .filter(|(_, history)| !history.entries.is_empty())
            .map(|(caller, history)| BootSummary::of_stranger(caller, history, now))
            .map(BootSummary::with_last_entry_only)
            .collect();
        stories.sort_by_key(|story| Reverse(story.entries.last().map(|entry| entry.last)));
        stories
    }

    /// The Servers that have taken a step since then or are stalled, each with its last step alone.
    pub fn stories_since(&self, since: Timestamp) -> Vec<BootSummary> {
        let view = self.cache.view();
        let mut names = names_with_news(&self.event_log(), &view.fleet, since);
        names.sort_unstable();
        names.dedup();
        (names.iter())
            .filter_map(|name| Host::named(view.world(), name))
            .map(|host| self.story_of(&host).with_last_entry_only())
            .collect()
    }

    /// Why each stalled machine that has no Server is.
    pub fn stalls_of_strangers(&self) -> Vec<Reason> {
        let (fleet, event_log) = (self.cache.index().fleet(), self.event_log());
        (event_log.callers.iter())
            .filter_map(|(caller, page)| Some((*caller, page.track.stall?)))
            .filter(|(caller, _)| event_log.owners(&fleet, *caller).is_empty())
            .map(|(_, reason)| reason)
            .collect()
    }
}

fn names_with_news(
    event_log: &EventLog,
    fleet: &ironwake_fleet::Fleet,
    since: Timestamp,
) -> Vec<String> {
    let since = since.as_microsecond();
    let by_nic = (event_log.callers.iter())
        .filter(|(_, page)| page.track.machine_log.last_at() >= since)
        .flat_map(|(caller, _)| event_log.owners(fleet, *caller));
    let own = (event_log.servers.iter())
        .filter(|(_, page)| page.track.machine_log.last_at() >= since || page.track.stall.is_some())
        .map(|(name, _)| &**name);
    by_nic.chain(own).map(str::to_owned).collect()
}
