//! Steps and assertions that the scenarios share.

use std::fs;
use std::path::Path;
use std::process::Command;

use ironwake_lab::netboot::{Guest, Lab, base_config};
use ironwake_lab::{run, tool};

/// Takes guests from their first netboot to Available.
pub fn enrol(lab: &Lab, guests: &[Guest]) {
    for guest in guests {
        lab.wait_for_phase(guest, "Discovered");
        lab.label(guest);
        lab.accept(guest);
    }
    for guest in guests {
        lab.wait_for_phase(guest, "Available");
    }
}

#[track_caller]
pub fn assert_wiped(guest: &Guest) {
    for disk in guest.disks() {
        assert!(disk.is_blank(), "{} is not wiped", disk.serial);
    }
}

/// The guest has installed to the disk that its class names, from a config that Talos accepts.
#[track_caller]
pub fn assert_installed(lab: &Lab, guest: &Guest) {
    let name = guest.name;
    assert_eq!(guest.spare_disk.installed_config(), None, "{name}");
    let config = guest.system_disk.installed_config();
    let config = config.unwrap_or_else(|| panic!("{name} has not installed"));
    let label = format!("metal.sidero.dev/uuid={}", guest.uuid);
    assert!(
        config.contains(&label) || config.contains(&label.replace('=', ": ")),
        "{name} got another machine's config:\n{config}"
    );

    let file = lab.folder().write("served.yaml", config);
    let mut talosctl = Command::new(tool("talosctl"));
    run(talosctl.args(["validate", "--mode=metal", "-c"]).arg(file)).success();
}

#[track_caller]
pub fn wait_for_disk_boot(lab: &Lab, guest: &Guest) {
    let what = format!("{} boots from a disk", guest.name);
    let disk = lab.wait(&what, || guest.booted_disk());
    assert_eq!(disk.serial, guest.system_disk.serial);
}

/// Resets a machine that has no power driver, once Ironwake asks for that.
#[track_caller]
pub fn reboot_when_asked(lab: &Lab, guest: &Guest) {
    lab.wait_for_condition(guest, "RebootNeeded", None);
    guest.reset();
}

/// How many of the base config's keys and tokens are in a file. The start of one counts, since a
/// capture has the rest in other frames.
pub fn keys_in(file: &Path) -> usize {
    let base = fs::read_to_string(base_config()).unwrap();
    let keys: Vec<&str> = (base.lines())
        .filter_map(|line| line.trim().split_once(": "))
        .filter(|(field, _)| ["key", "token", "secret"].contains(field))
        .map(|(_, value)| value.get(..80).unwrap_or(value))
        .collect();
    assert!(!keys.is_empty());
    let found = |key: &&str| {
        let count = run(Command::new(tool("grep"))
            .args(["-caF", "--", key])
            .arg(file));
        count.stdout.trim().parse::<usize>().unwrap() > 0
    };
    keys.into_iter().filter(found).count()
}
