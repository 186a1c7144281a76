use super::*;

const PROTECT_SSD: &str = "wipe: {protect: [{type: SSD}]}";

fn two_disks() -> Scene {
    Scene::new().disks(&[SDA, SDB])
}

fn protected(scene: &Scene) -> Vec<String> {
    let (classes, server) = scene.compile();
    (classes
        .protected_disks(&server)
        .into_iter()
        .map(|id| id.device_name))
    .collect()
}

#[test]
fn rules_come_from_every_class_whose_conditions_hold() {
    let elsewhere = "selector: {matchLabels: {rack: none}}";
    assert!(protected(&two_disks().class("c", &[elsewhere, PROTECT_SSD])).is_empty());
    let unreadable = "qualifiers: {expressions: [{field: archtecture, operator: Exists}]}";
    for scene in [
        two_disks().own(PROTECT_SSD),
        two_disks().class("c", &["apply: WhenSelected", PROTECT_SSD]),
        two_disks().class("c", &[unreadable, PROTECT_SSD]),
        two_disks()
            .class("parent", &[elsewhere, PROTECT_SSD])
            .class("c", &["extends: [parent]"]),
    ] {
        assert_eq!(protected(&scene), ["/dev/sda"]);
    }
}

#[test]
fn a_rule_protects_all_that_it_matches_and_a_mistyped_one_more() {
    for rule in [
        "transport: sata",
        "type: Flash",
        "minSize: 2TB, maxSize: 1TB",
    ] {
        let scene = two_disks().own(&format!("wipe: {{protect: [{{{rule}}}]}}"));
        assert_eq!(protected(&scene), ["/dev/sda", "/dev/sdb"], "{rule}");
    }
}

#[test]
fn a_protected_disk_is_never_the_install_disk() {
    let mut on_record = two_disks();
    on_record.recorded = vec![DiskId::of(&on_record.compile().1.disks()[0])];
    for scene in [two_disks().own(PROTECT_SSD), on_record] {
        assert_eq!(scene.install()["disk"], "/dev/sdb");
        for own in [
            names_disk("/dev/sda"),
            names_disk("/dev/disk/by-id/wwn-0x5a"),
            names_disk("/dev/disk/by-path/pci-0000"),
            has_selector("type: ssd"),
            has_selector("modalias: 'scsi:*'"),
            "installDisk: {wwid: naa.5a}".to_owned(),
        ] {
            let message = scene.clone().own(&own).error().brief();
            assert!(message.contains("protected"), "{own}: {message}");
        }
    }
}

#[test]
fn a_selector_that_also_fits_a_protected_disk_is_narrowed() {
    let scene = two_disks()
        .own("wipe: {protect: [{type: HDD}]}")
        .own(&has_selector("size: '>= 100GB'"));
    assert_eq!(
        scene.install(),
        json!({"disk": "/dev/sda", "diskSelector": {"wwid": "naa.5a"}})
    );
}

#[test]
fn protection_needs_an_inventory() {
    let scene = Scene::new()
        .disks(&[])
        .own(PROTECT_SSD)
        .own(&names_disk("/dev/sda"));
    assert!(scene.error().needs_inventory());
}
