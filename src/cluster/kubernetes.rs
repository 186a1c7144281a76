//! What a rollout does in the cluster's own Kubernetes.

use ironwake_api::Sensitive;
use ironwake_plan::config::NODE_LABEL;
use ironwake_store::{Verb, Workload};
use ironwake_text::{count, one_line};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

/// On a Node that Ironwake has cordoned. One that somebody else had cordoned stays so.
const CORDONED: &str = "ironwake.dev/cordoned";
const CONFIG_VERSION: &str = "talos.dev/config-version";

pub struct Kubernetes(Workload);

/// How to find a Server's Node.
pub struct NodeRef<'a> {
    pub server: &'a str,
    pub name: &'a str,
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn items(list: Option<Value>) -> Vec<Value> {
    match list.map(|mut list| list["items"].take()) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

fn escaped(name: &str) -> String {
    let parts = name
        .split('.')
        .map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string());
    Vec::from_iter(parts).join(".").replace("%2D", "-")
}

fn path_of(node: &Value) -> String {
    format!("/api/v1/nodes/{}", escaped(text(node, "/metadata/name")))
}

impl Kubernetes {
    pub async fn new(kubeconfig: &Sensitive) -> Result<Self, String> {
        Workload::from_kubeconfig(kubeconfig).await.map(Self)
    }

    /// A Node that has another Server's label is never taken for this one's.
    async fn node(&self, node: &NodeRef<'_>) -> Result<Option<Value>, String> {
        let path = format!("/api/v1/nodes/{}", escaped(node.name));
        let is_own = |it: &Value| {
            it["metadata"]["labels"][NODE_LABEL]
                .as_str()
                .is_none_or(|it| it == node.server)
        };
        if let Some(found) = self.0.call(Verb::Get, &path).await?.filter(is_own) {
            return Ok(Some(found));
        }
        let labelled = self
            .0
            .nodes_labelled(&format!("{NODE_LABEL}={}", node.server))
            .await;
        Ok(labelled.map_err(|error| error.to_string())?.pop())
    }

    /// Cordons the Node and asks once for each eviction. The error says what is left.
    pub async fn drain(&self, node: &NodeRef<'_>) -> Result<(), String> {
        let Some(node) = self.node(node).await? else {
            return Ok(());
        };
        if node["spec"]["unschedulable"] != true {
            let patch = json!({"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": true}});
            self.0.call(Verb::Merge(patch), &path_of(&node)).await?;
        }
        let mut conditions = node["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        if conditions.any(|it| it["type"] == "Ready" && it["status"] == "Unknown") {
            // Its kubelet is silent, so no pod on it would ever be seen to stop.
            return Ok(());
        }
        let path = format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{}",
            escaped(text(&node, "/metadata/name"))
        );
        let mut pods = items(self.0.call(Verb::Get, &path).await?);
        pods.retain(must_move);
        let full_name = |pod: &Value| {
            format!(
                "{}/{}",
                text(pod, "/metadata/namespace"),
                text(pod, "/metadata/name")
            )
        };
        let mut refusal = None;
        for pod in pods
            .iter()
            .filter(|it| it["metadata"]["deletionTimestamp"].is_null())
        {
            let (namespace, name) = (
                text(pod, "/metadata/namespace"),
                text(pod, "/metadata/name"),
            );
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": namespace, "name": name}});
            let path = format!(
                "/api/v1/namespaces/{}/pods/{}/eviction",
                escaped(namespace),
                escaped(name)
            );
            if let Err(why) = self.0.call(Verb::Post(eviction), &path).await {
                refusal.get_or_insert(format!("pod {} cannot be evicted: {why}", full_name(pod)));
            }
        }
        let stopping = pods.first().map(|pod| {
            format!(
                "waiting for {} to stop, such as {}",
                count(pods.len(), "pod"),
                full_name(pod)
            )
        });
        refusal
            .or(stopping)
            .map_or(Ok(()), |why| Err(one_line(&why)))
    }

    pub async fn uncordon(&self, node: &NodeRef<'_>) -> Result<(), String> {
        let is_ours = |it: &Value| !it["metadata"]["annotations"][CORDONED].is_null();
        if let Some(node) = self.node(node).await?.filter(is_ours) {
            let patch = json!({"metadata": {"annotations": {CORDONED: null}}, "spec": {"unschedulable": null}});
            self.0.call(Verb::Merge(patch), &path_of(&node)).await?;
        }
        Ok(())
    }

    pub async fn delete_node(&self, node: &NodeRef<'_>) -> Result<(), String> {
        match self.node(node).await? {
            Some(node) => self.0.call(Verb::Delete, &path_of(&node)).await.map(drop),
            None => Ok(()),
        }
    }

    pub async fn check_kubelet(&self, node: &NodeRef<'_>, version: &str) -> Result<(), String> {
        let node = self
            .node(node)
            .await?
            .ok_or("its Node has not registered")?;
        match text(&node, "/status/nodeInfo/kubeletVersion") {
            found if found == version => Ok(()),
            found => Err(one_line(&format!(
                "its kubelet is {found}, and not {version} yet"
            ))),
        }
    }

    pub async fn check_static_pod(
        &self,
        node: &NodeRef<'_>,
        component: &str,
        config_version: &str,
    ) -> Result<(), String> {
        let path = format!(
            "/api/v1/namespaces/kube-system/pods/{component}-{}",
            escaped(node.name)
        );
        let pod = self.0.call(Verb::Get, &path).await?.unwrap_or_default();
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let is_ready = conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
        match is_ready && pod["metadata"]["annotations"][CONFIG_VERSION] == config_version {
            true => Ok(()),
            false => Err(format!("{component} is not ready with the new config")),
        }
    }

    /// Applies them as Talos does, on the server's side and under its name. Nothing is pruned.
    pub async fn apply(&self, objects: Vec<Value>) -> Result<(), String> {
        for object in objects {
            let (kind, name) = (text(&object, "/kind"), text(&object, "/metadata/name"));
            let named = one_line(&format!("{kind} {name}"));
            let api = match text(&object, "/apiVersion").split_once('/') {
                Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
                None => "/api/v1".to_owned(),
            };
            let served = self.0.call(Verb::Get, &api).await?.unwrap_or_default();
            let mut resources = served["resources"].as_array().into_iter().flatten();
            let resource = (resources
                .find(|it| it["kind"] == kind && !text(it, "/name").contains('/')))
            .ok_or_else(|| format!("the cluster does not serve the kind of {named}"))?;
            let scope = match text(&object, "/metadata/namespace") {
                _ if resource["namespaced"] != true => String::new(),
                "" => "/namespaces/default".to_owned(),
                namespace => format!("/namespaces/{}", escaped(namespace)),
            };
            let path = format!(
                "{api}{scope}/{}/{}?fieldManager=talos&force=true",
                text(resource, "/name"),
                escaped(name)
            );
            (self.0.call(Verb::Apply(object), &path).await)
                .map_err(|why| format!("{named}: {why}"))?;
        }
        Ok(())
    }
}

/// Those of a DaemonSet and static ones would only come back, and those that have ended hold nothing.
fn must_move(pod: &Value) -> bool {
    let mut owners = pod["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten();
    !owners.any(|owner| owner["kind"] == "DaemonSet")
        && pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_null()
        && !matches!(text(pod, "/status/phase"), "Succeeded" | "Failed")
}
