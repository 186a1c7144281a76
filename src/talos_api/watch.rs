//! Reads a node's state, over a connection that stays open for as long as the node's boot lasts.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ironwake_api::{Mac, Uuid};
use ironwake_plan::Host;
use ironwake_plan::cluster::{Etcd, EtcdMember, Found, Seen};
use ironwake_plan::control_plane::address_of;
use ironwake_talos::Config;
use jiff::Timestamp;
use rustls::ClientConfig;

use super::TalosApi;
use super::decision::Service;
use super::grpc::{MALFORMED, quote};
use super::messages::{
    self, Data, ExtensionStatus, MachineConfig, MachineStatus, Text, VersionReply,
};
use super::node::Node;

const STAGES: [&str; 9] = [
    "starting",
    "booting",
    "installing",
    "maintenance",
    "running",
    "rebooting",
    "shutting down",
    "resetting",
    "upgrading",
];
const MOST_ADDRESSES: usize = 3;

/// The machine that is meant, and where it may be.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub addresses: Vec<IpAddr>,
    pub uuid: Option<Uuid>,
    pub macs: Vec<Mac>,
    /// Its cluster is known to have a CNI, so its Node must be Ready.
    pub has_cni: bool,
}

/// One look at a node, with the connection on which it proved to be its machine.
#[derive(Clone)]
pub struct Look {
    pub node: Arc<Node>,
    pub seen: Seen,
    /// Of its Kubernetes Node. It is empty early in a boot.
    pub name: String,
    /// The same `Arc` for as long as the text is the same.
    pub config: Arc<Config>,
    config_digest: Vec<u8>,
    /// Its Node has been Ready, so it has a CNI whatever its config says.
    pub has_cni: bool,
}

impl Look {
    /// On the same connection, and so in the same boot.
    pub async fn again(&self) -> Result<Self, String> {
        self.node
            .clone()
            .look(self.seen.clone(), Some(self), self.has_cni)
            .await
    }
}

impl Target {
    /// A node on DHCP may have moved to an address that it has reported since.
    pub fn of(host: &Host) -> Self {
        let reported = host
            .binding
            .iter()
            .flat_map(|it| &it.spec.addresses)
            .filter_map(|it| it.parse().ok());
        let mut addresses = Vec::from_iter(address_of(host));
        if host.record().assigned_address().is_none() {
            let others = Vec::from_iter(reported.filter(|it| !addresses.contains(it)));
            addresses.extend(others.into_iter().take(MOST_ADDRESSES - 1));
        }
        Self {
            addresses,
            uuid: host.server.uuid(),
            macs: host.server.macs().collect(),
            has_cni: false,
        }
    }
}

impl TalosApi {
    pub async fn dial(&self, address: IpAddr, tls: &Arc<ClientConfig>) -> Result<Node, String> {
        Node::dial(self, address, tls.clone()).await
    }

    /// On a new connection.
    pub async fn look(
        &self,
        target: &Target,
        tls: &Arc<ClientConfig>,
        last: Option<&Look>,
    ) -> Result<Look, String> {
        let mut first_failure = None;
        for address in &target.addresses {
            match self.look_anew(*address, target, tls, last).await {
                Ok(look) => return Ok(look),
                Err(why) => drop(first_failure.get_or_insert(why)),
            }
        }
        Err(first_failure.unwrap_or_else(|| "its address is not known".to_owned()))
    }

    async fn look_anew(
        &self,
        address: IpAddr,
        target: &Target,
        tls: &Arc<ClientConfig>,
        last: Option<&Look>,
    ) -> Result<Look, String> {
        let node = self.dial(address, tls).await?;
        let (marks, boot) = tokio::try_join!(node.marks(), node.boot())?;
        (marks.check(target.uuid, &target.macs))
            .map_err(|why| format!("the node at {address} may be another machine: {why}"))?;
        Arc::new(node).look(boot, last, target.has_cni).await
    }
}

impl Node {
    pub fn address(&self) -> IpAddr {
        self.connection.address()
    }

    /// For a node that is on no record yet.
    pub async fn introduce(&self) -> Result<Found, String> {
        let (marks, text, name) =
            tokio::try_join!(self.marks(), self.config_text(), self.node_name())?;
        let mut macs = marks.macs;
        macs.dedup();
        Ok(Found {
            address: self.address(),
            uuid: marks.uuid,
            macs,
            name,
            config: self.parse(&text)?,
        })
    }

    pub async fn boot_id(&self) -> Result<String, String> {
        let path = Text {
            text: "/proc/sys/kernel/random/boot_id".to_owned(),
        };
        let pieces: Vec<Data> =
            (self
                .connection
                .call("machine.MachineService/Read", path, self.patience))
            .await?;
        let bytes = Vec::from_iter(pieces.into_iter().flat_map(|it| it.bytes));
        // It is stored and compared, so it must be short and must not be empty.
        let id = Uuid::parse(String::from_utf8_lossy(&bytes).trim());
        id.map(|it| it.to_string())
            .ok_or_else(|| self.connection.fault("Read", MALFORMED).text)
    }

    /// What stays the same until the node reboots.
    async fn boot(&self) -> Result<Seen, String> {
        let (boot_id, version, extensions) = tokio::try_join!(
            self.boot_id(),
            async {
                Ok(self
                    .unary::<VersionReply>("Version", (), self.patience)
                    .await?)
            },
            self.resources::<ExtensionStatus>("runtime", "ExtensionStatuses.runtime.talos.dev"),
        )?;
        let mut extensions = extensions.into_iter().filter_map(|it| it.metadata);
        Ok(Seen {
            boot_id,
            version: quote(&version.version.unwrap_or_default().text),
            schematic: extensions
                .find(|it| it.name == "schematic")
                .unwrap_or_default()
                .version,
            ..Seen::default()
        })
    }

    async fn look(
        self: Arc<Self>,
        boot: Seen,
        last: Option<&Look>,
        has_cni: bool,
    ) -> Result<Look, String> {
        let at = Timestamp::now();
        let statuses =
            self.resources::<MachineStatus>("runtime", "MachineStatuses.runtime.talos.dev");
        let (mut statuses, text) = tokio::try_join!(statuses, self.config_text())?;
        let config_digest = ring::digest::digest(&ring::digest::SHA256, &text)
            .as_ref()
            .to_vec();
        let same = last.filter(|it| it.config_digest == config_digest);
        let config = same.map_or_else(
            || self.parse(&text).map(Arc::new),
            |it| Ok(it.config.clone()),
        )?;
        let name = match same.filter(|it| !it.name.is_empty() && it.seen.healthy_since.is_some()) {
            Some(last) => last.name.clone(),
            None => self.node_name().await?,
        };
        let status = statuses.pop().unwrap_or_default();
        let stage = usize::try_from(status.stage)
            .ok()
            .and_then(|it| STAGES.get(it))
            .unwrap_or(&"unknown");
        let mut unmet = status.status.unwrap_or_default().unmet_conditions;
        let has_cni = has_cni || (*stage == "running" && unmet.is_empty());
        unmet.retain(|it| has_cni || !config.has_no_cni() || !awaits_cni(&it.name, &it.reason));
        let trouble = match unmet.first() {
            Some(first) if *stage == "running" => Some(quote(&first.reason)),
            Some(first) => Some(format!("Talos is {stage}: {}", quote(&first.reason))),
            None => (*stage != "running").then(|| format!("Talos is {stage}")),
        };
        let etcd = if config.is_control_plane() {
            self.etcd().await
        } else {
            None
        };
        let mut seen = Seen {
            at,
            stage: (*stage).to_owned(),
            trouble,
            etcd,
            healthy_since: None,
            ..boot
        };
        if seen.fault(config.is_control_plane()).is_none() {
            let earlier = last.filter(|it| it.seen.boot_id == seen.boot_id);
            seen.healthy_since = earlier.and_then(|it| it.seen.healthy_since).or(Some(at));
        }
        Ok(Look {
            node: self,
            seen,
            name,
            config,
            config_digest,
            has_cni,
        })
    }

    async fn config_text(&self) -> Result<Vec<u8>, String> {
        let all = self
            .list("config", "MachineConfigs.config.talos.dev")
            .await?;
        let active = all
            .iter()
            .find(|it| it.metadata.as_ref().is_some_and(|it| it.id == "v1alpha1"));
        let active = active.ok_or_else(|| format!("Talos at {} has no config", self.address()))?;
        Ok(self.spec_of::<MachineConfig>(active)?.yaml)
    }

    fn parse(&self, text: &[u8]) -> Result<Config, String> {
        (Config::parse(&String::from_utf8_lossy(text)))
            .map_err(|error| format!("the config at {} cannot be read: {error}", self.address()))
    }

    async fn node_name(&self) -> Result<String, String> {
        let mut names = self
            .resources::<Text>("k8s", "Nodenames.kubernetes.talos.dev")
            .await?;
        // It becomes part of a URL.
        Ok(names
            .pop()
            .map(|it| it.text)
            .filter(|it| ironwake_api::schema::is_subdomain(it))
            .unwrap_or_default())
    }

    async fn etcd(&self) -> Option<Etcd> {
        let service = self.service().await.ok()?;
        let view = self.view(service).await.ok();
        let is_healthy = service == Service::Healthy
            && view.as_ref().is_some_and(|it| it.status.errors.is_empty());
        Some(Etcd {
            has_data: view.is_some() || self.has_etcd_data().await.ok()?,
            may_start: service != Service::Ended,
            id: view.as_ref().map(|it| it.status.member_id),
            members: (view.filter(|_| is_healthy).and_then(|it| it.members.ok()))
                .map(|members| members.into_iter().map(member).collect()),
        })
    }
}

/// Without a CNI no Node becomes Ready. It still registers, which shows that the control plane works.
fn awaits_cni(condition: &str, reason: &str) -> bool {
    condition == "nodeReady" && reason.ends_with("is not ready")
}

fn member(member: messages::EtcdMember) -> EtcdMember {
    let address = |url: &String| Some(url.split_once("://")?.1.parse::<SocketAddr>().ok()?.ip());
    EtcdMember {
        id: member.id,
        hostname: quote(&member.hostname),
        addresses: member.peer_urls.iter().filter_map(address).collect(),
        is_learner: member.is_learner,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_cni_excuses_only_a_node_that_has_registered() {
        assert!(awaits_cni("nodeReady", r#"node "cp-0" is not ready"#));
        assert!(!awaits_cni(
            "nodeReady",
            r#"node "cp-0" status is not available yet"#
        ));
        assert!(!awaits_cni("services", "etcd is not ready"));
    }
}
