//! A store that cannot be written, and objects in it that cannot be read.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use ironwake_lab::{Process, Scratch, enter_namespace, tool, wait_until};
use ironwake_storm::PATIENCE;
use serde_json::{Value, json};

use super::*;

/// A tmpfs in a mount namespace of its own, which other processes reach through `/proc`.
struct SmallDisk {
    path: PathBuf,
    _holder: Process,
    _folder: Scratch,
}

impl SmallDisk {
    fn mount() -> Self {
        let folder = Scratch::new("disk");
        let point = folder.join("d");
        fs::create_dir(&point).unwrap();
        let script =
            r#"mount -t tmpfs -o size=16m disk "$0" && echo mounted && exec sleep infinity"#;
        let mut unshare = Command::new(tool("unshare"));
        unshare.args(["--mount", "sh", "-c", script]).arg(&point);
        let mut holder = Process::spawn("the small disk", &unshare, folder.join("log"));
        wait_until("the disk is mounted", PATIENCE, || {
            holder.assert_running();
            holder.log().contains("mounted")
        });
        Self {
            path: format!("/proc/{}/root{}", holder.id(), point.display()).into(),
            _holder: holder,
            _folder: folder,
        }
    }

    fn fill(&self) {
        let mut ballast = File::create(self.path.join("ballast")).unwrap();
        let written = ballast.write_all(&vec![1; 17 << 20]);
        assert_eq!(written.unwrap_err().kind(), ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.path.join("ballast")).unwrap();
    }
}

#[test]
fn the_disk_fills_and_is_freed_again() {
    if !enter_namespace() {
        return;
    }
    let disk = SmallDisk::mount();
    let (mut site, mut rack) = (site(Store::Embedded), rack());
    site.data_dir = disk.path.join("data");
    site.start_and_settle();
    rack.power_on(MACHINES / 4, SURGE);
    rack.wait_for_steps(fastrand::Rng::with_seed(seed()).u64(5..25));
    disk.fill();
    rack.power_on(MACHINES / 2, SURGE);
    site.wait_for_log("the disk is full");
    rack.wait_for_retries(20);
    assert!(!site.list("servers").is_empty());
    disk.free();

    rack.wait_for_steps(20);
    disk.fill();
    rack.power_on(MACHINES / 4, SURGE);
    // Machines boot from a store that is only read, so a start must not need room.
    site.start();
    rack.wait_for_retries(20);
    disk.free();
    finish(rack, &mut site);
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": kind,
        "metadata": {"name": name}, "spec": spec})
}

fn from_a_later_release() -> Value {
    let mut server = object("Server", "later", json!({"accepted": true}));
    server["metadata"]["annotations"] = json!({"ironwake.dev/record": r#"{"version":99}"#});
    server
}

/// An API server takes it, and a JSON parser with the usual limit does not.
fn nested_deeply(kind: &str) -> String {
    let patch = json!({"op": "add", "path": "/machine/deep", "value": "DEEP"});
    let object = object(kind, "deep", json!({"configPatches": [patch]}));
    let value = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
    object.to_string().replace(r#""DEEP""#, &value)
}

#[test]
fn a_malformed_object_in_kubernetes_holds_up_only_what_it_bears_on() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Kubernetes), rack());
    let kubectl = |site: &Site, line: &str, input: &str| {
        let api = site.api.as_ref().unwrap();
        api.kubectl_with_stdin(line.split(' '), input).success()
    };
    // One is met by the first list, and the others by watches.
    kubectl(&site, "create -f -", &nested_deeply("Server"));
    site.start_and_settle();
    site.wait_for_log("Server deep is malformed");
    rack.power_on(MACHINES / 2, SURGE);
    kubectl(&site, "create -f -", &from_a_later_release().to_string());
    site.wait_for_log("Server later is malformed");
    wait_until("the first wave is installed", PATIENCE, || {
        rack.under_way() == 0
    });

    // A class may protect a disk, so nothing is wiped while one cannot be read.
    kubectl(&site, "create -f -", &nested_deeply("ServerClass"));
    site.wait_for_log("ServerClass deep is malformed");
    let before = rack.steps();
    rack.power_on(MACHINES / 2, SURGE);
    wait_until("every Server says why it waits", PATIENCE, || {
        let told = kubectl(
            &site,
            "get servers -ojsonpath={.items[*].status.message}",
            "",
        );
        told.matches("ServerClass deep cannot be read").count() == MACHINES as usize
    });
    assert_eq!(rack.steps() - before, u64::from(MACHINES / 2));
    kubectl(&site, "delete serverclass deep", "");
    finish(rack, &mut site);
    assert_eq!(
        kubectl(
            &site,
            "get servers deep later -ojsonpath={.items[*].status}",
            ""
        )
        .trim(),
        ""
    );
}

#[test]
fn a_malformed_object_in_the_embedded_store_holds_up_no_other() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Embedded), rack());
    site.start_and_settle();
    rack.power_on(MACHINES / 2, SURGE);
    // No command writes a record, so this speaks to the store's socket.
    let key = json!({"kind": "Server", "namespace": "", "name": "later"});
    let call = json!({"Call": {"Write": [key, {"Create": from_a_later_release()}]}});
    let mut socket = UnixStream::connect(site.data_dir.join("ironwake.sock")).unwrap();
    socket.write_all(format!("{call}\n").as_bytes()).unwrap();
    site.wait_for_log("Server later is malformed");
    site.start();
    rack.power_on(MACHINES / 2, SURGE);
    finish(rack, &mut site);
    let mut servers = site.list("servers").into_iter();
    let later = servers.find(|server| server["metadata"]["name"] == "later");
    assert_eq!(later.unwrap()["status"], Value::Null);
}
