//! Makes a Server and a binding of a node that runs already, with no reboot.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ironwake_api::{
    CONTROL_PLANE_GROUP, Holder, Key, Kind, Mac, ReplicaRef, Resource, ServerSet, TalosCluster,
    Uuid,
};
use ironwake_talos::Config;
use serde_json::{Value, json};

use super::State;
use crate::World;
use crate::allocation::classes_of;
use crate::identity::{self, Marks};

/// What a node has said of itself.
pub struct Found {
    pub address: IpAddr,
    pub uuid: Option<Uuid>,
    pub macs: Vec<Mac>,
    pub name: String,
    pub config: Config,
}

pub(super) fn check(cluster: &TalosCluster) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for (name, group) in cluster.groups() {
        for text in &group.adopt {
            match text.trim().parse::<IpAddr>() {
                Ok(address) if seen.insert(address) => {}
                Ok(address) => return Err(format!("{address} is under adopt twice")),
                Err(_) => {
                    return Err(format!(
                        "adopt of group {name} has {text:?}, which is no IP address"
                    ));
                }
            }
        }
    }
    match !seen.is_empty() && cluster.spec.secrets_ref.is_none() {
        true => Err("adopt needs the running cluster's secrets, in secretsRef".to_owned()),
        false => Ok(()),
    }
}

/// Each with the position of its group.
pub fn addresses_to_adopt(cluster: &TalosCluster, state: &State) -> Vec<(usize, IpAddr)> {
    let of_group = |(position, (_, group)): (usize, (_, &ironwake_api::Group))| {
        Vec::from_iter(
            group
                .adopt
                .iter()
                .filter_map(|it| Some((position, it.trim().parse().ok()?))),
        )
    };
    let all = cluster.groups().enumerate().flat_map(of_group);
    all.filter(|(_, address)| !state.adopted.contains(address))
        .collect()
}

/// The binding, and then the Server, each as a merge patch that also serves to create it. In that
/// order, the Server is never accepted and free, and so is never wiped.
pub fn adoption(world: World, set: &ServerSet, found: &Found) -> Result<[(Key, Value); 2], String> {
    let address = found.address;
    let is_control_plane = set.spec.config_secret_ref.key != super::children::WORKER_ENTRY;
    if found.config.is_control_plane() != is_control_plane {
        return Err(format!(
            "the node at {address} has another role than its group; only {CONTROL_PLANE_GROUP} has control-plane nodes"
        ));
    }
    let uuid = found.uuid.map(|it| it.to_string()).unwrap_or_default();
    let nics = Vec::from_iter(found.macs.iter().map(|mac| json!({"mac": mac.to_string()})));
    let hardware = json!({"system": {"uuid": uuid}, "network": {"interfaces": nics}});
    let marks = Marks::new(&uuid, "", "")
        .with_report(&serde_json::from_value(hardware.clone()).unwrap_or_default());
    let known = identity::find(world.fleet, &marks);
    let name = (known.map(|it| it.name().to_owned()))
        .or_else(|| identity::new_name(&marks, |name| world.fleet.servers.contains_key(name)))
        .ok_or_else(|| format!("the node at {address} has neither a UUID nor a MAC"))?;
    let (key, bound) = (
        set.key(),
        world.fleet.bindings.get(&name).map(|it| Holder::of(it)),
    );
    if let Some(other) = bound.as_ref().filter(|it| it.key() != key) {
        return Err(format!(
            "the node at {address} is server {name}, which belongs to {}",
            other.key()
        ));
    }
    let members = world
        .fleet
        .bindings_of(&key)
        .filter_map(|it| it.spec.server_set_ref.as_ref());
    let taken = BTreeSet::from_iter(members.map(|it| it.index));
    let holder = bound.unwrap_or_else(|| {
        let index = (0..=u32::MAX)
            .find(|it| !taken.contains(it))
            .unwrap_or_default();
        Holder::Replica(ReplicaRef {
            namespace: key.namespace,
            name: key.name,
            index,
        })
    });
    if let Some(server) =
        known.filter(|it| crate::Host::of(world, it).phase() == ironwake_api::Phase::Available)
    {
        return Err(format!(
            "the node at {address} is server {0}, which is on record as wiped; run `ironwake adopt {0}` first",
            server.name()
        ));
    }
    let classes = classes_of(world, set)?;
    let class = known.and_then(|server| world.classes.first_matching(&classes, server));
    let mut binding = holder.binding(&name, class.or(classes.first().map(String::as_str)));
    binding["spec"]["hostname"] = json!(found.name);
    binding["spec"]["addresses"] = json!([address]);
    let mut server = json!({
        "apiVersion": Kind::Server.api_version(),
        "kind": Kind::Server.name(),
        "metadata": {"name": name},
        "spec": {"accepted": true},
    });
    if known.is_none() {
        server["spec"]["hostname"] = json!(found.name);
        server["spec"]["hardware"] = hardware;
    }
    if known.is_none_or(|it| it.spec.layer.strategic_patches.is_empty()) {
        server["spec"]["strategicPatches"] = json!(found.config.own_patches());
    }
    Ok([
        (Kind::ServerBinding.named(&name), binding),
        (Kind::Server.named(&name), server),
    ])
}
