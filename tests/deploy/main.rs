//! The files of a release, on a real API server. No kubelet runs, so no pod starts.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod chart;
mod clusterctl;
mod examples;
mod host;
mod versions;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use ironwake_lab::start_serve;
use ironwake_lab::{KubeApi, Namespace, Scratch, repository, run, tool, wait_until};
use serde_json::{Value, json};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const IMAGE: &str = "registry.example/ironwake";
const PATIENCE: Duration = Duration::from_secs(120);

/// What `scripts/release manifests` gives.
static RELEASE: LazyLock<Scratch> = LazyLock::new(|| {
    let folder = Scratch::new("release");
    let mut script = Command::new(repository().join("scripts/release"));
    script.env("DIST", folder.path()).env("IMAGE", IMAGE);
    run(script.arg("manifests")).success();
    folder
});

fn released(name: &str) -> PathBuf {
    RELEASE.join("files").join(name)
}

fn read(path: PathBuf) -> String {
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn objects(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

fn of_kind(objects: &[Value], kind: &str) -> Vec<Value> {
    let found = objects.iter().filter(|object| object["kind"] == kind);
    found.cloned().collect()
}

fn source_crds() -> Vec<Value> {
    let files = std::fs::read_dir(repository().join("crds")).unwrap();
    let crds = files.flat_map(|file| objects(&read(file.unwrap().path())));
    crds.collect()
}

/// Fails unless `objects` have every CRD of crds/ and the role of deploy/rbac.yaml, and no other.
fn assert_same_crds_and_role(given: &[Value]) {
    let crds = of_kind(given, "CustomResourceDefinition");
    assert_eq!(crds.len(), source_crds().len());
    for source in source_crds() {
        let name = &source["metadata"]["name"];
        let crd = crds.iter().find(|crd| crd["metadata"]["name"] == *name);
        let versions = &crd.unwrap()["spec"]["versions"];
        assert!(*versions == source["spec"]["versions"], "{name} differs");
    }
    let rules = |objects: &[Value]| {
        let roles = [of_kind(objects, "ClusterRole"), of_kind(objects, "Role")].concat();
        Vec::from_iter(roles.iter().map(|role| role["rules"].clone()))
    };
    let source = objects(&read(repository().join("deploy/rbac.yaml")));
    assert_eq!(rules(given), rules(&source));
}

/// An API server in a network namespace, where `serve` can have its usual ports.
struct Cluster {
    api: KubeApi,
    network: Namespace,
}

impl Cluster {
    fn start() -> Self {
        let network = Namespace::create();
        Self {
            api: KubeApi::start_in(&network),
            network,
        }
    }

    /// The API server refuses unknown fields, and warns of a pod that its namespace would refuse.
    fn apply_strictly(&self, manifests: &str) {
        let apply = "apply --validate=strict --warnings-as-errors -f -".split(' ');
        self.api.kubectl_with_stdin(apply, manifests).success();
    }

    fn get(&self, namespace: &str, object: &str) -> Value {
        (self.api.kubectl(["get", object, "-n", namespace, "-ojson"])).json()
    }

    /// Plays the kubelet: has the pod admitted, and runs its command with its environment and its
    /// ServiceAccount, until it leads and passes its probes.
    fn run_pod(&self, namespace: &str) {
        let spec = self.get(namespace, "deployment/ironwake")["spec"]["template"]["spec"].take();
        let metadata = json!({"name": "ironwake", "namespace": namespace});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        self.apply_strictly(&pod.to_string());
        wait_until("the CRDs are served", PATIENCE, || {
            let wait = ["wait", "--for=condition=Established", "crd", "--all"];
            self.api.kubectl(wait).into_result()
        });

        let (folder, container) = (Scratch::new("pod"), &spec["containers"][0]);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let account = text(&spec["serviceAccountName"]);
        let mut serve = self.network.command(env!("CARGO_BIN_EXE_ironwake"));
        serve
            .current_dir(folder.path())
            .args(container["args"].as_array().unwrap().iter().map(text))
            // In place of the files that a pod is given.
            .args(["--namespace", namespace, "--kubeconfig"])
            .arg(self.api.kubeconfig_for_service_account(namespace, &account));
        let source = &container["envFrom"][0]["configMapRef"];
        if source["optional"] != true {
            let map = self.get(namespace, &format!("configmap/{}", text(&source["name"])));
            let data = map["data"].as_object().unwrap();
            serve.envs(data.iter().map(|(name, value)| (name, text(value))));
        }
        let mut serve = start_serve(&serve, folder.join("log"));
        wait_until("it leads", PATIENCE, || {
            serve.assert_running();
            serve.log().contains("leading, as")
        });
        for probe in ["readinessProbe", "livenessProbe"] {
            let request = &container[probe]["httpGet"];
            let mut ports = container["ports"].as_array().unwrap().iter();
            let port =
                &ports.find(|port| port["name"] == request["port"]).unwrap()["containerPort"];
            let url = format!("http://127.0.0.1:{port}{}", text(&request["path"]));
            let mut curl = self.network.command(tool("curl"));
            run(curl.args(["--fail", "--noproxy", "*", &url])).success();
        }
        wait_until("it has made the class `any`", PATIENCE, || {
            (self.api.kubectl(["get", "serverclass", "any"])).into_result()
        });
        assert!(!serve.log().contains("refused"), "{}", serve.log());
    }
}

#[test]
fn the_plain_manifests_run_and_their_removal_deletes_no_crd() {
    let (crds, manifests) = (read(released("crds.yaml")), read(released("ironwake.yaml")));
    assert_same_crds_and_role(&objects(&format!("{manifests}{crds}")));
    assert!(manifests.contains(&format!("image: {IMAGE}:v{VERSION}\n")));
    assert!(!manifests.contains("kind: CustomResourceDefinition"));

    let cluster = Cluster::start();
    cluster.apply_strictly(&crds);
    cluster.apply_strictly(&manifests);
    let name_network = "create configmap ironwake -n ironwake-system \
        --from-literal IRONWAKE_API_ENDPOINT=127.0.0.1";
    cluster.api.kubectl(name_network.split(' ')).success();
    cluster.run_pod("ironwake-system");

    let may = |verb: &str, what: &str| {
        let account = "--as=system:serviceaccount:ironwake-system:ironwake";
        let question = ["auth", "can-i", verb, what, "-n", "kube-system", account];
        cluster.api.kubectl(question).stdout
    };
    assert_eq!(may("update", "leases/kube-scheduler"), "no\n");
    assert_eq!(may("create", "leases"), "no\n");
}
