//! The short texts of tables. Each is cut so that the default columns fit 120 characters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ironwake_api::{ANY_CLASS, Condition, Mac, MachineSummary, Phase, Server, format_bytes};
use ironwake_text::one_line;

use crate::diagnosis::Diagnosis;
use crate::{Host, World, labels};

const MODEL_WIDTH: usize = 20;
/// A MAC fits.
const SERIAL_WIDTH: usize = 17;
const CLASSES_WIDTH: usize = 20;
const MESSAGE_WIDTH: usize = 50;
const MOST_DISK_SIZES: usize = 4;

pub fn machine(server: &Server, boot_nic: Option<Mac>) -> MachineSummary {
    let hardware = &server.spec.hardware;
    let mac = (boot_nic.or(server.macs().next()))
        .map(|it| it.to_string())
        .unwrap_or_default();
    let serial = hardware.system.serial_number.trim();
    let [vendor, product] =
        labels::vendor_and_product(hardware).map(|it| it.map_or("", |text| text.trim()));
    let vendor = vendor.split([' ', ',']).next().unwrap_or_default();
    let model = format!("{vendor} {}", product.trim_start_matches(vendor).trim());
    MachineSummary {
        model: match model.trim() {
            // The model says more than its vendor.
            long if long.chars().count() > MODEL_WIDTH && !product.is_empty() => {
                cut(product, MODEL_WIDTH)
            }
            model => cut(model, MODEL_WIDTH),
        },
        serial: match labels::is_telling_serial(serial) {
            true => cut_start(serial, SERIAL_WIDTH),
            false => mac.clone(),
        },
        mac,
        disks: disks(server),
    }
}

fn disks(server: &Server) -> String {
    let mut counts: BTreeMap<u64, usize> = BTreeMap::new();
    (server.disks().iter()).for_each(|disk| *counts.entry(disk.size).or_default() += 1);
    let group =
        |(size, count): (&u64, &usize)| format!("{count}x{}", format_bytes(*size).replace(' ', ""));
    let more = (counts.len() > MOST_DISK_SIZES).then(|| "…".to_owned());
    Vec::from_iter(counts.iter().take(MOST_DISK_SIZES).map(group).chain(more)).join("+")
}

pub fn short_message(message: &str) -> String {
    cut(message, MESSAGE_WIDTH)
}

fn cut(text: &str, width: usize) -> String {
    let text = one_line(text);
    match text.chars().count() > width {
        true => text.chars().take(width - 1).chain(['…']).collect(),
        false => text,
    }
}

/// The serial numbers of one delivery differ at their ends.
fn cut_start(text: &str, width: usize) -> String {
    let reversed = String::from_iter(text.chars().rev());
    cut(&reversed, width).chars().rev().collect()
}

/// Kubernetes names a Node by the part before the first dot.
pub fn hostname(host: &Host) -> String {
    let of_node = host.binding.iter().map(|it| &it.spec.hostname);
    let name = of_node
        .chain([&host.server.spec.hostname])
        .find(|it| !it.is_empty());
    cut(
        name.and_then(|it| it.split('.').next()).unwrap_or_default(),
        63,
    )
}

pub fn matching_classes(world: World, server: &Server) -> String {
    let mut names = world.classes.matching(server);
    names.retain(|name| name != ANY_CLASS);
    names.join(",")
}

/// As many as fit, the strongest first, and the number of the rest.
pub fn applied_classes(layers: &[String]) -> String {
    let is_class = |name: &&String| !["claim", "server", "assignment"].contains(&name.as_str());
    let names = Vec::from_iter(layers.iter().rev().filter(is_class).map(String::as_str));
    let with = |shown: usize| match names.len() - shown {
        0 => names.join(","),
        rest => format!("{}+{rest}", names[..shown].join(",")),
    };
    let fitting = (1..=names.len())
        .map(with)
        .filter(|text| text.len() <= CLASSES_WIDTH);
    let longest = fitting.min_by_key(|text| Reverse(text.len()));
    longest.unwrap_or_else(|| cut(&names.join(","), CLASSES_WIDTH))
}

pub fn server_state(host: &Host, conditions: &[Condition]) -> String {
    let of_binding = host
        .binding
        .as_ref()
        .map_or(&[][..], |it| &it.status.conditions);
    match host.phase() {
        _ if host.server.metadata.is_deleting() => "Deleting",
        Phase::Held | Phase::Failed => return host.phase().to_string(),
        _ if !host.is_accepted() => "Unaccepted",
        _ if Diagnosis::among(conditions).is_some() => "Stalled",
        Phase::Available if host.server.spec.cordoned => "Cordoned",
        Phase::Provisioned if is_current(of_binding) == Some(false) => "Outdated",
        phase => return phase.to_string(),
    }
    .to_owned()
}

pub fn binding_state(host: &Host, conditions: &[Condition]) -> String {
    match (host.phase(), is_current(conditions)) {
        (Phase::Provisioned, Some(true)) => "Current".to_owned(),
        (Phase::Provisioned, Some(false)) => "Outdated".to_owned(),
        (phase, _) => phase.to_string(),
    }
}

fn is_current(conditions: &[Condition]) -> Option<bool> {
    (conditions.iter().find(|it| it.r#type == "ConfigUpToDate")).map(Condition::holds)
}

#[cfg(test)]
mod tests {
    use ironwake_api::Resource;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_machine_is_told_by_its_model_and_its_serial_or_mac() {
        let (mac, oem) = ("52:54:00:00:00:01", "To Be Filled By O.E.M.");
        for (vendor, product, serial, expected) in [
            (
                "Dell Inc.",
                "PowerEdge R640",
                "7X2K9M3",
                "Dell PowerEdge R640|7X2K9M3",
            ),
            (
                "HPE",
                "ProLiant DL360 Gen10",
                "",
                "ProLiant DL360 Gen10|52:54:00:00:00:01",
            ),
            (
                "QEMU",
                "Standard PC (Q35 + ICH9, 2009)",
                "VMware-56 4d 11 22 33 44",
                "Standard PC (Q35 + …|…6 4d 11 22 33 44",
            ),
            (oem, oem, oem, "|52:54:00:00:00:01"),
        ] {
            let hardware = json!({
                "system": {"manufacturer": vendor, "productName": product, "serialNumber": serial},
                "network": {"interfaces": [{"mac": mac}]},
            });
            let server =
                Server::from_json(&json!({"metadata": {}, "spec": {"hardware": hardware}}));
            let found = machine(&server.unwrap(), None);
            assert_eq!(format!("{}|{}", found.model, found.serial), expected);
        }
    }

    #[test]
    fn classes_that_do_not_fit_are_counted() {
        let of = |layers: &str| {
            applied_classes(&Vec::from_iter(
                layers.split_whitespace().map(str::to_owned),
            ))
        };
        assert_eq!(
            of("claim workers thinkcentre assignment"),
            "thinkcentre,workers"
        );
        assert_eq!(of("site control-plane thinkcentre"), "thinkcentre+2");
        assert_eq!(of(""), "");
    }
}
