//! An image registry inside the lab, which mirrors every other.

use std::path::Path;

use ironwake_lab::netboot::Lab;
use ironwake_lab::{Process, run, tool};
use serde_json::{Value, json};

const ADDRESS: &str = "10.77.0.2:5000";

pub fn start(lab: &Lab) -> Process {
    let config = json!({
        "version": "0.1",
        "log": {"level": "error"},
        "http": {"addr": ADDRESS},
        "storage": {"filesystem": {"rootdirectory": lab.folder().join("registry")}},
    });
    let config = lab.folder().write("registry.yaml", config.to_string());
    let mut command = lab.beside_server(tool("docker-registry"));
    let log = lab.folder().join("registry.log");
    let registry = Process::spawn("the registry", command.arg("serve").arg(config), log);
    lab.wait_for_url(&format!("http://{ADDRESS}/v2/"));
    registry
}

/// Serves the image in `archive` to whoever asks the mirror for `reference`.
pub fn push(lab: &Lab, archive: &Path, reference: &str) {
    let (_host, path) = reference.split_once('/').expect("a reference has a host");
    let mut skopeo = lab.beside_server(tool("skopeo"));
    skopeo
        .env("NO_PROXY", "*")
        .args(["--insecure-policy", "copy", "--dest-tls-verify=false"])
        // An emulated guest unpacks this several times as fast as gzip.
        .args(["--format=oci", "--dest-compress-format=zstd"])
        .arg(format!("docker-archive:{}", archive.display()))
        .arg(format!("docker://{ADDRESS}/{path}"));
    run(&mut skopeo).success();
}

/// The config document that sends every pull here.
pub fn mirror() -> Value {
    json!({
        "apiVersion": "v1alpha1",
        "kind": "RegistryMirrorConfig",
        "name": "*",
        "endpoints": [{"url": format!("http://{ADDRESS}")}],
        "skipFallback": true,
    })
}
