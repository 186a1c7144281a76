//! CRDs and rights, on a real API server.

use std::fs;
use std::path::Path;

use ironwake_lab::{KubeApi, repository, wait_until};

use super::*;

#[test]
fn a_cluster_is_taken_from_bare_to_ready_and_back() {
    let (mut api, user) = (KubeApi::start(), User::new());
    let doctor = |kubeconfig: &Path| user.doctor(&format!("--kubeconfig {}", kubeconfig.display()));
    (doctor(api.kubeconfig()))
        .has(
            "fail",
            "crds",
            &["is not installed", "ironwake crds | kubectl apply"],
        )
        .has("ok", "rbac", &["admin"])
        .has("skip", "store", &[]);

    api.install_crds(repository().join("crds"));
    let role = fs::read_to_string(repository().join("deploy/rbac.yaml")).unwrap();
    api.apply(&role).success();
    let account = api.kubeconfig_for_service_account("ironwake-system", "ironwake");
    // The API server takes a moment to follow a role.
    let once_rights = |status: &str| {
        wait_until("the role counts", PATIENCE, || {
            Some(doctor(&account)).filter(|report| !report.texts(status, "rbac").is_empty())
        })
    };
    (once_rights("ok"))
        .has(
            "ok",
            "rbac",
            &["system:serviceaccount:ironwake-system:ironwake"],
        )
        .has("ok", "crds", &[])
        .has("ok", "store", &["Kubernetes v1.", "holds 0 objects"]);

    api.apply(&role.replace("proxmoxsites, proxmoxpools", "serversets"))
        .success();
    once_rights("fail").has("fail", "rbac", &["proxmoxsites"]);
    api.apply(&role).success();
    once_rights("ok");
    api.apply(&role.replace("verbs: [get, create, update]", "verbs: [get, create]"))
        .success();
    once_rights("fail").has(
        "fail",
        "rbac",
        &["may not update leases", "deploy/rbac.yaml"],
    );

    let remove_from_spec = |field: &str| {
        let path =
            format!("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/{field}");
        let patch = format!("--patch={}", json!([{"op": "remove", "path": path}]));
        api.kubectl([
            "patch",
            "crd",
            "serversets.ironwake.dev",
            "--type=json",
            &patch,
        ])
        .success();
    };
    remove_from_spec("strategicPatches");
    doctor(api.kubeconfig()).has("fail", "crds", &["without spec.strategicPatches"]);
    remove_from_spec("serverClassRef/properties/uid");
    doctor(api.kubeconfig()).has(
        "fail",
        "crds",
        &["older one, without spec.serverClassRef.uid"],
    );

    api.stop();
    doctor(&account).has("fail", "store", &["cannot reach", "check that it runs"]);
    doctor(Path::new("absent")).has("fail", "store", &["cannot use the kubeconfig absent"]);
}
