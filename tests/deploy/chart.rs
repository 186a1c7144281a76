//! The Helm chart, as it is packaged.

use std::process::Command;

use ironwake_lab::{Output, run, tool};
use serde_json::Value;

use crate::{Cluster, VERSION, assert_same_crds_and_role, objects, of_kind, read, released};

fn helm(mut helm: Command, line: &str) -> Output {
    let chart = released(&format!("ironwake-{VERSION}.tgz"));
    let words = line.split_whitespace();
    run(helm.args(words.map(|word| word.replace("CHART", chart.to_str().unwrap()))))
}

fn template(values: &str) -> Output {
    let line = format!("template ironwake CHART -n ironwake-system --set {values}");
    helm(Command::new(tool("helm")), &line)
}

#[test]
fn its_defaults_are_the_plain_manifests() {
    let chart = objects(&template("interface=eth0").success());
    assert_same_crds_and_role(&chart);
    let mut deployment = of_kind(&chart, "Deployment").remove(0);
    let pod = deployment["spec"]["template"]["metadata"].as_object_mut();
    pod.unwrap().remove("annotations");
    let plain = objects(&read(released("ironwake.yaml")));
    assert_eq!([deployment], *of_kind(&plain, "Deployment"));
}

#[test]
fn monitoring_scrapes_the_health_port_and_carries_the_rules() {
    let values = "interface=eth0,monitoring.podMonitor=true,monitoring.rules=true";
    let chart = objects(&template(values).success());
    let monitor = of_kind(&chart, "PodMonitor").remove(0);
    let pod = of_kind(&chart, "Deployment").remove(0)["spec"]["template"].take();
    assert_eq!(
        monitor["spec"]["selector"]["matchLabels"],
        pod["metadata"]["labels"]
    );
    let ports = pod["spec"]["containers"][0]["ports"].as_array().unwrap();
    let scraped = &monitor["spec"]["podMetricsEndpoints"][0]["port"];
    let port = ports.iter().find(|port| port["name"] == *scraped).unwrap();
    assert_eq!(port["containerPort"], 9440);
    let rules = of_kind(&chart, "PrometheusRule").remove(0)["spec"].take();
    assert_eq!([rules], *objects(&read(released("alerts.yaml"))));
}

#[test]
fn a_volume_of_boot_files_is_mounted_and_allowed() {
    let values = "interface=eth0,filesVolume.persistentVolumeClaim.claimName=talos";
    let chart = objects(&template(values).success());
    let pod = of_kind(&chart, "Deployment").remove(0)["spec"]["template"]["spec"].take();
    let (container, volume) = (&pod["containers"][0], &pod["volumes"][1]);
    let mount = &container["volumeMounts"][1];
    assert_eq!(volume["persistentVolumeClaim"]["claimName"], "talos");
    assert_eq!(mount["name"], volume["name"]);
    let flag = format!("--allow-files={}", mount["mountPath"].as_str().unwrap());
    assert!(container["args"].as_array().unwrap().contains(&flag.into()));
}

#[test]
fn values_that_cannot_work_are_refused() {
    for (values, fix) in [
        ("replicas=1", "set interface, apiEndpoint or both"),
        ("interface=eth0,replicas=2", "moves between the replicas"),
        ("interface=eth0,hostNetwork=false", "set apiEndpoint"),
        ("interface=eth0,replicaCount=2", "replicaCount"),
    ] {
        let refusal = template(values).failure();
        assert!(refusal.contains(fix), "{refusal}");
    }
}

#[test]
fn it_runs_in_a_restricted_namespace_and_leaves_the_crds_when_uninstalled() {
    let cluster = Cluster::start();
    let helm = |line: &str| {
        let mut command = cluster.network.command(tool("helm"));
        command.env("KUBECONFIG", cluster.api.kubeconfig());
        helm(command, &format!("{line} -n metal")).success()
    };
    let restrict = "label namespace metal pod-security.kubernetes.io/enforce=restricted";
    for line in ["create namespace metal", restrict] {
        cluster.api.kubectl(line.split(' ')).success();
    }
    helm(
        "install ironwake CHART --set apiEndpoint=127.0.0.1,replicas=2,hostNetwork=false \
         --set service.enabled=true,httpPort=8080,healthPort=9000,nodeSelector.rack=a \
         --set extraArgs={--insecure-wipe=false},dataVolume.emptyDir.sizeLimit=2Gi \
         --set extraEnv[0].name=IRONWAKE_LOG_LEVEL,extraEnv[0].value=debug",
    );
    cluster.run_pod("metal");
    let service = cluster.get("metal", "service/ironwake");
    assert_eq!(service["spec"]["ports"][0]["port"], 8080);
    assert_eq!(
        cluster.get("metal", "pdb/ironwake")["spec"]["minAvailable"],
        1
    );

    helm("uninstall ironwake");
    let class = cluster.get("metal", "serverclass/any");
    assert_eq!(class["metadata"]["deletionTimestamp"], Value::Null);
}
