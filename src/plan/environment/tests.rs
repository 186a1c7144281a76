use serde_json::{Value, json};

use super::*;

const STOCK: &str = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";

fn spec(value: Value) -> EnvironmentSpec {
    serde_json::from_value(value).unwrap()
}

fn urls(spec: &EnvironmentSpec) -> Vec<String> {
    assets(spec).into_iter().map(|asset| asset.url).collect()
}

fn args(spec: &EnvironmentSpec, arch: Arch, cmdline: &str) -> String {
    image(spec, arch).unwrap().args(cmdline).join(" ")
}

#[test]
fn a_version_alone_names_the_files_of_both_architectures_and_the_installer() {
    let spec = spec(json!({"talos": {"version": "1.12.6"}, "kernel": {"url": "http://old/k"}}));
    let files = [
        "kernel-amd64",
        "initramfs-amd64.xz",
        "kernel-arm64",
        "initramfs-arm64.xz",
    ];
    let folder = format!("https://factory.talos.dev/image/{STOCK}/v1.12.6");
    assert_eq!(urls(&spec), files.map(|file| format!("{folder}/{file}")));
    assert_eq!(
        installer(&spec).unwrap(),
        format!("factory.talos.dev/metal-installer/{STOCK}:v1.12.6")
    );
}

#[test]
fn each_version_has_its_own_arguments() {
    let of = |version, arch| args(&spec(json!({"talos": {"version": version}})), arch, "");
    assert_eq!(
        of("v1.7.6", Arch::Amd64),
        "talos.platform=metal console=ttyS0 console=tty0 init_on_alloc=1 slab_nomerge pti=on \
         consoleblank=0 nvme_core.io_timeout=4294967295 printk.devkmsg=on ima_template=ima-ng \
         ima_appraise=fix ima_hash=sha512"
    );
    assert_eq!(
        of("v1.12.6", Arch::Amd64),
        "talos.platform=metal console=tty0 init_on_alloc=1 slab_nomerge pti=on consoleblank=0 \
         nvme_core.io_timeout=4294967295 printk.devkmsg=on selinux=1 module.sig_enforce=1"
    );
    assert_eq!(
        of("v1.14.0-alpha.1", Arch::Arm64),
        "talos.platform=metal console=ttyAMA0 console=tty0 slab_nomerge pti=on consoleblank=0 \
         printk.devkmsg=on selinux=1 module.sig_enforce=1 proc_mem.force_override=never"
    );
}

#[test]
fn a_schematics_arguments_come_from_the_factory_and_the_operators_go_last() {
    let schematic = "a".repeat(64);
    let spec = spec(json!({
        "talos": {"version": "v1.12.6", "schematic": schematic, "architectures": ["arm64"]},
        "kernel": {"args": ["-console", "console=ttyS1 pti=on"]},
    }));
    assert!(urls(&spec)[2].ends_with("/v1.12.6/cmdline-metal-arm64"));
    let cmdline = "console=tty0 pti=on net.ifnames=0 talos.config=http://elsewhere\n";
    assert_eq!(
        args(&spec, Arch::Arm64, cmdline),
        "net.ifnames=0 console=ttyS1 pti=on"
    );
    assert_eq!(
        image(&spec, Arch::Amd64).unwrap_err(),
        "has no amd64 in spec.talos.architectures"
    );
}

#[test]
fn the_installer_comes_from_the_mirror_and_holds_no_password() {
    for (factory, registry, host) in [
        ("https://me:secret@mirror:8443/talos/", "", "mirror:8443"),
        ("http://mirror", "registry/talos", "registry/talos"),
        ("file:///srv/talos", "", "factory.talos.dev"),
    ] {
        let talos = json!({"version": "v1.9.0", "factory": factory, "registry": registry});
        let spec = spec(json!({"talos": talos}));
        assert_eq!(
            installer(&spec).unwrap(),
            format!("{host}/metal-installer/{STOCK}:v1.9.0")
        );
        assert!(urls(&spec)[0].starts_with(&format!("{}/image/", factory.trim_end_matches('/'))));
    }
}

#[test]
fn secure_boot_takes_the_uki_which_carries_no_token_and_needs_uefi() {
    let environment = Environment {
        spec: spec(json!({"talos": {"version": "v1.12.6", "secureBoot": true}})),
        ..Environment::default()
    };
    let spec = &environment.spec;
    assert!(urls(spec)[1].ends_with("/metal-arm64-secureboot-uki.efi"));
    assert!(
        installer(spec)
            .unwrap()
            .contains("/metal-installer-secureboot/")
    );
    assert!(fixes_config_url(&environment));
    let machine = |firmware: &str| {
        serde_json::from_value(json!({"architecture": "amd64", "firmware": firmware})).unwrap()
    };
    assert_eq!(misfit(spec, &machine("uefi")), None);
    assert_eq!(misfit(spec, &machine("bios")).unwrap(), NEEDS_UEFI);
}

#[test]
fn urls_suit_any_architecture_except_the_built_in_ones() {
    let kernel = json!({"url": "http://o/k", "args": ["a b", "-s"]});
    let spec = spec(json!({"kernel": kernel, "initrd": {"url": "http://o/i"}}));
    assert_eq!(urls(&spec), ["http://o/k", "http://o/i"]);
    assert_eq!(args(&spec, Arch::Arm64, ""), "a b -s");
    assert_eq!(installer(&spec), None);
    assert!(image(&built_in(), Arch::Arm64).is_err());
}
