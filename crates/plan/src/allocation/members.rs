//! A ServerSet's members, and how many it wants.

use std::collections::BTreeSet;

use ironwake_api::{Action, Holder, RELEASING_ANNOTATION, Resource, ServerSet};

use super::Roster;
use crate::{Host, World};

/// Whether its deletion releases its members.
pub fn is_being_wiped(world: World, set: &ServerSet) -> bool {
    set.metadata.is_deleting()
        && set.wipes_on_deletion()
        && !world.fleet.is_orphaned(&set.key(), &set.metadata)
}

pub fn wanted(world: World, set: &ServerSet, members: &Members) -> usize {
    let replicas = match set.spec.replicas {
        _ if is_being_wiped(world, set) => 0,
        _ if set.metadata.is_deleting() => members.count(),
        Some(replicas) => replicas,
        None => set.replicas().max(members.count()),
    };
    usize::try_from(replicas).unwrap_or(usize::MAX)
}

pub struct Members<'a> {
    /// By index, lowest first.
    pub(super) owned: Vec<&'a Host>,
    pub(super) unowned: Vec<&'a Host>,
    /// Also of bindings whose Server is missing or cannot be read.
    pub(super) indexes: Vec<u32>,
}

impl<'a> Members<'a> {
    pub fn of(world: World, set: &ServerSet, roster: &'a Roster) -> Self {
        Self::among(world, set, Vec::from_iter(roster.members(&set.key())))
    }

    /// `all` are the hosts that the set holds.
    pub fn among(world: World, set: &ServerSet, mut all: Vec<&'a Host>) -> Self {
        let key = set.key();
        all.sort_by_key(|host| index(host));
        let orphans = (world.fleet.stray_bindings())
            .filter_map(|binding| binding.spec.server_set_ref.as_ref())
            .filter(|replica| replica.set() == key)
            .map(|replica| replica.index);
        let indexes = all.iter().map(|host| index(host)).chain(orphans).collect();
        let (owned, unowned) = all.into_iter().partition(|host| host.is_owned_by(set));
        Self {
            owned,
            unowned,
            indexes,
        }
    }

    /// Those that go if the set is to hold this many, highest index first.
    pub fn beyond(&self, replicas: usize) -> impl Iterator<Item = &'a Host> {
        self.owned.iter().skip(replicas).rev().copied()
    }

    /// Those that it holds beyond the number that it wants. One that an operator is releasing takes
    /// the place of the highest, however long that release lasts.
    pub fn surplus(&self, world: World, set: &ServerSet) -> impl Iterator<Item = &'a Host> {
        let chosen = set.metadata.annotation(RELEASING_ANNOTATION);
        let stays = move |it: &&Host| {
            it.pending_action() != Some(Action::Release)
                && chosen.is_none_or(|mark| mark != it.mark())
        };
        self.owned
            .iter()
            .copied()
            .filter(stays)
            .skip(wanted(world, set, self))
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Host> {
        self.owned.iter().chain(&self.unowned).copied()
    }

    pub fn count(&self) -> u32 {
        u32::try_from(self.indexes.len()).unwrap_or(u32::MAX)
    }

    pub fn free_indexes(&self) -> impl Iterator<Item = u32> {
        let taken: BTreeSet<u32> = self.indexes.iter().copied().collect();
        (0..=u32::MAX).filter(move |index| !taken.contains(index))
    }
}

pub fn index(host: &Host) -> u32 {
    match host.holder() {
        Some(Holder::Replica(replica)) => replica.index,
        _ => 0,
    }
}
