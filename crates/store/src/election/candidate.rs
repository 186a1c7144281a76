//! When a replica may write its name into the Lease. No I/O.
//!
//! A Lease expires by the reader's own clock, counted from when the reader saw it change. The times
//! in it are for people, so clocks that disagree cannot make two leaders.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

pub struct Candidate {
    identity: String,
    duration: Duration,
    rival: Option<Rival>,
}

/// Another replica's hold, as it was last seen.
struct Rival {
    spec: Value,
    since: Instant,
}

#[derive(Debug, PartialEq)]
pub enum Bid {
    /// The Lease to write by compare-and-swap.
    Write(Value),
    /// To this holder.
    Yield(String),
}

impl Candidate {
    pub fn new(identity: String, duration: Duration) -> Self {
        Self {
            identity,
            duration,
            rival: None,
        }
    }

    /// `now` is no earlier than the answer that brought `lease`.
    pub fn bid(&mut self, lease: Option<Value>, now: Instant, time: Timestamp) -> Bid {
        let is_deleted = lease.is_none();
        let mut lease = lease.unwrap_or_else(|| json!({}));
        let spec = &lease["spec"];
        let is_own = holder(spec) == self.identity;
        let watch = |spec: &Value| Rival {
            spec: spec.clone(),
            since: now,
        };
        self.rival = match self.rival.take() {
            // Its holder goes on until it notices, and may have renewed it just before.
            Some(rival) if is_deleted && !rival.spec["renewTime"].is_null() => {
                let mut spec = rival.spec;
                spec["renewTime"] = Value::Null;
                Some(watch(&spec))
            }
            Some(rival) if is_deleted || rival.spec == *spec => Some(rival),
            _ if is_own || holder(spec).is_empty() => None,
            _ => Some(watch(spec)),
        };
        if let Some(rival) = &self.rival {
            let promised = rival.spec["leaseDurationSeconds"].as_u64();
            if now - rival.since < promised.map_or(self.duration, Duration::from_secs) {
                return Bid::Yield(holder(&rival.spec).to_owned());
            }
        }
        let time = format!("{time:.6}");
        if !is_own {
            let transitions = spec["leaseTransitions"].as_i64();
            let transitions = transitions.map_or(0, |count| (count + 1) % i64::from(i32::MAX));
            lease["spec"] = json!({
                "holderIdentity": self.identity,
                "acquireTime": time,
                "leaseTransitions": transitions,
            });
        }
        lease["spec"]["leaseDurationSeconds"] = self.duration.as_secs().into();
        lease["spec"]["renewTime"] = time.into();
        Bid::Write(lease)
    }
}

/// The Lease with no holder, if `identity` holds it.
pub fn vacated(mut lease: Value, identity: &str) -> Option<Value> {
    (holder(&lease["spec"]) == identity).then(|| {
        lease["spec"]["holderIdentity"] = "".into();
        lease
    })
}

fn holder(spec: &Value) -> &str {
    spec["holderIdentity"].as_str().unwrap_or_default()
}
