use ironwake_wire::Disk;
use serde_json::json;

use super::*;
use crate::{Extent, Version};
use crate::{InstallTarget, Pick, Pin};

fn newest(more: &str) -> Config {
    config(&("machine: {type: worker}\n".to_owned() + &extra("KubeletConfig", "image: k") + more))
}

fn unattended(expression: &str) -> String {
    let provisioning = format!("provisioning: {{diskSelector: {{match: {expression:?}}}}}");
    extra(
        "UnattendedInstallConfig",
        &format!("installer: {{image: i}}, {provisioning}"),
    )
}

#[test]
fn a_pin_replaces_the_whole_selector() {
    let mut config = patched(WORKER, &["machine: {install: {diskSelector: {type: hdd}}}"]);
    config
        .set_install_disk("/dev/sdb", Some(Pin::Serial("0123".to_owned())))
        .unwrap();
    let install = &documents(&config)[0]["machine"]["install"];
    assert_eq!(install["disk"], "/dev/sdb");
    assert_eq!(install["diskSelector"], json!({"serial": "0123"}));

    config.set_install_disk("/dev/sdc", None).unwrap();
    assert_eq!(
        config.install_target(),
        InstallTarget::Device("/dev/sdc".to_owned())
    );
}

#[test]
fn talos_1_14_gets_an_install_document_and_no_old_sections() {
    let mut config = newest("");
    assert_eq!(config.install_target(), InstallTarget::Unnamed);
    config
        .set_install_disk("/dev/sdb", Some(Pin::BusPath("/pci/\"a\"".to_owned())))
        .unwrap();
    config.add_node_label("a", "b").unwrap();
    let documents = documents(&config);
    assert_eq!(documents[0], json!({"machine": {"type": "worker"}}));
    assert_eq!(documents[1]["extraArgs"], json!({"node-labels": "a=b"}));
    assert_eq!(
        documents[2]["provisioning"],
        json!({"diskSelector": {"match": r#"disk.bus_path == "/pci/\"a\"""#}, "wipe": false})
    );
}

#[test]
fn an_install_document_is_read_and_changed_in_place() {
    let mut config = newest(&unattended(r#"disk.dev_path == "/dev/sda""#));
    assert_eq!(
        config.install_target(),
        InstallTarget::Device("/dev/sda".to_owned())
    );
    config.set_install_disk("/dev/vda", None).unwrap();
    assert_eq!(
        config.install_target(),
        InstallTarget::Device("/dev/vda".to_owned())
    );
    assert_eq!(config.installer_image(), Some("i"));
    assert_eq!(
        shown(&config, "UnattendedInstallConfig.provisioning.wipe"),
        None
    );
}

#[test]
fn talos_1_14_keeps_an_old_install_section_that_a_patch_gave_it() {
    let mut config = newest("");
    apply(&mut config, "machine: {install: {image: i}}");
    config.set_install_disk("/dev/vda", None).unwrap();
    assert_eq!(shown(&config, "machine.install.disk").unwrap(), "/dev/vda");
    assert_eq!(documents(&config).len(), 2);
}

#[test]
fn old_sections_beside_their_successors_are_refused() {
    for (patch, section) in [
        ("machine: {install: {disk: /dev/sdb}}", "machine.install"),
        ("machine: {kubelet: {extraArgs: {v: 2}}}", "machine.kubelet"),
    ] {
        let mut config = newest(&unattended("disk.rotational"));
        apply(&mut config, patch);
        let faults = config.faults(Version::parse("v1.14.0"), Extent::Whole);
        let start = format!("{section} must not be present when");
        assert!(
            faults.iter().any(|it| it.to_string().starts_with(&start)),
            "{faults:?}"
        );
    }
}

#[test]
fn a_node_label_joins_those_that_are_there() {
    for (old, expected) in [
        ("null", "id=1"),
        ("'a=b,idx=2'", "a=b,idx=2,id=1"),
        ("'id=0,a=b'", "a=b,id=1"),
        ("[a=b, c=d]", "a=b,c=d,id=1"),
    ] {
        let patch = format!("machine: {{kubelet: {{extraArgs: {{node-labels: {old}}}}}}}");
        let mut config = patched(WORKER, &[&patch]);
        config.add_node_label("id", "1").unwrap();
        assert_eq!(
            shown(&config, "machine.kubelet.extraArgs.node-labels").unwrap(),
            expected
        );
    }
}

#[test]
fn data_disks_are_listed_with_their_fields() {
    let config = patched(WORKER, &["machine: {disks: [{}, {device: /dev/sdb}]}"]);
    let disks = config.other_disks();
    let named: Vec<_> = disks
        .iter()
        .map(|(field, it)| (field.as_str(), it.as_str()))
        .collect();
    assert_eq!(named, [("machine.disks[1].device", "/dev/sdb")]);
}

fn picked(config: &Config) -> String {
    let disks: Vec<Disk> = serde_json::from_value(json!([
        {"deviceName": "/dev/sdc", "type": "SSD", "size": 480_000_000_000_u64, "transport": "sata",
         "productName": "INTEL SSD", "wwid": "naa.5", "serialNumber": "S1", "busPath": "/pci/2"},
        {"deviceName": "/dev/sdb", "type": "HDD", "size": 4_000_000_000_000_u64, "transport": "sas",
         "busPath": "/pci/1"},
        {"deviceName": "/dev/nvme0n1", "type": "NVMe", "size": 1_u64 << 40, "transport": "nvme",
         "serialNumber": "0123", "busPath": "/pci/3"},
        {"deviceName": "/dev/mmcblk0", "type": "SD", "size": 1, "readOnly": true},
    ]))
    .unwrap();
    let InstallTarget::Selector(selector) = config.install_target() else {
        panic!("no selector");
    };
    match selector.pick(&disks) {
        Pick::Disk(disk) => disk.device_name.replace("/dev/", ""),
        other => format!("{other:?}"),
    }
}

#[test]
fn a_selector_takes_the_first_match_by_name() {
    for (selector, expected) in [
        ("{}", "nvme0n1"),
        ("{type: ssd}", "nvme0n1"),
        ("{type: ssd, size: '<= 500gb'}", "sdc"),
        ("{type: hdd}", "sdb"),
        ("{type: sd}", "Nothing"),
        ("{type: SSD}", "Nothing"),
        ("{size: 1TiB}", "nvme0n1"),
        ("{size: '>1TiB'}", "sdb"),
        ("{size: 1TB}", "Nothing"),
        ("{model: 'INTEL*'}", "sdc"),
        ("{model: 'intel*'}", "Nothing"),
        ("{serial: 0123}", "nvme0n1"),
        // Talos does not see the serial number of a SATA disk.
        ("{serial: S1}", "Nothing"),
        ("{busPath: '*/1'}", "sdb"),
        ("{modalias: 'scsi*'}", "Unknown"),
    ] {
        let patch = format!("machine: {{install: {{diskSelector: {selector}}}}}");
        assert_eq!(picked(&patched(WORKER, &[&patch])), expected, "{selector}");
    }
}

#[test]
fn an_expression_is_judged_only_if_all_of_it_is_understood() {
    for (expression, expected) in [
        (r#"disk.wwid == "naa.5""#, "sdc"),
        ("disk.size > 2u * TB && disk.rotational", "sdb"),
        (
            "!disk.readonly && disk.transport != 'nvme' && !disk.rotational",
            "sdc",
        ),
        ("glob('INTEL*', disk.model)", "sdc"),
        ("disk.serial == 'none'", "Nothing"),
        ("disk.serial == 'a' || disk.serial == '0123'", "Unknown"),
        (
            "!(disk.rotational && disk.serial == 'a' && disk.rotational)",
            "Unknown",
        ),
        ("disk.size > 2u * 5", "Unknown"),
    ] {
        assert_eq!(
            picked(&newest(&unattended(expression))),
            expected,
            "{expression}"
        );
    }
}
