//! The API server of a cluster whose nodes Ironwake has installed.

use axum::http;
use ironwake_api::Sensitive;
use ironwake_text::one_line;
use kube::Config;
use kube::api::{ListParams, Patch};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use serde_json::{Value, json};

use super::errors::Fault;
use super::{Kubernetes, patch_params};
use crate::Error;

const NODES: &str = "/api/v1/nodes";
const PAGE: u32 = 250;

pub enum Verb {
    Get,
    Delete,
    Post(Value),
    Merge(Value),
    /// On the server's side. The path names the field manager.
    Apply(Value),
}

pub struct Workload(Kubernetes);

impl Workload {
    /// No error quotes the text, which holds credentials.
    pub async fn from_kubeconfig(text: &Sensitive) -> Result<Self, String> {
        let unusable = |_| "it holds no kubeconfig that works with kubectl".to_owned();
        let kubeconfig = Kubeconfig::from_yaml(text.expose()).map_err(unusable)?;
        if !is_self_contained(&kubeconfig) {
            return Err(
                "its kubeconfig names a file or a program; put the credentials in it".into(),
            );
        }
        let options = KubeConfigOptions::default();
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let mut config = config.map_err(unusable)?;
        // A refused eviction is an answer, which the caller reports and asks for again.
        config.default_retry = false;
        let cluster = Kubernetes::new(config);
        cluster.map(Self).map_err(|error| error.to_string())
    }

    /// `None` if there is nothing at the path.
    pub async fn call(&self, verb: Verb, path: &str) -> Result<Option<Value>, String> {
        let (method, content_type, body) = match verb {
            Verb::Get => ("GET", "application/json", None),
            Verb::Delete => ("DELETE", "application/json", None),
            Verb::Post(body) => ("POST", "application/json", Some(body)),
            Verb::Merge(body) => ("PATCH", "application/merge-patch+json", Some(body)),
            Verb::Apply(body) => ("PATCH", "application/apply-patch+yaml", Some(body)),
        };
        let request = (http::Request::builder().method(method).uri(path))
            .header("content-type", content_type)
            .body(
                body.map(|it| it.to_string().into_bytes())
                    .unwrap_or_default(),
            );
        let address = &self.0.address;
        match self
            .0
            .send(request.map_err(kube::core::request::Error::BuildRequest))
            .await
        {
            Ok(answer) => Ok(Some(answer)),
            Err(fault) if fault.is_not_found() => Ok(None),
            // The cause of a refused eviction names the PodDisruptionBudget.
            Err(Fault::Refused(status)) if status.code == 429 => {
                let cause = status.details.as_ref().and_then(|it| it.causes.first());
                Err(one_line(cause.map_or(&status.message, |it| &it.message)))
            }
            // Such a message may quote the object, and a manifest may be a Secret.
            Err(Fault::Refused(status)) if matches!(status.code, 400 | 422) => Err(format!(
                "the Kubernetes API server at {address} calls the request invalid"
            )),
            Err(fault) => Err(fault.in_general(address).to_string()),
        }
    }

    pub async fn nodes_labelled(&self, label: &str) -> Result<Vec<Value>, Error> {
        let (mut nodes, mut page) = (Vec::new(), ListParams::default().labels(label).limit(PAGE));
        let in_general = |fault: Fault| fault.in_general(&self.0.address);
        loop {
            let mut list = self
                .0
                .send(Request::new(NODES).list(&page))
                .await
                .map_err(in_general)?;
            let Some(Value::Array(items)) = list.get_mut("items").map(Value::take) else {
                return Err(in_general(Fault::NotKubernetes));
            };
            nodes.extend(items);
            match list["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(nodes),
                Some(token) => page = page.continue_token(token),
            }
        }
    }

    pub async fn set_provider_id(&self, node: &str, id: &str) -> Result<(), Error> {
        let patch = Patch::Merge(json!({"spec": {"providerID": id}}));
        let request = Request::new(NODES).patch(node, &patch_params(), &patch);
        let patched = self.0.send(request).await;
        (patched.map(drop)).map_err(|fault| fault.in_general(&self.0.address))
    }
}

/// Whoever may write a Secret must not get to run programs here, or to read this host's files.
fn is_self_contained(kubeconfig: &Kubeconfig) -> bool {
    let mut users = (kubeconfig.auth_infos.iter()).filter_map(|user| user.auth_info.as_ref());
    let mut clusters = (kubeconfig.clusters.iter()).filter_map(|named| named.cluster.as_ref());
    clusters.all(|cluster| cluster.certificate_authority.is_none())
        && users.all(|user| {
            let files = [&user.token_file, &user.client_certificate, &user.client_key];
            user.exec.is_none()
                && user.auth_provider.is_none()
                && files.iter().all(|file| file.is_none())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(cluster: Value, user: Value) -> Kubeconfig {
        let config = json!({
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user}],
        });
        Kubeconfig::from_yaml(&config.to_string()).unwrap()
    }

    #[test]
    fn a_kubeconfig_may_name_no_file_and_no_program() {
        let inline = json!({"token": "abc"});
        assert!(is_self_contained(&kubeconfig(json!({}), inline.clone())));
        let authority = json!({"certificate-authority": "ca.crt"});
        assert!(!is_self_contained(&kubeconfig(authority, inline)));
        for user in [
            json!({"tokenFile": "token"}),
            json!({"client-certificate": "tls.crt"}),
            json!({"client-key": "tls.key"}),
            json!({"exec": {"command": "login"}}),
            json!({"auth-provider": {"name": "oidc"}}),
        ] {
            assert!(!is_self_contained(&kubeconfig(json!({}), user)));
        }
    }
}
