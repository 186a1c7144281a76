//! Where each of a pool's VMs stands, by its roll, the site and the store together.

use std::sync::Arc;

use ironwake_api::{
    Kind, OwnedVms, OwnerMarker, Phase, ProxmoxPool, RollEntry, Server, VmIdentity,
};
use jiff::SignedDuration;

use super::{Survey, Vm, disposal};
use crate::status;
use crate::{Machine, World};

/// A VM that is being created is hidden from a token that has rights on a resource pool alone.
const CREATION: SignedDuration = SignedDuration::from_mins(10);

pub struct Member<'a> {
    pub entry: RollEntry,
    /// The VM, if its deed shows that it is the pool's own.
    pub vm: Option<(&'a Vm, &'a OwnerMarker)>,
    pub machine: Option<Machine>,
    pub standing: Standing,
}

/// The texts continue a sentence that starts with "VM 100".
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It was never made, or has been destroyed.
    Gone,
    /// It exists, without its deed or under another id.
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

/// Those on the roll, and those with the pool's deed that a restored roll has lost.
pub fn of<'a>(
    world: World,
    pool: &ProxmoxPool,
    roll: &OwnedVms,
    survey: &'a Survey,
) -> Vec<Member<'a>> {
    let deeds = survey.vms.values().filter_map(|vm| vm.deed.as_ref());
    let is_listed =
        |deed: &OwnerMarker| (roll.vms.iter()).any(|it| (it.id, it.uuid) == (deed.id, deed.uuid));
    let found =
        (deeds.filter(|deed| deed.is_for(pool) && !is_listed(deed))).map(|deed| RollEntry {
            id: deed.id,
            uuid: deed.uuid,
            since: world.now,
            is_intent: false,
        });
    let entries = roll.vms.iter().cloned().chain(found);
    entries
        .map(|entry| member(world, pool, entry, survey))
        .collect()
}

/// The names that the VM's Server can have.
pub fn server_names(entry: &RollEntry) -> [String; 2] {
    [entry.uuid, entry.uuid.swapped()].map(|uuid| uuid.to_string())
}

fn member<'a>(
    world: World,
    pool: &ProxmoxPool,
    mut entry: RollEntry,
    survey: &'a Survey,
) -> Member<'a> {
    let fleet = world.fleet;
    let names = server_names(&entry);
    let server: Option<&Arc<Server>> = names.iter().find_map(|name| fleet.servers.get(name));
    let machine = server.map(|server| Machine::of(world, server));
    let vm = (survey.vms.get(&entry.id))
        .and_then(|vm| Some((vm, vm.deed.as_ref()?)))
        .filter(|(_, deed)| deed.is_for(pool) && deed.uuid == entry.uuid);
    entry.is_intent &= vm.is_none();
    let mut keys = (names.iter())
        .flat_map(|name| [Kind::Server, Kind::ServerBinding].map(|kind| kind.named(name)));
    let unreadable = keys.find(|key| fleet.malformed.contains_key(key));
    let is_bound = match &machine {
        Some(machine) => status::is_in_use(machine),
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
        (Some((vm, deed)), _) => unbound(world, &entry, (vm, deed), machine.as_ref(), survey),
    };
    Member {
        entry,
        vm,
        machine,
        standing,
    }
}

/// Of an entry for which there is no VM with the pool's deed.
fn absence(world: World, entry: &RollEntry, survey: &Survey) -> Standing {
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
        // If it turns up after all, its deed brings it back.
        None if entry.is_intent => Standing::Gone,
        None => stuck("exists and is hidden from the token; grant VM.Audit on it".to_owned()),
    }
}

fn unbound(
    world: World,
    entry: &RollEntry,
    (vm, deed): (&Vm, &OwnerMarker),
    machine: Option<&Machine>,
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
    let Some(machine) = machine else {
        return match deed.has_registered {
            false => Standing::New,
            true => stuck(
                "has lost its Server and may be a node; restart it so that it registers again, or \
                 remove it in Proxmox"
                    .to_owned(),
            ),
        };
    };
    let (name, spec) = (machine.name(), &machine.server.spec);
    match machine.phase() {
        _ if !is_its_server(vm, &machine.server) => stuck(format!(
            "has none of the MACs of server {name}; delete that Server"
        )),
        _ if disposal::is_retiring(machine) && disposal::is_released(world, machine) => {
            Standing::Retiring
        }
        Phase::Held | Phase::Failed => stuck(format!(
            "is server {name}, which is {}: {}",
            machine.phase(),
            status::message(machine)
        )),
        _ if spec.cordoned && !disposal::was_retired(&machine.server) => {
            stuck(format!("is server {name}, which is cordoned"))
        }
        _ if !spec.accepted && super::pool::is_enrolled(&machine.server) => {
            stuck(format!("is server {name}, which is not accepted"))
        }
        _ if disposal::is_unseen(machine) => stuck(format!(
            "is server {name}, which was restored and has not been looked at since; a claim, or \
             `ironwake power pxe {name}`, has that done"
        )),
        _ if !spec.cordoned && disposal::is_released(world, machine) => Standing::Idle,
        _ => Standing::Preparing,
    }
}

/// Whether the machine that registered under the VM's UUID has its NIC too.
pub fn is_its_server(vm: &Vm, server: &Server) -> bool {
    (VmIdentity::of(server).zip(vm.config.as_ref())).is_some_and(|(it, config)| it.fits(config))
}
