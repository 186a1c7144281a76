//! A real kube-apiserver with the cluster's own keys, and what each node's kubelet would tell it.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;

use ironwake_lab::{Process, run, tool};
use reqwest::Method;
use serde_json::{Value, json};

use crate::node::{self, Node, STATIC_PODS, State};
use crate::{Cluster, TICK, VIP, etcd};

const TOKEN: &str = "kubelets";

/// It is started anew at each bootstrap, since its caches would not fit a recovered etcd.
pub fn start_apiserver(node: &Node, cluster: &Cluster) {
    let (folder, state) = (&cluster.folder, node.state.lock());
    for (name, field) in [
        ("ca.crt", "ca/crt"),
        ("ca.key", "ca/key"),
        ("accounts.key", "serviceAccount/key"),
    ] {
        folder.write(name, state.pem(&format!("/cluster/{field}")));
    }
    drop(state);
    folder.write(
        "tokens",
        format!("{TOKEN},kubelets,kubelets,system:masters\n"),
    );
    let addresses = String::from_iter((1..=60).map(|it| format!(",IP:10.5.0.{it}")));
    let mut openssl = Command::new(tool("openssl"));
    openssl
        .current_dir(folder.path())
        .args("req -x509 -CA ca.crt -CAkey ca.key -noenc -subj /CN=kube-apiserver".split(' '));
    openssl.args(
        "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout server.key -out server.crt".split(' '),
    );
    openssl.args([
        "-addext",
        "basicConstraints=CA:FALSE",
        "-addext",
        &format!("subjectAltName=DNS:kubernetes{addresses}"),
    ]);
    run(&mut openssl).success();
    let mut command = Command::new(tool("kube-apiserver"));
    command
        .current_dir(folder.path())
        .arg(format!("--etcd-servers=http://{}", etcd::RELAY))
        .args([
            &format!("--advertise-address={VIP}"),
            "--bind-address=0.0.0.0",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=none",
            // No controller makes the accounts that pods would need.
            "--disable-admission-plugins=ServiceAccount",
        ]);
    let mut apiserver = cluster.apiserver.lock();
    apiserver.take();
    *apiserver = Some(Process::spawn(
        "kube-apiserver",
        &command,
        folder.join("apiserver.log"),
    ));
}

pub fn kubeconfig(state: &State) -> String {
    let cluster = json!({"server": format!("https://{VIP}:6443"), "certificate-authority-data": state.field("/cluster/ca/crt")});
    ironwake_yaml::to_string(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": TOKEN}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "current-context": "lab",
    }))
}

async fn send(cluster: &Cluster, method: Method, path: &str, body: &Value) -> Option<Value> {
    let r#type = if method == Method::PATCH {
        "application/merge-patch+json"
    } else {
        "application/json"
    };
    let request = cluster
        .http
        .request(method, format!("https://{VIP}:6443{path}"))
        .bearer_auth(TOKEN);
    let response = request
        .header("content-type", r#type)
        .body(body.to_string())
        .send()
        .await
        .ok()?;
    response.error_for_status().ok()?.json().await.ok()
}

/// Makes the object if it is missing, and gives it its annotations and its status.
async fn put(cluster: &Cluster, collection: &str, object: &Value) -> Option<()> {
    let path = format!(
        "{collection}/{}/status",
        object["metadata"]["name"].as_str()?
    );
    send(cluster, Method::POST, collection, object).await;
    let patch = json!({"metadata": {"annotations": object["metadata"]["annotations"]}, "status": object["status"]});
    send(cluster, Method::PATCH, &path, &patch).await.map(drop)
}

/// What the node's kubelet has in the API: its Node, and then its static pods.
fn objects(state: &State) -> Vec<Value> {
    let name = &state.hostname;
    let ready =
        json!([{"type": "Ready", "status": if state.has_kubelet() { "True" } else { "Unknown" }}]);
    // Cluster API calls a Machine ready only once its Node reports these too.
    let pressures = ["MemoryPressure", "DiskPressure", "PIDPressure"]
        .map(|it| json!({"type": it, "status": "False"}));
    let of_node = Vec::from_iter([&ready[0]].into_iter().chain(&pressures));
    let labels = state
        .field("/machine/kubelet/extraArgs/node-labels")
        .split(',')
        .filter_map(|it| it.split_once('='))
        .chain(
            state
                .is_control_plane()
                .then_some(("node-role.kubernetes.io/control-plane", "")),
        );
    let mut objects = vec![json!({
        "metadata": {"name": name, "labels": BTreeMap::from_iter(labels), "annotations": {"boot": state.boot_id}},
        "status": {"conditions": of_node, "nodeInfo": {"kubeletVersion": node::tag(state.field("/machine/kubelet/image"))}},
    })];
    for ((_, component), version) in STATIC_PODS
        .iter()
        .zip(state.pod_versions)
        .filter(|_| state.is_control_plane())
    {
        let annotations = json!({"talos.dev/config-version": version.to_string(), "kubernetes.io/config.mirror": "1"});
        objects.push(json!({
            "metadata": {"name": format!("{component}-{name}"), "annotations": annotations},
            "spec": {"nodeName": name, "containers": [{"name": component, "image": component}]},
            "status": {"phase": "Running", "conditions": ready},
        }));
    }
    objects
}

pub async fn run_kubelets(cluster: Arc<Cluster>) {
    let mut told = BTreeMap::new();
    loop {
        tokio::time::sleep(TICK).await;
        let Some(pods) = send(
            &cluster,
            Method::GET,
            "/api/v1/namespaces/default/pods",
            &Value::Null,
        )
        .await
        else {
            continue;
        };
        for pod in pods["items"].as_array().into_iter().flatten() {
            let path = format!(
                "/api/v1/namespaces/default/pods/{}",
                pod["metadata"]["name"].as_str().unwrap_or_default()
            );
            let running = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
            if pod["metadata"]["deletionTimestamp"].is_string() {
                send(
                    &cluster,
                    Method::DELETE,
                    &path,
                    &json!({"gracePeriodSeconds": 0}),
                )
                .await;
            } else if pod["status"]["phase"] != "Running" {
                send(&cluster, Method::PATCH, &format!("{path}/status"), &running).await;
            }
        }
        for node in cluster.all() {
            let (objects, is_up) = {
                let state = node.state.lock();
                (objects(&state), state.has_kubelet())
            };
            if told.get(&node.machine.address) != Some(&objects)
                && tell(&cluster, &objects, is_up).await.is_some()
            {
                told.insert(node.machine.address, objects);
                node.state.lock().is_registered = is_up;
            }
        }
    }
}

/// Of a node that is down, the node controller would change the status and create nothing.
async fn tell(cluster: &Cluster, objects: &[Value], is_up: bool) -> Option<()> {
    let (node, pods) = objects.split_first()?;
    if !is_up {
        let path = format!(
            "/api/v1/nodes/{}/status",
            node["metadata"]["name"].as_str()?
        );
        send(
            cluster,
            Method::PATCH,
            &path,
            &json!({"status": node["status"]}),
        )
        .await;
        return Some(());
    }
    for pod in pods {
        put(cluster, "/api/v1/namespaces/kube-system/pods", pod).await?;
    }
    put(cluster, "/api/v1/nodes", node).await
}
