//! The status of sites and pools, and what is wrong with them in words.

use ironwake_api::{
    Condition, POOL_ID_ANNOTATION, PoolStatus, ProxmoxPool, ProxmoxSite, Server, SiteStatus,
};
use ironwake_text::redact_url;
use ironwake_text::{count, list};
use jiff::SignedDuration;

use super::demand::Share;
use super::members::{Member, Standing};
use super::placement::{self, Finding};
use super::privileges::Grants;
use super::{Survey, pool};
use crate::World;

/// A condition stays readable with this many problems.
const SHOWN: usize = 5;
/// A claim takes a clean server at once, if it can.
const TAKING: SignedDuration = SignedDuration::from_secs(3);

/// The Servers that have been found in one site.
#[derive(Default)]
pub struct VmCounts {
    vms: Vec<u32>,
    ambiguities: Vec<String>,
}

impl VmCounts {
    pub fn note(&mut self, site: &ProxmoxSite, server: &Server, finding: &Finding) {
        match finding {
            Finding::In(found, vm) if found.name() == site.name() => self.vms.push(vm.spot.id),
            Finding::Ambiguous(vms) if vms.iter().any(|(it, _)| it.name() == site.name()) => {
                self.ambiguities.push(placement::ambiguity(server, vms));
            }
            _ => {}
        }
    }

    /// What keeps VMs that are Servers, or are meant to netboot, from working.
    pub fn problems(&self, survey: &Survey) -> Vec<String> {
        let mut problems = self.ambiguities.clone();
        let (meant, _) = self.without_random_source(survey);
        if !meant.is_empty() {
            problems.push(no_random_source(&meant));
        }
        problems
    }

    /// Those that are Servers or boot from the network first, and the others that have a NIC.
    fn without_random_source(&self, survey: &Survey) -> (Vec<u32>, Vec<u32>) {
        let (mut meant, mut others) = (Vec::new(), Vec::new());
        for (id, vm) in &survey.vms {
            match vm
                .config
                .as_ref()
                .filter(|it| it.lacks_random_source() && it.nics().count() > 0)
            {
                Some(it) if it.boots_from_network_first() || self.vms.contains(id) => {
                    meant.push(*id)
                }
                Some(_) => others.push(*id),
                None => {}
            }
        }
        (meant, others)
    }
}

fn no_random_source(ids: &[u32]) -> String {
    let more = ids.len().checked_sub(SHOWN).filter(|rest| *rest > 0);
    format!(
        "OVMF cannot netboot without a random source, which VM {}{} lacks; run `qm set {} --rng0 \
         source=/dev/urandom`, then stop and start the VM",
        list(ids.iter().take(SHOWN)),
        more.map(|rest| format!(" and {rest} more"))
            .unwrap_or_default(),
        ids.first().unwrap_or(&0),
    )
}

/// For a spec that has had no answer yet. What the last one was told says nothing about it.
pub fn connecting_site(site: &ProxmoxSite) -> SiteStatus {
    SiteStatus {
        conditions: vec![Condition::new("Ready", false, "Connecting", "connecting")],
        ..unreachable_site(site, "", "")
    }
}

pub fn unreachable_site(site: &ProxmoxSite, reason: &str, why: &str) -> SiteStatus {
    SiteStatus {
        endpoint: redact_url(&site.spec.endpoint),
        observed_generation: site.metadata.generation,
        conditions: vec![Condition::warning("Ready", false, reason, why)],
        ..site.status.clone()
    }
}

pub fn site_status(
    site: &ProxmoxSite,
    survey: &Survey,
    grants: &Grants,
    counts: &VmCounts,
) -> SiteStatus {
    let mut problems = Vec::from_iter(grants.lacks_for_boot_order());
    problems.extend(counts.problems(survey));
    if site.metadata.is_deleting() {
        problems
            .push("it is being deleted, and stays while a ProxmoxPool has VMs in it".to_owned());
    }
    let mut unread = Vec::from_iter(
        (survey.vms.values())
            .filter(|vm| vm.config.is_none())
            .map(|vm| &vm.spot.node),
    );
    unread.sort();
    unread.dedup();
    if !unread.is_empty() {
        problems.push(format!(
            "VMs on {} cannot be read; check that each is online",
            list(unread)
        ));
    }
    let ready = match grants.lacks_for_power() {
        Some(lack) => Condition::warning("Ready", false, "MissingPrivilege", lack),
        None if problems.is_empty() => Condition::new("Ready", true, "Connected", "connected"),
        None => Condition::warning("Ready", true, "Degraded", summary(&problems)),
    };
    let (_, others) = counts.without_random_source(survey);
    let hint = (!others.is_empty()).then(|| {
        Condition::new(
            "OtherVMsCanNetboot",
            false,
            "NoRandomSource",
            no_random_source(&others),
        )
    });
    SiteStatus {
        endpoint: redact_url(&site.spec.endpoint),
        vms: number(survey.vms.len()),
        servers: number(counts.vms.len()),
        observed_generation: site.metadata.generation,
        conditions: [ready].into_iter().chain(hint).collect(),
    }
}

/// For a pool that can do nothing at all.
pub fn halted_pool(pool: &ProxmoxPool, reason: &str, why: &str) -> PoolStatus {
    let way_out = match pool.metadata.is_deleting() {
        true => "; to delete the pool and leave its VMs, remove its finalizer",
        false => "",
    };
    PoolStatus {
        observed_generation: pool.metadata.generation,
        conditions: vec![Condition::warning(
            "Ready",
            false,
            reason,
            format!("{why}{way_out}"),
        )],
        ..pool.status.clone()
    }
}

/// What a pool's status tells beside its members.
pub struct Account<'a> {
    pub share: &'a Share,
    /// The VMs that it is about to create.
    pub growth: usize,
    pub kept: &'a [(u32, String)],
    /// Missing privileges, and calls that failed.
    pub faults: Vec<String>,
}

pub fn pool_status(
    world: World,
    pool: &ProxmoxPool,
    survey: &Survey,
    members: &[Member],
    account: Account,
) -> PoolStatus {
    let present = Vec::from_iter(members.iter().filter(|member| !member.has_left()));
    let bound = present.iter().filter(|member| member.is_bound()).count();
    let is_short = account.share.waiting > 0 && account.share.waiting >= present.len() - bound;
    let mut problems = account.faults;
    problems.extend(present.iter().filter_map(|member| {
        Some(format!(
            "VM {} {}",
            member.entry.id,
            trouble(world, member, is_short)?
        ))
    }));
    problems.extend(
        (account.kept.iter()).map(|(id, why)| format!("VM {id} is not destroyed, since it {why}")),
    );
    problems.extend(account.share.objections.iter().cloned());
    let mut summary_line = format!("{}, {bound} bound", count(present.len(), "VM"));
    let coming = |it: &&&Member| matches!(it.standing, Standing::Creating | Standing::New);
    if let number @ 1.. = present.iter().filter(coming).count() {
        summary_line += &format!(", {number} yet to netboot");
    }
    if account.growth > 0 {
        summary_line += &format!(", {} to be made", account.growth);
    }
    let ready = if !problems.is_empty() {
        Condition::warning("Ready", false, "NeedsAttention", summary(&problems))
    } else if pool.metadata.is_deleting() {
        let text = format!("{summary_line}; it goes once each has been released and destroyed");
        Condition::new("Ready", false, "Deleting", text)
    } else if account.share.unserved > 0 {
        let (more, (_, max)) = (count(account.share.unserved, "more VM"), pool::bounds(pool));
        let text = format!("{summary_line}; claims wait for {more}, and max is {max}");
        Condition::warning("Ready", true, "AtMax", text)
    } else {
        Condition::new("Ready", true, "Ready", summary_line)
    };
    PoolStatus {
        vms: number(present.len()),
        bound: number(bound),
        pool_id: pool.id().unwrap_or_default(),
        observed_generation: pool.metadata.generation,
        conditions: [ready].into_iter().chain(namesake(pool, survey)).collect(),
    }
}

fn trouble(world: World, member: &Member, is_short: bool) -> Option<String> {
    let is_overdue = |since| world.has_passed(world.policy.reboot_timeout, since);
    match (&member.standing, &member.host) {
        (Standing::Stuck(why) | Standing::Bound(Some(why)), _) => Some(why.clone()),
        (Standing::New, _) if is_overdue(member.entry.since) => Some(
            "has never registered; read its console, and check that the pool's bridge and VLAN \
             are the boot network"
                .to_owned(),
        ),
        (Standing::Preparing, Some(host)) if is_overdue(host.record().since) => Some(format!(
            "is server {}, which is still not clean; see its conditions",
            host.name()
        )),
        (Standing::Idle, Some(host))
            if is_short && world.has_passed(TAKING, host.record().since) =>
        {
            Some(format!(
                "is clean, and the claims that it was made for do not take it; `ironwake explain \
                 {}` says why",
                host.name()
            ))
        }
        _ => None,
    }
}

/// Tells of VMs that a pool of the same name made, which may be this one before its store was lost.
fn namesake(pool: &ProxmoxPool, survey: &Survey) -> Option<Condition> {
    let mut markers = survey.vms.values().filter_map(|vm| vm.marker.as_ref());
    let marker = markers.find(|marker| marker.pool == pool.name() && !marker.is_for(pool))?;
    let text = format!(
        "another pool of this name made VM {}, which is left alone; if that pool exists no more, \
         the annotation {POOL_ID_ANNOTATION}={} makes its VMs this one's",
        marker.id,
        ironwake_text::one_line(&marker.pool_id)
    );
    Some(Condition::new("Namesake", true, "ForeignVMs", text))
}

fn summary(problems: &[String]) -> String {
    let shown = problems[..problems.len().min(SHOWN)].join(". Also: ");
    match problems.len().saturating_sub(SHOWN) {
        0 => shown,
        rest => format!("{shown}. And {}", count(rest, "more problem")),
    }
}

fn number(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
