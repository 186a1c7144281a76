//! Gives Nodes their provider IDs, with a task per workload cluster so that one which is down
//! delays nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use ironwake_api::{Key, Kind, Secret};
use ironwake_plan::config::NODE_LABEL;
use ironwake_plan::provider::node::{self, Link, Node, Wish};
use ironwake_store::{Error, Workload, meta_text};
use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;

use crate::site::Site;

/// Between visits while a Node is awaited, and otherwise: a Node may be deleted and register again.
const EAGER: SignedDuration = SignedDuration::from_secs(5);
const ROUTINE: SignedDuration = SignedDuration::from_secs(60);

/// By server.
type Links = BTreeMap<String, Link>;

#[derive(Default)]
pub struct Nodes {
    by_cluster: BTreeMap<Key, Visits>,
}

#[derive(Default)]
struct Visits {
    servers: BTreeMap<String, Wish>,
    links: Links,
    /// At most one, which ends when this is dropped.
    task: JoinSet<Links>,
    finished: Option<Timestamp>,
}

impl Nodes {
    /// Takes each Cluster with a server that it holds, and forgets the rest.
    pub fn follow(&mut self, held: impl Iterator<Item = (Key, String, Wish)>) {
        (self.by_cluster.values_mut()).for_each(|visits| visits.servers.clear());
        for (cluster, server, wish) in held {
            let visits = self.by_cluster.entry(cluster).or_default();
            visits.servers.insert(server, wish);
        }
        self.by_cluster.retain(|_, Visits { servers, links, .. }| {
            links.retain(|server, _| servers.contains_key(server));
            !servers.is_empty()
        });
    }

    pub fn link(&self, cluster: &Key, server: &str) -> Option<&Link> {
        self.by_cluster.get(cluster)?.links.get(server)
    }

    /// Says whether a visit has brought news.
    pub fn collect(&mut self, now: Timestamp) -> bool {
        let mut has_news = false;
        for visits in self.by_cluster.values_mut() {
            if let Some(Some(outcome)) = visits.task.join_next().now_or_never() {
                let links = outcome.unwrap_or_default();
                has_news |= links != visits.links;
                (visits.links, visits.finished) = (links, Some(now));
            }
        }
        has_news
    }

    pub fn start_due(&mut self, site: &Arc<Site>) {
        let now = site.cache.now();
        for (cluster, visits) in &mut self.by_cluster {
            let is_set = |server| visits.links.get(server) == Some(&Link::Set);
            let pause = match visits.servers.keys().all(is_set) {
                true => ROUTINE,
                false => EAGER,
            };
            let is_due = (visits.finished).is_none_or(|at| now.duration_since(at).abs() >= pause);
            if is_due && visits.task.is_empty() {
                let visit = visit(site.clone(), cluster.clone(), visits.servers.clone());
                visits.task.spawn(visit);
            }
        }
    }
}

async fn visit(site: Arc<Site>, cluster: Key, servers: BTreeMap<String, Wish>) -> Links {
    let reached = reach(&site, &cluster).await;
    let mut links = Links::new();
    for (server, wish) in servers {
        let link = match &reached {
            Ok((workload, nodes)) => set_provider_id(workload, nodes, &server, &wish).await,
            Err(error) => Err(error.clone()),
        };
        let link = link.unwrap_or_else(|error| Link::Unknown(error.to_string()));
        links.insert(server, link);
    }
    links
}

async fn reach(site: &Site, cluster: &Key) -> Result<(Workload, Vec<Node>), Error> {
    let key = Kind::Secret.key(&cluster.namespace, &format!("{}-kubeconfig", cluster.name));
    let secret: Secret = (site.store().read(&key).await?).ok_or(Error::NotFound(key.clone()))?;
    let kubeconfig = secret.text("value").map_err(Error::Unavailable)?;
    let workload =
        (Workload::from_kubeconfig(&kubeconfig).await).map_err(|why| Error::Invalid(key, why))?;
    let found = workload.nodes_labelled(NODE_LABEL).await?;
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
    wish: &Wish,
) -> Result<Link, Error> {
    let (blank, link) = node::link(server, wish, nodes);
    for Node { name, .. } in blank {
        workload.set_provider_id(name, &wish.provider_id).await?;
        tracing::info!("gave Node {name} the provider ID of server {server}");
    }
    Ok(link)
}
