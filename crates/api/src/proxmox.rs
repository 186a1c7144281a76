//! ProxmoxSite and ProxmoxPool: a Proxmox VE cluster, and the VMs that Ironwake makes in it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::{
    Condition, Key, Kind, Meta, Object, Resource, SecretKeyRef, Sensitive, is_default,
    parse_quantity,
};
use super::{names, rules};

pub type ProxmoxSite = Object<SiteSpec, SiteStatus>;
pub type ProxmoxPool = Object<PoolSpec, PoolStatus>;

pub(super) const MEMORY_PATTERN: &str = r"^[1-9][0-9]{0,5} ?[MGT]iB?$";
pub(super) const DISK_PATTERN: &str = r"^[1-9][0-9]{0,5} ?[GT]iB?$";
const LABEL_VALUE: &str = r"^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$";
/// Proxmox's options are lists of `key=value`, so a name must not hold their separators.
const IDENTIFIER: &str = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$";

/// A Proxmox VE cluster. A Server whose UUID is that of a VM there gets power control from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::SITE)))]
pub struct SiteSpec {
    /// The URL of any node, such as `https://pve1.example.com:8006`.
    pub endpoint: String,
    /// A Secret key that holds an API token as `USER@REALM!ID=SECRET`.
    pub token_secret_ref: SecretKeyRef,
    /// PEM certificates that the node's certificate is checked against, such as the cluster's
    /// `/etc/pve/pve-root-ca.pem`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_bundle: String,
    /// Trusts any certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub insecure_skip_verify: bool,
    /// The value of `topology.kubernetes.io/region`, which must be this cluster's `region` in the
    /// config of Proxmox's CCM and CSI driver. The site's name by default.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(pattern(LABEL_VALUE))]
    pub region: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SiteStatus {
    /// `spec.endpoint` without credentials and query.
    pub endpoint: String,
    /// The VMs that the token sees.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub vms: u32,
    /// Those of them that are Servers.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub servers: u32,
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
}

impl ProxmoxSite {
    pub fn region(&self) -> &str {
        match self.spec.region.as_str() {
            "" => self.name(),
            region => region,
        }
    }

    pub fn token_secret(&self) -> Key {
        let SecretKeyRef {
            namespace, name, ..
        } = &self.spec.token_secret_ref;
        Kind::Secret.key(namespace, name)
    }

    /// What the schema cannot refuse.
    pub fn problems(&self) -> Vec<Problem> {
        let message = "the site's name is too long for a label, so give a region";
        let is_valid = names::is_label("region", self.region());
        Vec::from_iter((!is_valid).then(|| Problem::new("spec.region", message)))
    }
}

/// An API token of Proxmox.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiToken {
    /// `USER@REALM!ID`, which is no secret.
    pub id: String,
    pub secret: Sensitive,
}

impl ApiToken {
    /// The error never quotes the text.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let text = text.strip_prefix("PVEAPIToken=").unwrap_or(text);
        let parts = text.split_once('=').filter(|(id, secret)| {
            let has_user = id
                .split_once('!')
                .is_some_and(|(user, _)| user.contains('@'));
            has_user && !secret.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
        });
        let (id, secret) = parts.ok_or(
            "the token must be written USER@REALM!ID=SECRET, from the full-tokenid and the value \
             that `pveum user token add` prints",
        )?;
        Ok(Self {
            id: id.to_owned(),
            secret: Sensitive::new(secret),
        })
    }
}

impl Resource for ProxmoxSite {
    const KIND: Kind = Kind::ProxmoxSite;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

/// Netbooting VMs that are made when claims wait for them, and destroyed when they are released.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::POOL)))]
pub struct PoolSpec {
    pub site_ref: SiteRef,
    /// The nodes that VMs are spread over. By default, all that are online.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(inner(pattern(IDENTIFIER)))]
    pub nodes: Vec<String>,
    /// How many VMs to keep, bound or not, when no claim needs them.
    #[serde(default)]
    #[schemars(range(max = 1000))]
    pub min: u32,
    /// The pool grows no further. Lowering it destroys no VM that is bound or held.
    #[schemars(range(max = 1000))]
    pub max: u32,
    /// The ids that VMs get. By default, those from the one that Proxmox proposes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id_range: Option<IdRange>,
    /// A resource pool of Proxmox that the VMs join, so that a token can be limited to it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(pattern(r"^[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+){0,2}$"))]
    pub resource_pool: String,
    /// Labels for the Servers, which also get `ironwake.dev/proxmox-pool` with the pool's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(default = "default_cores")]
    #[schemars(range(min = 1, max = 1024))]
    pub cores: u32,
    /// Such as `8Gi` or `2560Mi`.
    #[serde(default = "default_memory")]
    #[schemars(pattern(MEMORY_PATTERN))]
    pub memory: String,
    /// Such as `host`. Talos needs x86-64-v2 or later.
    #[serde(default = "default_cpu_type")]
    #[schemars(pattern(IDENTIFIER))]
    pub cpu_type: String,
    /// They become `scsi0`, `scsi1` and so on.
    pub disks: Vec<PoolDisk>,
    #[serde(default = "default_bridge")]
    #[schemars(pattern(IDENTIFIER))]
    pub bridge: String,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 4094))]
    pub vlan: Option<u16>,
    /// `BIOS`, or `OVMF` for UEFI on a q35 machine with a random source and no enrolled keys.
    #[serde(default, skip_serializing_if = "is_default")]
    pub firmware: VmFirmware,
    /// Adds a TPM 2.0. Its state, like OVMF's, is kept on the first disk's storage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tpm: bool,
    /// Tells Proxmox that the guest runs QEMU's agent, as Talos does with the `qemu-guest-agent`
    /// extension.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guest_agent: bool,
    /// Tags for the VMs in Proxmox.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(inner(pattern(r"^[A-Za-z0-9_][A-Za-z0-9_+.-]*$")))]
    pub tags: Vec<String>,
}

fn default_cores() -> u32 {
    2
}

fn default_memory() -> String {
    "4Gi".to_owned()
}

fn default_cpu_type() -> String {
    "x86-64-v2-AES".to_owned()
}

fn default_bridge() -> String {
    "vmbr0".to_owned()
}

/// The ProxmoxSite that the VMs are made in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SiteRef {
    #[schemars(length(min = 1))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::ID_RANGE)))]
pub struct IdRange {
    #[schemars(range(min = 100, max = 999_999_999))]
    pub first: u32,
    #[schemars(range(min = 100, max = 999_999_999))]
    pub last: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolDisk {
    /// A storage of Proxmox, such as `local-lvm`.
    #[schemars(pattern(IDENTIFIER))]
    pub storage: String,
    /// Such as `32Gi`. Proxmox allocates whole GiB.
    #[schemars(pattern(DISK_PATTERN))]
    pub size: String,
    /// What disk rules and Talos's selectors know it by. By default `disk0`, `disk1` and so on.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(pattern(r"^[A-Za-z0-9_.-]{1,20}$"))]
    pub serial: String,
    /// Shows it to the guest as an SSD.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ssd: bool,
}

impl PoolDisk {
    pub fn bytes(&self) -> u64 {
        parse_quantity(&self.size).unwrap_or_default()
    }

    /// The serial of the disk at `position` in the list.
    pub fn serial_at(&self, position: usize) -> String {
        match self.serial.as_str() {
            "" => format!("disk{position}"),
            serial => serial.to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum VmFirmware {
    #[default]
    Bios,
    Ovmf,
}

impl PoolSpec {
    pub fn memory_mib(&self) -> u64 {
        parse_quantity(&self.memory).unwrap_or_default() >> 20
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    /// The VMs that the pool has, or is making.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub vms: u32,
    /// Those of them that a claim has.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub bound: u32,
    /// A copy of the annotation `ironwake.dev/pool-id`, which is put back if it is removed.
    pub pool_id: String,
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
}

impl ProxmoxPool {
    /// What the schema cannot refuse.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if !names::is_label("pool", self.name()) {
            let message = "it becomes a label's value, and so has at most 63 characters";
            problems.push(Problem::new("metadata.name", message));
        }
        for (key, value) in &self.spec.labels {
            if !names::is_label(key, value) {
                let message = format!("{key:?}: {value:?} is not a valid Kubernetes label");
                problems.push(Problem::new("spec.labels", message));
            }
        }
        let mut serials = BTreeSet::new();
        for (position, disk) in self.spec.disks.iter().enumerate() {
            let serial = disk.serial_at(position);
            if !serials.insert(serial.clone()) {
                let message = format!("another disk has the serial {serial:?}; give each its own");
                problems.push(Problem::new(
                    format!("spec.disks[{position}].serial"),
                    message,
                ));
            }
        }
        problems
    }
}

impl Resource for ProxmoxPool {
    const KIND: Kind = Kind::ProxmoxPool;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
