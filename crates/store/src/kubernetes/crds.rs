//! Checks that the cluster's CRDs can hold what this release writes.
//!
//! An API server drops the fields that a CRD lacks, and says nothing. With Sidero's CRDs that would
//! be such things as the rules that protect disks.

use ironwake_api::schema;
use kube::api::GetParams;
use kube::core::Request;
use serde_json::Value;

use super::Kubernetes;
use super::errors::{Fault, INSTALL_CRDS};
use crate::{Error, meta_text};

impl Kubernetes {
    pub async fn check_crds(&self) -> Result<(), Error> {
        self.judge(self.crd_problems().await)
    }

    /// Someone who may write objects need not be allowed to read CRDs.
    pub async fn check_crds_if_allowed(&self) -> Result<(), Error> {
        match self.crd_problems().await {
            Err(Fault::Refused(status)) if status.code == 403 => Ok(()),
            found => self.judge(found),
        }
    }

    pub(super) async fn crd(&self, name: &str) -> Result<Value, Fault> {
        let api = Request::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
        self.send(api.get(name, &GetParams::default())).await
    }

    async fn crd_problems(&self) -> Result<Vec<String>, Fault> {
        let mut problems = Vec::new();
        for ours in schema::crds() {
            let name = meta_text(&ours, "name");
            let problem = match self.crd(name).await {
                Ok(installed) => shortcoming(&ours, &installed),
                Err(fault) if fault.is_not_found() => Some("is not installed".to_owned()),
                Err(fault) => return Err(fault),
            };
            problems.extend(problem.map(|problem| format!("{name} {problem}")));
        }
        Ok(problems)
    }

    fn judge(&self, found: Result<Vec<String>, Fault>) -> Result<(), Error> {
        let problems = found.map_err(|fault| fault.in_general(&self.address))?;
        if problems.is_empty() {
            return Ok(());
        }
        Err(Error::Unavailable(format!(
            "the cluster at {} does not have this release's CRDs: {}; install them with `{INSTALL_CRDS}`",
            self.address,
            problems.join("; ")
        )))
    }
}

/// A CRD with more than ours passes, so that a release can be rolled back.
fn shortcoming(ours: &Value, installed: &Value) -> Option<String> {
    let versions = |crd: &'_ Value| {
        crd["spec"]["versions"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    };
    let stored = (versions(ours).into_iter()).find(|version| version["storage"] == true)?;
    let served = (versions(installed).into_iter())
        .find(|version| version["name"] == stored["name"] && version["served"] == true);
    let Some(served) = served else {
        return Some(format!("does not serve the version {}", stored["name"]));
    };
    let schema = |version: &Value| version["schema"]["openAPIV3Schema"].clone();
    if let Some(field) = missing_field(&schema(&stored), &schema(&served)) {
        return Some(format!("is Sidero's or an older one, without {field}"));
    }
    if stored["subresources"]["status"].is_object() && !served["subresources"]["status"].is_object()
    {
        return Some("has no status subresource".to_owned());
    }
    (installed["spec"]["conversion"]["strategy"] == "Webhook")
        .then(|| "still has Sidero's conversion webhook".to_owned())
}

/// The path of a field that one schema has and the other would drop.
fn missing_field(ours: &Value, installed: &Value) -> Option<String> {
    for inner in ["items", "additionalProperties"] {
        if ours[inner].is_object() {
            return missing_field(&ours[inner], &installed[inner]);
        }
    }
    let mut fields = ours["properties"].as_object()?.iter();
    fields.find_map(|(name, schema)| match installed["properties"].get(name) {
        Some(theirs) => missing_field(schema, theirs).map(|path| format!("{name}.{path}")),
        None => Some(name.clone()),
    })
}
