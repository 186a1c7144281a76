//! Server: one physical machine or VM.

use std::fmt;
use std::sync::Arc;

use ironwake_wire::Interface;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Condition, Disk, Hardware, Kind, LayerSpec, Mac, Meta, Object, Processor, Resource, System,
    Uuid, is_default, macs_of,
};

pub type Server = Object<ServerSpec, ServerStatus>;

/// One physical machine or VM, named by its SMBIOS UUID.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerSpec {
    /// Lets Ironwake wipe and use this machine.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub accepted: bool,
    /// Keeps the machine from being allocated.
    pub cordoned: bool,
    pub hostname: String,
    /// Declares the machine by its serial number, so that it becomes this Server when it first
    /// netboots. Unlike `hardware`, the agent never writes it.
    pub serial_number: String,
    /// Declares the machine by one or more of its NICs, in the same way.
    pub macs: Vec<String>,
    /// Written by the agent at each of its boots.
    pub hardware: Arc<Hardware>,
    /// v1alpha1's spelling of `hardware.system`.
    #[schemars(with = "System")]
    pub system: Option<Box<System>>,
    /// v1alpha1's spelling of `hardware.compute.processors`.
    pub cpu: LegacyCpu,
    /// Power control by IPMI.
    pub bmc: Option<Box<Bmc>>,
    /// Power control by Redfish.
    pub redfish: Option<Box<Redfish>>,
    /// Power-on by Wake-on-LAN.
    pub wake_on_lan: Option<Box<WakeOnLan>>,
    /// Power control by a plain HTTP service.
    pub management_api: Option<ManagementApi>,
    /// Boots the Environment even after Talos is installed.
    pub pxe_boot_always: bool,
    /// The boot mode to ask of the BMC: `uefi` or `bios`.
    pub pxe_mode: String,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub layer: LayerSpec,
}

impl Resource for Server {
    const KIND: Kind = Kind::Server;

    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn normalise(&mut self) {
        let spec = &mut self.spec;
        spec.fill_in_declared();
        let (system, cpu) = (
            std::mem::take(&mut spec.system),
            std::mem::take(&mut spec.cpu),
        );
        if is_default(&system) && is_default(&cpu) {
            return;
        }
        let hardware = Arc::make_mut(&mut spec.hardware);
        if is_default(&hardware.system) {
            hardware.system = *system.unwrap_or_default();
        }
        if hardware.compute.processors.is_empty() && !is_default(&cpu) {
            hardware.compute.processors.push(cpu.into());
        }
    }
}

impl ServerSpec {
    /// Until the agent has reported, what was declared stands in for the inventory.
    fn fill_in_declared(&mut self) {
        if !self.serial_number.is_empty() && is_default(&*self.hardware) {
            self.serial_number
                .clone_into(&mut Arc::make_mut(&mut self.hardware).system.serial_number);
        }
        if !self.macs.is_empty() && self.hardware.network.interfaces.is_empty() {
            let nic = |mac: &String| Interface {
                mac: mac.clone(),
                ..Interface::default()
            };
            Arc::make_mut(&mut self.hardware).network.interfaces =
                self.macs.iter().map(nic).collect();
        }
    }
}

impl Server {
    /// Whether it was declared without a UUID, and its machine has yet to register.
    pub fn awaits_machine(&self) -> bool {
        let hardware = &self.spec.hardware;
        hardware.firmware.is_empty()
            && hardware.system.uuid.is_empty()
            && Uuid::parse(self.name()).is_none()
    }

    /// For comparing with one that a person has typed.
    pub fn lower_case_serial(&self) -> String {
        self.spec
            .hardware
            .system
            .serial_number
            .trim()
            .to_lowercase()
    }

    pub fn disks(&self) -> &[Disk] {
        &self.spec.hardware.storage.devices
    }

    pub fn macs(&self) -> impl Iterator<Item = Mac> + '_ {
        macs_of(&self.spec.hardware)
    }

    /// The SMBIOS UUID in its inventory.
    pub fn uuid(&self) -> Option<Uuid> {
        Uuid::parse(&self.spec.hardware.system.uuid)
    }

    pub fn has_power_driver(&self) -> bool {
        let spec = &self.spec;
        spec.bmc.is_some()
            || spec.redfish.is_some()
            || spec.wake_on_lan.is_some()
            || spec.management_api.is_some()
            || self.placement().is_some()
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LegacyCpu {
    pub manufacturer: String,
    /// The processor's product name.
    pub version: String,
}

impl From<LegacyCpu> for Processor {
    fn from(cpu: LegacyCpu) -> Self {
        Self {
            manufacturer: cpu.manufacturer,
            product_name: cpu.version,
            ..Self::default()
        }
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bmc {
    /// The BMC's address or host name.
    #[serde_with(skip_apply)]
    pub endpoint: String,
    /// 623 by default.
    pub port: u32,
    pub user: String,
    pub user_from: Option<CredentialSource>,
    /// The password in the clear. Prefer `passFrom`.
    #[schemars(with = "String")]
    pub pass: super::Sensitive,
    pub pass_from: Option<CredentialSource>,
    /// Accepted for Sidero's sake. IPMI 2.0 (`lanplus`) is always used.
    pub interface: String,
    /// Pins the cipher suite to 3 or 17. By default the stronger one that works is used.
    #[schemars(extend("enum" = [3, 17]))]
    pub cipher_suite: Option<u8>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redfish {
    /// The BMC's URL, such as `https://192.0.2.7`. Where it manages several systems, the URL of
    /// this one.
    #[serde_with(skip_apply)]
    pub endpoint: String,
    pub user_from: Option<CredentialSource>,
    pub pass_from: Option<CredentialSource>,
    /// PEM certificates that the BMC's certificate is checked against.
    pub ca_bundle: String,
    /// Trusts any certificate.
    pub insecure_skip_verify: bool,
    /// Also allows RSA key exchange, DHE and CBC ciphers, for a BMC that has no others.
    #[serde(rename = "legacyTLS")]
    pub legacy_tls: bool,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WakeOnLan {
    /// The NIC to wake. By default, each NIC in the inventory.
    pub mac: String,
    /// Where to send the packet, as `ADDRESS` or `ADDRESS:PORT`. By default, a broadcast to port 9
    /// on the boot interface.
    pub address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagementApi {
    /// `host:port`.
    pub endpoint: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CredentialSource {
    pub secret_key_ref: Option<SecretKeyRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretKeyRef {
    pub namespace: String,
    pub name: String,
    pub key: String,
}

/// Derived from the Server's record and from what is observed. Losing it loses nothing.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    pub phase: Option<Phase>,
    /// One word for tables: the phase, or else `Unaccepted`, `Stalled`, `Cordoned`, `Outdated` or `Deleting`.
    pub state: String,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub machine: MachineSummary,
    /// The node's, or else the one that the agent found.
    pub hostname: String,
    /// The ServerSet replica or the MetalMachine that has it.
    pub claim: String,
    /// The classes that it matches, apart from `any`.
    pub classes: String,
    pub install_disk: String,
    /// What the machine is doing or waiting for.
    pub message: String,
    /// The number to put in the `ironwake.dev/action` annotation. Each action advances it.
    pub cycle: u64,
    /// Counts changes to the record, so that an old copy of it is recognised.
    pub record_revision: u64,
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub in_use: bool,
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub is_clean: bool,
    /// `on`, `off` or `unknown`.
    pub power: String,
    /// `spec.bmc.endpoint` without credentials and query.
    pub bmc_endpoint: String,
    /// A digest of the key by which the machine's TPM proves it.
    pub tpm_key: String,
    /// Names the change of hardware that the condition `HardwareChanged` describes. To take it, put
    /// this in the `ironwake.dev/accept-hardware` annotation.
    pub hardware_change: String,
    /// How far a running wipe has come.
    pub wipe_percent: Option<u8>,
    /// Disks that no wipe or install will touch.
    pub protected_disks: Vec<String>,
    /// Disks that a wipe leaves alone for another reason, with that reason.
    pub skipped_disks: Vec<String>,
    pub addresses: Vec<Address>,
    pub conditions: Vec<Condition>,
}

/// What tells a machine from its neighbours.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineSummary {
    /// Its vendor and model, shortened for tables.
    pub model: String,
    /// Its serial number, or the MAC if it has none. A long one is shortened.
    pub serial: String,
    /// Of the NIC that netboots, or else of the first.
    pub mac: String,
    /// Such as `1x480GB+4x8TB`.
    pub disks: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub r#type: String,
    pub address: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Discovered,
    Wiping,
    Available,
    Provisioning,
    Provisioned,
    Held,
    Failed,
}

impl Phase {
    pub const ALL: [Self; 7] = [
        Self::Discovered,
        Self::Wiping,
        Self::Available,
        Self::Provisioning,
        Self::Provisioned,
        Self::Held,
        Self::Failed,
    ];
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}
