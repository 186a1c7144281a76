//! The Leases through which replicas agree. Only Kubernetes has them, as only it has replicas.

use async_trait::async_trait;
use kube::api::GetParams;
use kube::core::Request;
use serde_json::Value;

use super::errors::Fault;
use super::{Kubernetes, post_params};
use crate::Error;

#[async_trait]
pub trait Leases: Send + Sync {
    async fn read(&self, name: &str) -> Result<Option<Value>, Error>;

    /// Replaces the Lease that was read, or creates one if `lease` has no resource version.
    /// Gives `false` if someone else has written first.
    async fn swap(&self, name: &str, lease: Value) -> Result<bool, Error>;
}

pub struct InNamespace {
    pub cluster: Kubernetes,
    pub namespace: String,
}

impl InNamespace {
    fn collection(&self) -> Request {
        let namespace = &self.namespace;
        Request::new(format!(
            "/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        ))
    }
}

#[async_trait]
impl Leases for InNamespace {
    async fn read(&self, name: &str) -> Result<Option<Value>, Error> {
        let request = self.collection().get(name, &GetParams::default());
        match self.cluster.send(request).await {
            Ok(lease) => Ok(Some(lease)),
            Err(fault) if fault.is_not_found() => Ok(None),
            Err(fault) => Err(fault.in_general(&self.cluster.address)),
        }
    }

    async fn swap(&self, name: &str, mut lease: Value) -> Result<bool, Error> {
        let is_new = lease["metadata"]["resourceVersion"].is_null();
        lease["apiVersion"] = "coordination.k8s.io/v1".into();
        lease["kind"] = "Lease".into();
        lease["metadata"]["name"] = name.into();
        // A PUT creates a Lease too, and unlike a POST, RBAC can confine it to a name.
        let request = (self.collection()).replace(name, &post_params(), lease.to_string().into());
        match self.cluster.send(request).await {
            Ok(_) => Ok(true),
            // Without a resource version, a PUT to a Lease that exists is invalid.
            Err(Fault::Refused(status)) if status.code == 409 || is_new && status.code == 422 => {
                Ok(false)
            }
            Err(fault) => Err(fault.in_general(&self.cluster.address)),
        }
    }
}
