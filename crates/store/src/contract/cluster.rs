//! What only Kubernetes has: roles, events, pages and namespaces that must exist.

use futures::StreamExt;
use ironwake_api::Kind;
use ironwake_lab::KubeApi;
use serde_json::json;

use super::{CLUSTER, Subject};
use crate::{Notice, meta_text};

pub fn serve_may(api: &KubeApi, verb: &str, resource: &str) -> bool {
    let account = "--as=system:serviceaccount:ironwake-system:ironwake";
    let answer = api.kubectl(["auth", "can-i", verb, resource, "-A", account]);
    assert!(["yes\n", "no\n"].contains(&&*answer.stdout), "{answer:?}");
    answer.status.success()
}

#[tokio::test]
async fn the_role_allows_every_call_on_every_kind() {
    let it = Subject::kubernetes("role").await;
    for kind in Kind::CUSTOM {
        let key = it.key(kind, "a");
        // Each kind keeps its own fields of this.
        let spec = json!({"serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
        it.store.create(&key, json!({"spec": spec})).await.unwrap();
        let mut changes = it.store.watch(kind);
        changes.next().await.unwrap().unwrap();
        let label = json!({"metadata": {"labels": {"a": "b"}}});
        it.store.patch(&key, label).await.unwrap();
        changes.next().await.unwrap().unwrap();
        let status = json!({"status": {"conditions": []}});
        let written = it.store.patch_status(&key, status).await.unwrap();
        assert_eq!(it.get(&key).await, Some(written));
        it.store.delete(&key, Default::default()).await.unwrap();
    }
}

#[tokio::test]
async fn a_controller_that_uses_kube_rs_can_use_the_resource_types() {
    use ironwake_api::kube::{Server, ServerSet};
    use kube::api::{Api, Patch};

    let it = Subject::kubernetes("typed").await;
    let file = kube::config::Kubeconfig::read_from(CLUSTER.0.kubeconfig()).unwrap();
    let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await;
    let client = kube::Client::try_from(config.unwrap()).unwrap();
    let (servers, key) = (
        Api::<Server>::all(client.clone()),
        it.key(Kind::Server, "a"),
    );
    let mut server = Server::new(&key.name, Default::default());
    server.spec.hostname = "rack-1".into();
    servers.create(&Default::default(), &server).await.unwrap();
    assert_eq!(it.get(&key).await.unwrap()["spec"]["hostname"], "rack-1");
    let status = Patch::Merge(json!({"status": {"phase": "Held"}}));
    let patched = servers
        .patch_status(&key.name, &Default::default(), &status)
        .await;
    assert_eq!(
        patched.unwrap().status.phase,
        Some(ironwake_api::Phase::Held)
    );

    let (sets, key) = (
        Api::<ServerSet>::namespaced(client, "default"),
        it.key(Kind::ServerSet, "a"),
    );
    let spec = json!({"replicas": 3, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
    it.store.create(&key, json!({"spec": spec})).await.unwrap();
    assert_eq!(sets.get(&key.name).await.unwrap().spec.replicas, Some(3));
}

#[tokio::test]
async fn heads_have_the_latest_version_and_no_status() {
    let it = Subject::kubernetes("heads").await;
    let key = it.key(Kind::ServerClass, "a");
    it.store.create(&key, json!({"spec": {}})).await.unwrap();
    let status = json!({"status": {"serversInUse": ["member"]}});
    let written = it.store.patch_status(&key, status).await.unwrap();
    let heads = it.store.heads(key.kind).await.unwrap().unwrap();
    let head = (heads
        .iter()
        .find(|head| meta_text(head, "name") == key.name))
    .unwrap();
    assert_eq!(head["metadata"], written["metadata"]);
    assert_eq!(head.get("status"), None);
}

#[tokio::test]
async fn the_role_allows_little_else_and_a_refusal_names_it() {
    let it = Subject::kubernetes("role").await;
    for (verb, resource) in [
        ("watch", "secrets"),
        ("delete", "secrets"),
        ("patch", "customresourcedefinitions"),
        ("get", "pods"),
    ] {
        assert!(!serve_may(&CLUSTER.0, verb, resource), "{verb} {resource}");
    }
    let refusal = it.store.list(Kind::Secret).await.unwrap_err().to_string();
    assert!(refusal.contains("deploy/rbac.yaml"), "{refusal}");
}

#[tokio::test]
async fn a_repeated_notice_is_one_event_that_kubectl_describes() {
    let it = Subject::kubernetes("notice").await;
    let (key, server) = it.create_server("a").await;
    let long = "é".repeat(2000);
    for message in ["no disk", "no disk", "no disk", &long] {
        let notice = Notice {
            about: key.clone(),
            uid: meta_text(&server, "uid").to_owned(),
            is_warning: true,
            reason: "PassedOver".to_owned(),
            message: message.to_owned(),
        };
        it.store.notify(notice).await.unwrap();
    }
    let described = (CLUSTER.0.kubectl(["describe", "server", &key.name])).success();
    let events = Vec::from_iter(described.lines().filter(|line| line.contains("PassedOver")));
    assert_eq!(events.len(), 2, "{described}");
    let is_folded = |line: &&str| line.contains("(x3 ") && line.ends_with("no disk");
    assert!(events.iter().any(is_folded), "{described}");
}

#[tokio::test]
async fn a_list_has_every_page() {
    let it = Subject::kubernetes("pages").await;
    let count = crate::kubernetes::PAGE as usize + 1;
    let keys = (0..count).map(|number| it.key(Kind::Environment, &number.to_string()));
    for key in keys {
        it.store.create(&key, json!({})).await.unwrap();
    }
    let mut listed = it.store.list(Kind::Environment).await.unwrap();
    listed.retain(|object| meta_text(object, "name").starts_with(&it.prefix));
    assert_eq!(listed.len(), count);
}

#[tokio::test]
async fn a_missing_namespace_names_the_fix() {
    let it = Subject::kubernetes("namespace").await;
    let key = Kind::Secret.key("nowhere", "a");
    let refusal = it.store.create(&key, json!({})).await.unwrap_err();
    let refusal = refusal.to_string();
    assert!(refusal.contains("create namespace nowhere"), "{refusal}");
}
