//! The chain of `docs/secure-boot.md`, under OVMF with the test keys of Debian's ovmf package.

use std::fs;
use std::path::{Path, PathBuf};

use ironwake_lab::netboot::{NO_TIMER_CHECK, Tpm};
use ironwake_lab::{Namespace, run, tool, wait_until};
use serde_json::{Value, json};

use crate::provisioning::{UNATTENDED, installer};
use crate::site::Firmware::SecureBoot;
use crate::site::{DEADLINE, Site, wait_for_console};

const TEST_KEY: &str = "/usr/share/ovmf/PkKek-1-snakeoil";
const STUB: &str = "/usr/lib/systemd/boot/efi/linuxx64.efi.stub";
/// What iPXE prints when the firmware will not load a program.
const REFUSED: &str = "Could not boot";

#[test]
fn each_link_is_refused_until_it_is_signed_and_the_uki_finds_its_config() {
    let site = Site::new("");
    let assets = site.own_assets();
    let serve = || site.serve_from(&site.network.server, UNATTENDED, &assets);

    let mut server = serve();
    let mut guest = site.power_on(SecureBoot, "");
    let console = wait_for_console(&mut guest, "Access Denied");
    assert!(server.log().contains("snp.efi") && !console.contains("iPXE"));
    guest.kill();

    // Debian has signed the agent's kernel, with a key that this firmware does not have.
    sign(&site, &assets.join("ipxe/snp.efi"));
    server.kill();
    server = serve();
    let (_swtpm, options) = Tpm::in_folder(&site.folder.join("tpm")).power_on();
    let tpm = options
        .map(|(flag, value)| format!("{flag} {value}"))
        .join(" ");
    let mut guest = site.with_disk(SecureBoot, &tpm);
    let console = wait_for_console(&mut guest.qemu, REFUSED);
    assert!(!console.contains("ironwake: agent"));

    sign(&site, &assets.join("agent/amd64/vmlinuz"));
    server.kill();
    let _server = serve();
    site.ask_for(1, &site.factory(0));
    wait_for_console(
        &mut guest.qemu,
        "may not start this one, as under Secure Boot",
    );
    let uki = build_uki(&site, &site.network.site, "10.77.0.2");
    site.ask_for(1, &environment(&uki));
    let hardware = &site.server(SecureBoot)["spec"]["hardware"];
    assert_eq!(hardware["secureBoot"], true);
    assert_eq!(hardware["tpm"]["version"], "2.0");

    wait_until("the UKI is refused", DEADLINE, || {
        guest.qemu.assert_running();
        let console = guest.qemu.log();
        assert!(!console.contains("installer: "), "an unsigned UKI ran");
        (console.split_once("uki.efi")).is_some_and(|(_, after)| after.contains(REFUSED))
    });
    let signed = uki.with_file_name("signed.efi");
    fs::copy(uki, &signed).unwrap();
    sign(&site, &signed);
    site.ask_for(1, &environment(&signed));
    guest.wait_for_its_config();
}

/// The argument would send the installer astray, if the UKI took it.
fn environment(uki: &Path) -> Value {
    json!({
        "uki": {"url": format!("file://{}", uki.display())},
        "kernel": {"args": ["talos.config=http://10.77.0.2:1/"]},
    })
}

fn sign(site: &Site, program: &Path) {
    let program = program.display();
    site.shell(&format!(
        "openssl pkey -in {TEST_KEY}.key -passin pass:snakeoil -out db.key
         sbsign --key db.key --cert {TEST_KEY}.pem --output {program} {program}"
    ));
}

/// The stand-in installer as a UKI, with the arguments that `server` gives when asked from `host`.
pub fn build_uki(site: &Site, host: &Namespace, server: &str) -> PathBuf {
    let url = format!("http://{server}:8081/uki-args");
    let config = run(host
        .command(tool("curl"))
        .args(["-fsS", "--noproxy", "*", &url]));
    let config = config.success().replace('\n', " ");
    let arguments = format!(
        "console=ttyS0 quiet {NO_TIMER_CHECK} talos.platform=metal slab_nomerge pti=on {config}"
    );

    let header = site.shell(&format!("objdump -p {STUB}"));
    let field = |name| {
        let value = header.lines().find_map(|line| line.strip_prefix(name));
        u64::from_str_radix(value.unwrap().trim(), 16).unwrap()
    };
    let mut address = field("ImageBase") + field("SizeOfImage");
    let mut objcopy = format!("objcopy {STUB} uki.efi");
    for (section, file) in [
        (".cmdline", site.folder.write("cmdline", arguments)),
        (".initrd", installer("amd64", "initramfs")),
        (".linux", installer("amd64", "vmlinuz")),
    ] {
        address = address.next_multiple_of(4096);
        objcopy += &format!(
            " --add-section {section}={} --change-section-vma {section}={address}",
            file.display()
        );
        address += file.metadata().unwrap().len();
    }
    site.shell(&objcopy);
    site.folder.join("uki.efi")
}
