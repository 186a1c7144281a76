//! `assets export` and `import`.

use super::*;

const KERNEL: &str = "ironwake-data/assets/agent/amd64/vmlinuz";

/// A bundle, and a site with the same manifests and no file.
fn carried(origin: &Origin) -> (Vec<u8>, Site) {
    let [online, offline] = [(); 2].map(|()| Site::booting(origin.spec("v1.12.6")));
    online.run("assets export -f fleet.json site.tar").success();
    fs::remove_dir_all(offline.folder.join("ironwake-data")).unwrap();
    (fs::read(online.folder.join("site.tar")).unwrap(), offline)
}

#[test]
fn a_site_with_no_origin_boots_from_a_bundle() {
    let origin = Origin::start(Mood::Up);
    let (bundle, site) = carried(&origin);
    origin.set(Mood::Down);
    site.folder.write("site.tar", &bundle);
    site.run("assets import site.tar").success();
    let _serve = site.serve();
    site.wait_for_environment("ready", "True");
    assert_eq!(
        site.curl("/env/default/arm64/vmlinuz", &[]).1,
        "kernel-arm64".repeat(2)
    );
    assert_eq!(site.curl("/tftp/snp.efi", &[]).1, "ipxe/snp.efi");
    assert_eq!(
        site.curl("/agent/amd64/vmlinuz", &[]).1,
        "agent/amd64/vmlinuz"
    );

    // From the store and the cache alone.
    site.run("assets export again.tar").success();
    assert!(fs::read(site.folder.join("again.tar")).unwrap() == bundle);
    let mut shell = Command::new(tool("sh"));
    shell.args([
        "-c",
        "mkdir x && cd x && tar xf ../again.tar && sha256sum -c SHA256SUMS",
    ]);
    let checked = run(shell.current_dir(site.folder.path())).success();
    assert_eq!(checked.lines().count(), 3 + 6);
}

#[test]
fn a_bundle_that_is_not_sound_changes_nothing() {
    let (bundle, site) = carried(&Origin::start(Mood::Up));
    let at = |text: &str| {
        (bundle
            .windows(text.len())
            .position(|it| it == text.as_bytes()))
        .unwrap()
    };
    let mut damaged = bundle.clone();
    damaged[at("kernel-arm64")] ^= 1;
    let holding = |name: &str, kind| {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_cksum();
        [header.as_bytes(), &bundle[..]].concat()
    };
    let file = tar::EntryType::Regular;
    fs::create_dir_all(site.folder.join(KERNEL).parent().unwrap()).unwrap();
    site.folder.write(KERNEL, "mine");
    for (content, problem) in [
        (damaged, "does not match its checksum"),
        (bundle[..at("SHA256SUMS")].to_vec(), "is cut short"),
        (bundle[..at("kernel-arm64") + 3].to_vec(), "is cut short"),
        (vec![b'x'; 2000], "is no tar file"),
        (holding("assets/ipxe/../../x", file), "is no boot file"),
        (holding("assets/agent/../x", file), "is no boot file"),
        (holding("downloads/store.redb", file), "is no boot file"),
        (
            holding("assets/ipxe/link", tar::EntryType::Symlink),
            "is no boot file",
        ),
    ] {
        site.folder.write("site.tar", content);
        assert_has(&site.run("assets import site.tar").failure(), problem);
        let mut find = Command::new(tool("find"));
        find.args(["ironwake-data", "!", "-type", "d"])
            .current_dir(site.folder.path());
        assert_eq!(run(&mut find).success().trim(), KERNEL);
        assert_eq!(
            fs::read_to_string(site.folder.join(KERNEL)).unwrap(),
            "mine"
        );
    }
}

#[test]
fn an_export_that_lacks_a_file_fails_and_writes_nothing() {
    let site = Site::booting(Origin::start(Mood::Up).spec("v1.99.0"));
    let output = site.run("assets export -f fleet.json site.tar").failure();
    assert_has(&output, "Environment default: cannot fetch");
    assert!(!site.folder.join("site.tar").exists());
    let output = site
        .run("assets export -f fleet.json --environment other site.tar")
        .failure();
    assert_has(&output, "no Environment is named \"other\"");
}

#[test]
fn downloads_go_through_the_proxy_that_the_variables_name() {
    let proxy = Origin::start(Mood::Up);
    let mut spec = proxy.spec("v1.12.6");
    spec["talos"]["factory"] = json!(PROXIED);
    let site = Site::booting(spec);
    let mut export = site.command("assets export -f fleet.json site.tar");
    run(export.env("HTTP_PROXY", format!("http://{}", proxy.host))).success();
}
