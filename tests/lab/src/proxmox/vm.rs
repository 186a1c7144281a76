//! A VM, as the cluster's file system holds it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::options::{self, main_property, property};
use super::refusal::{Refusal, Result};
use super::request::split_list;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vm {
    pub id: u32,
    pub node: String,
    pub running: bool,
    /// How often a QEMU process has been started for it.
    pub starts: u32,
    pub pool: Option<String>,
    /// Whether the HA manager decides its power.
    pub ha: bool,
    /// What is in force.
    pub config: BTreeMap<String, String>,
    /// What the next start applies. `delete` lists the options that it removes.
    pub pending: BTreeMap<String, String>,
}

impl Vm {
    /// In lower case.
    pub fn uuid(&self) -> Option<String> {
        property(self.option("smbios1"), "uuid").map(str::to_lowercase)
    }

    /// That of `net0`, in lower case.
    pub fn mac(&self) -> Option<String> {
        options::nic(self.option("net0")).map(|(_, mac)| mac.to_lowercase())
    }

    /// Whether its firmware tries the network before any disk, with the config that is in force.
    pub fn netboots(&self) -> bool {
        let first = self.boot_order().into_iter().next();
        self.has_network_stack() && first.is_some_and(|device| options::is_nic(&device))
    }

    /// The volumes that are attached or unused, by option.
    pub fn volumes(&self) -> BTreeMap<&str, &str> {
        (self.config.iter())
            .filter(|(name, _)| options::is_drive(name) || options::is_unused(name))
            .filter(|(_, value)| property(value, "media") != Some("cdrom"))
            .map(|(name, value)| (name.as_str(), main_property(value, "file")))
            .collect()
    }

    /// Empty if it is not set.
    pub(super) fn option(&self, name: &str) -> &str {
        self.config.get(name).map_or("", String::as_str)
    }

    pub(super) fn is_uefi(&self) -> bool {
        self.option("bios") == "ovmf"
    }

    /// OVMF turns its network stack off unless it has a source of randomness.
    pub(super) fn has_network_stack(&self) -> bool {
        !self.is_uefi()
            || self.config.contains_key("rng0")
            || main_property(self.option("cpu"), "cputype") == "host"
    }

    pub(super) fn boot_order(&self) -> Vec<String> {
        let boot = self.option("boot");
        if let Some(order) = property(boot, "order") {
            return split_list(order).map(str::to_owned).collect();
        }
        let letters = Some(main_property(boot, "legacy")).filter(|it| !it.is_empty());
        (letters.unwrap_or("cdn").chars())
            .filter_map(|letter| match letter {
                'c' => self.config.get("bootdisk").cloned(),
                'n' => self.config.keys().find(|it| options::is_nic(it)).cloned(),
                _ => None,
            })
            .collect()
    }

    /// The first disk, then the first NIC.
    pub(super) fn default_boot_order(&self) -> String {
        let volumes = self.volumes();
        let disk = ["ide", "scsi", "virtio", "sata"]
            .into_iter()
            .find_map(|bus| volumes.keys().copied().find(|name| name.starts_with(bus)));
        let nic = self.config.keys().find(|name| options::is_nic(name));
        let devices = Vec::from_iter(disk.into_iter().chain(nic.map(String::as_str)));
        format!("order={}", devices.join(";"))
    }

    pub(super) fn pending_deletes(&self) -> Vec<String> {
        let list = self.pending.get("delete").map_or("", String::as_str);
        split_list(list).map(str::to_owned).collect()
    }

    pub(super) fn set_pending_deletes(&mut self, names: &[String]) {
        match names {
            [] => self.pending.remove("delete"),
            _ => self.pending.insert("delete".into(), names.join(",")),
        };
    }

    pub(super) fn mebibytes(&self) -> u64 {
        (main_property(self.option("memory"), "current").parse()).unwrap_or(512)
    }

    pub(super) fn cpus(&self) -> u32 {
        let count = |name| self.option(name).parse::<u32>().unwrap_or(1);
        count("cores") * count("sockets")
    }

    pub(super) fn status(&self) -> &'static str {
        match self.running {
            true => "running",
            false => "stopped",
        }
    }

    /// As long as the SHA-1 of the file, and as sure to change with it.
    pub(super) fn digest(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.config, &self.pending).hash(&mut hasher);
        format!("{:040x}", hasher.finish())
    }

    pub(super) fn check_lock(&self) -> Result<()> {
        match self.option("lock") {
            "" => Ok(()),
            lock => Err(Refusal::failed(format!("VM is locked ({lock})"))),
        }
    }

    pub(super) fn check_protection(&self, refused: &str) -> Result<()> {
        match self.option("protection") {
            "1" => Err(Refusal::failed(format!(
                "{refused} - protection mode enabled"
            ))),
            _ => Ok(()),
        }
    }
}
