//! How many claims wait for each pool.
//!
//! The allocator itself answers that: it is shown the VMs that each pool could have, and its plans
//! are counted instead of carried out. So a claim that waits for anything but a server counts for
//! nothing, and one that two pools could serve counts once.

use ironwake_api::{Key, Kind, ProxmoxPool, Resource};
use ironwake_fleet::Fleet;
use ironwake_talos::Config;

use super::members::Member;
use super::{pool, template};
use crate::allocation::{self, Purpose, Roster, Round, Step};
use crate::provider::metal_machine::{self, Standing};
use crate::{Host, World};

/// How the allocator begins the reason why the only server that matches will not do.
const LONE_REFUSAL: &str = "1 server matches: it ";

/// Gives a claim's base config, or why it has none.
pub trait BaseOf<'a>: Fn(&Key) -> Result<&'a Config, &'a str> + Copy {}

impl<'a, F: Fn(&Key) -> Result<&'a Config, &'a str> + Copy> BaseOf<'a> for F {}

/// What one pool can give.
pub struct Offer<'a> {
    pub pool: &'a ProxmoxPool,
    pub region: &'a str,
    /// How many of its VMs no claim has, and the Servers among those.
    pub unbound: usize,
    pub servers: Vec<&'a str>,
    /// How many more it may make.
    pub room: usize,
    /// Its last creation failed, so other pools go first.
    pub is_failing: bool,
}

impl<'a> Offer<'a> {
    pub fn of(
        pool: &'a ProxmoxPool,
        region: &'a str,
        members: &'a [Member],
        is_failing: bool,
    ) -> Self {
        let present = members.iter().filter(|member| !member.has_left());
        let unbound = present.clone().filter(|member| !member.is_bound());
        let hosts = unbound.clone().filter_map(|member| member.host.as_ref());
        let (_, max) = pool::bounds(pool);
        Self {
            pool,
            region,
            unbound: unbound.count().min(max),
            servers: hosts.map(Host::name).collect(),
            room: max.saturating_sub(present.count()),
            is_failing,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    pub waiting: usize,
    /// Claims beyond its `max` that no other pool has room for.
    pub unserved: usize,
    /// Why claims whose class a new VM would match would still not take it.
    pub objections: Vec<String>,
}

/// A share for each offer, in the same order.
pub fn shares<'b>(
    world: World,
    roster: &Roster,
    offers: &[Offer],
    base_of: impl BaseOf<'b>,
) -> Vec<Share> {
    let mut shares = vec![Share::default(); offers.len()];
    let missing = most_missing(world.fleet);
    if missing == 0 || offers.is_empty() {
        return shares;
    }
    let is_offered = |name: &str| offers.iter().any(|offer| offer.servers.contains(&name));
    let real = roster.free().filter(|host| !is_offered(host.name()));
    let slots = slots(offers, missing);
    let predicted = Vec::from_iter(slots.iter().zip(0..).map(|((offer, _), number)| {
        template::predict(world, offers[*offer].pool, offers[*offer].region, number)
    }));
    let round = Round::new(world, roster, Purpose::Steps(usize::MAX));
    let taken = allocate(round.offering(real.chain(&predicted).collect()), base_of);
    for ((offer, is_within_max), host) in slots.into_iter().zip(&predicted) {
        let is_taken = usize::from(taken.bindings.contains_key(host.name()));
        match is_within_max {
            true => shares[offer].waiting += is_taken,
            false => shares[offer].unserved += is_taken,
        }
    }
    for (offer, share) in offers.iter().zip(&mut shares) {
        let one = template::predict(world, offer.pool, offer.region, u32::MAX);
        let world = World {
            fleet: &taken,
            ..world
        };
        share.objections = objections(world, roster, &one, base_of);
    }
    shares
}

/// No fewer than the replicas that wait, and cheap to find.
fn most_missing(fleet: &Fleet) -> usize {
    let sets = (fleet.sets.iter())
        .map(|(key, set)| (key, set.replicas().try_into().unwrap_or(usize::MAX)));
    let claims = sets.chain(fleet.metal_machines.keys().map(|key| (key, 1)));
    let missing = claims.map(|(key, wanted)| wanted.saturating_sub(fleet.bindings_of(key).count()));
    missing.fold(0, usize::saturating_add)
}

/// The VMs to show, each as its offer and whether `max` allows it. Those that exist come first.
fn slots(offers: &[Offer], missing: usize) -> Vec<(usize, bool)> {
    const BEYOND_MAX: usize = 100;
    type Size = fn(&Offer) -> usize;
    let tiers: [(Size, bool); 4] = [
        (|offer| offer.unbound, true),
        (|offer| if offer.is_failing { 0 } else { offer.room }, true),
        (|offer| if offer.is_failing { offer.room } else { 0 }, true),
        (|_| BEYOND_MAX, false),
    ];
    let mut slots = Vec::new();
    for (size, is_within_max) in tiers {
        for (position, offer) in offers.iter().enumerate() {
            slots.extend(std::iter::repeat_n(
                (position, is_within_max),
                size(offer).min(missing),
            ));
        }
    }
    slots
}

/// The fleet with the bindings that would be made.
fn allocate<'b>(mut round: Round, base_of: impl BaseOf<'b>) -> Fleet {
    let (mut steps, real) = (Vec::new(), round.world.fleet);
    let mut claims = Vec::from_iter(real.metal_machines.iter());
    claims.sort_by_key(|(_, claim)| claim.metadata.creation_timestamp);
    for (key, claim) in claims {
        steps.extend(metal_machine::plan(&mut round, claim, base_of(key)).steps);
    }
    for (key, set) in &real.sets {
        steps.extend(allocation::plan(&mut round, set, base_of(key)).steps);
    }
    let mut fleet = real.clone();
    for step in steps {
        if let Step::Bind { server, binding } = step {
            fleet.put(&Kind::ServerBinding.named(&server), &binding);
        }
    }
    fleet
}

/// `world` has the bindings that would be made, so only claims that no pool serves are asked.
fn objections<'b>(
    world: World,
    roster: &Roster,
    one: &Host,
    base_of: impl BaseOf<'b>,
) -> Vec<String> {
    let mut reasons = Vec::new();
    let round = || Round::new(world, roster, Purpose::Status).offering(vec![one]);
    for (key, set) in &world.fleet.sets {
        let plan = allocation::plan(&mut round(), set, base_of(key));
        let conditions = plan.status.conditions.into_iter();
        reasons.extend(conditions.map(|condition| (key.clone(), condition.message)));
    }
    for (key, claim) in world.fleet.metal_machines.iter() {
        let plan = metal_machine::plan(&mut round(), claim, base_of(key));
        if let Standing::Stuck { message, .. } = plan.standing {
            reasons.push((plan.claim.key(), message));
        }
    }
    let objection = |(claim, reason): (Key, String)| {
        let why = reason.strip_prefix(LONE_REFUSAL)?;
        Some(format!("no VM is made for {claim}, since a new one {why}"))
    };
    reasons.into_iter().filter_map(objection).collect()
}
