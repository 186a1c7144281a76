//! Picks disks from an inventory: by a rule, or by default.

use std::cmp::Ordering;

use ironwake_api::{Disk, DiskRule, Prefer, Quantity, format_bytes};
use ironwake_wire::bus_path_pattern;

use super::Problem;
use super::pattern::{fits, same_text};

const TYPES: [&str; 5] = ["SSD", "HDD", "NVMe", "SD", "Unknown"];

/// Talos needs this much, and a smaller disk is usually a cache or a boot stick.
pub const SMALLEST_DEFAULT: u64 = 10_000_000_000;

/// What is wrong with the rule at `field`.
pub fn problems(rule: &DiskRule, field: &str) -> Vec<Problem> {
    let mut found = Vec::new();
    let mut report =
        |name: &str, message| found.push(Problem::new(format!("{field}.{name}"), message));
    if !rule.r#type.is_empty() && !is_known_type(&rule.r#type) {
        let types = TYPES.join(", ");
        report("type", format!("{:?} is not one of {types}", rule.r#type));
    }
    for (name, size) in [("minSize", &rule.min_size), ("maxSize", &rule.max_size)] {
        if let Some(size) = size.as_ref().filter(|size| size.amount().is_none()) {
            report(
                name,
                format!("\"{size}\" is not a size such as 100GB or 64Gi"),
            );
        }
    }
    if is_inverted(rule) {
        report(
            "minSize",
            "is above maxSize, so no disk can match".to_owned(),
        );
    }
    found
}

fn is_known_type(pattern: &str) -> bool {
    TYPES.iter().any(|known| fits(pattern, known))
}

fn bytes(size: &Option<Quantity>) -> Option<u64> {
    size.as_ref()?.amount()
}

fn is_inverted(rule: &DiskRule) -> bool {
    (bytes(&rule.min_size).zip(bytes(&rule.max_size))).is_some_and(|(min, max)| min > max)
}

/// A field that [`problems`] reports holds for every disk, so that a mistyped `protect` rule
/// protects too much rather than nothing. Such a rule is never used for an install.
pub fn matches(rule: &DiskRule, disk: &Disk) -> bool {
    let text = |pattern: &str, actual: &str| pattern.is_empty() || fits(pattern, actual);
    let sizes = bytes(&rule.min_size).unwrap_or(0)..=bytes(&rule.max_size).unwrap_or(u64::MAX);
    (text(&rule.r#type, type_of(disk)) || !is_known_type(&rule.r#type))
        && (sizes.contains(&disk.size) || is_inverted(rule))
        && text(&rule.transport, transport_of(disk))
        && text(&rule.model, &disk.product_name)
        && text(&rule.serial, &disk.serial_number)
        && text(&rule.wwid, &disk.wwid)
        // A path that was copied from an inventory has the host numbers of that one boot.
        && text(&bus_path_pattern(&rule.bus_path), &disk.bus_path)
}

fn type_of(disk: &Disk) -> &str {
    match disk.r#type.trim() {
        "" => "Unknown",
        reported => reported,
    }
}

/// Sidero's agent reported no transport, but some device names give it away.
pub fn transport_of(disk: &Disk) -> &str {
    [
        ("/dev/nvme", "nvme"),
        ("/dev/vd", "virtio"),
        ("/dev/mmcblk", "mmc"),
    ]
    .into_iter()
    .find(|(prefix, _)| disk.transport.is_empty() && disk.device_name.starts_with(prefix))
    .map_or(&disk.transport, |(_, transport)| transport)
}

/// Whether a rule asks for a disk or a kind of disk, and does not merely fail to exclude it.
fn names_its_disk(rule: &DiskRule) -> bool {
    let identifying = [
        &rule.transport,
        &rule.model,
        &rule.serial,
        &rule.wwid,
        &rule.bus_path,
    ];
    same_text(&rule.r#type, "SD")
        || (identifying.iter()).any(|pattern| pattern.chars().any(|c| !"* ".contains(c)))
}

/// The disks that a rule could install to, best first.
pub fn candidates<'a>(rule: &DiskRule, unprotected: &[&'a Disk]) -> Vec<&'a Disk> {
    let (mut found, unusual): (Vec<&Disk>, Vec<&Disk>) = (unprotected.iter().copied())
        .filter(|disk| matches(rule, disk))
        .partition(|disk| disk.skip_reason().is_none());
    if found.is_empty() && names_its_disk(rule) {
        found = unusual;
    }
    if found.len() > 1 && !rule.bus_path.is_empty() {
        // Where only host numbers tell disks apart, they count after all.
        found.retain(|disk| fits(&rule.bus_path, &disk.bus_path));
    }
    found.sort_by(|left, right| {
        let by_size = match rule.prefer {
            Some(Prefer::Largest) => right.size.cmp(&left.size),
            // A drive with no size is an empty slot, not the smallest disk.
            _ => (left.size == 0, left.size).cmp(&(right.size == 0, right.size)),
        };
        by_size.then_with(|| by_name(left, right))
    });
    found
}

/// The disk to install to when nothing names one. Large fast disks are there for data.
pub fn default_choice<'a>(unprotected: &[&'a Disk]) -> Option<&'a Disk> {
    let merit = |disk: &Disk| {
        let is_solid_state = ["NVMe", "SSD"].iter().any(|it| same_text(it, &disk.r#type));
        (!is_solid_state, disk.size)
    };
    (unprotected
        .iter()
        .copied()
        .filter(|disk| is_fit_by_default(disk)))
    .min_by(|left, right| (merit(left).cmp(&merit(right))).then_with(|| by_name(left, right)))
}

pub fn is_fit_by_default(disk: &Disk) -> bool {
    disk.skip_reason().is_none() && disk.size >= SMALLEST_DEFAULT
}

/// In the kernel's order, where `sdz` comes before `sdaa`.
fn by_name(left: &Disk, right: &Disk) -> Ordering {
    let (left, right) = (&left.device_name, &right.device_name);
    (left.len(), left).cmp(&(right.len(), right))
}

/// Such as `/dev/sda: 32 GB SSD, USB`. It has no serial number, so that like machines read alike.
pub fn describe(disk: &Disk, is_protected: bool) -> String {
    let mut text = format!("{}: {}", disk.device_name, format_bytes(disk.size));
    if !same_text(type_of(disk), "Unknown") {
        text += &format!(" {}", type_of(disk));
    }
    for note in disk
        .skip_reason()
        .into_iter()
        .chain(is_protected.then_some("protected"))
    {
        text += &format!(", {note}");
    }
    text
}
