//! Works out what TalosClusters stand for, with no write and no call to a node.

use std::collections::BTreeMap;

use ironwake_api::{ClusterSecret, Key, TalosCluster};
use ironwake_fleet::Fleet;
use ironwake_plan::World;
use ironwake_plan::cluster::{Children, Kubernetes, accept, tag};
use ironwake_talos::Secrets;

use super::pki;
use super::stored::SecretCache;

/// Puts each cluster's sets and Environment into the fleet, and its configs among the Secrets, as
/// they will be once it is rolled out. Gives why each cluster that is refused is so.
pub fn expand(world: World, secrets: &mut SecretCache) -> (Fleet, BTreeMap<Key, String>) {
    let (mut fleet, mut refusals) = (world.fleet.clone(), BTreeMap::new());
    for (key, cluster) in &world.fleet.talos_clusters {
        match children(world, cluster, secrets) {
            Ok(children) => {
                children.put_into(&mut fleet);
                let (key, texts) = (cluster.secret(ClusterSecret::Config), children.configs());
                secrets.put_texts(key, &texts.each_ref().map(|(name, text)| (*name, &**text)));
            }
            Err(why) => drop(refusals.insert(key.clone(), why)),
        }
    }
    (fleet, refusals)
}

fn children(world: World, cluster: &TalosCluster, cache: &SecretCache) -> Result<Children, String> {
    let fleet = world.fleet;
    cache.check_names(cluster)?;
    let (secrets, sample) = match cache.secrets(fleet, cluster)? {
        Some(found) => found,
        None => (pki::specimen_bundle().and_then(|it| Secrets::parse(it.expose()).ok()))
            .ok_or("no random numbers can be had")?,
    };
    let sample = sample.or_else(|| cache.sample(fleet, cluster));
    let state = cache.state(&cluster.secret(ClusterSecret::State))?;
    let mut accepted = accept(fleet, cluster, (&secrets, sample.as_ref()), &state)?;
    if !cluster.spec.kubernetes_version.is_empty() {
        accepted.state.kubernetes = Kubernetes::at(&tag(&cluster.spec.kubernetes_version));
        accepted = accept(fleet, cluster, (&secrets, sample.as_ref()), &accepted.state)?;
    }
    let nodes = cluster.status.nodes.iter();
    let running = nodes
        .map(|it| (it.server.clone(), it.version.clone()))
        .collect();
    accepted.check(
        world,
        cluster,
        &running,
        &cache.values(fleet, &cluster.secrets_source().namespace),
    )?;
    Ok(accepted.children)
}
