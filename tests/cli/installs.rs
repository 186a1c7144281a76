//! Both kinds of install, away from the checkout. `scripts/lab-packages` makes them.

use std::fs;
use std::path::{Path, PathBuf};

use ironwake_lab::netboot::{Lab, Machine, Store};
use ironwake_lab::repository;

use super::*;

fn package(name: &str) -> PathBuf {
    let path = repository().join("target/lab/packages").join(name);
    assert!(
        path.exists(),
        "{name} is missing: run `make test`, or `make packages` first"
    );
    path
}

fn assert_netboots_a_guest(binary: &Path, assets: Option<&Path>) {
    let machine = Machine::proxmox().that_kexecs();
    let lab = Lab::start_with_assets(binary, assets, Store::Embedded, &[machine]);
    let guest = &lab.guests()[0];
    lab.apply_fleet(None);
    lab.wait_for_phase(guest, "Discovered");
    lab.label(guest);
    lab.accept(guest);
    lab.scale(1);
    lab.wait("the guest has installed", || guest.installs() > 0);
    assert_says(&guest.system_disk.installed_config().unwrap(), &guest.uuid);
}

#[test]
fn the_archive_netboots_a_guest_from_wherever_it_is_unpacked() {
    let user = User::new();
    let mut tar = user.command(tool("tar"), "-xzf");
    run(tar
        .arg(package("ironwake-linux-amd64.tar.gz"))
        .env("PATH", "/usr/bin:/bin"))
    .success();
    let read = |path: &str| fs::read_to_string(user.0.join("share").join(path)).unwrap();
    for (file, words) in [
        ("ironwake/agent/amd64/copyright", "GPL-2"),
        ("ironwake/ipxe/copyright", "GPL-2"),
        ("doc/ironwake/GPL-2", "GNU GENERAL PUBLIC LICENSE"),
        ("doc/ironwake/LICENSE", "Apache License"),
        (
            "doc/ironwake/NOTICE",
            "snapshot.debian.org/package/linux/6.",
        ),
        ("doc/ironwake/NOTICE", "snapshot.debian.org/package/ipxe/1."),
        ("doc/ironwake/CRATES", "\ntokio 1."),
        ("doc/ironwake/CRATES", "Copyright (c) Tokio Contributors"),
        ("bash-completion/completions/ironwake", "complete "),
        ("zsh/site-functions/_ironwake", "#compdef ironwake"),
        (
            "fish/vendor_completions.d/ironwake.fish",
            "--command ironwake",
        ),
    ] {
        assert!(read(file).contains(words), "{file} lacks {words:?}");
    }
    assert!(!read("doc/ironwake/CRATES").contains("\nproptest "));
    let help = run(&mut user.command(user.0.join("bin/kubectl-ironwake"), "--help")).success();
    assert_says(&help, "Usage: kubectl ironwake");

    assert_netboots_a_guest(&user.0.join("bin/ironwake"), None);
}

#[test]
fn a_cargo_install_netboots_a_guest_after_one_command() {
    let user = User::new();
    let mut copy = user.command(tool("cp"), "-r");
    run(copy.arg(package("cargo/bin")).arg("bin")).success();
    let binary = user.0.join("bin/ironwake");
    // The cache only spares downloading Debian's packages again.
    let mut assets = user.command(&binary, "assets -o json --cache-dir");
    let files = run(assets
        .arg(repository().join("target/lab/cache"))
        .env("PATH", "/usr/bin:/bin"))
    .json();
    assert_eq!(files[0]["path"], "ironwake-data/assets/agent/amd64/vmlinuz");

    assert_netboots_a_guest(&binary, Some(&user.0.join("ironwake-data/assets")));
}
