//! Keeps the status of each ServerClass.

use std::collections::BTreeMap;

use ironwake_plan::status;
use ironwake_store::Error;
use jiff::{SignedDuration, Timestamp};

use super::status_writer;
use super::tracker::Tracker;
use crate::site::Site;

/// A status is written whole, so the more members it lists, the longer it rests between writes.
const REST_PER_MEMBER: SignedDuration = SignedDuration::from_millis(1);
/// A larger crowd also lasts longer. With a fixed rest, its writes would cost the square of its size.
const REST_PER_MEMBER_IN_A_CROWD: SignedDuration = SignedDuration::from_millis(10);
const LEAST_REST_IN_A_CROWD: SignedDuration = SignedDuration::from_secs(10);
/// A class with fewer members needs no rest.
const MANY: usize = 100;

#[derive(Default)]
pub struct ClassStatusWriter {
    /// When each large class was last looked at.
    reported: BTreeMap<String, Timestamp>,
    /// A class was left out of the last report.
    is_behind: bool,
}

impl ClassStatusWriter {
    pub async fn report(
        &mut self,
        site: &Site,
        tracker: &Tracker,
        has_news: bool,
    ) -> Vec<Result<(), Error>> {
        if !std::mem::take(&mut self.is_behind) && !has_news {
            return Vec::new();
        }
        let mut members = tracker.members();
        let mut reports = Vec::new();
        let view = site.cache.view();
        (self.reported).retain(|name, _| view.fleet.classes.contains_key(name));
        for (name, class) in &view.fleet.classes {
            let matching = members.remove(name.as_str()).unwrap_or_default();
            if self.admit(site, name, matching.len()) {
                let report = status::class_status(view.world(), class, &matching);
                reports.push((class.clone(), report));
            }
        }
        drop(view);
        let mut outcomes = Vec::new();
        for (class, report) in reports {
            let written =
                status_writer::write(site, &*class, report, |status| &mut status.conditions);
            outcomes.push(written.await);
        }
        outcomes
    }

    fn admit(&mut self, site: &Site, class: &str, members: usize) -> bool {
        if members < MANY {
            return true;
        }
        let now = site.cache.now();
        let rest = rest(members, site.write_limiter.is_crowded(now));
        let last = self.reported.get(class);
        if last.is_some_and(|last| now.duration_since(*last).abs() < rest) {
            self.is_behind = true;
            return false;
        }
        self.reported.insert(class.to_owned(), now);
        true
    }
}

fn rest(members: usize, is_crowded: bool) -> SignedDuration {
    let members = i32::try_from(members).unwrap_or(i32::MAX);
    match is_crowded {
        true => (REST_PER_MEMBER_IN_A_CROWD * members).max(LEAST_REST_IN_A_CROWD),
        false => REST_PER_MEMBER * members,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_ten_times_as_large_and_as_long_gets_no_more_writes() {
        let seconds = |is_crowded| [100, 1_000, 10_000].map(|it| rest(it, is_crowded).as_secs());
        assert_eq!(seconds(true), [10, 10, 100]);
        assert_eq!(seconds(false), [0, 1, 10]);
    }
}
