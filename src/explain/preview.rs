//! What a claim would give a server that it does not hold yet.

use ironwake_api::{Assignment, Key, Mac, NodeSpec, Record, Server};
use ironwake_plan::allocation::{Ledger, Members, Offer, Roster, Scheme};

use super::sources::Sources;

/// The fleet as the allocator sees it.
pub struct Preview<'a> {
    sources: &'a Sources,
    roster: Roster,
    pub ledger: Ledger,
}

impl<'a> Preview<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        let roster = Roster::of(sources.world());
        Self {
            sources,
            ledger: Ledger::of(&sources.fleet, roster.all()),
            roster,
        }
    }

    /// How many more servers the claim asks for, and the offers for the next `most`.
    pub fn offers(&self, claim: &Key, scheme: &Scheme, most: usize) -> (usize, Vec<Offer>) {
        let Some(set) = self.sources.fleet.sets.get(claim) else {
            let found = self.sources.fleet.metal_machines.get(claim);
            let is_missing = found.is_some_and(|it| it.allocated_server().is_none());
            let offers = scheme.offers(&self.ledger, 0..=u32::MAX).take(1).collect();
            return (is_missing.into(), offers);
        };
        let members = Members::of(self.sources.world(), set, &self.roster);
        let missing = set.replicas().saturating_sub(members.count());
        let offers = scheme.offers(&self.ledger, members.free_indexes());
        (
            usize::try_from(missing).unwrap_or(usize::MAX),
            offers.take(most).collect(),
        )
    }
}

/// What the claim gives its next member, or the one with this index.
pub fn offer(
    sources: &Sources,
    (claim, spec): (&Key, &NodeSpec),
    index: Option<u16>,
) -> Result<Offer, String> {
    let preview = Preview::new(sources);
    let refuse = |why: String| format!("cannot be a member of {claim}: {why}");
    let scheme = Scheme::checked(claim, spec, None, &preview.ledger);
    let scheme = scheme.map_err(|fault| refuse(fault.message))?;
    let most = usize::from(index.unwrap_or(0)) + 1;
    let (_, offers) = preview.offers(claim, &scheme, most);
    let is_wanted = |offer: &&Offer| index.is_none_or(|index| offer.index >= index.into());
    match offers.iter().find(is_wanted) {
        Some(offer) if index.is_none_or(|index| offer.index == u32::from(index)) => {
            Ok(offer.clone())
        }
        Some(offer) => Err(refuse(format!(
            "that index or its hostname is in use, and the next free one is {}",
            offer.index
        ))),
        None => Err(refuse(
            scheme.exhaustion(&preview.ledger, offers.len()).to_string(),
        )),
    }
}

/// A Server that only a manifest describes has never booted, so its first NIC stands in.
pub fn boot_nic(sources: &Sources, server: &Server) -> Option<Mac> {
    let known = Record::stored(server).unwrap_or_default().boot_nic(server);
    known.or_else(|| sources.manifests().and(server.macs().next()))
}

/// What the server has, if it is allocated.
pub fn assigned(sources: &Sources, server: &Server) -> Option<Assignment> {
    let binding = sources.fleet.bindings.get(server.name())?;
    let given = (binding.spec.assignment.clone()).or_else(|| Record::stored(server)?.assignment);
    (given.map(|given| *given)).filter(|given| *given != Assignment::default())
}
