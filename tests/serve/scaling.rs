//! Scaling a control plane, with kubectl and with the commands.

use super::actions::answer;
use super::*;

#[test]
fn kubectl_scales_a_control_plane_and_the_commands_ask_before_a_node_goes() {
    let (api, site) = Site::on_kubernetes();
    let manifests = fs::read_to_string(site.folder.join("fleet.json")).unwrap();
    let fields = r#""replicas":0,"hostname":"cp-{index}","network":{"addresses":["192.0.2.11"],
        "prefix":24,"gateway":"192.0.2.1","nameservers":["192.0.2.1"]}"#;
    let manifests = manifests
        .replace("worker", "controlplane")
        .replace("Y3J0", "Y3J0, key: a2V5");
    site.folder
        .write("fleet.json", manifests.replace(r#""replicas":0"#, fields));
    let _serve = site.serve();
    let token = site.register("Blank");
    site.run("accept rack-1 --yes").success();
    site.wipe(&token);
    let kubectl = |line: &str| api.kubectl(line.split(' ')).success();
    kubectl("scale serverset nodes --current-replicas 0 --replicas 2");
    site.wait_for_phase("Provisioning");
    let table = kubectl("get serverbindings -o wide");
    assert!(
        table.contains("cp-0") && table.contains("192.0.2.11"),
        "{table}"
    );
    wait_until("the set says why it is short", PATIENCE, || {
        let status = site.get("serverset nodes")["status"].take();
        status["replicas"] == 1 && status.to_string().contains("every address is in use")
    });

    for line in [
        "release rack-1",
        "reprovision rack-1",
        "scale serverset nodes --replicas 0",
        "delete serverset nodes --wipe",
    ] {
        let shown = answer(&site, &format!("{line} {}", site.store.join(" ")), "");
        for part in [
            "a control-plane node? [y/N]",
            "kubectl drain cp-0",
            "etcd leave",
            "nothing was changed",
        ] {
            assert!(shown.contains(part), "{shown}");
        }
    }
    let output = site.run("reprovision rack-1 --yes");
    assert!(output.stderr.contains("is a control-plane node"));
    output.success();
    kubectl("scale serverset nodes --replicas 0");
    wait_until("the set is empty", PATIENCE, || {
        kubectl("get serverbindings").is_empty()
    });
    site.wait_for_phase("Wiping");
}

#[test]
fn a_crd_that_would_drop_a_field_is_refused_with_the_fix() {
    let api = KubeApi::start();
    api.install_crds(repository().join("crds"));
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/hostname";
    let patch = json!([{"op": "remove", "path": path}]).to_string();
    let crd = "serversets.ironwake.dev";
    api.kubectl(["patch", "crd", crd, "--type=json", "-p", &patch])
        .success();
    let mut site = Site::new();
    site.store = vec![format!("--kubeconfig={}", api.kubeconfig().display())];
    let class = json!({
        "apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass", "metadata": {"name": "a"},
    });
    site.folder.write("class.json", class.to_string());
    let serve = format!("serve --http-port {}", site.port);
    for command in [&serve, "apply -f class.json"] {
        let refusal = site.run(command).failure();
        assert!(refusal.contains("without spec.hostname"), "{refusal}");
        assert!(refusal.contains("ironwake crds"), "{refusal}");
    }
}
