//! One TalosCluster is founded, changed in place, upgraded and made smaller.

use std::path::Path;
use std::time::{Duration, Instant};

use ironwake_lab::netboot::{Machine, Progress};
use ironwake_lab::{run as run_program, tool, wait_until};
use serde_json::{Value, json};

use crate::files::Files;
use crate::registry;
use crate::site::{CONTROL_PLANE, Site, WORKERS, offline, talos_boots};

const PATIENCE: Duration = Duration::from_secs(90 * 60);

pub fn run(binary: &Path, files: &Files) {
    let Some(kubernetes) = files.kubernetes_version() else {
        println!("  SKIPPED: images/ has no kubelet");
        return;
    };
    let site = Site::start(
        binary,
        files,
        &[Machine::proxmox().with_cores(2), Machine::lenovo()],
    );
    let (lab, mut progress) = (&site.lab, Progress::new(&site.lab));
    let [control_plane, worker] = [0, 1].map(|position| &lab.guests()[position]);
    for image in &files.images {
        registry::push(lab, &image.archive, &image.reference);
    }
    site.boot_by_version();
    site.accept_all(&mut progress);
    // The worker takes the other way to Talos, by a netboot and a download over TLS.
    for (name, guest, kexec) in [("first", control_plane, true), ("second", worker, false)] {
        let qualifiers = json!({"hardware": [{"system": {"uuid": guest.uuid}}]});
        site.apply(
            "metal.sidero.dev/v1alpha2",
            "ServerClass",
            name,
            json!({"qualifiers": qualifiers, "kexec": kexec}),
        );
    }
    // An emulated disk takes longer to sync than etcd's clients wait.
    let no_sync = json!({"cluster": {"etcd": {"extraArgs": {"unsafe-no-fsync": "true"}}}});
    let mut spec = json!({
        "talos": {"version": files.version, "environmentRef": {"name": "default"}},
        "kubernetesVersion": kubernetes,
        "endpoint": format!("https://{CONTROL_PLANE}:6443"),
        "network": {"addresses": [CONTROL_PLANE, WORKERS], "prefix": 24, "gateway": "10.77.0.1", "nameservers": ["10.77.0.1"]},
        "strategicPatches": [offline().to_string(), registry::mirror().to_string()],
        "controlPlane": {"serverClassRef": {"name": "first"}, "hostname": "cp-{index}", "strategicPatches": [no_sync.to_string()]},
        "workers": [{"name": "general", "replicas": 1, "serverClassRef": {"name": "second"}, "hostname": "w-{index}"}],
        "rollout": {"minReadySeconds": 5, "progressDeadlineSeconds": PATIENCE.as_secs()},
    });
    roll_out(&site, &spec);
    lab.folder()
        .write("talosconfig", lab.operate(&["talosconfig", "home"]));
    lab.folder()
        .write("kubeconfig", lab.operate(&["kubeconfig", "home"]));
    let wait_for_nodes = |expected: &str| {
        lab.wait("Kubernetes has the Nodes", || {
            let mut kubectl = lab.beside_server(tool("kubectl"));
            kubectl
                .current_dir(lab.folder().path())
                .env("NO_PROXY", "*");
            kubectl.args([
                "--kubeconfig=kubeconfig",
                "--cache-dir=kubectl",
                "get",
                "nodes",
                "-o",
                "name",
            ]);
            let found = run_program(kubectl.arg("--field-selector=spec.unschedulable=false"))
                .into_result()?;
            (found == expected).then_some(()).ok_or(found)
        });
    };
    wait_for_nodes("node/cp-0\nnode/w-0\n");
    progress.tell(
        control_plane,
        "is a cluster's control plane, and kubectl reaches it",
    );

    let boots = [control_plane, worker].map(talos_boots);
    let change = json!({"machine": {"sysctls": {"vm.swappiness": "7"}, "kubelet": {"extraArgs": {"max-pods": "50"}}}});
    spec["workers"][0]["strategicPatches"] = json!([change.to_string()]);
    roll_out(&site, &spec);
    assert_eq!(
        site.ask(worker, &["read", "/proc/sys/vm/swappiness"]),
        "7\n"
    );
    assert_eq!([control_plane, worker].map(talos_boots), boots);
    progress.tell(
        worker,
        "has a new sysctl and kubelet argument, with no reboot",
    );
    println!(
        "  {}",
        lab.operate(&["etcd", "snapshot", "home", "home.db"]).trim()
    );

    if let Some((installer, version)) = files.next_installer() {
        registry::push(lab, &installer, &Site::installer_of(&version));
        site.boot_as(&version);
        spec["talos"]["version"] = json!(version);
        roll_out(&site, &spec);
        for guest in [control_plane, worker] {
            assert!(site.ask(guest, &["version", "--short"]).contains(&version));
            progress.tell(guest, &format!("is upgraded to {version}"));
        }
        wait_for_nodes("node/cp-0\nnode/w-0\n");
    } else {
        println!("  SKIPPED: the upgrade, since there is no installer-next-amd64.tar");
    }

    spec["workers"][0]["replicas"] = json!(0);
    roll_out(&site, &spec);
    wait_for_nodes("node/cp-0\n");
    lab.wait_for_server(worker, "is wiped", |server| {
        server["status"]["phase"] == "Available"
    });
    assert!(worker.disks().iter().all(|disk| disk.is_blank()));
    progress.tell(worker, "is drained, reset and wiped, with no BMC");
}

/// Applies the spec, and prints what the cluster says until it is ready.
fn roll_out(site: &Site, spec: &Value) {
    site.apply(
        "ironwake.dev/v1alpha1",
        "TalosCluster",
        "home",
        spec.clone(),
    );
    let (began, mut last) = (Instant::now(), Value::Null);
    wait_until("the cluster is ready", PATIENCE, || {
        let text = site
            .lab
            .operate(&["get", "talosclusters", "home", "-o", "json"]);
        let cluster: Value = serde_json::from_str(&text).expect("it prints JSON");
        let (status, message) = (
            &cluster["status"],
            &cluster["status"]["conditions"][0]["message"],
        );
        if std::mem::replace(&mut last, message.clone()) != *message {
            println!(
                "  {:5} s  {}: {message}",
                began.elapsed().as_secs(),
                status["phase"]
            );
        }
        status["phase"] == "Ready"
            && status["observedGeneration"] == cluster["metadata"]["generation"]
    });
}
