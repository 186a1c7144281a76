//! Ironwake's secrets, configs and files beside the real talosctl's.

use std::process::Command;

use ironwake_lab::{Scratch, run, tool};
use ironwake_talos::{Component, Config, Generator, Secrets, Version};
use serde_json::json;

use super::access::{self, Talosconfig, merge_kubeconfig, merge_talosconfig};
use super::pki;

const ENDPOINT: &str = "https://192.0.2.10:6443";
const INSTALLER: &str = "factory.example/metal-installer/abc:v1.12.6";

fn generated(secrets: &Secrets, contract: Version, is_control_plane: bool) -> Config {
    let generator = Generator {
        cluster_name: "home",
        endpoint: ENDPOINT,
        contract,
        installer: INSTALLER,
        kubernetes: &Component::ALL.map(|_| "v1.34.3".to_owned()),
        secrets,
    };
    generator.config(is_control_plane).unwrap()
}

fn specimen() -> Config {
    let (secrets, _) = Secrets::parse(pki::specimen_bundle().unwrap().expose()).unwrap();
    generated(&secrets, Generator::LATEST_CONTRACT, true)
}

#[test]
fn base_configs_equal_those_of_talosctl() {
    let folder = Scratch::new("base-configs");
    let talosctl = |line: &str| {
        let mut command = Command::new(tool("talosctl"));
        run(command.current_dir(folder.path()).args(line.split(' '))).success()
    };
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    talosctl("gen secrets --output-file theirs.yaml");
    folder.write("ours.yaml", pki::new_bundle().unwrap().expose());
    for (bundle, minor) in (4..=12)
        .map(|minor| ("theirs.yaml", minor))
        .chain([("ours.yaml", 12)])
    {
        let (secrets, _) = Secrets::parse(&read(bundle)).unwrap();
        talosctl(&format!(
            "gen config home {ENDPOINT} --with-secrets {bundle} --talos-version v1.{minor} --force \
             --kubernetes-version v1.34.3 --install-image {INSTALLER} --install-disk="
        ));
        for (file, is_control_plane) in [("controlplane.yaml", true), ("worker.yaml", false)] {
            let theirs = Config::parse(&read(file)).unwrap();
            let ours = generated(&secrets, Version::new(1, minor), is_control_plane);
            assert_eq!(theirs.differences(&ours), [], "{file} for 1.{minor}");
            assert_eq!(
                generated(&secrets, theirs.contract(), is_control_plane).digest(),
                theirs.digest()
            );
        }
        assert_eq!(
            Secrets::parse(&read("controlplane.yaml")).unwrap().0,
            secrets
        );
    }
    assert!(Talosconfig::parse(&ironwake_api::Sensitive::new(read("talosconfig"))).is_ok());
    let refusal = Secrets::parse(&read("worker.yaml"))
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("nor a control-plane config"), "{refusal}");
}

#[test]
fn a_merge_renews_the_same_cluster_and_never_replaces_another() {
    let (base, other) = (specimen(), specimen());
    let kubeconfig =
        |base| access::read(access::kubeconfig("home", base, ENDPOINT).unwrap().expose()).unwrap();
    let mut file = json!({"current-context": "work", "contexts": [{"name": "work"}], "preferences": {"colors": true}});
    merge_kubeconfig(&mut file, &kubeconfig(&base), false).unwrap();
    file["contexts"][1]["context"]["namespace"] = json!("mine");
    let (mut expected, renewed) = (file.clone(), kubeconfig(&base));
    expected["users"] = renewed["users"].clone();
    merge_kubeconfig(&mut file, &renewed, false).unwrap();
    assert_eq!(
        (&file, &file["current-context"]),
        (&expected, &json!("work"))
    );
    assert!(
        merge_kubeconfig(&mut file, &kubeconfig(&other), true)
            .unwrap_err()
            .contains("another cluster")
    );
    assert!(merge_kubeconfig(&mut json!("text"), &renewed, true).is_err());

    let talosconfig =
        |base| access::read(access::talosconfig("home", base, &[]).unwrap().expose()).unwrap();
    let mut file = json!({"context": "work", "contexts": {"work": {"ca": "x"}}});
    for _ in 0..2 {
        merge_talosconfig(&mut file, &talosconfig(&base)).unwrap();
    }
    assert_eq!(
        (&file["context"], &file["contexts"]["work"]["ca"]),
        (&json!("home"), &json!("x"))
    );
    assert!(
        merge_talosconfig(&mut file, &talosconfig(&other))
            .unwrap_err()
            .contains("another cluster")
    );
}
