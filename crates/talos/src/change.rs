//! How two configs differ, and what a running node needs to go from one to the other.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_text::hex;
use ironwake_yaml::Node;
use ring::digest::{Context, SHA256};

use super::document::Document;
use super::reporting::is_reporting;
use super::{Component, Config, Field, Shown, Write, tree};

/// Nothing that runs is restarted for these.
const INERT: [&str; 3] = [
    "machine.install",
    "machine.nodeLabels",
    "machine.nodeAnnotations",
];
/// What Talos applies at once, in the main document.
const LIVE: [&str; 22] = [
    "debug",
    "cluster",
    "machine.ca",
    "machine.acceptedCAs",
    "machine.certSANs",
    "machine.time",
    "machine.network",
    "machine.sysfs",
    "machine.sysctls",
    "machine.logging",
    "machine.controlPlane",
    "machine.kubelet",
    "machine.kernel",
    "machine.registries",
    "machine.pods",
    "machine.seccompProfiles",
    "machine.nodeTaints",
    "machine.features.kubernetesTalosAPIAccess",
    "machine.features.kubePrism",
    "machine.features.hostDNS",
    "machine.features.imageCache",
    "machine.features.nodeAddressSortAlgorithm",
];
/// Talos takes these at once, and heeds them only after a reboot.
const LATE: [&str; 2] = ["cluster.etcd", "EnvironmentConfig"];
/// What makes a node one of its cluster, and what its cluster's data can be read with.
const FIXED: [&str; 9] = [
    "machine.type",
    "machine.ca",
    "cluster.ca",
    "cluster.etcd.ca",
    "cluster.aggregatorCA",
    "cluster.serviceAccount",
    "cluster.secretboxEncryptionSecret",
    "cluster.aescbcEncryptionSecret",
    "cluster.controlPlane.endpoint",
];
/// The documents that say where one node is on the network.
const OWN_DOCUMENTS: [&str; 11] = [
    "HostnameConfig",
    "ResolverConfig",
    "LinkConfig",
    "LinkAliasConfig",
    "BondConfig",
    "BridgeConfig",
    "VLANConfig",
    "DHCPv4Config",
    "DHCPv6Config",
    "Layer2VIPConfig",
    "WireguardConfig",
];

/// What a change does to a running node, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    #[default]
    Inert,
    /// A service or a link may restart.
    Live,
    /// The kubelet or a static pod restarts.
    Kubernetes,
    Reboot,
}

impl Field {
    pub fn effect(&self) -> Effect {
        let is_among = |fields: &[&str]| fields.iter().any(|outer| self.is_within(outer));
        let is_document = self.as_str().starts_with(|c: char| c.is_ascii_uppercase());
        match self.component() {
            _ if is_among(&LATE) => Effect::Reboot,
            _ if is_among(&INERT) => Effect::Inert,
            Some(component) if component != Component::Proxy => Effect::Kubernetes,
            _ if is_document || is_among(&LIVE) => Effect::Live,
            _ => Effect::Reboot,
        }
    }

    pub fn is_fixed_for_life(&self) -> bool {
        FIXED.iter().any(|outer| self.is_within(outer))
            || self.is_within("KubeAPIServerCAConfig.issuingCA")
    }

    fn component(&self) -> Option<Component> {
        (Component::ALL.into_iter()).find(|it| self.is_within(&it.section().join(".")))
    }
}

impl Config {
    /// Each field that `new` sets otherwise. Order, comments and spelling do not count.
    pub fn differences(&self, new: &Self) -> Vec<Write> {
        let (old, new) = (self.settings(), new.settings());
        let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
        let difference = |field: &Field| {
            let (old, new) = (old.get(field), new.get(field));
            (old != new).then(|| Write {
                field: field.clone(),
                old: old.cloned(),
                new: new.cloned(),
                appends: false,
            })
        };
        names.into_iter().filter_map(difference).collect()
    }

    /// Without the sections that some releases of talosctl write empty, and others leave out.
    fn settings(&self) -> BTreeMap<Field, Shown> {
        let mut fields = self.fields();
        fields.retain(|field, shown| {
            let sections = ["machine.certSANs", "machine.network", "machine.registries"];
            !sections.contains(&field.as_str()) || tree::children(shown.value()).next().is_some()
        });
        fields
    }

    /// The same for configs with no [`Self::differences`], apart from where they report.
    pub fn digest(&self) -> String {
        let mut context = Context::new(&SHA256);
        for (field, value) in self
            .settings()
            .iter()
            .filter(|(field, _)| !is_reporting(field))
        {
            context.update(format!("{field}={}\n", tree::inline(value.value())).as_bytes());
        }
        hex(&context.finish().as_ref()[..16])
    }

    /// Strategic patches with what is particular to this node: its disk and its place on the network.
    pub fn own_patches(&self) -> Vec<String> {
        let pick = |from: Option<&Node>, keys: &[&str]| {
            let value = |key: &str| from.and_then(|it| tree::find(it, &[key])).cloned();
            (keys.iter()).fold(tree::empty_map(), |map, key| {
                tree::with_key(&map, key, value(key))
            })
        };
        let install = pick(
            self.in_main(&["machine", "install"]),
            &["disk", "diskSelector"],
        );
        let network = pick(
            self.in_main(&["machine", "network"]),
            &["hostname", "interfaces", "nameservers", "searchDomains"],
        );
        let machine = tree::with_key(&tree::empty_map(), "install", Some(install));
        let machine = tree::with_key(&machine, "network", Some(network));
        let mut texts =
            vec![tree::with_key(&tree::empty_map(), "machine", Some(machine)).to_yaml()];
        if self.contract() >= super::Version::new(1, 12) {
            // The base config has one, whose `auto` would stay beside a name.
            texts.push("apiVersion: v1alpha1\nkind: HostnameConfig\n$patch: delete\n".to_owned());
        }
        let documents = OWN_DOCUMENTS
            .iter()
            .flat_map(|kind| self.documents_of(kind));
        let rest = Vec::from_iter(documents.map(Node::to_yaml));
        Vec::from_iter(
            [texts, rest]
                .iter()
                .filter(|it| !it.is_empty())
                .map(|it| it.join("---\n")),
        )
    }

    /// A copy that reports where `running` does, unless it says otherwise.
    pub fn with_reporting_of(&self, running: &Self) -> Self {
        let mut config = self.clone();
        let is_carried = |it: &&Document| is_reporting(&it.place().field());
        for document in running.all_documents().iter().filter(is_carried) {
            // It was a document already, so it is one again.
            drop(config.add_if_absent(document.root.clone()));
        }
        config
    }
}
