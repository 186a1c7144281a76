//! Which VM a Server is, and the annotation and labels that say so.

use ironwake_api::{Placement, ProxmoxSite, Server, VM_ANNOTATION, VmIdentity};
use ironwake_text::list;
use serde_json::{Value, json};

use super::{Survey, Vm};

/// Proxmox's CCM and CSI driver give these the cluster's name in their config, and the node's.
pub const REGION_LABEL: &str = "topology.kubernetes.io/region";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// On a Server whose UUID several VMs had when it was last looked for.
const AMBIGUOUS_ANNOTATION: &str = "ironwake.dev/proxmox-ambiguous";

pub type Surveyed<'a> = (&'a ProxmoxSite, &'a Survey);

pub enum Finding<'a> {
    Nowhere,
    In(&'a ProxmoxSite, &'a Vm),
    /// Several VMs have its UUID, so none is switched.
    Ambiguous(Vec<(&'a ProxmoxSite, &'a Vm)>),
}

pub fn find<'a>(server: &Server, sites: &[Surveyed<'a>]) -> Finding<'a> {
    let Some(identity) = VmIdentity::of(server) else {
        return Finding::Nowhere;
    };
    let mut found: Vec<(&ProxmoxSite, &Vm)> = Vec::new();
    for (site, survey) in sites {
        found.extend(survey.with_uuid(identity.uuid).map(|vm| (*site, vm)));
    }
    let fits = |vm: &Vm| {
        vm.config
            .as_ref()
            .is_some_and(|config| identity.fits(config))
    };
    if !found.iter().any(|(_, vm)| fits(vm)) {
        return Finding::Nowhere;
    }
    // Two sites can be one cluster, reached with two tokens. The Server stays with the one it has.
    let known = server.placement().map(|placement| placement.site);
    found.sort_by_key(|(site, _)| known.as_deref() != Some(site.name()));
    let is_same = |a: &Vm, b: &Vm| a.spot == b.spot && generation(a) == generation(b);
    match found[..] {
        [(site, vm), ..] if found.iter().all(|(_, it)| is_same(it, vm) && fits(it)) => {
            Finding::In(site, vm)
        }
        _ => Finding::Ambiguous(found),
    }
}

/// A backup restored on another host keeps its id, UUID and MACs, and both hosts may be called
/// `pve`. This is what the restore changes.
fn generation(vm: &Vm) -> Option<&str> {
    Some(vm.config.as_ref()?.get("vmgenid"))
}

pub fn ambiguity(server: &Server, vms: &[(&ProxmoxSite, &Vm)]) -> String {
    let each = (vms.iter()).map(|(site, vm)| format!("VM {} of {}", vm.spot.id, site.name()));
    format!(
        "server {} has no power control, since its UUID is that of {}; give all but one a new UUID \
         under Options, SMBIOS settings",
        server.name(),
        list(each)
    )
}

/// The change that the Server needs, if any. What could not be looked at stays as it is.
pub fn patch(server: &Server, finding: &Finding, sites: &[Surveyed]) -> Option<Value> {
    let known = server.placement();
    match finding {
        Finding::In(site, vm) => {
            let placement = Placement {
                site: site.name().to_owned(),
                spot: vm.spot.clone(),
            };
            let labels = [(REGION_LABEL, site.region()), (ZONE_LABEL, &vm.spot.node)];
            let has = |(key, value): &(&str, &str)| {
                server
                    .metadata
                    .labels
                    .get(*key)
                    .is_some_and(|it| it == value)
            };
            (known.as_ref() != Some(&placement) || !labels.iter().all(has)).then(|| {
                let [region, zone] = labels.map(|(_, value)| json!(value));
                metadata(server, json!(placement.to_string()), region, zone)
            })
        }
        Finding::Ambiguous(_) => (known.is_some() || !was_ambiguous(server)).then(|| {
            let mut patch = erasure(server);
            patch["metadata"]["annotations"][AMBIGUOUS_ANNOTATION] = json!("true");
            patch
        }),
        Finding::Nowhere => {
            let known = known?;
            let (_, survey) = sites.iter().find(|(site, _)| site.name() == known.site)?;
            let is_unread = (survey.vms.get(&known.spot.id)).is_some_and(|vm| vm.config.is_none());
            (!is_unread).then(|| erasure(server))
        }
    }
}

/// Such a Server is placed only when every site has answered, since a silent one may have its twin.
pub fn was_ambiguous(server: &Server) -> bool {
    server.metadata.annotation(AMBIGUOUS_ANNOTATION).is_some()
}

/// Makes it a Server like any other again.
pub fn erasure(server: &Server) -> Value {
    metadata(server, Value::Null, Value::Null, Value::Null)
}

fn metadata(server: &Server, placement: Value, region: Value, zone: Value) -> Value {
    json!({"metadata": {
        "resourceVersion": server.metadata.resource_version,
        "annotations": {VM_ANNOTATION: placement, AMBIGUOUS_ANNOTATION: null},
        "labels": {REGION_LABEL: region, ZONE_LABEL: zone},
    }})
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use ironwake_api::{Spot, VmConfig};

    const UUID: &str = "7c1d0a52-93be-4f6e-8a41-5b20c9e7d3f8";

    fn survey(generation: &str) -> Survey {
        let smbios = format!("uuid={UUID}");
        let config = VmConfig::from_iter([("smbios1", smbios.as_str()), ("vmgenid", generation)]);
        let spot = Spot {
            node: "pve".to_owned(),
            id: 100,
        };
        let mut survey = Survey::default();
        survey.add(Vm::new(spot, false, Some(Arc::new(config))));
        survey
    }

    #[test]
    fn a_copy_on_a_host_of_the_same_name_is_another_vm() {
        let (mut server, site) = (Server::default(), ProxmoxSite::default());
        server.metadata.name = UUID.into();
        let (original, copy) = (survey("a"), survey("b"));
        let twice = find(&server, &[(&site, &original), (&site, &original)]);
        assert!(matches!(twice, Finding::In(..)));
        let both = find(&server, &[(&site, &original), (&site, &copy)]);
        assert!(matches!(both, Finding::Ambiguous(_)));

        let marks = |patch: Option<Value>| patch.unwrap()["metadata"]["annotations"].take();
        assert_eq!(
            marks(patch(&server, &both, &[]))[AMBIGUOUS_ANNOTATION],
            "true"
        );
        (server.metadata.annotations).insert(AMBIGUOUS_ANNOTATION.into(), "true".into());
        assert!(was_ambiguous(&server));
        assert_eq!(patch(&server, &both, &[]), None);
        let placed = marks(patch(&server, &twice, &[]));
        assert_eq!(placed.get(AMBIGUOUS_ANNOTATION), Some(&Value::Null));
    }
}
