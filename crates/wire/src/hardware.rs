//! A machine's inventory. It is also `spec.hardware` of a Server, so field names are Sidero's and
//! doc comments become descriptions in the CRDs.

use serde::{Deserialize, Serialize};

use super::is_default;

/// What the agent found in a machine.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Hardware {
    /// `amd64` or `arm64`.
    pub architecture: String,
    /// How the machine booted: `bios` or `uefi`.
    pub firmware: String,
    pub system: System,
    pub compute: Compute,
    pub memory: Memory,
    pub storage: Storage,
    pub network: Network,
    pub board: Board,
    /// Without bridges, the chipset's own functions and SR-IOV virtual functions.
    pub pci_devices: Vec<PciDevice>,
    /// The display controllers among `pciDevices`, without those of BMCs and emulators.
    pub gpus: Vec<PciDevice>,
    pub chassis: Chassis,
    pub bios: Bios,
    pub tpm: Tpm,
    /// Whether the firmware enforces Secure Boot.
    pub secure_boot: bool,
    /// Whether the machine is a hypervisor's guest.
    pub r#virtual: bool,
}

/// The SMBIOS chassis information.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Chassis {
    pub manufacturer: String,
    /// Such as `Rack Mount Chassis`, `Blade` or `Mini PC`.
    pub r#type: String,
    pub version: String,
    pub serial_number: String,
    pub asset_tag: String,
}

/// The SMBIOS information on the firmware, BIOS or UEFI.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Bios {
    pub vendor: String,
    pub version: String,
    /// As the firmware writes it, usually `MM/DD/YYYY`.
    pub release_date: String,
}

/// The Trusted Platform Module. Absent if there is none, or the firmware has turned it off.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Tpm {
    /// `1.2` or `2.0`.
    pub version: String,
}

/// The SMBIOS baseboard information.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Board {
    pub manufacturer: String,
    pub product_name: String,
    pub version: String,
    pub serial_number: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PciDevice {
    /// Such as `0000:3b:00.0`.
    pub address: String,
    /// Class and subclass as four hexadecimal digits, such as `0302`.
    pub class: String,
    /// The name of a well-known vendor, such as `NVIDIA`, `AMD` or `Intel`.
    pub vendor: String,
    /// Four hexadecimal digits, such as `10de`.
    pub vendor_id: String,
    /// Four hexadecimal digits.
    pub device_id: String,
}

/// The SMBIOS system information.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct System {
    pub uuid: String,
    pub manufacturer: String,
    pub product_name: String,
    pub version: String,
    pub serial_number: String,
    pub sku_number: String,
    pub family: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Compute {
    pub total_core_count: u32,
    pub total_thread_count: u32,
    pub processor_count: u32,
    pub processors: Vec<Processor>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Processor {
    pub manufacturer: String,
    pub product_name: String,
    pub serial_number: String,
    /// In MHz.
    pub speed: u32,
    pub core_count: u32,
    pub thread_count: u32,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    /// Whole GiB, rounded down, written as `16 GB`.
    pub total_size: String,
    pub module_count: u32,
    pub modules: Vec<MemoryModule>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MemoryModule {
    pub manufacturer: String,
    pub product_name: String,
    pub serial_number: String,
    pub r#type: String,
    /// In MiB.
    pub size: u32,
    /// In MT/s.
    pub speed: u32,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// Whole GiB, rounded down, written as `16 GB`.
    pub total_size: String,
    pub device_count: u32,
    pub devices: Vec<Disk>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    /// Such as `/dev/sda`. It can change from one boot to the next.
    pub device_name: String,
    /// `SSD`, `HDD`, `NVMe`, `SD` or `Unknown`.
    pub r#type: String,
    /// In bytes.
    pub size: u64,
    /// The disk's model.
    pub product_name: String,
    pub serial_number: String,
    pub name: String,
    pub uuid: String,
    pub wwid: String,
    /// Such as `nvme`, `sata`, `sas`, `virtio`, `mmc`, `usb`, `iscsi`, `fc` or `nvmeof`.
    pub transport: String,
    /// Where the disk is attached, as Talos writes it.
    pub bus_path: String,
    pub read_only: Option<bool>,
    pub removable: Option<bool>,
}

impl Disk {
    /// The serial that a `diskSelector` can match. Talos reads none from a SATA or SCSI disk.
    pub fn serial_for_talos(&self) -> &str {
        if self.device_name.starts_with("/dev/sd") {
            return "";
        }
        &self.serial_number
    }

    /// Why this disk is neither wiped nor chosen for an install unless it is asked for.
    pub fn skip_reason(&self) -> Option<&'static str> {
        match self.transport.to_ascii_lowercase().as_str() {
            "usb" => Some("USB"),
            "iscsi" | "fc" | "nvmeof" => Some("a network disk"),
            _ if self.read_only == Some(true) => Some("read-only"),
            _ if self.removable == Some(true) => Some("removable"),
            _ => None,
        }
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Network {
    pub interface_count: u32,
    pub interfaces: Vec<Interface>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    pub index: u32,
    pub name: String,
    /// Such as `up|broadcast|multicast`.
    pub flags: String,
    pub mtu: u32,
    pub mac: String,
    /// The kernel's driver, such as `ixgbe` or `mlx5_core`.
    pub driver: String,
    /// The PCI address, such as `0000:3b:00.1`.
    pub bus_path: String,
    /// Each with its prefix length.
    pub addresses: Vec<String>,
}
