//! Finds where a kind is served. Cluster API may be installed, upgraded or removed at any time.

use axum::http;
use ironwake_api::{CLUSTER_API_VERSIONS, Kind};
use kube::core::Request;

use super::Kubernetes;
use super::errors::Fault;

impl Kubernetes {
    /// An empty namespace means all of them. `None` if the kind is Cluster API's, and the cluster
    /// serves no version of it that can be read.
    pub(super) async fn collection(
        &self,
        kind: Kind,
        namespace: &str,
    ) -> Result<Option<Request>, Fault> {
        let group = kind.group();
        let version = match Kind::CLUSTER_API.contains(&kind) {
            true => self.served_version(group).await?,
            false => Some(kind.version()),
        };
        let root = match group {
            "" => "api".to_owned(),
            group => format!("apis/{group}"),
        };
        let plural = kind.plural();
        Ok(version.map(|version| {
            Request::new(match namespace {
                "" => format!("/{root}/{version}/{plural}"),
                _ => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
            })
        }))
    }

    async fn served_version(&self, group: &str) -> Result<Option<&'static str>, Fault> {
        let request = http::Request::get(format!("/apis/{group}")).body(Vec::new());
        let request = request.map_err(kube::core::request::Error::BuildRequest);
        let found = match self.send(request).await {
            Err(fault) if fault.is_not_found() => return Ok(None),
            found => found?,
        };
        let served = found["versions"].as_array().ok_or(Fault::NotKubernetes)?;
        let mut known = CLUSTER_API_VERSIONS.into_iter();
        Ok(known.find(|version| served.iter().any(|one| one["version"] == *version)))
    }
}
