//! Marks each Server that is a VM, and reports each site's status.

use std::collections::BTreeMap;

use ironwake_api::{Kind, ProxmoxSite, Resource};
use ironwake_fleet::Fleet;
use ironwake_plan::proxmox::placement::{self, Finding, Surveyed};
use ironwake_plan::proxmox::pool::FINALIZER;
use ironwake_plan::proxmox::report::{self, VmCounts};
use ironwake_store::Store;
use ironwake_store::{Error, key_of};

use super::poller::SiteSnapshot;
use crate::cache::Cache;
use crate::controller::status::{Report, StatusWriter};
use crate::power::proxmox::{ApiError, Cause};

/// The rest wait for the next pass.
const WRITES_A_PASS: usize = 64;

/// By the site's name. One that has not been surveyed yet is absent.
pub type SiteSnapshots = BTreeMap<String, Result<SiteSnapshot, ApiError>>;

/// Also gives the number of virtual machines that were found in no site.
pub async fn keep(
    cache: &Cache,
    fleet: &Fleet,
    latest_by_site: &SiteSnapshots,
    status: &mut StatusWriter,
) -> (Vec<Result<(), Error>>, usize) {
    let surveyed: Vec<Surveyed> = (latest_by_site.iter())
        .filter_map(|(name, latest)| {
            Some((
                &**fleet.proxmox_sites.get(name)?,
                &*latest.as_ref().ok()?.survey,
            ))
        })
        .filter(|(object, _)| object.problems().is_empty())
        .collect();
    let mut counts_by_site: BTreeMap<&str, VmCounts> = BTreeMap::new();
    let (mut writes, mut strangers) = (Vec::new(), 0);
    for server in fleet.servers.values().filter(|_| !surveyed.is_empty()) {
        let finding = placement::find(server, &surveyed);
        strangers +=
            usize::from(matches!(finding, Finding::Nowhere) && server.spec.hardware.r#virtual);
        for (object, _) in &surveyed {
            (counts_by_site.entry(object.name()).or_default()).note(object, server, &finding);
        }
        if surveyed.len() < fleet.proxmox_sites.len() && placement::was_ambiguous(server) {
            continue;
        }
        let patch =
            placement::patch(server, &finding, &surveyed).filter(|_| writes.len() < WRITES_A_PASS);
        writes.extend(
            patch.map(
                |patch| async move { cache.store().patch(&server.key(), patch).await.map(drop) },
            ),
        );
    }
    let mut outcomes = futures::future::join_all(writes).await;
    for (name, object) in &fleet.proxmox_sites {
        let counts = counts_by_site.remove(name.as_str()).unwrap_or_default();
        outcomes.push(
            keep_site(
                cache,
                fleet,
                object,
                latest_by_site.get(name),
                &counts,
                status,
            )
            .await,
        );
    }
    (outcomes, strangers)
}

async fn keep_site(
    cache: &Cache,
    fleet: &Fleet,
    object: &ProxmoxSite,
    latest: Option<&Result<SiteSnapshot, ApiError>>,
    counts: &VmCounts,
    status: &mut StatusWriter,
) -> Result<(), Error> {
    let mut is_needed = has_vms(fleet, object);
    if !is_needed && object.metadata.is_deleting() && object.metadata.has_finalizer(FINALIZER) {
        // The index has no pools before it has listed them, and a site that goes is gone for good.
        let mut fresh = Fleet::default();
        for pool in cache.store().list(Kind::ProxmoxPool).await? {
            fresh.put(&key_of(Kind::ProxmoxPool, &pool), &pool);
        }
        is_needed = has_vms(&fresh, object) || !fresh.malformed.is_empty();
    }
    if let Some(patch) = object.metadata.finalizer_patch(FINALIZER, is_needed) {
        return cache.store().patch(&object.key(), patch).await.map(drop);
    }
    let found = match (object.problems().first(), latest) {
        (Some(problem), _) => report::unreachable_site(object, "Invalid", &problem.to_string()),
        (_, None) if object.status.observed_generation == object.metadata.generation => {
            return Ok(());
        }
        (_, None) => report::connecting_site(object),
        (_, Some(Ok(latest))) => {
            report::site_status(object, &latest.survey, &latest.grants, counts)
        }
        (_, Some(Err(error))) => {
            let reason = match error.cause {
                Cause::Settings => "Invalid",
                Cause::BadToken => "BadToken",
                Cause::Forbidden => "MissingPrivilege",
                _ => "Unreachable",
            };
            report::unreachable_site(object, reason, &error.message)
        }
    };
    status.submit(Report::of(
        object,
        found,
        |it| &mut it.conditions,
        cache.now(),
    ));
    Ok(())
}

fn has_vms(fleet: &Fleet, site: &ProxmoxSite) -> bool {
    super::pools_of(fleet, site.name()).any(|pool| pool.metadata.has_finalizer(FINALIZER))
}

/// Unmarks the Servers of sites that have been deleted. The index cannot tell that: it has no sites
/// either before it has listed them, or if it may not.
pub async fn forget_deleted(store: &dyn Store, fleet: &Fleet) -> Result<(), Error> {
    let mut orphans: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for server in fleet.servers.values() {
        if let Some(placement) = server.placement()
            && !fleet.proxmox_sites.contains_key(&placement.site)
        {
            orphans.entry(placement.site).or_default().push(server);
        }
    }
    for (name, servers) in orphans {
        if store.get(&Kind::ProxmoxSite.named(&name)).await?.is_none() {
            for server in servers.into_iter().take(WRITES_A_PASS) {
                store
                    .patch(&server.key(), placement::erasure(server))
                    .await?;
            }
        }
    }
    Ok(())
}
