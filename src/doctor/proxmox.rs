//! Whether each ProxmoxSite takes its token and has what its pools need. It is only read.

use std::time::Duration;

use futures::future::join_all;
use ironwake_api::{ProxmoxPool, ProxmoxSite, Resource};
use tokio::time::timeout;

use super::finding::{Check, Finding};
use super::objects::Objects;
use crate::controller::proxmox::{Examination, examine};
use crate::progress::Progress;

const PATIENCE: Duration = Duration::from_secs(60);
const USUAL_FIX: &str = "correct the ProxmoxSite or its token; docs/proxmox.md describes both";

pub async fn check(objects: &Objects) -> Vec<Finding> {
    let (sites, pools) = (&objects.fleet.proxmox_sites, &objects.fleet.proxmox_pools);
    if sites.is_empty() && pools.is_empty() {
        return vec![objects.none(Check::Proxmox, "there is no ProxmoxSite")];
    }
    let pools: Vec<&ProxmoxPool> = pools.values().map(|pool| &**pool).collect();
    let progress = Progress::bar(sites.len(), "Asking Proxmox");
    let ask = async |site: &ProxmoxSite| {
        let found = problems(site, &pools, objects).await;
        progress.advance();
        judge(site, &found)
    };
    let of_sites = join_all(sites.values().map(|site| ask(site))).await;
    let strays = pools.iter().filter_map(|pool| {
        let site = &pool.spec.site_ref.name;
        let message = format!(
            "{} names the ProxmoxSite {site}, which does not exist",
            pool.key()
        );
        (objects.is_complete() && !sites.contains_key(site))
            .then(|| Check::Proxmox.fail(message, "create it, or correct spec.siteRef"))
    });
    of_sites.into_iter().flatten().chain(strays).collect()
}

async fn problems(site: &ProxmoxSite, pools: &[&ProxmoxPool], objects: &Objects) -> Examination {
    let secret = match objects.secret(&site.token_secret()).await {
        Ok(secret) => secret,
        Err(error) => return Examination::from(error.to_string()),
    };
    let outcome = timeout(PATIENCE, examine(site, secret.as_ref(), pools)).await;
    outcome.unwrap_or_else(|_| {
        let seconds = PATIENCE.as_secs();
        Examination::from(format!(
            "it has not answered in {seconds} s; check the endpoint and the route to it"
        ))
    })
}

fn judge(site: &ProxmoxSite, found: &Examination) -> Vec<Finding> {
    let key = site.key();
    if found.problems.is_empty() && found.warning.is_none() {
        return vec![Check::Proxmox.ok(format!(
            "{key} takes its token, which has the privileges needed"
        ))];
    }
    let failure = |problem| Check::Proxmox.error(&format!("{key}: {problem}"), USUAL_FIX);
    let warning = found.warning.as_deref().map(|lack| {
        let (message, fix) = lack.rsplit_once("; ").unwrap_or((lack, USUAL_FIX));
        Check::Proxmox.warn(format!("{key}: {message}"), fix)
    });
    found.problems.iter().map(failure).chain(warning).collect()
}
