//! `kubectl ironwake`, through the real kubectl.

use std::fs;
use std::os::unix::fs::symlink;

use ironwake_lab::{KubeApi, free_port, repository};

use super::*;

#[test]
fn the_plugin_finds_its_cluster_and_namespace_as_kubectl_does() {
    let (api, user) = (KubeApi::start(), User::new());
    api.install_crds(repository().join("crds"));
    api.kubectl(["create", "namespace", "team"]).success();
    let spec = json!({"serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
    for namespace in ["default", "team"] {
        let mut set = object("ServerSet", &format!("of-{namespace}"), spec.clone());
        set["metadata"]["namespace"] = namespace.into();
        api.apply(&set.to_string()).success();
    }
    symlink(BINARY, user.0.join("kubectl-ironwake")).unwrap();
    // The contexts are in one file, and the cluster and user that they name in another.
    let context = |name, cluster| json!({"name": name, "context": {"cluster": cluster, "user": "admin", "namespace": "team"}});
    let down = format!("https://127.0.0.1:{}", free_port());
    let first = json!({
        "current-context": "",
        "clusters": [{"name": "down", "cluster": {"server": down}}],
        "contexts": [context("team", "lab"), context("down", "down")],
    });
    user.0.write("first", first.to_string());
    let files = format!("absent:first:{}", api.kubeconfig().display());
    let kubectl = |files: &str, line: &str| {
        let mut kubectl = user.command(tool("kubectl"), &format!("ironwake {line}"));
        run(kubectl.env("PATH", user.0.path()).env("KUBECONFIG", files))
    };
    let sets =
        |files: &str, flags: &str| kubectl(files, &format!("get serversets -o name {flags}"));
    let set = |namespace: &str| format!("serverset.ironwake.dev/of-{namespace}\n");

    assert_eq!(sets(&files, "").success(), set("default"));
    assert_eq!(sets(&files, "--context team").success(), set("team"));
    assert_eq!(
        sets(&files, "--context team -n default").success(),
        set("default")
    );
    assert_eq!(
        sets(&files, "--context team -A").success().lines().count(),
        2
    );
    // A manifest that names no namespace means the context's, and never a namesake in `default`.
    let namesake = object("ServerSet", "of-default", spec);
    user.0.write("set.yaml", namesake.to_string());
    let created = kubectl(&files, "apply -f set.yaml --context team -o json").json();
    assert_eq!(created[0]["namespace"], "team");
    kubectl(&files, "delete -f set.yaml --context team").success();
    assert_eq!(sets(&files, "--context team").success(), set("team"));
    assert_eq!(sets(&files, "").success(), set("default"));

    assert_says(&sets(&files, "--context down").failure(), &down);
    assert_says(
        &sets(&files, "--context tema").failure(),
        "one of: team, down, lab",
    );

    assert_says(&sets("", "").failure(), ".kube/config");
    fs::create_dir(user.0.join(".kube")).unwrap();
    fs::copy(api.kubeconfig(), user.0.join(".kube/config")).unwrap();
    assert_eq!(sets("", "").success(), set("default"));
    assert_eq!(
        sets("first", "--kubeconfig .kube/config").success(),
        set("default")
    );

    let help = kubectl("", "get --help").success();
    assert_says(&help, "Usage: kubectl ironwake get");
    assert_says(&help, "  kubectl ironwake get servers");
    assert_says(
        &kubectl("", "explain nobody").failure(),
        "`kubectl ironwake get servers`",
    );

    // Under its own name, only a flag leads the program to a cluster.
    assert_eq!(user.run("get serversets -o name").success(), "");
    assert_eq!(
        user.run("get serversets -o name --context lab").success(),
        set("default")
    );
}
