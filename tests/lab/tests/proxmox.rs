//! The Proxmox simulator keeps the traps that the driver's tests rely on. The client is curl.

use std::process::Command;
use std::thread;
use std::time::Duration;

use ironwake_lab::proxmox::{Fault, Proxmox};
use ironwake_lab::{Scratch, run, tool, wait_until};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(120);
const DISK: (&str, &str) = ("scsi0", "local-lvm:8");
const NIC: (&str, &str) = ("net0", "virtio,bridge=vmbr0");

struct Client {
    pve: Proxmox,
    token: String,
    folder: Scratch,
}

impl Client {
    fn new() -> Self {
        let (pve, folder) = (Proxmox::start(&["a", "b"]), Scratch::new("curl"));
        folder.write("ca.pem", pve.ca_pem());
        let token = pve.token();
        Self { pve, token, folder }
    }

    /// `request` is `METHOD /path [body]`. Returns the data, or else the status and reason phrase.
    fn send(&self, request: &str) -> Result<Value, String> {
        let mut words = request.splitn(3, ' ');
        let (method, path) = (words.next().unwrap(), words.next().unwrap());
        let mut curl = Command::new(tool("curl"));
        curl.current_dir(self.folder.path())
            .args(["-si", "--noproxy", "*", "--cacert", "ca.pem", "-X", method])
            .args(["-H", &format!("Authorization: PVEAPIToken={}", self.token)])
            .args(words.flat_map(|body| ["--data-raw", body]))
            .arg(format!("{}/api2/json{path}", self.pve.endpoint()));
        let text = run(&mut curl).stdout;
        let (head, body) = text.split_once("\r\n\r\n").ok_or("no answer")?;
        match &head.lines().next().unwrap()["HTTP/1.1 ".len()..] {
            "200 OK" => Ok(serde_json::from_str::<Value>(body).unwrap()["data"].take()),
            refusal => Err(refusal.to_owned()),
        }
    }

    fn refusal(&self, request: &str) -> String {
        self.send(request).unwrap_err()
    }

    /// The exit status of the task that a request starts.
    fn task(&self, request: &str) -> String {
        let upid = self.send(request).unwrap();
        let poll = format!("GET /nodes/a/tasks/{}/status", upid.as_str().unwrap());
        wait_until("the task ends", PATIENCE, || {
            (self.send(&poll).unwrap()["exitstatus"].as_str()).map(str::to_owned)
        })
    }
}

#[test]
fn a_token_is_checked_before_the_vm_is_looked_for() {
    let mut api = Client::new();
    let missing = "GET /nodes/a/qemu/100/config";
    let no_file = "500 Configuration file 'nodes/a/qemu-server/100.conf' does not exist";
    assert_eq!(api.refusal(missing), no_file);
    api.pve.add_vm(100, "b", &[]);
    assert_eq!(api.refusal(missing), no_file);
    api.pve.set_online("a", false);
    assert_eq!(api.refusal(missing), "595 No route to host");

    api.token = api.pve.add_token("u@pve!t", &[("/vms/7", &["VM.Audit"])]);
    let forbidden = "403 Permission check failed (/vms/100, VM.Audit)";
    assert_eq!(api.refusal(missing), forbidden);
    assert_eq!(api.send("GET /cluster/resources?type=vm"), Ok(json!([])));
    let permissions = api.send("GET /access/permissions");
    assert_eq!(permissions, Ok(json!({"/vms/7": {"VM.Audit": 1}})));
    api.pve.remove_token("u@pve!t");
    assert_eq!(api.refusal(missing), "401 Authentication failed!");
}

#[test]
fn rights_on_a_pool_do_not_cover_tags_at_creation_or_a_destroyed_vm() {
    let mut api = Client::new();
    api.pve.add_pool("p");
    let rights = ["VM.Allocate", "VM.Audit", "VM.Config.Options"];
    api.token = api.pve.add_token("u@pve!t", &[("/pool/p", &rights)]);
    let failure = api.task("POST /nodes/a/qemu vmid=100&pool=p&tags=x");
    assert!(failure.ends_with("(/vms/100, VM.Config.Options)"));
    assert_eq!(api.pve.vms(), []);

    assert_eq!(api.task("POST /nodes/a/qemu vmid=100&pool=p"), "OK");
    api.send("PUT /nodes/a/qemu/100/config tags=Z,a").unwrap();
    assert_eq!(api.pve.vms()[0].config["tags"], "a;z");
    assert_eq!(api.task("DELETE /nodes/a/qemu/100"), "OK");
    assert!(
        api.refusal("GET /nodes/a/qemu/100/config")
            .starts_with("403")
    );
    assert_eq!(api.send("GET /cluster/nextid?vmid=100"), Ok(json!("100")));
}

#[test]
fn a_boot_order_must_be_encoded_and_waits_for_a_start() {
    let api = Client::new();
    api.pve.add_vm(100, "a", &[DISK, NIC, ("start", "1")]);
    let put = |body| api.send(&format!("PUT /nodes/a/qemu/100/config {body}"));
    for bad in ["boot=order=net0", "boot=order%3Dnet0;scsi1x", "onboot=true"] {
        assert_eq!(put(bad).unwrap_err(), "400 Parameter verification failed.");
    }
    assert!(put("boot=order%3Dnet1").unwrap_err().contains("bootorder"));
    assert!(put("name=x&digest=0").unwrap_err().contains("checksum"));
    put("boot=order%3Dnet0%3Bscsi0").unwrap();

    let boot = |query| {
        api.send(&format!("GET /nodes/a/qemu/100/config{query}"))
            .unwrap()["boot"]
            .take()
    };
    assert_eq!(boot(""), "order=net0;scsi0");
    assert_eq!(boot("?current=1"), "order=scsi0;net0");
    let power = |action| api.task(&format!("POST /nodes/a/qemu/100/status/{action}"));
    assert_eq!(power("reset"), "OK");
    assert_eq!(power("start"), "VM 100 already running");
    assert!(!api.pve.vms()[0].netboots());
    api.pve.set_lock(100, Some("backup"));
    assert_eq!(power("stop"), "VM is locked (backup)");
    api.pve.set_lock(100, None);
    assert_eq!([power("stop"), power("start")], ["OK", "OK"]);
    assert!(api.pve.vms()[0].netboots());
}

#[test]
fn ovmf_netboots_only_with_a_random_source() {
    let pve = Proxmox::start(&["a"]);
    assert!(!pve.add_vm(100, "a", &[NIC, ("bios", "ovmf")]).netboots());
    pve.configure(100, &[("rng0", "source=/dev/urandom")]);
    assert!(pve.vms()[0].netboots());
}

#[test]
fn a_destroy_takes_the_volumes_that_the_vm_owns_even_if_detached() {
    let api = Client::new();
    let vm = api.pve.add_vm(100, "a", &[DISK, NIC, ("start", "1")]);
    let copy = api.pve.clone_vm(100, 101);
    assert!(copy.uuid() != vm.uuid() && copy.mac() != vm.mac());
    let csi = api.pve.attach_csi_volume(100, "pvc-1");
    let own = api.pve.attach_volume(100, 100, "pvc-2");
    api.send("PUT /nodes/a/qemu/100/config delete=scsi2")
        .unwrap();
    assert_eq!(api.pve.vms()[0].config["unused0"], own);

    let destroy = "DELETE /nodes/a/qemu/100";
    assert_eq!(
        api.refusal(destroy),
        "500 VM 100 is running - destroy failed"
    );
    api.pve.set_ha(100, true);
    assert_eq!(api.task("POST /nodes/a/qemu/100/status/stop"), "OK");
    wait_until("HA stops it", PATIENCE, || !api.pve.vms()[0].running);
    assert!(api.refusal(destroy).contains("purge parameter not set"));
    api.pve.configure(100, &[("protection", "1")]);
    assert!(api.refusal(destroy).contains("protection mode enabled"));
    api.pve.configure(100, &[("delete", "protection")]);
    assert_eq!(api.task(&format!("{destroy}?purge=1")), "OK");
    assert_eq!(api.pve.volumes(), ["local-lvm:vm-101-disk-0", &csi]);
}

#[test]
fn a_vm_in_creation_has_an_id_and_a_lock_and_nothing_else() {
    let api = Client::new();
    api.pve.pause_tasks(true);
    api.pve.freeze_statistics(true);
    api.pve.inject("POST /nodes/*/qemu", Fault::LoseAnswer);
    let create = "POST /nodes/a/qemu vmid=100&name=x&scsi0=ceph:8";
    assert_eq!(api.refusal(create), "no answer");
    assert!(api.refusal(create).contains("VM 100 already exists"));
    let listed = json!([{
        "id": "qemu/100", "type": "qemu", "vmid": 100, "node": "a",
        "status": "unknown", "lock": "create",
    }]);
    assert_eq!(api.send("GET /cluster/resources?type=vm"), Ok(listed));
    assert_eq!(api.pve.vms()[0].uuid(), None);
    api.pve.pause_tasks(false);
    wait_until("it is made", PATIENCE, || api.pve.vms()[0].uuid());

    let writes = api.pve.writes_to(100);
    let seen = Vec::from_iter(writes.iter().map(|call| (call.action(), call.status)));
    assert_eq!(seen, [("create", 200), ("create", 500)]);
}

#[test]
fn a_held_creation_can_still_fail_in_its_task() {
    let api = Client::new();
    let hold = api.pve.hold("POST *");
    thread::scope(|scope| {
        let task = scope.spawn(|| api.task("POST /nodes/a/qemu vmid=100&scsi0=ceph:8"));
        hold.wait();
        assert_eq!(api.pve.vms(), []);
        api.pve.inject("POST *", Fault::TaskFails("full".into()));
        drop(hold);
        assert_eq!(task.join().unwrap(), "full");
    });
    assert!(api.pve.vms().is_empty() && api.pve.volumes().is_empty());
}
