//! Asks the API server what this client may do. Nothing is stored.

use kube::core::Request;
use serde_json::{Value, json};

use super::{Kubernetes, post_params};
use crate::Error;

/// One verb on one resource, as RBAC grants it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Right {
    pub verb: String,
    pub group: String,
    /// A plural, which `/status` may follow.
    pub resource: String,
    /// Empty for all objects.
    pub name: String,
    /// Empty for all namespaces.
    pub namespace: String,
}

impl Kubernetes {
    pub fn address(&self) -> &str {
        &self.address
    }

    pub async fn allows(&self, right: &Right) -> Result<bool, Error> {
        let (resource, subresource) = right
            .resource
            .split_once('/')
            .unwrap_or((&right.resource, ""));
        let spec = json!({"resourceAttributes": {
            "verb": right.verb,
            "group": right.group,
            "resource": resource,
            "subresource": subresource,
            "name": right.name,
            "namespace": right.namespace,
        }});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let review = self.review(path, json!({"spec": spec})).await?;
        Ok(review["status"]["allowed"] == true)
    }

    /// Who this client is. Kubernetes tells that since 1.28.
    pub async fn user(&self) -> Option<String> {
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let review = self.review(path, json!({})).await.ok()?;
        Some(
            review["status"]["userInfo"]["username"]
                .as_str()?
                .to_owned(),
        )
    }

    /// The API server's version, if it answers and accepts the credentials.
    pub async fn version(&self) -> Result<String, Error> {
        let request = axum::http::Request::get("/version").body(Vec::new());
        let found = self
            .send(request.map_err(kube::core::request::Error::BuildRequest))
            .await;
        let found = found.map_err(|fault| fault.in_general(&self.address))?;
        Ok(found["gitVersion"].as_str().unwrap_or_default().to_owned())
    }

    async fn review(&self, path: &str, body: Value) -> Result<Value, Error> {
        let request = Request::new(path).create(&post_params(), body.to_string().into_bytes());
        (self.send(request).await).map_err(|fault| fault.in_general(&self.address))
    }
}
