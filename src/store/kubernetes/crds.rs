//! Checks that the cluster's CRDs can hold what this release writes.
//!
//! An API server drops the fields that a CRD lacks, and says nothing. With Sidero's CRDs that would
//! be such things as the rules that protect disks.

use kube::api::GetParams;
use kube::core::Request;
use serde_json::Value;

use super::Kubernetes;
use super::errors::{Fault, INSTALL_CRDS};
use crate::api::{Key, Kind, schema};
use crate::store::{Error, meta_text};

/// Fields of `spec` that the first release's CRDs lack. Someone who upgrades the binary alone does
/// not use them, so their absence stops only a write that does.
fn later_fields(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::ServerSet | Kind::MetalMachine | Kind::MetalMachineTemplate => &[
            "network",
            "vip",
            "hostname",
            "configPatches",
            "strategicPatches",
        ],
        Kind::ServerBinding => &["assignment"],
        _ => &[],
    }
}

/// Where the fields of a kind's spec are, in an object and in a version of its CRD.
fn spec_paths(kind: Kind) -> (&'static str, String) {
    let path = match kind {
        Kind::MetalMachineTemplate => "/spec/template/spec",
        _ => "/spec",
    };
    let in_schema = path.replace('/', "/properties/");
    (
        path,
        format!("/schema/openAPIV3Schema{in_schema}/properties"),
    )
}

fn without_later_fields(mut crd: Value) -> Value {
    let name = &crd["spec"]["names"]["kind"];
    let kind = (Kind::CUSTOM.into_iter().chain(Kind::PROVIDER)).find(|kind| name == kind.name());
    if let (Some(kind), Some(versions)) = (kind, crd["spec"]["versions"].as_array_mut()) {
        let path = spec_paths(kind).1;
        let specs = (versions.iter_mut()).filter_map(|it| it.pointer_mut(&path)?.as_object_mut());
        specs.for_each(|fields| fields.retain(|name, _| !later_fields(kind).contains(&&**name)));
    }
    crd
}

impl Kubernetes {
    /// Refuses an object or a patch from which the API server would drop a field.
    pub(super) async fn check_fields(&self, key: &Key, object: &Value) -> Result<(), Error> {
        let (kind, (in_object, in_schema)) = (key.kind, spec_paths(key.kind));
        let spec = object.pointer(in_object).unwrap_or_default();
        let mut used = later_fields(kind).to_vec();
        used.retain(|name| !spec[*name].is_null());
        if used.is_empty() {
            return Ok(());
        }
        let crd = match self
            .crd(&format!("{}.{}", kind.plural(), kind.group()))
            .await
        {
            Ok(crd) => crd,
            Err(fault) if fault.is_withheld() => return Ok(()),
            Err(fault) => return Err(fault.in_general(&self.address)),
        };
        let known = (crd["spec"]["versions"].as_array().into_iter().flatten())
            .find(|version| version["name"] == kind.version())
            .and_then(|version| version.pointer(&in_schema))
            .unwrap_or_default();
        used.iter().find(|name| known[**name].is_null()).map_or(Ok(()), |name| {
            Err(Error::Unavailable(format!(
                "{key} has {name}, which the cluster's older {kind} CRD would drop; install this \
                 release's with `{INSTALL_CRDS}`"
            )))
        })
    }

    pub async fn check_crds(&self) -> Result<(), Error> {
        self.judge(self.crd_problems().await)
    }

    /// How the CRDs fall short of this release's, also where [`Self::check_crds`] bears with it.
    pub async fn outdated_crds(&self) -> Vec<String> {
        let mut problems = Vec::new();
        for ours in schema::crds() {
            let name = meta_text(&ours, "name");
            let problem = match self.crd(name).await {
                Ok(installed) => shortcoming(&ours, &installed),
                Err(fault) => fault.is_not_found().then(|| "is not installed".to_owned()),
            };
            problems.extend(problem.map(|problem| format!("{name} {problem}")));
        }
        problems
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
        for ours in schema::crds().into_iter().map(without_later_fields) {
            let name = meta_text(&ours, "name");
            let problem = match self.crd(name).await {
                Ok(installed) => shortcoming(&ours, &installed),
                // A deployment that does not use Proxmox need not have installed or allowed these.
                Err(fault) if fault.is_withheld() && is_proxmox(&ours) => None,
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

fn is_proxmox(crd: &Value) -> bool {
    (Kind::PROXMOX.iter()).any(|kind| crd["spec"]["names"]["kind"] == kind.name())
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
