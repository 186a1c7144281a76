//! What becomes of an Environment's kernel arguments once Talos is installed.

use super::*;

const SERIAL: &str = "-console console=ttyS0,115200";
const BY_UKI: &str = "grubUseUKICmdline: true";

fn scene(talos: &str, firmware: &str, base: &str, args: &str) -> Scene {
    (Scene::new().base_installs(base))
        .booting(&format!("talos: {{{talos}}}, kernel: {{args: ['{args}']}}"))
        .own(&format!("hardware: {{firmware: '{firmware}'}}"))
}

fn with_schematic() -> String {
    format!("version: v1.13.9, schematic: {}", "a".repeat(64))
}

/// `extraKernelArgs` and `grubUseUKICmdline`.
fn written(scene: &Scene) -> Value {
    let install = scene.install();
    json!([install["extraKernelArgs"], install["grubUseUKICmdline"]])
}

#[test]
fn they_reach_grub() {
    for (talos, firmware, base, by_uki) in [
        ("version: v1.9.6", "uefi", "wipe: false", Value::Null),
        ("version: v1.11.6", "bios", "wipe: false", Value::Null),
        ("version: v1.13.9", "bios", BY_UKI, json!(false)),
        ("version: v1.14.0", "bios", BY_UKI, json!(false)),
    ] {
        let scene = scene(talos, firmware, base, SERIAL);
        assert_eq!(
            written(&scene),
            json!([["console=ttyS0,115200"], by_uki]),
            "{talos}"
        );
        assert_eq!(scene.warnings(), [""; 0], "{talos}");
    }
    let unknown = scene("version: v1.13.9", "", BY_UKI, "quiet");
    assert_eq!(written(&unknown), json!([["quiet"], false]));
    assert!(unknown.warnings()[0].contains("if it has UEFI"));
}

#[test]
fn a_uki_needs_a_schematic_and_the_warning_spells_it() {
    assert_eq!(
        scene("version: v1.13.9", "uefi", BY_UKI, SERIAL).warnings(),
        [
            "loses console=ttyS0,115200 of Environment default once it is installed; give the Image \
          Factory the schematic `customization: {extraKernelArgs: [\"console=ttyS0,115200\"]}`, \
          and put the ID that it returns in spec.talos.schematic, in place of those kernel.args"
        ]
    );
    let by_patch = merge(&format!("machine: {{install: {{{BY_UKI}}}}}"));
    for scene in [
        scene("version: v1.12.6", "uefi", BY_UKI, SERIAL),
        scene("version: v1.13.9, secureBoot: true", "", BY_UKI, SERIAL),
        scene(&with_schematic(), "bios", BY_UKI, SERIAL),
        scene("version: v1.13.9", "bios", "wipe: false", SERIAL).own(&by_patch),
    ] {
        assert_eq!(written(&scene), json!([null, true]));
        assert!(scene.warnings()[0].contains("extraKernelArgs: [\"console=ttyS0,115200\"]"));
    }
    let mut newest = scene("version: v1.14.0", "bios", BY_UKI, SERIAL);
    newest.base = disks::BASE_1_14.to_owned();
    assert!(newest.warnings()[0].starts_with("loses console="));
    assert!(!newest.render().config.to_yaml().contains("ttyS0"));
}

#[test]
fn a_schematics_own_reach_grub_from_a_config_of_an_older_generation() {
    let scene = scene(&with_schematic(), "bios", "wipe: false", "");
    assert_eq!(written(&scene), json!([null, true]));
}

#[test]
fn what_the_config_names_wins() {
    let base = "extraKernelArgs: [console=ttyS1]";
    let scene = scene("version: v1.11.6", "bios", base, "console=ttyS0 quiet");
    assert_eq!(written(&scene), json!([["console=ttyS1", "quiet"], null]));
}

#[test]
fn a_nic_name_that_talos_will_not_give_is_warned_of() {
    let patch = merge("machine: {network: {interfaces: [{interface: eth0, dhcp: true}]}}");
    for (args, warnings) in [("quiet", 1), ("net.ifnames=0", 0)] {
        let rendered = scene("version: v1.13.9", "bios", BY_UKI, args)
            .own(&patch)
            .try_render();
        assert_eq!(rendered.unwrap().warnings.len(), warnings, "{args}");
    }
}

#[test]
fn a_node_that_would_lose_its_network_is_refused() {
    let interface = |item| merge(&format!("machine: {{network: {{interfaces: [{item}]}}}}"));
    let bond = "{interface: bond0, dhcp: true, bond: {mode: 802.3ad, interfaces: [eno1, eno2]}}";
    let (none, fixed) = (
        "{interface: eno9}",
        "ip=192.0.2.5::192.0.2.1:255.255.255.0::eno1:off",
    );
    for (arg, item, is_refused, warnings) in [
        ("net.ifnames=0", "{interface: eth0, dhcp: true}", true, 0),
        ("net.ifnames=0", none, false, 1),
        ("bond=bond0:eno1,eno2", none, true, 0),
        ("bond=bond0:eno1,eno2", bond, false, 0),
        ("vlan=eno1.7:eno1", none, true, 0),
        (fixed, none, true, 0),
        (
            fixed,
            "{interface: eno1, addresses: [192.0.2.5/24]}",
            false,
            0,
        ),
        ("ip=dhcp", none, false, 0),
    ] {
        let on = |firmware| scene("version: v1.13.9", firmware, BY_UKI, arg).own(&interface(item));
        match on("uefi").try_render() {
            Ok(rendered) => assert_eq!(
                (false, rendered.warnings.len()),
                (is_refused, warnings),
                "{arg}"
            ),
            Err(error) => assert!(
                is_refused && error.to_string().contains(&format!("[\"{arg}\"]")),
                "{error}"
            ),
        }
        assert_eq!(on("bios").warnings(), [""; 0], "{arg}");
    }
}

#[test]
fn what_ipxe_fills_in_is_not_copied_and_no_password_is_shown() {
    let expanded = scene(
        "version: v1.13.9",
        "bios",
        BY_UKI,
        "talos.hostname=${hostname}",
    );
    assert_eq!(written(&expanded), json!([null, true]));
    assert!(expanded.warnings()[0].contains("only iPXE"));

    let proxy = "talos.environment=https_proxy=http://me:hunter2@proxy";
    let warnings = scene("version: v1.13.9", "uefi", BY_UKI, proxy)
        .warnings()
        .concat();
    assert!(warnings.contains("talos.environment=…") && !warnings.contains("hunter2"));
}
