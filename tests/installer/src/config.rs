//! Finds the install disk that a machine config names.

use std::collections::BTreeMap;

use ironwake_agent::wire::Disk;
use serde::Deserialize;

use crate::Result;

#[derive(Deserialize)]
struct Document {
    machine: Option<Machine>,
}

#[derive(Deserialize)]
struct Machine {
    install: Option<Install>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Install {
    #[serde(default)]
    disk: String,
    disk_selector: Option<Selector>,
}

type Selector = BTreeMap<String, String>;

/// As in Talos, `diskSelector` outranks `disk`, with no falling back if it matches nothing.
pub fn install_disk<'a>(config: &str, disks: &'a [Disk]) -> Result<&'a Disk> {
    let documents: Vec<Document> = serde_saphyr::from_multiple(config)?;
    let install = (documents.into_iter())
        .find_map(|document| document.machine?.install)
        .filter(|install| install.disk_selector.is_some() || !install.disk.is_empty())
        .ok_or("an install disk is required")?;
    let Some(selector) = install.disk_selector else {
        let named = disks.iter().find(|disk| disk.device_name == install.disk);
        return Ok(named.ok_or_else(|| format!("{} does not exist", install.disk))?);
    };
    let mut matching = Vec::new();
    for disk in disks.iter().filter(|disk| disk.read_only != Some(true)) {
        if matches(&selector, disk)? {
            matching.push(disk);
        }
    }
    let first = matching.into_iter().min_by_key(|disk| &disk.device_name);
    Ok(first.ok_or_else(|| format!("no disk matches {selector:?}"))?)
}

fn matches(selector: &Selector, disk: &Disk) -> Result<bool> {
    let mut all = true;
    for (field, pattern) in selector {
        let value = match field.as_str() {
            "model" => &disk.product_name,
            "serial" => &disk.serial_number,
            "wwid" => &disk.wwid,
            "uuid" => &disk.uuid,
            "busPath" => &disk.bus_path,
            _ => return Err(format!("the stand-in cannot select a disk by {field}").into()),
        };
        all &= glob(pattern, value);
    }
    Ok(all)
}

/// Matches the whole text, with `*` as the only wildcard.
fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).any(|at| text.get(at..).is_some_and(|tail| glob(rest, tail)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_disk_is_chosen_as_talos_chooses() {
        let disks = [("/dev/sdb", "AB2"), ("/dev/sda", "AB1")].map(|(name, serial)| Disk {
            device_name: name.into(),
            serial_number: serial.into(),
            ..Disk::default()
        });
        for (install, expected) in [
            ("{disk: /dev/sdb}", "/dev/sdb"),
            ("{disk: /dev/sda, diskSelector: {serial: AB2}}", "/dev/sdb"),
            ("{disk: /dev/sdb, diskSelector: {}}", "/dev/sda"),
            ("{diskSelector: {serial: 'A*2'}}", "/dev/sdb"),
            (
                "{disk: /dev/sda, diskSelector: {serial: ab1}}",
                r#"no disk matches {"serial": "ab1"}"#,
            ),
            (
                "{diskSelector: {type: ssd}}",
                "the stand-in cannot select a disk by type",
            ),
            ("{disk: /dev/vda}", "/dev/vda does not exist"),
            ("{wipe: false}", "an install disk is required"),
        ] {
            let config = format!("kind: Other\n---\nmachine:\n  install: {install}\n");
            let outcome = install_disk(&config, &disks)
                .map_or_else(|error| error.to_string(), |disk| disk.device_name.clone());
            assert_eq!(outcome, expected, "{install}");
        }
    }
}
