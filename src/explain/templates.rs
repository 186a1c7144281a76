//! The MetalMachineTemplates in files, and the base configs that the Talos providers would give their machines.

use ironwake_api::{Key, Kind};
use ironwake_plan::cluster::Kubernetes;
use ironwake_store::key_of;
use ironwake_store::manifest::{ClusterApiObject, Manifests};
use ironwake_talos::{Config, Generator, Patch, Secrets, Version};
use ironwake_text::with_causes;
use serde_json::Value;

use crate::cluster::pki;

/// From the range that is kept for documentation.
const ANY_ENDPOINT: &str = "https://192.0.2.1:6443";

pub fn in_files(manifests: &Manifests) -> impl Iterator<Item = (Key, &ClusterApiObject)> {
    let all = of_kind(manifests, Kind::MetalMachineTemplate.name());
    all.map(|it| (key_of(Kind::MetalMachineTemplate, &it.object), it))
}

fn of_kind<'a>(
    manifests: &'a Manifests,
    kind: &'a str,
) -> impl Iterator<Item = &'a ClusterApiObject> {
    (manifests.of_cluster_api.iter()).filter(move |it| it.kind() == kind)
}

/// What a TalosControlPlane or a TalosConfigTemplate asks of the bootstrap provider.
pub struct Bootstrap<'a> {
    pub source: &'a ClusterApiObject,
    /// Where in it the TalosConfig's spec is.
    field: &'static str,
    kubernetes: &'a str,
}

/// A field of [`Bootstrap::source`], and what is wrong there.
pub type Fault = (String, String);

impl<'a> Bootstrap<'a> {
    /// Of the first TalosControlPlane or MachineDeployment that uses the template.
    pub fn of(manifests: &'a Manifests, template: &Key) -> Option<Self> {
        let names = |user: &ClusterApiObject, reference: &Value, wanted: &Key| {
            reference["name"] == wanted.name
                && key_of(wanted.kind, &user.object).namespace == wanted.namespace
        };
        let version = |spec: &'a Value| spec["version"].as_str().unwrap_or_default();
        let mut control_planes = of_kind(manifests, "TalosControlPlane");
        if let Some(source) = control_planes
            .find(|it| names(it, &it.object["spec"]["infrastructureTemplate"], template))
        {
            let (field, kubernetes) = (
                "spec.controlPlaneConfig.controlplane",
                version(&source.object["spec"]),
            );
            return Some(Self {
                source,
                field,
                kubernetes,
            });
        }
        let machine = |it: &'a ClusterApiObject| &it.object["spec"]["template"]["spec"];
        let user = of_kind(manifests, "MachineDeployment")
            .find(|it| names(it, &machine(it)["infrastructureRef"], template))?;
        let is_its = |it: &&ClusterApiObject| {
            names(
                user,
                &machine(user)["bootstrap"]["configRef"],
                &key_of(template.kind, &it.object),
            )
        };
        Some(Self {
            source: of_kind(manifests, "TalosConfigTemplate").find(is_its)?,
            field: "spec.template.spec",
            kubernetes: version(machine(user)),
        })
    }

    fn spec(&self) -> &Value {
        (self.field.split('.')).fold(&self.source.object, |value, key| &value[key])
    }

    pub fn is_control_plane(&self) -> bool {
        matches!(
            self.spec()["generateType"].as_str(),
            Some("controlplane" | "init")
        )
    }

    /// With made-up keys. `None` where the provider generates nothing, or for a Talos that is older
    /// than Ironwake can generate configs for.
    pub fn generated(&self) -> Option<Config> {
        if let Some(data) = self.spec()["data"].as_str() {
            return Config::parse(data).ok();
        }
        let named = self.spec()["talosVersion"]
            .as_str()
            .map(|it| Version::parse(it).or(Version::parse(&format!("{it}.0"))));
        let contract = named
            .unwrap_or(Some(Generator::LATEST_CONTRACT))
            .filter(|it| *it >= Version::new(1, 9))?;
        let generator = Generator {
            cluster_name: "cluster",
            endpoint: ANY_ENDPOINT,
            contract: contract.series().min(Generator::LATEST_CONTRACT),
            // The bootstrap provider names no image.
            installer: "",
            kubernetes: &Kubernetes::at(Some(self.kubernetes).filter(|it| !it.is_empty())?).tags,
            secrets: &Secrets::parse(pki::specimen_bundle()?.expose()).ok()?.0,
        };
        generator.config(self.is_control_plane()).ok()
    }

    /// Applies its patches to `base`, or only reads them if there is none.
    pub fn apply_to(&self, mut base: Option<&mut Config>) -> Vec<Fault> {
        let each = |name: &'static str| {
            let items = self.spec()[name]
                .as_array()
                .into_iter()
                .flatten()
                .enumerate();
            items.map(move |(at, item)| (format!("{}.{name}[{at}]", self.field), item))
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let operations = each("configPatches").map(|(field, it)| {
            (
                field,
                Patch::operation(&text(&it["op"]), &text(&it["path"]), it.get("value")),
            )
        });
        let merges = each("strategicPatches").map(|(field, it)| (field, Patch::parse(&text(it))));
        let fault = |(field, patch): (String, Result<Patch, _>)| {
            let outcome =
                patch.and_then(|patch| base.as_mut().map(|it| it.apply(&patch)).transpose());
            Some((field, with_causes(&outcome.err()?)))
        };
        operations.chain(merges).filter_map(fault).collect()
    }
}
