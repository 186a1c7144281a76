//! Who must leave when every slot is taken.
//!
//! A newcomer is never turned away, since nothing is known of it yet. Those who leave are the ones
//! that hold most and do least, so many machines behind one address lose nothing to a client that
//! only holds connections, whether it has one address or thousands.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;

/// A poll, a kernel log and events, and one that the machine has given up.
const SLOTS_PER_MACHINE: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Occupant {
    pub address: IpAddr,
    /// Stands for the Server that it has shown itself to be.
    pub machine: Option<u64>,
    /// Milliseconds since it last made progress.
    pub silence: u64,
}

/// The positions of all occupants, from the first to leave to the last.
pub fn order_of_leaving(occupants: &[Occupant]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..occupants.len()).collect();
    order.sort_unstable_by_key(|at| occupants[*at].silence);

    // A machine that is booting has shown nothing yet, so a quarter of the slots are never safe.
    let mut safe_slots = occupants.len() * 3 / 4;
    let mut is_safe = vec![false; occupants.len()];
    let mut by_machine: HashMap<u64, usize> = HashMap::new();
    let mut by_address: HashMap<IpAddr, u64> = HashMap::new();
    for &at in &order {
        let is_within_share = occupants[at].machine.is_some_and(|machine| {
            let slots = by_machine.entry(machine).or_default();
            *slots += 1;
            *slots <= SLOTS_PER_MACHINE
        });
        is_safe[at] = is_within_share && safe_slots > 0;
        match is_safe[at] {
            true => safe_slots -= 1,
            false => *by_address.entry(occupants[at].address).or_default() += 1,
        }
    }
    order.sort_by_cached_key(|&at| {
        let Occupant {
            address, silence, ..
        } = occupants[at];
        let held = by_address.get(&address).copied().unwrap_or(1);
        (is_safe[at], Reverse(held.saturating_mul(silence + 1)))
    });
    order
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    /// A count, whether each has an address of its own, what each has shown, and their silence.
    type Group = (u32, bool, fn(u64) -> Option<u64>, u64);

    const STRANGER: fn(u64) -> Option<u64> = |_| None;
    const ITSELF: fn(u64) -> Option<u64> = Some;
    const ONE_TOKEN: fn(u64) -> Option<u64> = |_| Some(u64::MAX);

    /// Asserts that the first ten to leave are all of the second group.
    #[track_caller]
    fn assert_outlasts(stays: Group, leaves: Group) {
        let members = |(count, is_spread, shows, silence): Group, network: u32| {
            (0..count).map(move |number| Occupant {
                address: Ipv4Addr::from(network << 24 | (number * u32::from(is_spread))).into(),
                machine: shows(number.into()),
                silence,
            })
        };
        let all: Vec<Occupant> = members(stays, 1).chain(members(leaves, 2)).collect();
        let order = order_of_leaving(&all);
        assert!(order[..10].iter().all(|at| *at >= stays.0 as usize));
    }

    #[test]
    fn waiting_agents_behind_one_address_outlast_busy_strangers() {
        assert_outlasts((700, false, ITSELF, 19_000), (300, true, STRANGER, 0));
    }

    #[test]
    fn downloads_behind_one_address_outlast_idlers_from_many() {
        assert_outlasts((200, false, STRANGER, 5), (800, true, STRANGER, 5000));
    }

    #[test]
    fn a_slow_machine_outlasts_one_busy_address() {
        assert_outlasts((1, true, STRANGER, 500), (999, false, STRANGER, 0));
    }

    #[test]
    fn one_token_saves_only_a_few_slots() {
        assert_outlasts((100, true, STRANGER, 100), (500, false, ONE_TOKEN, 100));
    }

    #[test]
    fn known_machines_cannot_take_every_slot_from_those_that_boot() {
        assert_outlasts((10, true, STRANGER, 5), (990, true, ITSELF, 9000));
    }
}
