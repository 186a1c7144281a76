//! What Cluster API is told beyond the contract's least: failure domains, capacity and slow installs.

use super::*;
use crate::simulation::cluster_api::any_class;

#[tokio::test]
async fn a_machine_lands_in_its_failure_domain_once_the_cluster_names_a_label() {
    let mut sim = Sim::with_cluster(3).await;
    for (number, rack) in [(1, "a"), (2, "b"), (3, "b")] {
        sim.patch(
            &sim.key(number),
            json!({"metadata": {"labels": {"rack": rack}}}),
        )
        .await;
    }
    let key = Kind::MetalCluster.key("", "main");
    let owner = json!({"apiVersion": Kind::Cluster.api_version(), "kind": "Cluster", "name": "main", "uid": "main"});
    sim.create(
        &key,
        json!({"metadata": {"ownerReferences": [owner]}, "spec": {"failureDomainLabel": "rack"}}),
    )
    .await;
    sim.pause_cluster(true).await;
    for (name, domain) in [("a", "c"), ("b", "b")] {
        sim.create_machine(name, any_class()).await;
        sim.patch(
            &Kind::Machine.key("", name),
            json!({"spec": {"failureDomain": domain}}),
        )
        .await;
    }
    sim.pause_cluster(false).await;
    sim.run(30).await;
    assert_eq!(
        sim.export(&key).await.unwrap()["status"]["failureDomains"],
        json!([{"name": "a", "controlPlane": true}, {"name": "b", "controlPlane": true}])
    );
    assert_eq!(sim.claim("b").await.status.failure_domain, "b");
    let why = sim.claim_condition("a", "Ready").await.message;
    assert!(why.contains("2 are not in the failure domain c"), "{why}");
}

#[tokio::test]
async fn a_template_has_the_least_capacity_of_its_servers() {
    let mut sim = Sim::with_cluster(2).await;
    let key = Kind::MetalMachineTemplate.key("", "workers");
    sim.create(&key, json!({"spec": {"template": {"spec": any_class()}}}))
        .await;
    sim.run(2).await;
    for (number, threads, memory) in [(1, 8, "64 GB"), (2, 32, "16 GB")] {
        let hardware = json!({"architecture": "amd64", "compute": {"totalThreadCount": threads}, "memory": {"totalSize": memory}});
        sim.edit(number, json!({"hardware": hardware})).await;
    }
    sim.run(5).await;
    assert_eq!(
        sim.export(&key).await.unwrap()["status"],
        json!({"capacity": {"cpu": "8", "memory": "16Gi"}, "nodeInfo": {"architecture": "amd64", "operatingSystem": "linux"}})
    );
}

#[tokio::test]
async fn health_checks_skip_a_machine_until_it_has_its_node() {
    let (mut sim, key) = (Sim::with_one_node_of(1).await, Kind::Machine.key("", "a"));
    let is_skipped = async |sim: &Sim| {
        sim.export(&key).await.unwrap()["metadata"]["annotations"]["cluster.x-k8s.io/skip-remediation"].is_string()
    };
    assert!(is_skipped(&sim).await);
    let status = json!({"status": {"nodeRef": {"name": "node"}}});
    sim.store.patch_status(&key, status).await.unwrap();
    sim.run(3).await;
    assert!(!is_skipped(&sim).await);

    let by_hand = json!({"metadata": {"annotations": {"cluster.x-k8s.io/skip-remediation": ""}}});
    sim.patch(&key, by_hand).await;
    sim.run(3).await;
    assert!(is_skipped(&sim).await);
}
