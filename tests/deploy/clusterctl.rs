//! The files for clusterctl, held to its provider contract. The test expands the variables itself.

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{Cluster, VERSION, assert_same_crds_and_role, objects, of_kind, read, released};

/// Like clusterctl, it fails on a variable with neither value nor default, even in a description.
fn expand(file: &str, values: &[(&str, &str)]) -> String {
    let variable = Regex::new(r"\$\{([^}:]*)(?::=([^}]*))?\}").unwrap();
    let value_of = |found: &Captures| {
        let given = values.iter().find(|(name, _)| *name == &found[1]);
        let value = (given.map(|(_, value)| *value)).or(found.get(2).map(|text| text.as_str()));
        (value.unwrap_or_else(|| panic!("{file} needs {}", &found[0]))).to_owned()
    };
    (variable.replace_all(&read(released(file)), value_of)).into_owned()
}

fn components() -> String {
    let endpoint = ("SIDERO_CONTROLLER_MANAGER_API_ENDPOINT", "127.0.0.1");
    expand("infrastructure-components.yaml", &[endpoint])
}

#[test]
fn the_components_and_metadata_follow_the_contract() {
    let components = objects(&components());
    assert_same_crds_and_role(&components);
    assert_eq!(of_kind(&components, "Namespace").len(), 1);
    for object in &components {
        let provider = &object["metadata"]["labels"]["cluster.x-k8s.io/provider"];
        assert_eq!(provider, "infrastructure-ironwake");
    }
    let pod = &of_kind(&components, "Deployment")[0]["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["name"], "manager");

    let metadata = objects(&read(released("metadata.yaml"))).remove(0);
    let is_ours =
        |one: &&Value| VERSION.starts_with(&format!("{}.{}.", one["major"], one["minor"]));
    let series = metadata["releaseSeries"].as_array().unwrap();
    let contract = series.iter().find(is_ours).unwrap()["contract"].as_str();
    let label = format!("cluster.x-k8s.io/{}", contract.unwrap());
    let mut crds = components.iter();
    let machines = crds.find(|crd| crd["spec"]["names"]["kind"] == "MetalMachine");
    assert_eq!(machines.unwrap()["metadata"]["labels"][label], "v1alpha3");
}

#[test]
fn the_components_run_and_take_the_cluster_template() {
    let cluster = Cluster::start();
    cluster.apply_strictly(&components());
    cluster.run_pod("ironwake-system");

    let values = [
        ("CLUSTER_NAME", "edge"),
        ("NAMESPACE", "default"),
        ("KUBERNETES_VERSION", "v1.35.3"),
        ("TALOS_VERSION", "v1.12"),
        ("CONTROL_PLANE_ENDPOINT", "192.0.2.99"),
        ("CONTROL_PLANE_MACHINE_COUNT", "3"),
        ("CONTROL_PLANE_SERVERCLASS", "small"),
        ("WORKER_MACHINE_COUNT", "2"),
        ("WORKER_SERVERCLASS", "large"),
    ];
    let template = objects(&expand("cluster-template.yaml", &values));
    // Before v0.5.12, Talos's control-plane provider finds no template without this.
    let control_plane = &of_kind(&template, "TalosControlPlane")[0]["spec"];
    assert_eq!(
        control_plane["infrastructureTemplate"]["namespace"],
        "default"
    );
    let mut kinds = vec!["MetalCluster", "MetalMachineTemplate"];
    if let Some(folder) = ironwake_lab::upstream_crds("cluster-api", "the template's Cluster") {
        cluster.api.install_crds(folder);
        kinds.push("Cluster");
    }
    for kind in kinds {
        let objects = of_kind(&template, kind);
        assert!(!objects.is_empty(), "{kind}");
        (objects.iter()).for_each(|object| cluster.apply_strictly(&object.to_string()));
    }
}
