//! What replicas tell each other about the machines that they have heard.
//!
//! Each part of an entry has a time, and the later one wins, so snapshots can be taken in any order
//! and any number of times. This JSON is a stored format: add fields with defaults.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use ironwake_api::is_default;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Mismatch, Netboot, Presence};

/// Kubernetes allows an object 256 KiB of annotations.
const LARGEST: usize = 200 * 1024;
/// No rule looks further back at a poll, and at anything else.
const POLLS_KEPT: SignedDuration = SignedDuration::from_mins(2);
const KEPT: SignedDuration = SignedDuration::from_hours(1);
/// A poll that comes this long after the one that is known cannot wait for the routine.
const OVERDUE: SignedDuration = SignedDuration::from_secs(40);

/// By the Server's UID.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PresenceSnapshot(BTreeMap<String, Entry>);

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    heard: Option<Timestamp>,
    wipe_percent: Option<u8>,
    netboots: VecDeque<Netboot>,
    config_answered: Option<Timestamp>,
    config_refusal: Option<String>,
    mismatch: Option<Box<Mismatch>>,
}

/// What one snapshot adds to another, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    Nothing,
    /// An agent that is known to be there still is.
    Heartbeat,
    /// An agent that the leader may think gone is there, or its wipe has moved on.
    Agent,
    /// A netboot or an answer to Talos, which the machine will not repeat.
    Boot,
}

impl PresenceSnapshot {
    /// If not everything fits, the most recent does.
    pub fn of<'a>(
        presences: impl IntoIterator<Item = (&'a str, &'a Presence)>,
        now: Timestamp,
    ) -> Self {
        // Every netboot waits meanwhile, so only what fits is copied.
        let mut recent: Vec<_> = (presences.into_iter())
            .filter_map(|(uid, presence)| Some((Entry::time_of(presence, now)?, uid, presence)))
            .collect();
        recent.sort_unstable_by_key(|(latest, uid, _)| Reverse((*latest, *uid)));
        let entries = (recent.into_iter())
            .map(|(_, uid, presence)| (uid.to_owned(), Entry::of(presence, now)));
        let mut size = 0;
        let fitting = entries.take_while(|entry| {
            size += serde_json::to_vec(entry).map_or(0, |text| text.len());
            size < LARGEST
        });
        Self(fitting.collect())
    }

    pub fn news_since(&self, known: &Self) -> News {
        let nothing = Entry::default();
        (self.0.iter())
            .map(|(uid, entry)| entry.news_since(known.0.get(uid).unwrap_or(&nothing)))
            .max()
            .unwrap_or(News::Nothing)
    }

    pub fn mentions(&self, uid: &str) -> bool {
        self.0.contains_key(uid)
    }

    pub fn inform(&self, uid: &str, presence: &mut Presence) {
        let Some(entry) = self.0.get(uid) else {
            return;
        };
        if entry.heard > presence.heard {
            (presence.heard, presence.wipe_percent) = (entry.heard, entry.wipe_percent);
        }
        // A union would bring back the requests that a waiting script has replaced.
        if last_at(&entry.netboots) > last_at(&presence.netboots) {
            presence.netboots.clone_from(&entry.netboots);
        }
        if entry.config_answered > presence.config_answered {
            presence.config_answered = entry.config_answered;
            presence.config_refusal.clone_from(&entry.config_refusal);
        }
        if refused_at(&entry.mismatch) > refused_at(&presence.mismatch) {
            presence.mismatch.clone_from(&entry.mismatch);
        }
    }
}

impl Entry {
    fn of(presence: &Presence, now: Timestamp) -> Self {
        let heard = (presence.heard).filter(|at| now.duration_since(*at) < POLLS_KEPT);
        let is_recent = |at: &Timestamp| now.duration_since(*at) < KEPT;
        let config_answered = presence.config_answered.filter(is_recent);
        let netboots = presence.netboots.iter().filter(|one| is_recent(&one.at));
        Self {
            heard,
            wipe_percent: heard.and(presence.wipe_percent),
            netboots: netboots.cloned().collect(),
            config_answered,
            config_refusal: config_answered.and(presence.config_refusal.clone()),
            mismatch: presence.mismatch.clone().filter(|it| is_recent(&it.at)),
        }
    }

    /// The latest time in [`Self::of`].
    fn time_of(presence: &Presence, now: Timestamp) -> Option<Timestamp> {
        let heard = (presence.heard).filter(|at| now.duration_since(*at) < POLLS_KEPT);
        let other = (presence.config_answered.max(last_at(&presence.netboots)))
            .max(refused_at(&presence.mismatch));
        heard.max(other.filter(|at| now.duration_since(*at) < KEPT))
    }

    fn news_since(&self, known: &Self) -> News {
        let is_answer_new = self.config_answered > known.config_answered
            && (known.config_answered.is_none() || self.config_refusal != known.config_refusal);
        // A refused agent asks every few seconds.
        let is_mismatch_new = match (&self.mismatch, &known.mismatch) {
            (Some(own), Some(known)) if own.digest == known.digest => {
                own.at.duration_since(known.at) >= OVERDUE
            }
            (own, known) => refused_at(own) > refused_at(known),
        };
        if is_answer_new || is_mismatch_new || last_at(&self.netboots) > last_at(&known.netboots) {
            return News::Boot;
        }
        match (self.heard, known.heard) {
            (heard, known) if heard <= known => News::Nothing,
            (Some(heard), Some(last))
                if heard.duration_since(last) < OVERDUE
                    && self.wipe_percent == known.wipe_percent =>
            {
                News::Heartbeat
            }
            _ => News::Agent,
        }
    }
}

fn refused_at(mismatch: &Option<Box<Mismatch>>) -> Option<Timestamp> {
    Some(mismatch.as_ref()?.at)
}

fn last_at(netboots: &VecDeque<Netboot>) -> Option<Timestamp> {
    netboots.back().map(|netboot| netboot.at)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::boot::Target;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    fn polled(second: i64) -> Presence {
        Presence {
            heard: Some(at(second)),
            ..Presence::default()
        }
    }

    fn presence_snapshot(presence: &Presence) -> PresenceSnapshot {
        PresenceSnapshot::of([("uid", presence)], at(100))
    }

    #[test]
    fn the_first_format_is_read_and_the_later_of_each_part_wins() {
        let stored = r#"{"uid": {"heard": "2027-01-15T08:00:05Z", "wipePercent": 7,
            "netboots": [{"at": "2027-01-15T08:00:01Z", "mac": "52:54:00:00:00:01",
                "address": "192.0.2.1", "target": {"Environment": "default"}}],
            "configAnswered": "2027-01-15T08:00:02Z", "configRefusal": "too late"}}"#;
        let stored: PresenceSnapshot = serde_json::from_str(stored).unwrap();
        let mut presence = polled(9);
        stored.inform("uid", &mut presence);
        assert_eq!((presence.heard, presence.wipe_percent), (Some(at(9)), None));
        assert_eq!(
            presence.netboots[0].target,
            Target::Environment("default".into())
        );
        assert_eq!(presence.config_refusal.as_deref(), Some("too late"));
        assert_eq!(
            presence_snapshot(&presence).news_since(&stored),
            News::Agent
        );

        presence.note_config_answer(at(3), None);
        stored.inform("uid", &mut presence);
        assert_eq!(presence.config_refusal, None);
        assert_eq!(presence_snapshot(&presence).news_since(&stored), News::Boot);
    }

    #[test]
    fn a_poll_is_routine_only_while_the_last_is_fresh() {
        let known = presence_snapshot(&polled(10));
        let news =
            [5, 10, 35, 60].map(|second| presence_snapshot(&polled(second)).news_since(&known));
        let expected = [News::Nothing, News::Nothing, News::Heartbeat, News::Agent];
        assert_eq!(news, expected);
    }

    #[test]
    fn a_fleet_too_large_for_an_annotation_gives_its_latest() {
        let fleet: BTreeMap<String, Presence> = (0..10_000)
            .map(|number| (format!("{number:036}"), polled(number / 100)))
            .collect();
        let presence_snapshot =
            PresenceSnapshot::of(fleet.iter().map(|(uid, it)| (uid.as_str(), it)), at(100));
        assert!(json!(presence_snapshot).to_string().len() <= LARGEST);
        assert!((7_500..10_000).all(|number| presence_snapshot.mentions(&format!("{number:036}"))));
    }
}
