//! Gives Nodes their provider IDs, with a task per workload cluster so that one which is down
//! delays nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{Key, Kind, Secret};
use ironwake_plan::config::NODE_LABEL;
use ironwake_plan::provider::node::{self, Link, Node, WantedId};
use ironwake_store::Store;
use ironwake_store::{Error, Workload, meta_text};
use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;

use crate::cache::Cache;

/// Between visits while a Node is awaited, and otherwise: a Node may be deleted and register again.
const EAGER: SignedDuration = SignedDuration::from_secs(5);
const ROUTINE: SignedDuration = SignedDuration::from_secs(60);

/// Up to this many awaited Nodes are asked for by name, which spares a list of all.
const MOST_NAMED: usize = 100;

/// By MetalMachine.
type Links = BTreeMap<Key, Link>;
/// Each MetalMachine's server, and what its Node should have.
type Wanted = BTreeMap<Key, (String, WantedId)>;

#[derive(Default)]
pub struct Nodes {
    by_cluster: BTreeMap<Key, Visits>,
    cluster_of: BTreeMap<Key, Key>,
}

#[derive(Default)]
struct Visits {
    wanted: Wanted,
    links: Links,
    /// Every Node had its ID at the last visit, and none has been added since.
    is_complete: bool,
    /// At most one, which ends when this is dropped.
    task: JoinSet<Links>,
    finished: Option<Timestamp>,
    /// When the last visit to every Node began.
    swept: Option<Timestamp>,
}

impl Nodes {
    /// Takes the Cluster and the server that a MetalMachine has now, if it has them.
    pub fn follow(&mut self, claim: &Key, held: Option<(Key, String, WantedId)>) {
        let earlier = self.cluster_of.remove(claim);
        if let Some(cluster) = earlier.filter(|old| held.as_ref().is_none_or(|new| new.0 != *old))
            && let Some(visits) = self.by_cluster.get_mut(&cluster)
        {
            visits.wanted.remove(claim);
            visits.links.remove(claim);
            if visits.wanted.is_empty() {
                self.by_cluster.remove(&cluster);
            }
        }
        if let Some((cluster, server, wanted)) = held {
            self.cluster_of.insert(claim.clone(), cluster.clone());
            let visits = self.by_cluster.entry(cluster).or_default();
            let old = visits
                .wanted
                .insert(claim.clone(), (server.clone(), wanted));
            if old.is_none_or(|(old, _)| old != server) {
                visits.links.remove(claim);
                visits.is_complete = false;
            }
        }
    }

    pub fn link(&self, claim: &Key) -> Option<&Link> {
        self.by_cluster
            .get(self.cluster_of.get(claim)?)?
            .links
            .get(claim)
    }

    /// Gives the MetalMachines of whose Nodes a visit has brought news.
    pub fn collect(&mut self, now: Timestamp) -> Vec<Key> {
        let mut changed = Vec::new();
        for visits in self.by_cluster.values_mut() {
            if let Some(outcome) = visits.task.try_join_next() {
                let mut links = outcome.unwrap_or_default();
                links.retain(|claim, _| visits.wanted.contains_key(claim));
                let claims = visits.wanted.keys();
                changed.extend(
                    claims
                        .clone()
                        .filter(|it| links.get(it) != visits.links.get(it))
                        .cloned(),
                );
                visits.is_complete = claims
                    .into_iter()
                    .all(|it| links.get(it) == Some(&Link::Set));
                (visits.links, visits.finished) = (links, Some(now));
            }
        }
        changed
    }

    pub fn start_due(&mut self, cache: &Arc<Cache>) {
        let now = cache.now();
        for (cluster, visits) in &mut self.by_cluster {
            let pause = if visits.is_complete { ROUTINE } else { EAGER };
            let is_due = (visits.finished).is_none_or(|at| now.duration_since(at).abs() >= pause);
            if is_due && visits.task.is_empty() {
                let (mut wanted, mut known) = (visits.wanted.clone(), visits.links.clone());
                known.retain(|_, link| *link == Link::Set);
                if visits
                    .swept
                    .is_none_or(|at| now.duration_since(at).abs() >= ROUTINE)
                {
                    known.clear();
                    visits.swept = Some(now);
                }
                wanted.retain(|claim, _| !known.contains_key(claim));
                visits
                    .task
                    .spawn(visit(cache.clone(), cluster.clone(), wanted, known));
            }
        }
    }
}

async fn visit(cache: Arc<Cache>, cluster: Key, wanted: Wanted, mut links: Links) -> Links {
    let servers = Vec::from_iter(wanted.values().map(|(server, _)| server.as_str()));
    let selector = match servers.len() {
        0 => return links,
        1..=MOST_NAMED => format!("{NODE_LABEL} in ({})", servers.join(",")),
        _ => NODE_LABEL.to_owned(),
    };
    let reached = reach(cache.store(), &cluster, &selector).await;
    for (claim, (server, wanted)) in wanted {
        let link = match &reached {
            Ok((workload, nodes)) => set_provider_id(workload, nodes, &server, &wanted).await,
            Err(error) => Err(error.clone()),
        };
        links.insert(
            claim,
            link.unwrap_or_else(|error| Link::Unknown(error.to_string())),
        );
    }
    links
}

async fn reach(
    store: &dyn Store,
    cluster: &Key,
    selector: &str,
) -> Result<(Workload, Vec<Node>), Error> {
    let key = Kind::Secret.key(&cluster.namespace, &format!("{}-kubeconfig", cluster.name));
    let secret: Secret = (store.read(&key).await?).ok_or(Error::NotFound(key.clone()))?;
    let kubeconfig = secret.text("value").map_err(Error::Unavailable)?;
    let workload =
        (Workload::from_kubeconfig(&kubeconfig).await).map_err(|why| Error::Invalid(key, why))?;
    let found = workload.nodes_labelled(selector).await?;
    let text = |field: &serde_json::Value| field.as_str().unwrap_or_default().to_owned();
    let nodes = found.iter().map(|node| Node {
        name: meta_text(node, "name").to_owned(),
        server: text(&node["metadata"]["labels"][NODE_LABEL]),
        provider_id: text(&node["spec"]["providerID"]),
    });
    Ok((workload, nodes.collect()))
}

async fn set_provider_id(
    workload: &Workload,
    nodes: &[Node],
    server: &str,
    wanted: &WantedId,
) -> Result<Link, Error> {
    let (blank, link) = node::link(server, wanted, nodes);
    for Node { name, .. } in blank {
        workload.set_provider_id(name, &wanted.provider_id).await?;
        tracing::info!("gave Node {name} the provider ID of server {server}");
    }
    Ok(link)
}
