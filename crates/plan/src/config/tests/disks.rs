use super::*;

pub const BASE_1_14: &str = "
{version: v1alpha1, machine: {type: worker, ca: {crt: Y3J0}}, cluster: {token: a}}
---
{apiVersion: v1alpha1, kind: KubeletConfig, image: kubelet:v1.35.0}";

fn install_expression(scene: &Scene) -> Value {
    let documents = ironwake_yaml::parse(&scene.render().config.to_yaml()).unwrap();
    documents.last().unwrap().to_json().unwrap()["provisioning"]["diskSelector"]["match"].take()
}

fn pinned_sda() -> Value {
    json!({"disk": "/dev/sda", "diskSelector": {"wwid": "naa.5a"}})
}

fn three_disks() -> Scene {
    Scene::new().disks(&[SDA, SDB, NVME])
}

fn plain(name: &str, fields: &str) -> String {
    format!("{{deviceName: /dev/{name}, {fields}}}")
}

#[test]
fn the_default_is_the_smallest_solid_state_disk() {
    let cache = plain("nvme1n1", "type: NVMe, size: 9999999999");
    let big = plain("sdc", "type: SSD, size: 2000000000000");
    let remote = plain("sdd", "type: SSD, size: 20000000000, transport: iscsi");
    let locked = plain("sde", "type: SSD, size: 20000000000, readOnly: true");
    for (disks, expected) in [
        (vec![SDA, SDB, NVME, &cache], "/dev/sda"),
        (vec![&big, SDB, NVME], "/dev/nvme0n1"),
        (vec![&big, SDA, SDB, &cache], "/dev/sda"),
        (vec![STICK, SDB, &remote, &locked], "/dev/sdb"),
    ] {
        let chosen = Scene::new().disks(&disks).render().install_disk;
        assert_eq!(
            (chosen.device.as_str(), chosen.is_default_choice),
            (expected, true)
        );
    }
}

#[test]
fn a_usb_stick_is_taken_only_when_named() {
    let scene = Scene::new().disks(&[STICK]).base_installs("disk: /dev/sda");
    assert_eq!(
        scene.error().brief(),
        "has no eligible disk of 10 GB or more (found: /dev/sda: 32 GB SSD, USB)"
    );
    assert!(
        scene
            .clone()
            .own("installDisk: {type: SSD}")
            .try_render()
            .is_err()
    );
    for own in ["installDisk: {transport: usb}", &names_disk("/dev/sda")] {
        assert_eq!(
            scene.clone().own(own).install(),
            json!({"disk": "/dev/sda"})
        );
    }
}

#[test]
fn only_talosctls_default_counts_as_unnamed() {
    let mut scene = three_disks().base_installs("disk: /dev/sda");
    assert!(scene.render().install_disk.is_default_choice);
    assert_eq!(
        scene
            .clone()
            .class("c", &[&names_disk("/dev/sda")])
            .install(),
        pinned_sda()
    );
    assert_eq!(
        scene.clone().base_installs("disk: /dev/sdb").install(),
        json!({"disk": "/dev/sdb", "diskSelector": {"wwid": "naa.5b"}})
    );
    scene.origin = BaseOrigin::ClusterApi;
    assert_eq!(scene.install(), pinned_sda());
}

#[test]
fn talosctls_default_is_ambiguous_where_the_default_choice_is_another_disk() {
    let large = plain("sda", "type: HDD, size: 4000000000000");
    let scene = Scene::new()
        .disks(&[&large, NVME])
        .base_installs("disk: /dev/sda");
    let reason = scene.error().brief();
    for part in [
        "/dev/sda: 4.0 TB HDD",
        "/dev/nvme0n1: ",
        "`machine: {install: {disk: /dev/nvme0n1}}`",
    ] {
        assert!(reason.contains(part), "{reason}");
    }
    for device in ["/dev/sda", "/dev/nvme0n1"] {
        assert_eq!(
            scene.clone().class("c", &[&names_disk(device)]).install()["disk"],
            device
        );
    }
    let protected = scene.own("wipe: {protect: [{type: HDD}]}");
    assert_eq!(protected.install()["disk"], "/dev/nvme0n1");
}

#[test]
fn a_rule_picks_one_disk() {
    for (rule, expected) in [
        ("", "/dev/sda"),
        ("prefer: Largest", "/dev/sdb"),
        ("type: nvme", "/dev/nvme0n1"),
        ("transport: sata, minSize: 1TB", "/dev/sdb"),
        ("maxSize: 1TB, prefer: Largest", "/dev/nvme0n1"),
        ("wwid: '*5B'", "/dev/sdb"),
        ("serial: n1", "/dev/nvme0n1"),
    ] {
        let scene = three_disks().own(&format!("installDisk: {{{rule}}}"));
        assert_eq!(scene.install()["disk"], expected, "{rule}");
    }
}

#[test]
fn a_rule_that_matches_nothing_never_falls_back() {
    let scene = Scene::new()
        .base_installs("disk: /dev/sda")
        .class("c", &["installDisk: {type: NVMe}"]);
    assert_eq!(
        scene.error().to_string(),
        "has no eligible disk like {type: NVMe} (it has /dev/sda: 500 GB SSD); class c names the install disk"
    );
    assert!(scene.clone().disks(&[]).error().needs_inventory());
    assert_eq!(scene.own(&names_disk("/dev/sda")).install(), pinned_sda());
}

#[test]
fn a_chosen_disk_is_pinned_by_what_talos_can_read() {
    let twin = plain("sdb", "transport: sata, size: 9000000000000, wwid: naa.1");
    for (fields, selector) in [
        (
            "transport: nvme, wwid: eui.1, serialNumber: S, busPath: /p",
            json!({"wwid": "eui.1"}),
        ),
        (
            "transport: nvme, serialNumber: S, busPath: /p",
            json!({"serial": "S"}),
        ),
        (
            "transport: virtio, serialNumber: S, busPath: /p",
            json!({"busPath": "/p"}),
        ),
        (
            "transport: sata, wwid: naa.1, busPath: /p",
            json!({"busPath": "/p"}),
        ),
        ("transport: sata", Value::Null),
        ("wwid: naa.2", Value::Null),
    ] {
        let disk = plain("sda", &format!("size: 20000000000, {fields}"));
        let scene = Scene::new().disks(&[&disk, &twin]);
        assert_eq!(scene.install()["diskSelector"], selector, "{fields}");
        assert_eq!(
            scene.warnings().len(),
            usize::from(selector.is_null()),
            "{fields}"
        );
    }
    assert_eq!(Scene::new().install(), pinned_sda());
}

fn on_scsi(name: &str, host: u8, unit: u8) -> String {
    let path = format!("/pci0/virtio{host}/host{host}/target{host}:0:0/{host}:0:0:{unit}");
    plain(
        name,
        &format!("transport: virtio, size: 20000000000, busPath: '{path}'"),
    )
}

#[test]
fn a_bus_path_holds_when_drivers_load_in_another_order() {
    let rule = "{busPath: '/pci0/virtio2/host2/target2:0:0/2:0:0:1'}";
    let pattern = "/pci0/virtio*/host*/target*:0:0/*:0:0:1";
    let disks = [&*on_scsi("sda", 7, 0), &on_scsi("sdb", 7, 1)];
    let mut scene = Scene::new()
        .disks(&disks)
        .own(&format!("installDisk: {rule}"));
    assert_eq!(
        scene.install(),
        json!({"disk": "/dev/sdb", "diskSelector": {"busPath": pattern}})
    );
    let (classes, server) = scene
        .clone()
        .own(&format!("wipe: {{protect: [{rule}]}}"))
        .compile();
    assert_eq!(
        classes.protected_disks(&server),
        [DiskId::of(&server.disks()[1])]
    );

    scene = scene.booting("talos: {version: v1.14.0}");
    scene.base = BASE_1_14.to_owned();
    assert_eq!(
        install_expression(&scene),
        format!("glob({pattern:?}, disk.bus_path)")
    );

    // These differ in nothing but the numbers: one is taken if it fits exactly, and cannot be pinned.
    let twins = |host| {
        Scene::new()
            .disks(&[&on_scsi("sda", 7, 1), &on_scsi("sdb", host, 1)])
            .own(&format!("installDisk: {rule}"))
    };
    assert_eq!(twins(2).install(), json!({"disk": "/dev/sdb"}));
    assert!(twins(8).try_render().is_err());
}

#[test]
fn a_disk_is_pinned_whenever_talos_is_sure_to_match_the_pin() {
    let named = Scene::new().disks(&[SDA, SDB]).own(&names_disk("/dev/sda"));
    let by_selector = Scene::new()
        .disks(&[SDA, SDB])
        .own(&has_selector("size: '>= 1GB'"));
    assert_eq!(by_selector.install(), pinned_sda());
    for scene in [Scene::new(), named] {
        assert_eq!(scene.install(), pinned_sda());
        let by_name = json!({"disk": "/dev/sda"});
        assert_eq!(
            scene.clone().own("hardware: {firmware: ''}").install(),
            by_name
        );
        assert_eq!(scene.booting("talos: {version: v1.8.4}").install(), by_name);
    }
}

#[test]
fn a_disk_to_avoid_calls_for_a_pin_from_any_inventory() {
    let scene = Scene::new()
        .own(&names_disk("/dev/sdb"))
        .own("hardware: {firmware: ''}");
    let pinned = json!({"disk": "/dev/sdb", "diskSelector": {"wwid": "naa.5b"}});
    assert_eq!(scene.disks(&[STICK, SDB]).install(), pinned);
}

#[test]
fn the_first_releases_of_1_9_get_no_selector_for_a_raid_disk() {
    let raid = SDA.replace("sata", "megaraid_sas");
    let scene = |version: &str, disks: &[&str]| {
        (Scene::new().disks(disks)).booting(&format!("talos: {{version: {version}}}"))
    };
    let by_name = json!({"disk": "/dev/sda"});
    assert_eq!(scene("v1.9.3", &[&raid]).install(), by_name);
    let several = scene("v1.9.0", &[&raid, SDB]);
    assert_eq!(
        several.clone().own(&names_disk("/dev/sda")).install(),
        by_name
    );
    for scene in [several.clone(), several.own(&has_selector("type: ssd"))] {
        assert_eq!(
            scene.error().to_string(),
            "boots Talos v1.9.0, whose disk selectors cannot find /dev/sda on megaraid_sas; \
             give its Environment v1.9.4 or later"
        );
    }
    assert_eq!(scene("v1.9.4", &[&raid, SDB]).install(), pinned_sda());
    assert_eq!(scene("v1.9.3", &[SDA, SDB]).install(), pinned_sda());
}

#[test]
fn the_last_layer_that_names_a_disk_decides() {
    let earlier = [
        names_disk("/dev/sdb"),
        has_selector("size: '>= 2TB'"),
        "installDisk: {type: HDD}".to_owned(),
    ];
    for earlier in &earlier {
        let scene = three_disks().class("c", &[earlier]);
        assert_eq!(scene.render().install_disk.device, "/dev/sdb", "{earlier}");
        assert_eq!(
            scene.clone().own(&names_disk("/dev/sda")).install(),
            pinned_sda()
        );
        let pinned = json!({"disk": "/dev/nvme0n1", "diskSelector": {"serial": "N1"}});
        assert_eq!(scene.own("installDisk: {type: NVMe}").install(), pinned);
    }
    let scene = three_disks()
        .class("c", &["installDisk: {type: HDD}"])
        .own(&has_selector("type: nvme"));
    assert_eq!(scene.install(), json!({"diskSelector": {"type": "nvme"}}));
}

#[test]
fn an_outranked_selector_does_not_come_back() {
    let scene = three_disks()
        .base_installs("diskSelector: {size: '>= 2TB'}")
        .class("c", &[&names_disk("/dev/sda")])
        .own(&has_selector("type: nvme"));
    assert_eq!(scene.install()["diskSelector"], json!({"type": "nvme"}));
}

#[test]
fn a_removed_naming_gives_way_to_the_one_before() {
    let remove = |field| format!("configPatches: [{{op: remove, path: /machine/install/{field}}}]");
    let both = three_disks().class("c", &[&names_disk("/dev/sda"), &has_selector("type: hdd")]);
    assert_eq!(both.render().install_disk.device, "/dev/sdb");
    assert_eq!(both.own(&remove("diskSelector")).install(), pinned_sda());

    let removed = three_disks()
        .class("c", &[&names_disk("/dev/sdb")])
        .own(&remove("disk"));
    assert!(removed.render().install_disk.is_default_choice);
}

#[test]
fn a_missing_install_disk_is_an_error_and_another_a_warning() {
    let scene = Scene::new().own(&names_disk("/dev/nvme0n1"));
    assert_eq!(
        scene.error().brief(),
        "has no /dev/nvme0n1 (it has /dev/sda)"
    );
    assert_eq!(
        scene.disks(&[]).warnings(),
        ["has no disk inventory to confirm /dev/nvme0n1"]
    );
    let scene = Scene::new().own(&has_selector("type: nvme"));
    assert!(
        scene
            .error()
            .brief()
            .starts_with("has no disk for the diskSelector")
    );

    let scene = Scene::new().own(&merge(
        "machine: {disks: [{device: /dev/sdb}, {device: /dev/sda}]}",
    ));
    let expected = [
        "has no /dev/sdb, which machine.disks[0].device names (it has /dev/sda)",
        "installs to /dev/sda, which machine.disks[1].device also names",
    ];
    assert_eq!(scene.warnings(), expected);
}

#[test]
fn a_link_stays_as_written() {
    let link = "/dev/disk/by-id/wwn-0x5b";
    let scene = Scene::new().disks(&[STICK, SDB]).own(&names_disk(link));
    assert_eq!(scene.install(), json!({"disk": link}));
    assert_eq!(
        scene.render().install_disk.id.unwrap().device_name,
        "/dev/sdb"
    );
}

#[test]
fn talos_1_14_gets_its_own_document() {
    let mut scene = three_disks().own("installDisk: {type: HDD}");
    scene = scene.booting("talos: {version: v1.14.0}");
    scene.base = BASE_1_14.to_owned();
    assert!(scene.config()["machine"].get("install").is_none());
    assert_eq!(install_expression(&scene), r#"disk.wwid == "naa.5b""#);
}

#[test]
fn without_a_base_patches_still_count_and_doubt_is_an_error() {
    let by_rule = |scene: Scene| {
        let (classes, server) = scene.compile();
        install_disk_by_rule(&classes, &server, None, &[]).map(|disk| disk.device)
    };
    assert_eq!(by_rule(three_disks()).unwrap(), "/dev/sda");
    assert_eq!(
        by_rule(three_disks().own(&names_disk("/dev/sdb"))).unwrap(),
        "/dev/sdb"
    );
    let unrelated = "configPatches: [{op: add, path: /machine/certSANs/-, value: a}]";
    assert_eq!(by_rule(three_disks().own(unrelated)).unwrap(), "/dev/sda");
    let doubtful =
        "configPatches: [{op: replace, path: /machine/install/diskSelector/type, value: hdd}]";
    assert!(matches!(
        by_rule(three_disks().own(doubtful)),
        Err(RenderError::NoBase { .. })
    ));
}

#[test]
fn the_default_avoids_a_disk_that_the_config_keeps_for_data() {
    let scene = Scene::new().disks(&[SDA, SDB]);
    assert_eq!(scene.render().install_disk.device, "/dev/sda");
    let scene = scene.class(
        "data",
        &["strategicPatches: ['machine: {disks: [{device: /dev/sda}]}']"],
    );
    assert_eq!(scene.render().install_disk.device, "/dev/sdb");
}
