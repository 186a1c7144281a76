//! Every host, grouped as claims ask for them, so that a claim's plan costs no more for a large fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironwake_api::{Key, Phase};

use crate::{Host, World};

type Names = BTreeSet<Arc<str>>;

#[derive(Default)]
pub struct Roster {
    hosts: BTreeMap<Arc<str>, Box<Host>>,
    members: BTreeMap<Key, Names>,
    free: Names,
    bound_by_sidero: Names,
}

/// Whether a claim could take it now, or have it netboot in order to.
pub fn is_free(host: &Host) -> bool {
    let is_idle = host.phase() == Phase::Available || host.record().is_dormant;
    is_idle && host.holder().is_none() && host.is_accepted() && !host.server.spec.cordoned
}

impl Roster {
    pub fn of(world: World) -> Self {
        let mut roster = Self::default();
        for (name, server) in world.fleet.servers.iter() {
            roster.set(name, Some(&Host::of(world, server)));
        }
        roster
    }

    /// Stores a host, or with `None` forgets it. Gives the one that was there.
    pub fn set(&mut self, name: &str, host: Option<&Host>) -> Option<Box<Host>> {
        let (name, old) = match self.hosts.remove_entry(name) {
            Some((name, old)) => (name, Some(old)),
            None => (name.into(), None),
        };
        if let Some(claim) = old.as_ref().and_then(|old| Some(old.holder()?.key()))
            && let Some(members) = self.members.get_mut(&claim)
            && members.remove(&name)
            && members.is_empty()
        {
            self.members.remove(&claim);
        }
        self.free.remove(&name);
        self.bound_by_sidero.remove(&name);
        if let Some(host) = host {
            if let Some(holder) = host.holder() {
                self.members
                    .entry(holder.key())
                    .or_default()
                    .insert(name.clone());
            }
            self.free.extend(is_free(host).then(|| name.clone()));
            (self.bound_by_sidero).extend(host.is_bound_by_sidero().then(|| name.clone()));
            // A copy has none of the spare room that parsing leaves in the record's lists.
            self.hosts.insert(name, Box::new(host.clone()));
        }
        old
    }

    pub fn get(&self, name: &str) -> Option<&Host> {
        self.hosts.get(name).map(Box::as_ref)
    }

    /// By name, as are the groups.
    pub fn all(&self) -> impl Iterator<Item = &Host> {
        self.hosts.values().map(Box::as_ref)
    }

    /// Those whose record names the claim, whether or not the claim owns them.
    pub fn members(&self, claim: &Key) -> impl Iterator<Item = &Host> + use<'_> {
        (self.members.get(claim).into_iter()).flat_map(|names| self.named(names))
    }

    pub fn free(&self) -> impl Iterator<Item = &Host> {
        self.named(&self.free)
    }

    pub fn bound_by_sidero(&self) -> impl Iterator<Item = &Host> {
        self.named(&self.bound_by_sidero)
    }

    fn named<'a>(&'a self, names: &'a Names) -> impl Iterator<Item = &'a Host> {
        names.iter().filter_map(|name| self.get(name))
    }
}
