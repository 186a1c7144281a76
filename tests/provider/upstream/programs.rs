//! Runs the programs in `IRONWAKE_UPSTREAM_BIN` beside an API server that has no nodes.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_lab::{Process, free_port, run, tool};
use serde_json::{Value, json};

use crate::management::Management;

/// Each controller, with the file of its release that has its CRDs and webhooks.
const CONTROLLERS: [(&str, &str); 3] = [
    ("cluster-api-controller", "core-components.yaml"),
    (
        "cluster-api-bootstrap-provider-talos",
        "bootstrap-components.yaml",
    ),
    (
        "cluster-api-control-plane-provider-talos",
        "control-plane-components.yaml",
    ),
];

fn file(name: &str) -> PathBuf {
    let folder = std::env::var_os("IRONWAKE_UPSTREAM_BIN");
    let path = folder.map(|it| PathBuf::from(it).join(name));
    path.filter(|it| it.is_file()).unwrap_or_else(|| {
        panic!("IRONWAKE_UPSTREAM_BIN must name a folder that has {name}; docs/testing.md lists its files")
    })
}

pub fn clusterctl(management: &Management, line: &str) -> Command {
    let mut command = Command::new(file("clusterctl"));
    command
        .env_clear()
        .env("HOME", management.folder.path())
        .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true")
        .env("KUBECONFIG", management.api.kubeconfig())
        .args(line.split_whitespace());
    command
}

/// Does what `clusterctl init` would, and starts kube-controller-manager too.
pub fn start(management: &Management) -> Vec<Process> {
    let folder = &management.folder;
    let request = "req -x509 -noenc -subj /CN=webhooks -addext subjectAltName=IP:127.0.0.1 \
                   -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout tls.key -out tls.crt";
    run(Command::new(tool("openssl"))
        .current_dir(folder.path())
        .args(request.split_whitespace()))
    .success();
    let authority = BASE64.encode(fs::read(folder.join("tls.crt")).unwrap());
    let ports = CONTROLLERS.map(|(_, components)| {
        let port = free_port();
        management.create(&reached_on_loopback(components, port, &authority));
        port
    });
    management.kubectl("wait crd --all --for=condition=Established");
    let start = |((name, _), port): ((&str, &str), u16)| {
        let mut command = Command::new(file(name));
        command
            .env("KUBECONFIG", management.api.kubeconfig())
            .arg(format!("--webhook-port={port}"))
            .arg(format!("--webhook-cert-dir={}", folder.path().display()))
            .args(["--health-addr=0", "--diagnostics-address=0"]);
        Process::spawn(name, &command, folder.join(format!("{name}.log")))
    };
    let mut processes = Vec::from_iter(CONTROLLERS.into_iter().zip(ports).map(start));
    processes.push(management.api.start_controllers());
    processes
}

/// The CRDs and the webhooks, with a URL in place of each Service.
fn reached_on_loopback(components: &str, port: u16, authority: &str) -> Vec<Value> {
    let redirect = |config: &mut Value| {
        let path = crate::text(&config["service"]["path"]);
        *config = json!({"url": format!("https://127.0.0.1:{port}{path}"), "caBundle": authority});
    };
    let text = fs::read_to_string(file(components)).unwrap();
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    objects.retain(|it| {
        let kind = crate::text(&it["kind"]);
        kind == "CustomResourceDefinition" || kind.ends_with("WebhookConfiguration")
    });
    for object in &mut objects {
        object["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = json!("");
        object
            .pointer_mut("/spec/conversion/webhook/clientConfig")
            .map(redirect);
        let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut);
        for webhook in webhooks.into_iter().flatten() {
            redirect(&mut webhook["clientConfig"]);
        }
    }
    objects
}
