//! Every machine's presence, by the UID of its Server and by where it last netbooted from.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use ironwake_plan::Presence;
use jiff::Timestamp;

#[derive(Default)]
pub struct Presences {
    by_uid: HashMap<Arc<str>, Presence>,
    by_address: BTreeSet<(IpAddr, Arc<str>)>,
}

fn address_of(presence: &Presence) -> Option<IpAddr> {
    Some(presence.netboots.back()?.address)
}

impl Presences {
    /// `now` is asked only for a machine that has no presence yet.
    pub fn with<T>(
        &mut self,
        uid: &str,
        now: impl FnOnce() -> Timestamp,
        with: impl FnOnce(&mut Presence) -> T,
    ) -> T {
        let presence = match self.by_uid.get_mut(uid) {
            Some(known) => known,
            None => self.by_uid.entry(uid.into()).or_insert(Presence {
                watched_since: now(),
                ..Presence::default()
            }),
        };
        let before = address_of(presence);
        let outcome = with(presence);
        let after = address_of(presence);
        if before != after
            && let Some((uid, _)) = self.by_uid.get_key_value(uid)
        {
            if let Some(address) = before {
                self.by_address.remove(&(address, uid.clone()));
            }
            (self.by_address).extend(after.map(|address| (address, uid.clone())));
        }
        outcome
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &Presence)> {
        self.by_uid.iter().map(|(uid, presence)| (&**uid, presence))
    }

    /// Those whose last netboot came from the address.
    pub fn at(&self, address: IpAddr) -> impl Iterator<Item = (&str, &Presence)> {
        (self.by_address.range((address, Arc::default())..))
            .take_while(move |(other, _)| *other == address)
            .filter_map(|(_, uid)| Some((&**uid, self.by_uid.get(uid)?)))
    }

    pub fn watch_anew(&mut self, now: Timestamp) {
        (self.by_uid.values_mut()).for_each(|presence| presence.watch_anew(now));
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.by_uid.retain(|uid, _| is_kept(uid));
        self.by_address.retain(|(_, uid)| is_kept(uid));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ironwake_plan::Netboot;
    use ironwake_plan::boot::Target;

    #[test]
    fn a_machine_is_found_where_it_last_netbooted_and_nowhere_else() {
        let mut presences = Presences::default();
        let address = |last: u8| IpAddr::from([192, 0, 2, last]);
        for (uid, last) in [("a", 1), ("b", 1), ("c", 2), ("d", 3), ("a", 2)] {
            let netboot = Netboot {
                at: Timestamp::UNIX_EPOCH,
                mac: None,
                address: address(last),
                target: Target::Agent,
            };
            presences.with(uid, Timestamp::default, |presence| presence.note(netboot));
        }
        presences.retain(|uid| uid != "d");
        let at = |last| String::from_iter(presences.at(address(last)).map(|(uid, _)| uid));
        assert_eq!([at(0), at(1), at(2), at(3)], ["", "b", "ac", ""]);
        assert_eq!(presences.by_address.len(), 3);
    }
}
