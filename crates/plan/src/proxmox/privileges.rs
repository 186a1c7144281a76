//! Which privileges a token lacks, and what for.

use std::collections::BTreeMap;

use ironwake_api::PoolSpec;
use ironwake_text::list;

const FOR_POOLS: [&str; 9] = [
    "VM.Audit",
    "VM.PowerMgmt",
    "VM.Allocate",
    "VM.Config.CPU",
    "VM.Config.Disk",
    "VM.Config.HWType",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.Options",
];

/// Privileges by path, each with whether it reaches the paths below.
#[derive(Clone, Debug, Default)]
pub struct Grants(pub BTreeMap<String, BTreeMap<String, bool>>);

impl Grants {
    /// What is granted on a path replaces what it would inherit.
    fn has(&self, privilege: &str, path: &str) -> bool {
        if let Some(own) = self.0.get(path) {
            return own.contains_key(privilege);
        }
        let above = (path.rmatch_indices('/')).map(|(end, _)| &path[..end.max(1)]);
        let nearest = above.filter_map(|path| self.0.get(path)).next();
        nearest.is_some_and(|granted| granted.get(privilege) == Some(&true))
    }

    fn has_below(&self, privilege: &str, roots: &[&str]) -> bool {
        let is_below = |path: &str| roots.iter().any(|root| path.starts_with(root));
        roots.iter().any(|root| self.has(privilege, root))
            || (self.0.iter())
                .any(|(path, granted)| is_below(path) && granted.contains_key(privilege))
    }

    /// Without these a site does nothing.
    pub fn lacks_for_power(&self) -> Option<String> {
        let missing = self.missing_on_vms(&["VM.Audit", "VM.PowerMgmt"])?;
        Some(format!(
            "the token lacks {missing}, without which no VM is found and switched; {}",
            remedy("/vms, or on a resource pool,")
        ))
    }

    pub fn lacks_for_boot_order(&self) -> Option<String> {
        let missing = self.missing_on_vms(&["VM.Config.Disk"])?;
        Some(format!(
            "the token lacks {missing}, without which a VM that boots from its disk first cannot \
             be reprovisioned; {}",
            remedy("/vms, or on a resource pool,")
        ))
    }

    fn missing_on_vms(&self, needed: &[&str]) -> Option<String> {
        let missing = needed
            .iter()
            .filter(|name| !self.has_below(name, &["/vms", "/pool"]));
        Some(list(missing)).filter(|names| !names.is_empty())
    }

    pub fn lacks_for_pool(&self, pool: &PoolSpec) -> Option<String> {
        let mut missing = Vec::new();
        let of_pool = Some(format!("/pool/{}", pool.resource_pool));
        let of_pool = of_pool.filter(|_| !pool.resource_pool.is_empty());
        let first_vm = format!("/vms/{}", pool.id_range.map_or(0, |range| range.first));
        let on_vms = list(FOR_POOLS.iter().filter(|name| {
            !self.has(name, &first_vm) && !of_pool.as_ref().is_some_and(|path| self.has(name, path))
        }));
        if !on_vms.is_empty() {
            missing.push(format!(
                "{on_vms} on {}",
                of_pool.as_deref().unwrap_or("/vms")
            ));
        }
        for disk in &pool.disks {
            let path = format!("/storage/{}", disk.storage);
            let lack = format!("Datastore.AllocateSpace on {path}");
            if !self.has("Datastore.AllocateSpace", &path) && !missing.contains(&lack) {
                missing.push(lack);
            }
        }
        if !self.may_use_bridge(pool) {
            missing.push(format!(
                "SDN.Use on /sdn/zones/localnetwork/{}{}",
                pool.bridge,
                vlan_path(pool)
            ));
        }
        (!missing.is_empty()).then(|| {
            let missing = missing.join(", and ");
            format!("the token lacks {missing}; {}", remedy("that path"))
        })
    }

    /// A bridge that is a VNet is in a zone of its own, whose name is not known here.
    fn may_use_bridge(&self, pool: &PoolSpec) -> bool {
        let zones =
            (self.0.keys()).filter_map(|path| path.strip_prefix("/sdn/zones/")?.split('/').next());
        zones.chain(["localnetwork"]).any(|zone| {
            let bridge = format!("/sdn/zones/{zone}/{}", pool.bridge);
            self.has("SDN.Use", &format!("{bridge}{}", vlan_path(pool)))
        })
    }
}

/// A grant on the bridge covers a tagged NIC only if it propagates.
fn vlan_path(pool: &PoolSpec) -> String {
    pool.vlan.map(|tag| format!("/{tag}")).unwrap_or_default()
}

fn remedy(path: &str) -> String {
    format!("grant it on {path} to both the token and its user")
}
