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
        "talos.platform=metal slab_nomerge net.ifnames=0 console=ttyS1 pti=on"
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
    assert!(is_uki(&environment.spec));
    let machine = |firmware: &str| {
        serde_json::from_value(json!({"architecture": "amd64", "firmware": firmware})).unwrap()
    };
    assert_eq!(misfit(spec, &machine("uefi")), None);
    assert_eq!(misfit(spec, &machine("bios")).unwrap(), NEEDS_UEFI);
}

fn with_urls(folder: &str, args: &str) -> EnvironmentSpec {
    let kernel = json!({"url": format!("{folder}/k"), "args": [args]});
    spec(json!({"kernel": kernel, "initrd": {"url": format!("{folder}/i")}}))
}

#[test]
fn urls_suit_any_architecture_and_get_what_talos_requires() {
    let spec = with_urls("http://o", "");
    assert_eq!(urls(&spec), ["http://o/k", "http://o/i"]);
    assert_eq!((installer(&spec), version(&spec)), (None, None));
    for (own, added) in [
        ("", "talos.platform=metal slab_nomerge pti=on"),
        ("a b -s", "talos.platform=metal slab_nomerge pti=on"),
        ("talos.platform=nocloud slab_nomerge=", "pti=on"),
        ("talos.platform=metal slab_nomerge pti=off", "pti=on"),
        ("pti=on slab_nomerge talos.platform=metal", ""),
    ] {
        let booted = args(&with_urls("http://o", own), Arch::Arm64, "");
        assert_eq!(booted, format!("{added} {own}").trim());
    }
}

#[test]
fn a_ukis_own_arguments_stay_when_others_are_given() {
    let own = "talos.platform=metal slab_nomerge pti=on net.ifnames=0";
    let cmdline = format!("{own} talos.config=http://ironwake");
    let talos = json!({"version": "v1.13.9", "schematic": "a".repeat(64), "secureBoot": true});
    let release = spec(json!({"talos": talos}));
    let image = image(&release, Arch::Amd64).unwrap();
    assert!(image.cmdline().unwrap().url.ends_with("-uki.efi"));
    assert_eq!(args(&release, Arch::Amd64, &cmdline), own);
    assert!(args(&release, Arch::Amd64, "").ends_with(" lockdown=confidentiality"));

    let mut by_url = spec(json!({"uki": {"url": "http://o/u"}}));
    assert_eq!(args(&by_url, Arch::Amd64, &cmdline), "");
    by_url.kernel.args.push("quiet".to_owned());
    assert_eq!(args(&by_url, Arch::Amd64, &cmdline), format!("{own} quiet"));
}

#[test]
fn the_version_is_the_releases_or_a_folder_in_a_url() {
    for (folder, expected) in [
        ("https://example.com/download/v1.12.6", Some("v1.12.6")),
        (
            "https://example.com/image/37/v1.14.0-beta.1",
            Some("v1.14.0-beta.1"),
        ),
        ("http://10.0.0.1/v2/vmlinuz?from=/v1.2.3", None),
    ] {
        assert_eq!(tag(&with_urls(folder, "")).as_deref(), expected, "{folder}");
    }
    let both = spec(json!({"talos": {"version": "1.13.2"}, "uki": {"url": "http://o/v1.9.0/u"}}));
    assert_eq!(version(&both), Some(Version::release(1, 13, 2)));
}

fn stored(annotations: Value, spec: Value) -> Arc<Environment> {
    let mut fleet = Fleet::default();
    let object = json!({"metadata": {"name": "default", "annotations": annotations}, "spec": spec});
    fleet.put(&Kind::Environment.named("default"), &object);
    named(&fleet, "default").unwrap()
}

#[test]
fn the_built_in_one_boots_and_installs_one_release_on_both_architectures() {
    let default = named(&Fleet::default(), "default").unwrap();
    assert!(is_built_in(&default));
    assert_eq!(urls(&default.spec).len(), 4);
    assert!(
        urls(&default.spec)
            .iter()
            .all(|url| url.contains("/v1.13.9/"))
    );
    assert!(installer(&default.spec).unwrap().ends_with(":v1.13.9"));
    assert_eq!(
        args(&default.spec, Arch::Amd64, ""),
        "talos.platform=metal console=tty0 init_on_alloc=1 slab_nomerge pti=on consoleblank=0 \
         nvme_core.io_timeout=4294967295 printk.devkmsg=on selinux=1 module.sig_enforce=1 \
         proc_mem.force_override=never"
    );
}

#[test]
fn what_an_operator_writes_outranks_the_built_in_release() {
    let marked = || json!(built_in().metadata.annotations);
    let release = json!({"version": "v1.13.9"});
    assert!(is_built_in(&stored(marked(), json!({"talos": release}))));
    assert!(!is_built_in(&stored(json!({}), json!({"talos": release}))));
    assert!(!is_built_in(&stored(
        marked(),
        json!({"talos": {"version": "v1.14.0"}})
    )));

    let merged = json!({"talos": release, "uki": {"url": "http://o/u"}});
    let over_built_in = stored(marked(), merged.clone());
    assert_eq!(urls(&over_built_in.spec), ["http://o/u"]);
    assert!(!is_built_in(&over_built_in));
    assert_eq!(urls(&stored(json!({}), merged).spec).len(), 4);
}

#[test]
fn the_first_releases_built_in_one_stays_what_it_was() {
    let folder = "https://github.com/siderolabs/talos/releases/download/v1.12.6";
    let files = ["vmlinuz-amd64", "initramfs-amd64.xz"].map(|file| format!("{folder}/{file}"));
    let [_, first] = built_in_specs();
    let default = stored(json!({}), json!(first));
    assert_eq!(urls(&default.spec), files);
    assert!(is_built_in(&default));
    assert!(image(&default.spec, Arch::Arm64).is_err());
    assert_eq!(lasting_args(&default.spec, Arch::Amd64), [""; 0]);
}

#[test]
fn only_an_operators_own_arguments_are_meant_to_last() {
    let sideros = "console=tty0 console=ttyS0 consoleblank=0 earlyprintk=ttyS0 ima_appraise=fix \
        ima_hash=sha512 ima_template=ima-ng init_on_alloc=1 initrd=initramfs.xz pti=on \
        nvme_core.io_timeout=4294967295 printk.devkmsg=on random.trust_cpu=on slab_nomerge= \
        talos.platform=metal";
    let of_netboot = "talos.config=http://a talos.events.sink=a:1 talos.experimental.wipe=system";
    for (own, lasting) in [
        ("", ""),
        (of_netboot, ""),
        ("net.ifnames=0 -s", "net.ifnames=0"),
        (
            "console=ttyS1,115200",
            "console=tty0 console=ttyS0 console=ttyS1,115200",
        ),
    ] {
        let spec = with_urls("http://o", &format!("{sideros} {own}"));
        assert_eq!(lasting_args(&spec, Arch::Amd64).join(" "), lasting);
    }
    let short = with_urls("http://o", "talos.platform=metal pti=on console=ttyS0");
    assert_eq!(lasting_args(&short, Arch::Amd64), ["console=ttyS0"]);
    for (own, lasting) in [
        ("console=ttyS0", "console=tty0 console=ttyS0"),
        ("-console console=ttyS0,115200", "console=ttyS0,115200"),
        ("-console", "-console"),
        ("pti=on -selinux", "-selinux"),
    ] {
        let spec = spec(json!({"talos": {"version": "v1.13.9"}, "kernel": {"args": [own]}}));
        assert_eq!(lasting_args(&spec, Arch::Amd64).join(" "), lasting);
    }
}
