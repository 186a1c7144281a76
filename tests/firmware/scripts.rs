//! What the scripts do in real iPXE when something is missing, and who gets which binary.

use ironwake_lab::{run, run_with_stdin, tool, wait_until};
use serde_json::{Value, json};

use crate::site::Firmware::{BiosRom, UefiPxe};
use crate::site::{DEADLINE, Site, wait_for_console};

fn apply(site: &Site, kind: &str, name: &str, spec: Value) {
    let group = match kind {
        "ServerBinding" => "infrastructure.cluster.x-k8s.io/v1alpha3",
        _ => "metal.sidero.dev/v1alpha2",
    };
    let object =
        json!({"apiVersion": group, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let mut command = site.ironwake(&site.network.server, &["apply", "-f", "-"]);
    run_with_stdin(&mut command, &object.to_string()).success();
}

#[test]
fn a_machine_says_what_it_waits_for_and_outlasts_a_restart_and_a_dead_nic() {
    let site = Site::new("");
    let (server, name) = (&site.network.server, BiosRom.uuid());
    let serve = site.serve(server, "--interface eth0");
    let machine = json!({"metalMachineRef": {"namespace": "default", "name": "one"}});
    apply(&site, "ServerBinding", &name, machine);
    let spec = json!({"accepted": true, "pxeBootAlways": true, "environmentRef": {"name": "late"}});
    apply(&site, "Server", &name, spec);
    site.network.add_tap("spare");
    let spare = "-device virtio-net-pci,netdev=spare,mac=52:54:00:77:02:01 \
                 -netdev tap,id=spare,ifname=spare,script=no,downscript=no";
    let mut guest = site.power_on(BiosRom, spare);
    wait_for_console(&mut guest, "waiting: Environment late does not exist");

    drop(serve);
    wait_for_console(&mut guest, "on any NIC, trying again in 2 s");
    site.network.site.ip("link set BiosRom nomaster");
    // iPXE for BIOS would run any smaller file as a PXE program.
    let junk = site.folder.write("junk", "no kernel".repeat(100_000));
    let url = format!("file://{}", junk.display());
    let args = ["quiet || echo in", "; poweroff"];
    let spec = json!({"kernel": {"url": url, "args": args}, "initrd": {"url": url}});
    let _serve = site.serve(server, "--interface eth0");
    apply(&site, "Environment", "late", spec);
    wait_for_console(&mut guest, "did not load or start, trying again in 5 s");

    // There is no disk, so sanboot fails and the firmware must get control back.
    let spec =
        json!({"accepted": true, "pxeBootAlways": false, "bootFromDiskMethod": "ipxe-sanboot"});
    apply(&site, "Server", &name, spec);
    let console = wait_for_console(&mut guest, "No bootable device");
    assert!(console.contains("SAN device 0x80"), "{console}");
}

#[test]
fn a_class_chooses_the_binary() {
    let site = Site::new("");
    let serve = site.serve(&site.network.server, "--interface eth0");
    let binaries = json!({"ipxeBinaries": ["ipxe-arm64.efi", "ipxe.efi"]});
    apply(&site, "ServerClass", "own-driver", binaries);
    let nics = json!([{"mac": "52:54:00:77:01:03"}]);
    apply(
        &site,
        "Server",
        &UefiPxe.uuid(),
        json!({"hardware": {"network": {"interfaces": nics}}}),
    );
    let _guest = site.power_on(UefiPxe, "");
    let transfer = wait_until("a binary is sent", DEADLINE, || {
        let log = serve.log();
        log.lines()
            .find(|line| line.contains("sent by TFTP"))
            .map(str::to_owned)
    });
    assert!(transfer.contains("file=ipxe.efi"), "{transfer}");
}

#[test]
fn each_interface_sends_its_machines_to_its_own_address() {
    let site = Site::new("");
    let server = &site.network.server;
    server.ip("link add eth1 type veth peer name unused");
    server.ip("address add 10.79.0.2/24 dev eth1");
    server.ip("link set unused up");
    server.ip("link set eth1 up");
    // The guest has no route to the other subnet.
    for flags in ["--interface eth1 --interface eth0", "--interface eth0,eth1"] {
        let _serve = site.serve(server, flags);
        let url = "http://10.79.0.2:8081/boot.ipxe";
        let other = run(server
            .command(tool("curl"))
            .args(["-fsS", "--noproxy", "*", url]))
        .success();
        assert!(other.contains("http://10.79.0.2:8081/ipxe") && !other.contains("10.77."));
        site.boot(BiosRom);
    }
}
