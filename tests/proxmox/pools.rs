//! VMs that come and go with claims, and those that must stay.

use ironwake_lab::proxmox::Fault;
use ironwake_lab::{KubeApi, repository};
use serde_json::{Value, json};

use crate::rig::{Rig, object, secret, server, set};

const POOL: &str = "pvepool workers";
const CREATE: &str = "POST /nodes/*/qemu";
/// As docs/proxmox.md gives them.
const ON_VMS: &[&str] = &[
    "VM.Audit",
    "VM.PowerMgmt",
    "VM.Config.Disk",
    "VM.Allocate",
    "VM.Config.CPU",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.HWType",
    "VM.Config.Options",
];

fn pool(more: Value) -> Value {
    let mut spec = json!({
        "siteRef": {"name": "lab"},
        "max": 3,
        "idRange": {"first": 900, "last": 909},
        "disks": [{"storage": "local-lvm", "size": "32Gi"}],
    });
    json_patch::merge(&mut spec, &more);
    object("ProxmoxPool", "workers", spec)
}

#[test]
fn a_set_gets_vms_and_gives_them_back_with_the_least_rights() {
    let (mut rig, api) = (Rig::new(), KubeApi::start());
    api.install_crds(repository().join("crds"));
    let role = std::fs::read_to_string(repository().join("deploy/rbac.yaml")).unwrap();
    api.apply(&role).success();
    let account = api.kubeconfig_for_service_account("ironwake-system", "ironwake");
    rig.store =
        [api.kubeconfig(), &account].map(|it| vec![format!("--kubeconfig={}", it.display())]);
    rig.furnish();
    rig.serve(&["--namespace=ironwake-system"]);
    rig.apply(&[set(4)]);
    rig.wait_until_it_says("sset nodes", "no free server");

    rig.pve.add_pool("talos");
    rig.pve
        .add_vm(900, "pve1", &[("scsi0", "local-lvm:8"), ("start", "1")]);
    let token = rig.pve.add_token(
        "ironwake@pve!serve",
        &[
            ("/pool/talos", ON_VMS),
            ("/storage/local-lvm", &["Datastore.AllocateSpace"]),
            ("/sdn/zones/localnetwork/vmbr0", &["SDN.Use"]),
        ],
    );
    let template = json!({
        "resourcePool": "talos", "firmware": "OVMF", "tpm": true, "guestAgent": true, "vlan": 20,
        "cores": 4, "memory": "6Gi", "tags": ["talos"], "labels": {"role": "worker"},
        "disks": [{"storage": "local-lvm", "size": "32Gi", "serial": "os"}, {"storage": "local-lvm", "size": "1Ti"}],
    });
    rig.apply(&[secret("token", &token), rig.site(), pool(template)]);
    let vms = [901, 902, 903].map(|id| rig.wait_for_installs(id, 1));
    rig.wait_until_it_says(
        POOL,
        "3 VMs, 3 bound; claims wait for 1 more VM, and max is 3",
    );
    assert_ne!(vms[0].node, vms[1].node);
    for (option, value) in [
        ("memory", "6144"),
        ("cores", "4"),
        ("cpu", "x86-64-v2-AES"),
        ("bios", "ovmf"),
        ("machine", "q35"),
        ("rng0", "/dev/urandom"),
        ("tpmstate0", "v2.0"),
        ("agent", "1"),
        ("net0", "tag=20"),
        ("tags", "talos"),
        ("scsi0", "serial=os"),
        ("scsi1", "serial=disk1"),
    ] {
        assert!(
            vms[0].config[option].contains(value),
            "{option}: {:?}",
            vms[0].config
        );
    }
    let labels = rig.get(&server(&vms[0]))["metadata"]["labels"].take();
    assert_eq!(labels["role"], "worker");
    assert_eq!(labels["ironwake.dev/proxmox-pool"], "workers");

    rig.apply(&[set(3)]);
    let volume = rig.pve.attach_csi_volume(902, "pvc-1");
    rig.run(&format!("release {} --yes", vms[1].uuid().unwrap()));
    rig.wait_for_vms(&[900, 901, 903]);
    rig.wait_for(&server(&vms[1]), Value::is_null);
    assert_eq!(rig.puppets.of(&vms[1]).wipes, [["scsi0", "scsi1"]; 2]);

    rig.run("delete pvepool/workers pvesite/lab secret/token");
    rig.wait_until_it_says(POOL, "2 VMs, 2 bound; it goes once each has been released");
    rig.run("delete sset nodes --wipe --yes");
    rig.wait_for("pvesite lab", Value::is_null);
    assert_eq!(rig.get("pvepool,srv")["items"], json!([]));
    rig.wait_for_vms(&[900]);
    assert_eq!(rig.pve.volumes().len(), 2);
    assert!(rig.pve.volumes().contains(&volume));
    assert_eq!((rig.count("create"), rig.pve.writes_to(900).len()), (3, 0));
}

#[test]
fn a_crash_or_a_failure_during_creation_leaves_no_duplicate_and_no_orphan() {
    let mut rig = Rig::new();
    rig.start();
    rig.pve.inject(
        CREATE,
        Fault::TaskFails("no space left on local-lvm".into()),
    );
    rig.apply(&[pool(json!({"min": 1}))]);
    rig.wait_until_it_says(POOL, "no space left on local-lvm");
    rig.kill();

    // The intent is stored, and the request never arrives.
    rig.pve.inject(CREATE, Fault::LoseRequest);
    let hold = rig.pve.hold(CREATE);
    rig.serve(&[]);
    hold.wait();
    let roll = rig.get(POOL)["metadata"]["annotations"]["ironwake.dev/vms"].take();
    assert!(roll.as_str().unwrap().contains(r#""id":900"#), "{roll}");
    rig.kill();
    drop(hold);

    // The task has begun, and is still running when the next process looks.
    rig.pve.pause_tasks(true);
    rig.serve(&[]);
    rig.wait_for_vms(&[900]);
    rig.wait_until_it_says(POOL, "0 VMs, 0 bound, 1 to be made");
    rig.serve(&[]);
    rig.wait_until_it_says(POOL, "1 VM, 0 bound, 1 yet to netboot");
    rig.kill();
    rig.pve.pause_tasks(false);

    // It exists, and has not been started. Another takes the next id just before the pool does.
    rig.pve
        .before(CREATE, |pve| drop(pve.add_vm(901, "pve1", &[])));
    rig.apply(&[set(2)]);
    rig.serve(&[]);
    for id in [900, 902] {
        rig.wait_for_installs(id, 1);
    }
    rig.wait_until_it_says(POOL, "2 VMs, 2 bound");
    rig.wait_for_vms(&[900, 901, 902]);
    assert_eq!((rig.pve.volumes().len(), rig.count("destroy")), (2, 0));
    assert_eq!(rig.pve.vm(901).unwrap().starts, 0);
}

#[test]
fn only_what_the_pool_made_and_was_released_is_destroyed() {
    let mut rig = Rig::new();
    rig.start();
    rig.apply(&[pool(json!({})), set(3)]);
    let vms = [900, 901, 902].map(|id| rig.wait_for_installs(id, 1));
    let clone = rig.pve.clone_vm(900, 903);
    rig.pve.start_vm(903);
    rig.wait_for_phase(&clone, "Discovered");

    let mut other = Rig::on(rig.pve.clone());
    other.puppets.pause(true);
    other.start();
    other.apply(&[pool(json!({"max": 0}))]);
    let namesake = other.wait_until_it_says(POOL, "another pool of this name made VM 900");
    assert_eq!(namesake["status"]["vms"], 0);
    drop(other);

    // A new store, in which each object has a new UID and no status. One Server is lost.
    let mut saved = rig.get("all,secrets --show-secrets")["items"].take();
    let saved = saved.as_array_mut().unwrap();
    let lost = vms[0].uuid().unwrap();
    saved.retain(|it| it["metadata"]["name"] != lost && it["kind"] != "ServerSet");
    rig.kill();
    rig.store = [(); 2].map(|()| vec!["--data-dir=restored".to_owned()]);
    rig.apply(saved);
    rig.apply(&[set(2), pool(json!({"max": 0, "cores": 8}))]);
    let volume = rig.pve.attach_volume(901, 901, "pvc-1");
    rig.serve(&[]);
    rig.wait_until_it_says(POOL, "VM 900 has lost its Server");
    rig.wait_for(POOL, |it| {
        it["status"]["vms"] == 3 && it["status"]["bound"] == 2
    });
    rig.wait_for("sset nodes", |it| it["status"]["readyReplicas"] == 2);
    assert_eq!((rig.count("stop"), rig.count("destroy")), (0, 0));

    rig.run("scale sset nodes --replicas 0 --yes");
    // An applied export names no install, so these may be later ones than it was made for.
    for vm in &vms[1..] {
        rig.wait_for_phase(vm, "Held");
        assert_eq!(rig.puppets.of(vm).wipes.len(), 1);
        rig.run(&format!("wipe {} --yes", vm.uuid().unwrap()));
    }
    rig.wait_for_vms(&[900, 901, 903]);
    rig.wait_until_it_says(
        POOL,
        &format!("VM 901 is not destroyed, since it has the volume {volume}"),
    );
    assert!(rig.pve.volumes().contains(&volume));
    assert_eq!(rig.get(&server(&clone))["spec"]["accepted"], false);
    assert_eq!((rig.count("destroy"), rig.pve.writes_to(903).len()), (1, 0));
}

#[test]
fn vms_that_do_not_work_are_reported_and_not_made_again() {
    let mut rig = Rig::new();
    rig.puppets.pause(true);
    rig.start();
    rig.serve(&["--server-reboot-timeout=1s"]);
    rig.apply(&[pool(json!({"bridge": "vmbr1"})), set(1)]);
    rig.wait_until_it_says(POOL, "VM 900 has never registered");
    let first = rig.pve.vm(900).unwrap();

    // The corrected template replaces it, on storage where an earlier VM has left Talos.
    rig.apply(&[pool(json!({}))]);
    let second = ironwake_lab::wait_until("it is replaced", crate::rig::PATIENCE, || {
        rig.pve
            .vm(900)
            .filter(|vm| vm.running && vm.uuid() != first.uuid())
    });
    rig.puppets
        .change(&second, |puppet| puppet.has_talos = true);
    rig.puppets.pause(false);
    rig.wait_until_it_says(POOL, "which is Held: Talos is installed");
    assert!(rig.puppets.of(&second).wipes.is_empty());
    assert_eq!((rig.count("create"), rig.count("destroy")), (2, 1));
}

#[test]
fn what_changes_while_a_vm_is_being_stopped_still_saves_it() {
    let mut rig = Rig::new();
    rig.puppets.pause(true);
    rig.start();
    rig.apply(&[pool(json!({"min": 3}))]);
    rig.wait_until_it_says(POOL, "3 yet to netboot");
    let holds = [900, 901].map(|id| {
        rig.pve
            .hold(&format!("POST /nodes/*/qemu/{id}/status/stop"))
    });
    rig.apply(&[pool(json!({}))]);
    holds.iter().for_each(|hold| hold.wait());
    rig.pve.configure(900, &[("description", "mine now")]);
    let name = rig.pve.vm(901).unwrap().uuid().unwrap();
    let mut binding = object("ServerBinding", &name, json!({}));
    binding["apiVersion"] = json!("infrastructure.cluster.x-k8s.io/v1alpha3");
    rig.apply(&[binding]);
    drop(holds);
    rig.wait_until_it_says(POOL, "1 VM, 1 bound");
    rig.wait_for_vms(&[900, 901]);
}

#[test]
fn an_old_backup_keeps_the_pools_vms_its_own_and_destroys_no_node() {
    let mut rig = Rig::new();
    rig.start();
    rig.apply(&[pool(json!({"min": 2})), set(1)]);
    rig.wait_for("sset nodes", |it| it["status"]["replicas"] == 1);
    rig.wait_for_vms(&[900, 901]);
    let bound = rig.get("serverbindings")["items"][0]["metadata"]["name"].take();
    let mut vms = rig.pve.vms();
    vms.sort_by_key(|vm| bound != vm.uuid().unwrap());
    let (node, spare) = (vms.remove(0), vms.remove(0));
    rig.wait_for_installs(node.id, 1);
    // The look at its next netboot is the evidence that makes it a node.
    rig.pve.stop_vm(node.id);
    rig.pve.start_vm(node.id);
    rig.wait_for_phase(&node, "Provisioned");
    rig.wait_for_phase(&spare, "Available");
    rig.run("backup old");
    rig.run("scale sset nodes --replicas 2");
    for id in [900, 901] {
        rig.wait_for_installs(id, 1);
    }
    rig.pve.stop_vm(spare.id);

    rig.store = [(); 2].map(|()| vec!["--data-dir=restored".to_owned()]);
    rig.serve(&[]);
    let writes = rig.pve.writes_to(spare.id).len() + 1;
    rig.run("restore old");
    rig.wait_for(POOL, |it| {
        it["status"]["vms"] == 2 && it["status"]["bound"] == 1
    });
    rig.wait_for("sset nodes", |it| it["status"]["readyReplicas"] == 1);
    assert_eq!((rig.count("create"), rig.count("destroy")), (2, 0));

    rig.apply(&[pool(json!({"min": 0}))]);
    rig.run("scale sset nodes --replicas 0 --yes");
    rig.wait_for_vms(&[spare.id]);
    rig.wait_until_it_says(POOL, "was restored");
    assert_eq!(rig.pve.writes_to(spare.id).len(), writes);
}

#[test]
fn only_the_latest_copy_of_a_pool_changes_its_vms() {
    let mut original = Rig::new();
    original.puppets.pause(true);
    original.start();
    original.apply(&[pool(json!({"min": 1}))]);
    original.wait_until_it_says(POOL, "1 yet to netboot");
    let mut copy = Rig::on(original.pve.clone());
    copy.puppets.pause(true);
    copy.serve(&[]);
    copy.feed("restore -", &original.run("backup -")).success();
    original.wait_until_it_says(POOL, "has taken over its VMs");

    original.apply(&[pool(json!({"min": 3}))]);
    original.wait_for(POOL, |it| it["status"]["observedGeneration"] == 2);
    copy.apply(&[pool(json!({"min": 0}))]);
    copy.wait_for_vms(&[]);
    assert_eq!((copy.count("create"), copy.count("destroy")), (1, 1));
}

#[test]
fn a_pool_makes_no_vm_once_a_copy_of_it_has_taken_over() {
    let mut rig = Rig::new();
    rig.start();
    rig.apply(&[pool(json!({})), set(1)]);
    let notes = rig.wait_for_installs(900, 1).config["description"].clone();
    rig.wait_until_it_says(POOL, "1 VM, 1 bound");
    assert!(notes.contains("term=1"), "{notes}");
    rig.pve
        .configure(900, &[("description", &notes.replace("term=1", "term=2"))]);
    rig.apply(&[set(2)]);
    rig.wait_until_it_says(POOL, "has taken over its VMs");
    assert_eq!(rig.count("create"), 1);
}
