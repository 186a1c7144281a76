//! Finds the install disk that a machine config names.

use ironwake_wire::Disk;
use serde_json::{Map, Value};

use crate::Result;
use crate::config::Config;

type Selector = Map<String, Value>;

/// As in Talos, `diskSelector` outranks `disk`, with no falling back if it matches nothing.
pub fn install_disk<'a>(config: &Config, disks: &'a [Disk]) -> Result<&'a Disk> {
    let selector = config.field("/machine/install/diskSelector");
    let Some(selector) = selector.and_then(Value::as_object) else {
        let device = config
            .text("/machine/install/disk")
            .filter(|it| !it.is_empty());
        let device = device.ok_or("an install disk is required")?;
        let named = disks.iter().find(|disk| disk.device_name == device);
        return Ok(named.ok_or_else(|| format!("{device} does not exist"))?);
    };
    let mut matching = Vec::new();
    for disk in disks.iter().filter(|disk| disk.read_only != Some(true)) {
        if matches(selector, disk)? {
            matching.push(disk);
        }
    }
    let first = matching.into_iter().min_by_key(|disk| &disk.device_name);
    Ok(first.ok_or_else(|| format!("no disk matches {}", Value::from(selector.clone())))?)
}

fn matches(selector: &Selector, disk: &Disk) -> Result<bool> {
    let mut all = true;
    for (field, pattern) in selector {
        let pattern = pattern.as_str().unwrap_or_default();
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
                r#"no disk matches {"serial":"ab1"}"#,
            ),
            (
                "{diskSelector: {type: ssd}}",
                "the stand-in cannot select a disk by type",
            ),
            ("{disk: /dev/vda}", "/dev/vda does not exist"),
            ("{wipe: false}", "an install disk is required"),
        ] {
            let config = format!("kind: Other\n---\nmachine:\n  install: {install}\n");
            let outcome = install_disk(&Config::parse(config).unwrap(), &disks)
                .map_or_else(|error| error.to_string(), |disk| disk.device_name.clone());
            assert_eq!(outcome, expected, "{install}");
        }
    }
}
