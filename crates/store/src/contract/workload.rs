//! The API server of a workload cluster.

use ironwake_api::Sensitive;
use ironwake_lab::KubeApi;
use serde_json::json;

use crate::Workload;

#[tokio::test]
async fn the_labelled_nodes_of_every_page_are_listed() {
    let api = KubeApi::start();
    let node = |number: u32| {
        let label = if number == 0 { "other" } else { "ours" };
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("n-{number}"), "labels": {label: "a"}}})
    };
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..=260).map(node))});
    (api.kubectl_with_stdin(["create", "--validate=false", "-f", "-"], &list.to_string()))
        .success();
    let kubeconfig = api
        .kubectl(["config", "view", "--raw", "--flatten"])
        .success();
    let workload = Workload::from_kubeconfig(&Sensitive::new(kubeconfig))
        .await
        .unwrap();
    assert_eq!(workload.nodes_labelled("ours").await.unwrap().len(), 260);
}
