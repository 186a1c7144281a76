//! The options of a VM's config: which exist, what they take, and who may set them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::random_hex;
use super::refusal::{Refusal, Result};
use super::request::{self, Params, split_list};

const NIC_MODELS: [&str; 5] = ["virtio", "e1000", "e1000e", "rtl8139", "vmxnet3"];
const DRIVE_KEYS: &str = "file aio backup cache detect_zeroes discard format media replicate ro \
                          serial shared size";
const CPU_MODELS: &str = "host max kvm64 qemu64 x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4 \
                          Broadwell Cascadelake-Server EPYC EPYC-Milan EPYC-Rome Haswell \
                          Icelake-Server Nehalem Skylake-Server";

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Flag,
    Number,
    OneOf(&'static str),
    /// `key=value,…`. A bare value belongs to the first key.
    Properties(&'static str),
    Drive,
    Nic,
}

/// Its shape, and the privilege that it takes. With none, only `root@pam` may set it.
fn describe(name: &str) -> Option<(Shape, Option<&'static str>)> {
    use Shape::*;
    let [cpu, memory, hardware, general, disk, network] = [
        "VM.Config.CPU",
        "VM.Config.Memory",
        "VM.Config.HWType",
        "VM.Config.Options",
        "VM.Config.Disk",
        "VM.Config.Network",
    ]
    .map(Some);
    let controllers = "lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi";
    let smbios = "uuid base64 family manufacturer product serial sku version";
    Some(match (name, slot(name)) {
        ("cores" | "sockets" | "vcpus" | "cpuunits", _) => (Number, cpu),
        ("cpu", _) => (Properties("cputype flags hidden phys-bits"), cpu),
        ("numa", _) => (Flag, cpu),
        ("memory", _) => (Properties("current"), memory),
        ("balloon", _) => (Number, memory),
        ("machine", _) => (Properties("type viommu"), hardware),
        ("scsihw", _) => (OneOf(controllers), hardware),
        ("smbios1", _) => (Properties(smbios), hardware),
        ("rng0", _) => (Properties("source max_bytes period"), hardware),
        ("acpi" | "kvm" | "tablet", _) => (Flag, hardware),
        ("hotplug" | "vga", _) => (Text, hardware),
        (_, Some(("serial", 0..=3))) => (OneOf("socket"), hardware),
        ("name" | "description" | "tags", _) => (Text, general),
        ("agent", _) => (Properties("enabled fstrim_cloned_disks type"), general),
        ("bios", _) => (OneOf("seabios ovmf"), general),
        ("ostype", _) => (OneOf("other l24 l26 solaris win10 win11"), general),
        ("onboot" | "protection" | "reboot" | "template", _) => (Flag, general),
        ("boot", _) => (Properties("legacy order"), disk),
        ("bootdisk", _) | (_, Some(("unused", 0..=255))) => (Text, disk),
        (_, Some(("net", 0..=31))) => (Nic, network),
        _ if is_drive(name) => (Drive, disk),
        ("args" | "hookscript" | "lock" | "vmgenid", _) => (Text, None),
        _ => return None,
    })
}

/// `scsi1` is `("scsi", 1)`.
pub fn slot(name: &str) -> Option<(&str, u8)> {
    let (bus, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    Some((bus, number.parse().ok()?))
}

pub fn is_drive(name: &str) -> bool {
    matches!(
        slot(name),
        Some(
            ("scsi", 0..=30)
                | ("virtio", 0..=15)
                | ("sata", 0..=5)
                | ("ide", 0..=3)
                | ("efidisk" | "tpmstate", 0)
        )
    )
}

pub fn is_nic(name: &str) -> bool {
    matches!(slot(name), Some(("net", _)))
}

pub fn is_unused(name: &str) -> bool {
    matches!(slot(name), Some(("unused", _)))
}

pub fn exists(name: &str) -> bool {
    describe(name).is_some()
}

pub fn privilege(name: &str) -> Result<&'static str> {
    (describe(name).and_then(|(_, privilege)| privilege))
        .ok_or_else(|| Refusal::failed(format!("only root can set '{name}' config")))
}

/// Whether a running VM takes it at once. Everything else waits for the next start.
pub fn is_hot_pluggable(name: &str) -> bool {
    matches!(
        name,
        "description" | "name" | "onboot" | "protection" | "tags"
    ) || matches!(slot(name), Some(("scsi" | "virtio" | "net", _)))
}

/// As the API returns it. `memory` is text, since it became a property string.
pub fn to_json(name: &str, value: &str) -> Value {
    match (describe(name), value.parse::<u64>()) {
        (Some((Shape::Flag | Shape::Number, _)), Ok(number)) => json!(number),
        _ => json!(value),
    }
}

/// The value of `key` in `key=value,…`.
pub fn property<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    (text.split(',')).find_map(|part| part.strip_prefix(key)?.strip_prefix('='))
}

/// The value that may be written without its key, such as a drive's volume.
pub fn main_property<'a>(text: &'a str, key: &str) -> &'a str {
    let bare = text.split(',').find(|part| !part.contains('='));
    bare.or_else(|| property(text, key)).unwrap_or_default()
}

/// A NIC's model and MAC.
pub fn nic(text: &str) -> Option<(&'static str, &str)> {
    (NIC_MODELS.into_iter()).find_map(|model| Some((model, property(text, model)?)))
}

pub fn is_known_cpu(text: &str) -> bool {
    has(CPU_MODELS, main_property(text, "cputype"))
}

/// Checks each option, and writes it as Proxmox stores it.
pub fn normalize(params: &Params) -> Result<Params> {
    let mut options = Params::new();
    for (name, value) in params {
        let (shape, _) = describe(name).ok_or_else(|| Refusal::unknown_parameter(name))?;
        let invalid = |why| Refusal::parameter(name, format!("invalid format - {why}"));
        match shape {
            // A name without a value counts as absent.
            _ if value.is_empty() => continue,
            Shape::Flag => drop(request::flag(params, name)?),
            Shape::Number => drop(request::number(params, name)?),
            _ => check(name, shape, value).map_err(invalid)?,
        }
        let stored = match name.as_str() {
            "description" => value.trim_end().to_owned(),
            "tags" => {
                let tags: BTreeSet<_> = split_list(value).map(str::to_lowercase).collect();
                Vec::from_iter(tags).join(";")
            }
            _ if is_nic(name) => with_mac(value),
            _ => value.clone(),
        };
        options.insert(name.clone(), stored);
    }
    Ok(options)
}

fn check(name: &str, shape: Shape, value: &str) -> Result<(), String> {
    let keys = match shape {
        Shape::OneOf(values) if !has(values, value) => {
            return Err(format!("'{value}' is not in the enumeration '{values}'"));
        }
        Shape::Properties(keys) => Some(keys.to_owned()),
        Shape::Nic => Some(format!(
            "model {} bridge firewall link_down macaddr mtu queues rate tag trunks",
            NIC_MODELS.join(" ")
        )),
        Shape::Drive => Some(match slot(name).unwrap_or_default().0 {
            "efidisk" => "file efitype format pre-enrolled-keys size".into(),
            "tpmstate" => "file size version".into(),
            "scsi" => format!("{DRIVE_KEYS} iothread product queues ssd vendor wwn"),
            "virtio" => format!("{DRIVE_KEYS} iothread"),
            _ => format!("{DRIVE_KEYS} model ssd wwn"),
        }),
        _ => None,
    };
    if let Some(keys) = keys {
        let first = keys.split(' ').next().unwrap_or_default();
        let mut seen = BTreeSet::new();
        for part in value.split(',') {
            let (key, value) = part.split_once('=').unwrap_or((first, part));
            if !has(&keys, key) {
                return Err(format!("{key}: property is not defined in schema"));
            } else if !seen.insert(key) {
                return Err(format!("duplicate key in comma-separated list: {key}"));
            } else if !is_valid_property(name, key, value) {
                return Err(format!("{key}: '{value}' is not valid"));
            }
        }
    }
    let is_word = |text: &str, inner: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && (text.chars()).all(|c| c.is_ascii_alphanumeric() || inner.contains(c))
    };
    let is_label = |label: &str| is_word(label, "-") && !label.ends_with('-');
    match name {
        "name" if !value.split('.').all(is_label) => {
            Err("value does not look like a valid DNS name".into())
        }
        "tags" if !split_list(value).all(|tag| is_word(tag, "_-+.")) => {
            Err("invalid characters in tag".into())
        }
        "description" if value.len() > 8192 => Err("value may only be 8192 characters long".into()),
        _ => Ok(()),
    }
}

fn is_valid_property(option: &str, key: &str, value: &str) -> bool {
    let is_hex = |groups: &[usize], separator: char| {
        value
            .split(separator)
            .map(str::len)
            .eq(groups.iter().copied())
            && (value.chars()).all(|c| c.is_ascii_hexdigit() || c == separator)
    };
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    match (option, key) {
        ("smbios1", "uuid") => is_hex(&[8, 4, 4, 4, 12], '-'),
        ("smbios1", _) => !value.is_empty() && value.chars().all(is_base64),
        ("boot", "legacy") => {
            (1..=4).contains(&value.len()) && value.chars().all(|c| "acdn".contains(c))
        }
        ("boot", "order") => split_list(value).all(|device| is_drive(device) || is_nic(device)),
        ("memory", _) => value.parse().is_ok_and(|mebibytes: u64| mebibytes >= 16),
        ("machine", "type") => has("pc q35", value) || value.starts_with("pc-"),
        ("rng0", "source") => has("/dev/urandom /dev/random /dev/hwrng", value),
        (_, "efitype") => has("2m 4m", value),
        (_, "version") => has("v1.2 v2.0", value),
        (_, "discard") => has("ignore on", value),
        (_, "serial") => {
            (1..=60).contains(&value.len())
                && (value.chars()).all(|c| c.is_ascii_alphanumeric() || "-%_.!~*'()".contains(c))
        }
        (_, "tag") => value
            .parse()
            .is_ok_and(|tag: u16| (1..=4094).contains(&tag)),
        (_, "model") if is_nic(option) => NIC_MODELS.contains(&value),
        _ if key == "macaddr" || NIC_MODELS.contains(&key) => {
            let is_unicast = |first| u8::from_str_radix(first, 16).is_ok_and(|it| it & 1 == 0);
            is_hex(&[2; 6], ':') && is_unicast(&value[..2])
        }
        _ => !value.is_empty(),
    }
}

fn with_mac(value: &str) -> String {
    let generated = format!("BC:24:11:{}", [2; 3].map(random_hex).join(":"));
    let (model, mac) = nic(value).unwrap_or_else(|| {
        let mac = property(value, "macaddr").unwrap_or(&generated);
        let model = main_property(value, "model");
        let known = NIC_MODELS.into_iter().find(|known| *known == model);
        (known.unwrap_or("virtio"), mac)
    });
    let rest = value.split(',').filter(|part| {
        (part.split_once('=')).is_some_and(|(key, _)| key != model && !has("model macaddr", key))
    });
    join_properties(&format!("{model}={}", mac.to_uppercase()), rest)
}

/// Proxmox writes the main property first, and the rest in alphabetical order.
pub fn join_properties<'a>(first: &'a str, rest: impl Iterator<Item = &'a str>) -> String {
    let rest: BTreeSet<_> = rest.collect();
    Vec::from_iter([first].into_iter().chain(rest)).join(",")
}

fn has(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}
