//! From the laptop to the cluster that it booted, and back.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use ironwake_lab::{Output, Scratch, repository, run, run_with_stdin};
use serde_json::{Value, json};

use crate::cluster_api::secret;
use crate::management::{Management, faults, metal};

const SAMPLE: &str = "tests/data/backup-v1.jsonl";

/// A folder whose stores are embedded.
struct Laptop(Scratch);

impl Laptop {
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ironwake"));
        command
            .env_clear()
            .current_dir(self.0.path())
            .args(line.split(' '));
        command
    }

    fn run(&self, line: &str) -> Output {
        run(&mut self.command(line))
    }

    /// With the four servers of the sample.
    fn new() -> Self {
        let laptop = Self(Scratch::new("backup"));
        fs::copy(repository().join(SAMPLE), laptop.0.join("sample")).unwrap();
        laptop.run("restore sample").success();
        laptop
    }

    /// What a backup holds, less what tells one copy from another.
    fn contents(&self, file: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.0.join(file)).unwrap();
        let mut lines = Vec::from_iter(
            text.lines()
                .map(|it| serde_json::from_str::<Value>(it).unwrap()),
        );
        lines.pop();
        lines[0] = lines[0]["signingKey"]["data"].take();
        for object in &mut lines[1..] {
            let object_is_binding = object["kind"] == "ServerBinding";
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.remove("finalizers");
            // The sample's bindings are older than their labels, which a running controller adds.
            if object_is_binding {
                metadata.remove("labels");
            }
            let annotations = metadata.entry("annotations").or_insert(json!({}));
            let annotations = annotations.as_object_mut().unwrap();
            annotations.remove("ironwake.dev/restored");
            // The sample is older than this note, which a running controller adds.
            annotations.remove("ironwake.dev/machine-type");
        }
        lines
    }
}

#[test]
fn all_state_goes_to_a_cluster_whose_controller_runs_and_comes_back() {
    let laptop = Laptop::new();
    let in_lab = |mut object: Value| {
        object["metadata"]["namespace"] = json!("lab");
        object
    };
    let own = |kind: &str, name: &str, spec: Value| json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let token = json!({"namespace": "lab", "name": "token", "key": "value"});
    let disks = json!([{"storage": "local", "size": "32Gi"}]);
    let mut pool = own(
        "ProxmoxPool",
        "vms",
        json!({"siteRef": {"name": "pve"}, "max": 0, "disks": disks}),
    );
    pool["metadata"]["annotations"] = json!({"ironwake.dev/pool-id": "5e1f"});
    // The sample's BMCs and files belong to a simulation, and the site is a closed port.
    let more = json!([
        in_lab(secret("token", "a@pve!b=c")),
        in_lab(secret("unrelated", "hunter2")),
        own(
            "ProxmoxSite",
            "pve",
            json!({"endpoint": "https://127.0.0.1:1", "tokenSecretRef": token})
        ),
        pool,
        metal("ServerClass", "big", json!({"priority": 1})),
    ]);
    run_with_stdin(&mut laptop.command("apply -f -"), &more.to_string()).success();
    laptop.run("backup out").success();
    assert_eq!(
        laptop
            .0
            .join("out")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    let cluster = Management::bare();
    cluster.api.install_crds(repository().join("crds"));
    let file = |name: &str| laptop.0.join(name).display().to_string();
    let serve = cluster.serve("");
    cluster.wait_for("environment/default", Value::is_object);
    let said = cluster
        .ironwake(&format!("restore {}", file("out")))
        .success();
    assert!(
        said.contains("/default overwritten") && said.contains("signing-key not restored"),
        "{said}"
    );
    let servers = cluster.list("servers");
    for (server, phase) in servers
        .iter()
        .zip(["Provisioned", "Held", "Held", "Available"])
    {
        let name = format!("server/{}", crate::name_of(server));
        cluster.wait_for(&name, |found| found["status"]["phase"] == phase);
    }
    let set = cluster.wait_for("serverset/nodes", |set| set["status"]["replicas"] == 2);
    assert_eq!(crate::condition(&set, "Allocated")["status"], "True");
    assert_eq!(
        cluster.kubectl("get secrets -n lab -o name"),
        "secret/token\n"
    );
    let again = cluster
        .ironwake(&format!("restore {}", file("out")))
        .success();
    assert!(
        !again.contains("created") && !again.contains("overwritten"),
        "{again}"
    );
    assert_eq!(faults(&serve), [""; 0]);

    cluster
        .ironwake(&format!("backup {}", file("from-cluster")))
        .success();
    let text = fs::read_to_string(laptop.0.join("from-cluster")).unwrap();
    run_with_stdin(&mut laptop.command("restore - --data-dir second"), &text).success();
    laptop
        .0
        .write("back", laptop.run("backup - --data-dir second").success());
    let [out, from_cluster, back] = ["out", "from-cluster", "back"].map(|it| laptop.contents(it));
    assert_eq!(back[1..], out[1..]);
    assert!(back[0]["key"].is_string() && back[0] == from_cluster[0]);
    assert_eq!(out.len(), 14);
}

#[test]
fn a_bad_file_or_a_wrong_path_changes_nothing() {
    let laptop = Laptop::new();
    let whole = fs::read_to_string(laptop.0.join("sample")).unwrap();
    for (text, said) in [
        (whole[..whole.len() / 2].to_owned(), "is cut short"),
        (whole.replacen("10.0.0.11", "10.0.0.12", 1), "is damaged"),
        (whole.replacen(":1,", ":2,", 1), "upgrade Ironwake"),
        ("kind: Server".to_owned(), "is not a backup"),
    ] {
        laptop.0.write("bad", text);
        let refusal = laptop.run("restore bad --data-dir new").failure();
        assert!(
            refusal.contains(said) && !laptop.0.join("new").exists(),
            "{refusal}"
        );
    }
    let said = laptop
        .run("restore sample --data-dir new --dry-run")
        .success();
    assert!(said.contains("nodes created (dry run)") && !laptop.0.join("new").exists());

    let refusal = laptop.run("backup sample --data-dir new").failure();
    assert!(refusal.contains("holds no objects"), "{refusal}");
    assert_eq!(fs::read_to_string(laptop.0.join("sample")).unwrap(), whole);
    let refusal = laptop.run("backup ironwake-data/ironwake.redb").failure();
    assert!(refusal.contains("is not a backup"), "{refusal}");
    laptop.run("get serverset nodes").success();
}
