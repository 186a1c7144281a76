//! The one way in which ServerSets and MetalMachines get servers. The claims that are planned in a
//! round share it, so that no two are given one server or one address.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{Assignment, Key, Kind};

use super::candidates::{self, Choice, Demand, Preflights};
use super::{Ledger, Roster};
use crate::{Host, World};

/// What a round is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Steps that take at most this many servers. Only free servers are looked at, so a claim that
    /// is short is not told why.
    Steps(usize),
    /// Status, for which every server that a claim could want is looked at.
    Status,
}

pub struct Round<'a> {
    pub world: World<'a>,
    pub roster: &'a Roster,
    purpose: Purpose,
    /// The hosts that may be chosen, in order, if they are not the roster's.
    offered: Option<Vec<&'a Host>>,
    chosen: BTreeSet<&'a str>,
    /// With what earlier claims have got. Made when the first claim needs it, as is `pause`.
    ledger: Option<Ledger>,
    pause: Option<Option<String>>,
    preflights: Preflights,
    /// Why these classes have no server in a failure domain, where that is so whatever a claim's config is.
    shortages: BTreeMap<(Kind, Vec<String>, Option<String>), String>,
    examined: usize,
}

/// The servers that a claim gets, and why they are too few if they are.
pub type Choices<'a> = (Vec<Choice<'a>>, Option<String>);

impl<'a> Round<'a> {
    pub fn new(world: World<'a>, roster: &'a Roster, purpose: Purpose) -> Self {
        Self {
            world,
            roster,
            purpose,
            offered: None,
            chosen: BTreeSet::new(),
            ledger: None,
            pause: None,
            preflights: Preflights::default(),
            shortages: BTreeMap::new(),
            examined: 0,
        }
    }

    /// Offers claims these hosts in place of the roster's. They need not exist.
    pub fn offering(self, hosts: Vec<&'a Host>) -> Self {
        let offered = Some(hosts);
        Self { offered, ..self }
    }

    pub fn is_for_status(&self) -> bool {
        self.purpose == Purpose::Status
    }

    /// How many servers the round has looked at, as a measure of its cost.
    pub fn examined(&self) -> usize {
        self.examined
    }

    pub fn members(&mut self, claim: &Key) -> Vec<&'a Host> {
        let members = Vec::from_iter(self.roster.members(claim));
        self.examined += 1 + members.len();
        members
    }

    pub fn ledger(&mut self) -> &mut Ledger {
        self.ledger.get_or_insert_with(|| {
            self.examined += self.world.fleet.servers.len();
            Ledger::of(self.world.fleet, self.roster.all())
        })
    }

    pub(super) fn candidates(&self) -> Box<dyn Iterator<Item = &'a Host> + '_> {
        match (&self.offered, self.purpose) {
            (Some(offered), _) => Box::new(offered.iter().copied()),
            (None, Purpose::Steps(_)) => Box::new(self.roster.free()),
            (None, Purpose::Status) => Box::new(self.roster.all()),
        }
    }

    fn unchosen(&self) -> impl Iterator<Item = &'a Host> {
        (self.candidates()).filter(|host| !self.chosen.contains(host.name()))
    }

    /// How many of the `missing` servers are worth looking for. One more than there are candidates
    /// is enough to show a shortage.
    pub fn quota(&self, missing: usize) -> usize {
        match self.purpose {
            Purpose::Status => missing,
            Purpose::Steps(most) => {
                let most = missing.min(most.saturating_sub(self.chosen.len()));
                most.min(self.unchosen().take(most).count() + 1)
            }
        }
    }

    /// Whether another claim could still be given a server.
    pub fn has_candidates(&self) -> bool {
        self.quota(1) > 0 && self.unchosen().next().is_some()
    }

    /// Whether the limit has kept a claim from a server, so that another round must follow.
    pub fn is_full(&self) -> bool {
        self.quota(1) == 0
    }

    /// Takes up to `missing` servers that match one of the classes.
    pub fn choose(&mut self, demand: &Demand, classes: &[String], missing: usize) -> Choices<'a> {
        let domain = demand
            .label
            .map(|(label, value)| format!("{label}={value}"));
        let subject = (demand.claim.kind, classes.to_vec(), domain);
        if let Some(why) = self
            .pause()
            .or_else(|| self.shortages.get(&subject).cloned())
        {
            return (Vec::new(), Some(why));
        }
        let is_promised = |name: &str| {
            let is_named =
                demand.claim.kind == Kind::MetalMachine && self.world.fleet.is_asked_for(name);
            is_named || self.chosen.contains(name)
        };
        let (rendered, mut seen) = (self.preflights.count(), 0);
        let is_other = |host: &&Host| host.holder().is_none_or(|it| it.key() != *demand.claim);
        let hosts = self.candidates().inspect(|_| seen += 1).filter(is_other);
        let (choices, why) = demand.among(
            self.world,
            classes,
            hosts,
            missing,
            (&is_promised, &self.preflights),
        );
        self.examined += seen;
        // A claim's own members are left out of the count, so its reason is no other claim's.
        let is_general = self.preflights.count() == rendered
            && (!self.is_for_status() || self.roster.members(demand.claim).next().is_none());
        if let Some(why) = why.as_ref().filter(|_| is_general) {
            self.shortages.insert(subject, why.clone());
        }
        self.take((choices, why))
    }

    /// Takes the server that a claim names, which need not match `class`.
    pub fn choose_named(
        &mut self,
        demand: &Demand,
        server: &str,
        class: Option<&str>,
    ) -> Choices<'a> {
        let missing = || format!("no Server is named {server}");
        let host = match self.pause() {
            Some(why) => Err(why),
            None => self.roster.get(server).ok_or_else(missing),
        };
        match host {
            Ok(host) => {
                self.take(demand.exactly(self.world, host, class, self.chosen.contains(server)))
            }
            Err(why) => (Vec::new(), Some(why)),
        }
    }

    fn take(&mut self, choices: Choices<'a>) -> Choices<'a> {
        (self.chosen).extend(choices.0.iter().map(|choice| choice.host().name()));
        choices
    }

    /// Keeps an address and a hostname from the claims that come later in the round.
    pub fn assign(&mut self, server: &str, given: &Assignment) {
        self.ledger().add(server, given);
    }

    fn pause(&mut self) -> Option<String> {
        let find = || candidates::pause(self.world, self.roster);
        self.pause.get_or_insert_with(find).clone()
    }
}
