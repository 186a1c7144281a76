//! Where each of a pool's VMs stands, by its list of VMs, the site and the store together.

use std::sync::Arc;

use ironwake_api::{
    Kind, OwnedVm, OwnedVms, OwnerMarker, Phase, ProxmoxPool, Record, Server, VmIdentity,
};
use jiff::SignedDuration;

use super::{Survey, Vm, disposal, vm_secret};
use crate::status;
use crate::{Host, World};

/// A VM that is being created is hidden from a token that has rights on a resource pool alone.
const CREATION: SignedDuration = SignedDuration::from_mins(10);

pub struct Member<'a> {
    pub entry: OwnedVm,
    /// The VM, if its marker shows that it is the pool's own.
    pub vm: Option<(&'a Vm, &'a OwnerMarker)>,
    pub host: Option<Host>,
    pub standing: Standing,
}

/// The texts continue a sentence that starts with "VM 100".
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It was never made, or has been destroyed.
    Gone,
    /// It exists, without its marker or under another id.
    Disowned,
    /// A claim has it, or may have it.
    Bound(Option<String>),
    Creating,
    /// It has never been a Server.
    New,
    /// It is on its way to being clean.
    Preparing,
    Idle,
    Retiring,
    /// It serves no claim and is not destroyed, until a person acts.
    Stuck(String),
}

impl Member<'_> {
    pub fn is_bound(&self) -> bool {
        matches!(self.standing, Standing::Bound(_))
    }

    pub fn has_left(&self) -> bool {
        matches!(self.standing, Standing::Gone | Standing::Disowned)
    }
}

/// Those on the list of VMs, and those with the pool's marker that a restored list of VMs has lost.
pub fn of<'a>(
    world: World,
    pool: &ProxmoxPool,
    owned_vms: &OwnedVms,
    survey: &'a Survey,
) -> Vec<Member<'a>> {
    let markers = (survey.vms.values()).filter_map(|vm| Some((vm, vm.marker.as_ref()?)));
    let is_listed = |marker: &OwnerMarker| {
        (owned_vms.vms.iter()).any(|it| (it.id, it.uuid) == (marker.id, marker.uuid))
    };
    let found = (markers.filter(|(_, marker)| marker.is_for(pool) && !is_listed(marker))).map(
        |(vm, marker)| OwnedVm {
            id: marker.id,
            uuid: marker.uuid,
            since: world.now,
            is_intent: false,
            secret_digest: secret_digest(vm).unwrap_or_default(),
        },
    );
    let entries = owned_vms.vms.iter().cloned().chain(found);
    entries
        .map(|entry| member(world, pool, entry, survey))
        .collect()
}

/// The names that the VM's Server can have.
pub fn server_names(entry: &OwnedVm) -> [String; 2] {
    [entry.uuid, entry.uuid.swapped()].map(|uuid| uuid.to_string())
}

fn member<'a>(
    world: World,
    pool: &ProxmoxPool,
    mut entry: OwnedVm,
    survey: &'a Survey,
) -> Member<'a> {
    let fleet = world.fleet;
    let names = server_names(&entry);
    let server: Option<&Arc<Server>> = names.iter().find_map(|name| fleet.servers.get(name));
    let host = server.map(|server| Host::of(world, server));
    let vm = (survey.vms.get(&entry.id))
        .and_then(|vm| Some((vm, vm.marker.as_ref()?)))
        .filter(|(_, marker)| marker.is_for(pool) && marker.uuid == entry.uuid);
    entry.is_intent &= vm.is_none();
    let mut keys = (names.iter())
        .flat_map(|name| [Kind::Server, Kind::ServerBinding].map(|kind| kind.named(name)));
    let unreadable = keys.find(|key| fleet.malformed.contains_key(key));
    let is_bound = match &host {
        Some(host) => status::is_in_use(host),
        None => names.iter().any(|name| fleet.bindings.contains_key(name)),
    };
    let standing = match (vm, unreadable) {
        (_, Some(key)) => {
            Standing::Bound(Some(format!("is left alone, since {key} cannot be read")))
        }
        (None, _) => match absence(world, &entry, survey) {
            Standing::Gone if is_bound => Standing::Bound(Some(format!(
                "has been removed from Proxmox while in use; release server {}",
                names[0]
            ))),
            Standing::Stuck(why) if is_bound => Standing::Bound(Some(why)),
            standing => standing,
        },
        _ if is_bound => Standing::Bound(None),
        (Some((vm, marker)), _) => unbound(world, &entry, (vm, marker), host.as_ref(), survey),
    };
    Member {
        entry,
        vm,
        host,
        standing,
    }
}

/// Of an entry for which there is no VM with the pool's marker.
fn absence(world: World, entry: &OwnedVm, survey: &Survey) -> Standing {
    let is_early = entry.is_intent && !world.has_passed(CREATION, entry.since);
    let stuck = |why: String| Standing::Stuck(why);
    match survey.vms.get(&entry.id) {
        _ if survey.with_uuid(entry.uuid).next().is_some() => Standing::Disowned,
        Some(vm) if vm.config.is_none() && !is_early => stuck(format!(
            "cannot be read; check that the node {} is online",
            vm.spot.node
        )),
        Some(vm) if vm.uuid().is_none() && (vm.config.is_none() || vm.lock().is_some()) => {
            match is_early {
                true => Standing::Creating,
                false => {
                    stuck("is locked and has no UUID; see its last task in Proxmox".to_owned())
                }
            }
        }
        Some(_) => Standing::Gone,
        None if survey.free.contains(&entry.id) || survey.others.contains(&entry.id) => {
            Standing::Gone
        }
        None if is_early => Standing::Creating,
        // If it turns up after all, its marker brings it back.
        None if entry.is_intent => Standing::Gone,
        None => stuck("exists and is hidden from the token; grant VM.Audit on it".to_owned()),
    }
}

fn unbound(
    world: World,
    entry: &OwnedVm,
    (vm, marker): (&Vm, &OwnerMarker),
    host: Option<&Host>,
    survey: &Survey,
) -> Standing {
    let stuck = |why: String| Standing::Stuck(why);
    if let Some(twin) = survey
        .with_uuid(entry.uuid)
        .find(|it| it.spot.id != entry.id)
    {
        return stuck(format!(
            "has the same UUID as VM {}; give that one a new UUID",
            twin.spot.id
        ));
    }
    let Some(host) = host else {
        return match marker.has_registered {
            false => Standing::New,
            true => stuck(
                "has lost its Server and may be a node; restart it so that it registers again, or \
                 remove it in Proxmox"
                    .to_owned(),
            ),
        };
    };
    let (name, spec) = (host.name(), &host.server.spec);
    match host.phase() {
        _ if !is_its_server(vm, &host.server) => stuck(format!(
            "lacks the MACs or the secret of server {name}; delete that Server"
        )),
        _ if disposal::is_retiring(host) && disposal::is_released(world, host) => {
            Standing::Retiring
        }
        Phase::Held | Phase::Failed => stuck(format!(
            "is server {name}, which is {}: {}",
            host.phase(),
            status::message(host)
        )),
        _ if spec.cordoned && !crate::lifecycle::order::was_retired(&host.server) => {
            stuck(format!("is server {name}, which is cordoned"))
        }
        _ if !spec.accepted && is_enrolled(&host.server) => {
            stuck(format!("is server {name}, which is not accepted"))
        }
        _ if disposal::is_unseen(host) => stuck(format!(
            "is server {name}, which was restored and has not been looked at since; a claim, or \
             `ironwake power pxe {name}`, has that done"
        )),
        _ if !spec.cordoned && disposal::is_released(world, host) => Standing::Idle,
        _ => Standing::Preparing,
    }
}

/// Whether the machine that registered under the VM's UUID has its NIC and its secret too.
pub fn is_its_server(vm: &Vm, server: &Server) -> bool {
    let shown = Record::stored(server).and_then(|record| record.identity);
    (VmIdentity::of(server).zip(vm.config.as_ref())).is_some_and(|(it, config)| it.fits(config))
        && (secret_digest(vm).zip(shown)).is_none_or(|(digest, shown)| digest == shown.vm_secret)
}

fn secret_digest(vm: &Vm) -> Option<String> {
    vm_secret::digest(vm.config.as_ref()?.serial()?)
}

/// On a Server: the keys of the labels that its pool gave it. The pool accepts it only once.
pub const ENROLLED_ANNOTATION: &str = "ironwake.dev/pool-labels";

pub fn is_enrolled(server: &Server) -> bool {
    server.metadata.annotation(ENROLLED_ANNOTATION).is_some()
}
