//! Which transfer gives way to a new one when all places are taken.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use ironwake_proto::tftp::transfer::Transfer;

use crate::net::listen::Route;

/// What one address keeps however full the server is. While there is room it may have any number.
pub const SHARE: usize = 256;
/// A client that is booting acknowledges within milliseconds.
pub const STALLED: Duration = Duration::from_secs(10);

/// A survey, which serves a whole flood of requests. Each list has the first to go last.
pub struct Surplus {
    /// Those that were never acknowledged or have stalled, as they stood.
    idle: Vec<(Instant, Route)>,
    running: Vec<(Instant, Route)>,
    /// How many of those each address has.
    held: HashMap<IpAddr, usize>,
}

impl Surplus {
    pub fn of(transfers: &HashMap<Route, Transfer>, now: Instant) -> Self {
        let (mut idle, mut running, mut held) = (Vec::new(), Vec::new(), HashMap::new());
        for (route, transfer) in transfers {
            if !transfer.is_confirmed() || now >= transfer.progress_at + STALLED {
                idle.push((transfer.progress_at, *route));
            } else {
                running.push((transfer.progress_at, *route));
                *held.entry(route.peer.ip()).or_default() += 1;
            }
        }
        for list in [&mut idle, &mut running] {
            list.sort_unstable_by_key(|(progress_at, _)| Reverse(*progress_at));
        }
        Self {
            idle,
            running,
            held,
        }
    }

    pub fn next(&mut self, transfers: &HashMap<Route, Transfer>, asker: IpAddr) -> Option<Route> {
        while let Some((progress_at, route)) = self.idle.pop() {
            let found = transfers.get(&route);
            if found.is_some_and(|transfer| transfer.progress_at == progress_at) {
                return Some(route);
            }
        }
        // An address gains nothing by ending one of its own.
        if self.held.get(&asker).is_some_and(|held| *held >= SHARE) {
            return None;
        }
        while let Some((_, route)) = self.running.pop() {
            let held = self.held.entry(route.peer.ip()).or_default();
            if *held > SHARE && transfers.contains_key(&route) {
                *held -= 1;
                return Some(route);
            }
        }
        None
    }
}
