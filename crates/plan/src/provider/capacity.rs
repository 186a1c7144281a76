//! What a node from a MetalMachineTemplate has at least, whichever server it gets.

use std::collections::BTreeSet;
use std::sync::Arc;

use ironwake_api::{
    Hardware, MachineTemplateStatus, MetalMachineSpec, NodeInfo, Server, parse_quantity,
};

use crate::proxmox::template::predict;
use crate::{World, allocation};

type Amount = fn(&Hardware) -> u64;

/// Each resource with its unit, and how much of it a machine has.
const RESOURCES: [(&str, &str, Amount); 3] = [
    ("cpu", "", |it| it.compute.total_thread_count.into()),
    ("memory", "Gi", |it| {
        parse_quantity(it.memory.total_size.trim_end_matches(" GB")).unwrap_or(0)
    }),
    ("nvidia.com/gpu", "", |it| {
        it.gpus.iter().filter(|gpu| gpu.vendor_id == "10de").count() as u64
    }),
];

pub fn template_status(world: World, spec: &MetalMachineSpec) -> MachineTemplateStatus {
    let servers = candidates(world, spec);
    let all = || servers.iter().map(|server| &*server.spec.hardware);
    let capacity = RESOURCES.iter().filter_map(|(name, unit, amount)| {
        let least = all().map(amount).min().filter(|it| *it > 0)?;
        Some(((*name).to_owned(), format!("{least}{unit}")))
    });
    let architectures = Vec::from_iter(BTreeSet::from_iter(all().map(|it| &it.architecture)));
    MachineTemplateStatus {
        capacity: capacity.collect(),
        node_info: NodeInfo {
            architecture: match architectures[..] {
                [only] => only.clone(),
                _ => String::new(),
            },
            operating_system: "linux".to_owned(),
        },
    }
}

/// With a VM of each pool, which may have none yet. A Server that lists no processor says nothing.
fn candidates(world: World, spec: &MetalMachineSpec) -> Vec<Arc<Server>> {
    let fleet = world.fleet;
    if let Some(name) = spec.server_ref.target() {
        return Vec::from_iter(fleet.servers.get(name).cloned());
    }
    let (named, selector) = (
        spec.server_class_ref.target(),
        spec.server_class_selector.as_ref(),
    );
    let classes = allocation::classes_for(world, named, selector).unwrap_or_default();
    let vms = fleet.proxmox_pools.values().map(|pool| {
        let site = fleet.proxmox_sites.get(&pool.spec.site_ref.name);
        predict(world, pool, site.map_or("", |it| it.region()), 0).server
    });
    (fleet.servers.values().cloned().chain(vms))
        .filter(|it| it.spec.accepted && !it.spec.cordoned)
        .filter(|it| it.spec.hardware.compute.total_thread_count > 0)
        .filter(|it| world.classes.first_matching(&classes, it).is_some())
        .collect()
}
