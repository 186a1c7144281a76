//! Power control, labels and status for VMs that an operator made.

use ironwake_lab::http::{Service, ok};
use ironwake_lab::proxmox::{Fault, Vm};
use ironwake_lab::wait_until;
use serde_json::json;

use crate::rig::{PATIENCE, Rig, object, secret, server, set};

const UUID: &str = "7c1d0a52-93be-4f6e-8a41-5b20c9e7d3f8";
const DISK_FIRST: &str = "order=scsi0;net0";

fn add_vm(rig: &Rig, id: u32, more: &[(&str, &str)]) -> Vm {
    let options = [
        ("scsi0", "ceph:32"),
        ("net0", "virtio,bridge=vmbr0"),
        ("boot", DISK_FIRST),
    ];
    rig.pve.add_vm(id, "pve1", &[&options, more].concat())
}

#[test]
fn a_vm_that_boots_its_disk_first_is_reprovisioned_after_a_migration_and_a_backup() {
    let mut rig = Rig::new();
    let vm = add_vm(&rig, 100, &[]);
    let name = vm.uuid().unwrap();
    rig.pve.attach_csi_volume(100, "pvc-1");
    rig.pve.start_vm(100);
    rig.start();
    rig.apply(&[set(1)]);
    let found = rig.wait_for(&server(&vm), |it| {
        it["status"]["power"] == "on"
            && it["metadata"]["labels"]["topology.kubernetes.io/zone"] == "pve1"
    });
    assert_eq!(
        found["metadata"]["labels"]["topology.kubernetes.io/region"],
        "lab"
    );
    assert_eq!(found["spec"]["accepted"], false);
    rig.run(&format!("accept {name} --yes"));
    rig.wait_for_installs(100, 1);
    assert_eq!(rig.pve.writes().len(), 0);
    let binding = rig.wait_for(&format!("sb {name}"), |it| {
        it["status"]["installDisk"].is_string()
    });
    assert!(
        binding["status"]["installDisk"]
            .as_str()
            .unwrap()
            .contains("/dev/sda"),
        "{binding}"
    );

    rig.pve.migrate(100, "pve2");
    rig.pve.set_lock(100, Some("backup"));
    assert_eq!(rig.run(&format!("power status {name}")), "on\n");
    rig.run(&format!("reprovision {name} --yes"));
    rig.serve(&[]);
    rig.wait_until_it_says(&server(&vm), "locked (backup)");
    assert_eq!(rig.pve.writes().len(), 0);
    rig.pve.set_lock(100, None);
    let vm = rig.wait_for_installs(100, 2);
    assert_eq!(
        rig.puppets.of(&vm).wipes,
        [["scsi0"], ["scsi0"]],
        "the volume is spared"
    );
    let zone = &rig.get(&server(&vm))["metadata"]["labels"]["topology.kubernetes.io/zone"];
    assert_eq!(zone, "pve2");

    wait_until("the operator's order is put back", PATIENCE, || {
        rig.pve.vm(100).unwrap().pending.contains_key("boot")
    });
    let (stop, start) = ("POST /nodes/*/status/stop", "POST /nodes/*/status/start");
    rig.pve.inject(stop, Fault::TaskFails("got timeout".into()));
    let refusal = rig.feed(&format!("power off {name} --yes"), "").failure();
    assert!(refusal.contains("failed: got timeout"), "{refusal}");
    rig.pve
        .inject(start, Fault::TaskFailsAfterEffect("got timeout".into()));
    assert_eq!(rig.run(&format!("power cycle {name} --yes")), "on\n");
    rig.pve.set_ha(100, true);
    assert_eq!(rig.run(&format!("power cycle {name} --yes")), "on\n");
    let vm = rig.pve.vm(100).unwrap();
    assert_eq!((vm.starts, &*vm.config["boot"]), (4, DISK_FIRST));

    // Another VM gets the id, and the Server still points there.
    rig.kill();
    rig.pve.stop_vm(100);
    rig.pve.remove_vm(100);
    add_vm(&rig, 100, &[("start", "1")]);
    let refusal = rig.feed(&format!("power off {name} --yes"), "").failure();
    assert!(refusal.contains("another UUID"), "{refusal}");
    assert!(rig.pve.vm(100).unwrap().running);
}

#[test]
fn status_says_what_is_wrong() {
    let mut rig = Rig::new();
    rig.puppets.pause(true);
    rig.pve.set_reason_phrase_only(true);
    let smbios = format!("uuid={}", UUID.to_uppercase());
    add_vm(&rig, 100, &[("smbios1", &smbios)]);
    add_vm(&rig, 101, &[("smbios1", &smbios)]);
    let ovmf = [
        ("bios", "ovmf"),
        ("net0", "virtio,bridge=vmbr0"),
        ("boot", "order=net0"),
    ];
    rig.pve.add_vm(102, "pve2", &ovmf);
    rig.apply(&[object("Server", UUID, json!({}))]);
    rig.serve(&[]);
    let token = rig
        .pve
        .add_token("ops@pve!weak", &[("/vms", &["VM.Audit"])]);
    let mut regions = 0..;
    // An edit has the site looked at again at once.
    let mut expect = |token: Option<&str>, edit: (&str, &str), text: &str| {
        let mut site = rig.site();
        site["spec"]["region"] = json!(format!("r{}", regions.next().unwrap()));
        site["spec"][edit.0] = json!(edit.1);
        rig.apply(&Vec::from_iter(
            token
                .map(|it| secret("token", it))
                .into_iter()
                .chain([site]),
        ));
        rig.wait_until_it_says("pvesite lab", text).to_string()
    };
    let ca = rig.pve.ca_pem();
    let (trusted, good) = (("caBundle", &*ca), rig.pve.token());
    let other = ironwake_lab::proxmox::Proxmox::start(&["pve1"]).ca_pem();
    let mut shown = [
        expect(None, trusted, "Secret default/token does not exist"),
        expect(
            Some("hunter2"),
            trusted,
            "must be written USER@REALM!ID=SECRET",
        ),
        expect(Some(&good), ("caBundle", &other), "is not trusted"),
        expect(
            Some("ops@pve!weak=hunter2"),
            trusted,
            "does not accept the token ops@pve!weak",
        ),
        expect(Some(&token), trusted, "the token lacks VM.PowerMgmt"),
        expect(
            Some(&good),
            trusted,
            "without a random source, which VM 102 lacks",
        ),
    ]
    .concat();
    assert!(shown.contains("VM 100 of lab, VM 101 of lab"), "{shown}");
    let refusal = rig.feed(&format!("power on {UUID}"), "").failure();
    assert!(refusal.contains("no power driver"), "{refusal}");
    shown += &rig.log();
    for secret in ["hunter2", good.split_once('=').unwrap().1] {
        assert!(!shown.contains(secret), "{shown}");
    }
    assert_eq!(rig.pve.writes().len(), 0);
}

#[test]
fn a_large_site_costs_little_and_a_dead_one_holds_up_nothing() {
    let mut rig = Rig::new();
    for id in 1000..2000 {
        rig.pve.add_vm(id, "pve2", &[]);
    }
    let vm = add_vm(&rig, 100, &[]);
    let name = vm.uuid().unwrap();
    let bmc = Service::start(|_| ok(&json!({"PoweredOn": true})));
    let own = json!({"managementApi": {"endpoint": bmc.address.to_string()}});
    rig.apply(&[object("Server", &name, own)]);
    // The listing of new VMs changes once more, when their statistics arrive.
    rig.pve.collect_statistics();
    rig.start();
    let site = rig.wait_for("pvesite lab", |it| it["status"]["servers"] == 1);
    assert_eq!(site["status"]["vms"], 1001);
    assert_eq!(
        rig.run(&format!("power status {name}")),
        "on\n",
        "its own driver wins"
    );

    let listings = || {
        rig.pve
            .calls()
            .iter()
            .filter(|it| it.path == "/cluster/resources")
            .count()
    };
    let (calls, seen) = (rig.pve.calls().len(), listings());
    wait_until("the site is surveyed again", PATIENCE, || listings() > seen);
    let hold = rig.pve.hold("GET /cluster/resources");
    add_vm(&rig, 101, &[("start", "1")]);
    hold.wait();
    assert_eq!(rig.pve.calls().len() - calls, listings() - seen);
    assert_eq!(rig.get("pvesite lab"), site);

    rig.apply(&[set(1)]);
    let other = rig.pve.vm(101).unwrap();
    rig.wait_for_phase(&other, "Discovered");
    rig.run(&format!("accept {} --yes", other.uuid().unwrap()));
    rig.wait_for_installs(101, 1);
    rig.run("delete pvesite lab --wait");
    rig.wait_for(&server(&vm), |it| !it.to_string().contains("topology"));
    assert_eq!(rig.pve.writes().len(), 0);
}
