//! `spec.talos`, from the manifest to the script, the files and the config.

use ironwake_lab::start_serve;

use super::*;

#[test]
fn one_version_boots_and_installs_on_both_architectures_and_outlives_its_origin() {
    let origin = Origin::start(Mood::Stalled);
    let site = Site::booting(origin.spec("v1.12.6"));
    let serve = site.serve();
    let token = site.allocate();
    site.wait_for_environment("message", "0 of 6 files are here; kernel-amd64: 50% of 24");
    assert_has(
        &site.order(&token).to_string(),
        "Environment default is downloading vmlinuz: 50%",
    );
    assert_eq!(site.curl("/env/default/amd64/vmlinuz", &[]).0, 503);

    origin.set(Mood::Up);
    site.wait_for_environment("ready", "True");
    let table = site.run("get environments").success();
    let row: Vec<&str> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert!(row.contains(&"v1.12.6") && row.contains(&"True"), "{table}");

    origin.set(Mood::Down);
    drop(serve);
    fs::remove_file(site.folder.join("log")).unwrap();
    let _serve = site.serve();
    site.forbid_kexec();
    let mut token = token;
    for (reported, arch) in [("i386", "amd64"), ("x86_64", "amd64"), ("arm64", "arm64")] {
        let id = wait_until("the disks are to be checked", PATIENCE, || {
            Some(site.order(&token)["id"].take()).filter(Value::is_string)
        });
        site.post("poll", &token, &json!({"activity": "loaded", "order": id}));
        let script = site.script_with(&format!("arch={reported}"));
        token = site.register("Blank");
        let kernel = operands(&script, "kernel ");
        assert_eq!(site.follow(kernel[0]), format!("kernel-{arch}").repeat(2));
        assert_has(&kernel.join(" "), CMDLINE);
        let initramfs = site.follow(operands(&script, "initrd ")[2]);
        assert_eq!(initramfs, format!("initramfs-{arch}.xz").repeat(2));
    }
    let image = format!("{}/metal-installer/{SCHEMATIC}:v1.12.6", origin.host);
    assert_has(&site.run("render rack-1").success(), &image);
    let talos = site.start_talos(&token);
    assert!(talos.url().starts_with("https://"));
    assert_has(&site.fetch(&talos).1, &image);
}

#[test]
fn a_version_that_the_origin_lacks_is_named_in_the_status_and_on_the_console() {
    let origin = Origin::start(Mood::Up);
    let site = Site::booting(origin.spec("v1.99.0"));
    let _serve = site.serve();
    let token = site.allocate();
    let reason = "v1.99.0/kernel-amd64: the server answered 404";
    site.wait_for_environment("message", reason);
    site.wait_for_environment("ready", "False");
    assert_has(&site.order(&token).to_string(), reason);
}

#[test]
fn a_version_must_be_whole() {
    let site = Site::booting(json!({"talos": {"version": "latest"}}));
    let output = site.run("apply -f fleet.json").failure();
    assert_has(&output, "spec.talos.version");
}

#[test]
fn a_server_that_the_environment_cannot_boot_is_passed_over() {
    let origin = Origin::start(Mood::Up);
    let mut spec = origin.spec("v1.12.6");
    spec["talos"]["secureBoot"] = json!(true);
    let site = Site::booting(spec);
    let _serve = site.serve();
    let token = site.register("Blank");
    site.run("accept rack-1 --yes").success();
    site.wipe(&token);
    wait_until("the set says why", PATIENCE, || {
        let status = site.get("serverset nodes")["status"].to_string();
        status.contains("default, which is a unified kernel image and needs UEFI")
    });
    site.wait_for_phase("Available");
}

#[test]
fn every_file_takes_head_and_ranges() {
    let site = Site::new();
    let _serve = site.serve();
    site.wait_for_environment("ready", "True");
    for path in [
        "/boot.ipxe",
        "/tftp/snp.efi",
        "/tftp/autoexec.ipxe",
        "/agent/amd64/initramfs",
        "/env/default/vmlinuz",
        "/env/default/arm64/initramfs.xz",
    ] {
        let (_, whole) = site.curl(path, &[]);
        let length = whole.len();
        let (status, head) = site.curl(path, &["--head"]);
        assert_eq!(status, 200, "{path}");
        assert_has(&head, &format!("content-length: {length}\r"));
        assert_has(&head, "accept-ranges: bytes");
        let range = |range: &str| site.curl(path, &["-H", &format!("Range: bytes={range}")]);
        assert_eq!(range("1-3"), (206, whole[1..4].to_owned()), "{path}");
        assert_eq!(range("4-"), (206, whole[4..].to_owned()), "{path}");
        assert_eq!(range("4-99999"), (206, whole[4..].to_owned()), "{path}");
        assert_eq!(range("-2"), (206, whole[length - 2..].to_owned()), "{path}");
        assert_eq!(range(&format!("{length}-")).0, 416, "{path}");
    }
    for recorded in ["/ipxe", "/configdata"] {
        assert_eq!(site.curl(recorded, &["--head"]).0, 405);
    }
}

#[test]
fn urls_that_are_merged_into_the_built_in_environment_are_what_boots() {
    let site = Site::new();
    let command = site.command("serve --http-port 0 --allow-files .");
    let _serve = start_serve(&command, site.folder.join("log"));
    wait_until("it is stored", PATIENCE, || {
        site.run("get environment default").into_result()
    });
    let built_in = site.get("environment default");
    assert_eq!(built_in["spec"], json!({"talos": {"version": "v1.13.9"}}));

    let url = format!("file://{}", site.folder.write("kernel", "own").display());
    let spec = json!({"kernel": {"url": url}, "initrd": {"url": url}});
    let own = json!({"apiVersion": built_in["apiVersion"], "kind": "Environment",
                     "metadata": {"name": "default"}, "spec": spec});
    run_with_stdin(&mut site.command("apply -f -"), &own.to_string()).success();
    site.wait_for_environment("ready", "True");
    wait_until("the release is gone", PATIENCE, || {
        site.get("environment default")["spec"] == spec
    });
}
