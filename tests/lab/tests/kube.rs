//! The API server that other tests rely on.

use ironwake_lab::KubeApi;

#[test]
fn a_service_account_has_only_the_rights_it_was_given() {
    let api = KubeApi::start();
    api.apply("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: nobody}")
        .success();
    let kubeconfig = api.kubeconfig_for_service_account("default", "nobody");

    api.kubectl(["get", "secrets"]).success();
    let flag = format!("--kubeconfig={}", kubeconfig.display());
    let refusal = api.kubectl(["get", "secrets", &flag]).failure();
    assert!(
        refusal.contains(r#""system:serviceaccount:default:nobody" cannot list"#),
        "{refusal}"
    );
}
