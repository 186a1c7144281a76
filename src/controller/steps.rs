//! Takes the steps that were planned for a claim.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::StreamExt;
use ironwake_api::{Kind, Meta, Phase, Resource, Server};
use ironwake_fleet::Fleet;
use ironwake_plan::allocation::Step;
use ironwake_store::{Error, version_number};
use ironwake_text::list;

use super::status_writer;
use crate::site::Site;

const BINDINGS_AT_ONCE: usize = 64;
/// More allocations than this in one go share an event.
const NAMED: usize = 8;

pub async fn take(site: &Site, claim: &impl Resource, steps: Vec<Step>) -> Result<(), Error> {
    if steps.iter().any(|step| matches!(step, Step::Release(_))) {
        let wipes = |step: &Step| matches!(step, Step::Release(it) if it.phase() != Phase::Held);
        confirm_deletion(site, claim, steps.iter().any(wipes)).await?;
    }
    for step in steps {
        match step {
            Step::PatchClaim(patch) => drop(site.store().patch(&claim.key(), patch).await?),
            Step::Save(mut machine) => site.save(&mut machine).await?,
            Step::Release(mut machine) => {
                site.save(&mut machine).await?;
                let message = format!("released server {}", machine.name());
                status_writer::notify(site, claim, false, "Released", &message).await;
            }
            Step::Assign { server, patch } => {
                site.store()
                    .patch(&Kind::ServerBinding.named(&server), patch)
                    .await?;
            }
            Step::Bind { server, binding } => {
                let key = Kind::ServerBinding.named(&server);
                site.store().create(&key, binding).await?;
                let message = format!("allocated server {server}");
                status_writer::notify(site, claim, false, "Allocated", &message).await;
            }
        }
    }
    Ok(())
}

/// Fails if the claim is being deleted in a way that may be no order to wipe.
pub async fn confirm_deletion(
    site: &Site,
    claim: &impl Resource,
    wipes: bool,
) -> Result<(), Error> {
    let key = claim.key();
    if !claim.meta().is_deleting() {
        return Ok(());
    }
    let kind = key.kind;
    if site.store().is_being_uninstalled(kind).await? {
        return Err(Error::Unavailable(format!(
            "the {kind} CRD is being deleted, which is no order to wipe, so nothing is released; \
             remove the finalizers of each {kind} to let it go, and their servers will be held"
        )));
    }
    // Only the watch tells of `--cascade=orphan`, so it must have brought the deletion.
    let version = claim.meta().resource_version.parse().unwrap_or(0);
    let is_known = site.cache.index().has_watched(kind, version);
    match !wipes || (is_known && !site.cache.index().fleet().is_orphaned(&key, claim.meta())) {
        true => Ok(()),
        false => Err(Error::Conflict(key)),
    }
}

/// Takes steps that each bind a server, side by side, and gives the resource version of the first
/// binding. If they were planned on Servers from the index, `cached` has those.
pub async fn bind(
    site: &Site,
    claim: &impl Resource,
    steps: Vec<Step>,
    cached: Option<&Fleet>,
) -> Result<Option<u64>, Error> {
    // Writes that are under way are awaited, so that the next plan knows what came of them.
    let is_store_down = &AtomicBool::new(false);
    let work = Vec::from_iter(steps.into_iter().map(|step| async move {
        if is_store_down.load(Relaxed) {
            return Ok(None);
        }
        let outcome = bind_one(site, step, cached).await;
        is_store_down.fetch_or(matches!(outcome, Err(Error::Unavailable(_))), Relaxed);
        outcome
    }));
    let outcomes = futures::stream::iter(work).buffer_unordered(BINDINGS_AT_ONCE);
    let outcomes: Vec<_> = outcomes.collect().await;
    let bound = Vec::from_iter(outcomes.iter().flatten().flatten());
    let names = Vec::from_iter(bound.iter().map(|(server, _)| server.as_str()));
    for message in announcements(&names) {
        status_writer::notify(site, claim, false, "Allocated", &message).await;
    }
    let first = bound.iter().map(|(_, version)| *version).min();
    (outcomes.into_iter().find_map(Result::err)).map_or(Ok(first), Err)
}

/// Gives the server and its binding's resource version, unless the Server has changed.
async fn bind_one(
    site: &Site,
    step: Step,
    cached: Option<&Fleet>,
) -> Result<Option<(String, u64)>, Error> {
    let Step::Bind { server, binding } = step else {
        return Ok(None);
    };
    if let Some(planned) = cached.and_then(|fleet| fleet.servers.get(&server)) {
        let stored = site.store().read::<Server>(&planned.key()).await?;
        if !stored.is_some_and(|it| differ_in_status_at_most(&it.metadata, &planned.metadata)) {
            return Ok(None);
        }
    }
    let key = Kind::ServerBinding.named(&server);
    let created = site.store().create(&key, binding).await?;
    Ok(Some((server, version_number(&created))))
}

fn differ_in_status_at_most(one: &Meta, other: &Meta) -> bool {
    let resource_version = other.resource_version.clone();
    *other
        == Meta {
            resource_version,
            ..one.clone()
        }
}

fn announcements(servers: &[&str]) -> Vec<String> {
    match servers.split_at_checked(NAMED) {
        Some((named, rest @ [_, ..])) => vec![format!(
            "allocated servers {} and {} more",
            list(named),
            rest.len()
        )],
        _ => Vec::from_iter(servers.iter().map(|it| format!("allocated server {it}"))),
    }
}
