//! One look at a site, for a command.

use std::collections::BTreeSet;

use ironwake_api::{ProxmoxPool, ProxmoxSite, Resource, Secret};
use ironwake_plan::proxmox::privileges::Grants;
use ironwake_plan::proxmox::report::VmCounts;

use super::poller::Configs;
use crate::power::proxmox::{ApiError, Client, Connection};

pub struct Examination {
    pub problems: Vec<String>,
    /// A lack that does no harm while every VM boots from the network first.
    pub warning: Option<String>,
}

impl From<String> for Examination {
    fn from(problem: String) -> Self {
        Self {
            problems: vec![problem],
            warning: None,
        }
    }
}

/// What is wrong with a site's settings, token and privileges, also for `pools`, and with the VMs
/// that boot from the network. Each problem names its fix. Nothing is changed.
pub async fn examine(
    site: &ProxmoxSite,
    secret: Option<&Secret>,
    pools: &[&ProxmoxPool],
) -> Examination {
    let found = problems(site, secret, pools).await;
    found.unwrap_or_else(|error| Examination::from(error.message))
}

async fn problems(
    site: &ProxmoxSite,
    secret: Option<&Secret>,
    pools: &[&ProxmoxPool],
) -> Result<Examination, ApiError> {
    let client = Client::new(&Connection::of(site, secret)?)?;
    let grants = Grants(client.permissions().await?);
    let mut problems = Vec::from_iter(site.problems().iter().map(ToString::to_string));
    problems.extend(grants.lacks_for_power());
    let nodes = client.nodes().await?;
    for pool in pools
        .iter()
        .filter(|pool| super::site_of(pool) == site.name())
    {
        let unknown = (pool.spec.nodes.iter())
            .filter(|name| nodes.iter().all(|node| node.name != **name))
            .map(|name| format!("the site has no node {name}; correct spec.nodes"));
        let own = pool
            .problems()
            .into_iter()
            .map(|problem| problem.to_string());
        let all = own.chain(grants.lacks_for_pool(&pool.spec)).chain(unknown);
        problems.extend(all.map(|problem| format!("{}: {problem}", pool.key())));
    }
    let (first, mut touched) = (BTreeSet::new(), BTreeSet::new());
    let survey = Configs::default()
        .survey(&client, &first, &mut touched)
        .await?;
    problems.extend(VmCounts::default().problems(&survey));
    let warning = grants.lacks_for_boot_order();
    Ok(Examination { problems, warning })
}
