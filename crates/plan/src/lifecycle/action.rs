//! What an operator's request does to a machine, or why it is refused.

use ironwake_api::{
    Action, DiskId, DiskSet, Hold, Key, Kind, RELEASING_ANNOTATION, Resource, Safeguards,
    ServerSet, State,
};
use serde_json::{Value, json};

use super::{order, registration, sync};
use crate::{Host, World, wipe};

pub const NO_BASE_CONFIG: &str = "it has no ServerSet or MetalMachine to take a base config from";

/// A write to another object. The request stays pending, and is looked at again after it.
#[derive(Clone, Debug, PartialEq)]
pub enum Preparation {
    /// Lowers the set's `replicas` and names this member, in one write. The set then releases it.
    Shrink {
        set: Key,
        patch: Value,
    },
    /// The set is still giving up a member.
    Wait,
    RestoreBinding(Value),
}

/// `config_fault` is why the machine's config cannot be rendered now, if it cannot.
pub fn answer(
    world: World,
    host: &mut Host,
    action: Action,
    config_fault: Option<&str>,
) -> Option<Preparation> {
    if let Some(why) = refusal(world, host, action, config_fault) {
        host.advance_cycle(format!("{action} was refused: {why}"));
        return None;
    }
    if let Some(first) = preparation(world, host, action) {
        return Some(first);
    }
    carry_out(world, host, action);
    host.advance_cycle(String::new());
    sync::record(world, host);
    None
}

/// What a granted action does to the record. Previews call it too, on a copy.
pub fn carry_out(world: World, host: &mut Host, action: Action) {
    match action {
        Action::Reprovision => order::give(world, host, order::Kind::Reprovision),
        Action::Wipe | Action::Release => {
            let frees = action == Action::Release || host.has_lost_its_claim();
            order::give(world, host, order::Kind::Wipe);
            if frees {
                host.give_up_claim();
            }
        }
        Action::Adopt => adopt(host),
        Action::Unprotect => unprotect(host),
    }
}

fn unprotect(host: &mut Host) {
    let (disks, not_blank) = (host.server.disks(), wipe::not_blank(host));
    // A blank replacement may join an order that waits, or the install would have no disk.
    let has_looked = host.running_agent().is_some();
    let blank = (disks.iter()).filter(|disk| has_looked && !not_blank.contains(disk));
    let blank = Vec::from_iter(blank.map(DiskId::of));
    let record = &mut host.record;
    record.safeguards = Safeguards::default();
    record.allocated_disks.clear();
    (record.install_disk).take_if(|id| DiskSet::lookalikes([&*id], disks).is_empty());
    if let Some(list) = &mut record.wipe_list {
        wipe::add_disks(list, blank, disks);
    }
}

pub fn refusal(
    world: World,
    host: &Host,
    action: Action,
    config_fault: Option<&str>,
) -> Option<String> {
    let name = host.name();
    let state = &host.record.state;
    if action.destroys() && !host.is_accepted() {
        return Some(format!(
            "the server is not accepted; `ironwake accept {name} --wipe` accepts and wipes it, \
             and `ironwake adopt {name}` accepts it as it is"
        ));
    }
    if let Some(doubt) = host.blocking_error(world) {
        return Some(doubt);
    }
    let deletion = deletion_that_releases(world, host);
    match (action, host.holder()) {
        (Action::Release, Some(holder)) if deletion.is_some() => Some(format!(
            "the server belongs to MetalMachine {holder}; {} drains, wipes and frees it",
            deletion.unwrap_or_default()
        )),
        (Action::Wipe, Some(holder)) if !matches!(state, State::Held(_)) => Some(format!(
            "the server belongs to {holder}; {} wipes and frees it, and \
             `ironwake reprovision {name}` wipes and reinstalls it",
            deletion.unwrap_or(format!("`ironwake release {name}`"))
        )),
        (Action::Release | Action::Reprovision, None) => Some(format!(
            "the server has no claim; `ironwake wipe {name}` wipes it"
        )),
        (Action::Reprovision, _) if host.has_lost_its_claim() => Some(format!(
            "its binding or claim is gone; `ironwake adopt {name}` restores the binding"
        )),
        (Action::Reprovision, _) if let Some(node) = generated_node_name(world, host) => {
            Some(format!(
                "its Node would come back under another name than {node}, and Cluster API cannot follow \
             that; {} replaces it",
                deletion.unwrap_or("deleting its Machine".to_owned())
            ))
        }
        (Action::Reprovision, _) => {
            config_fault.map(|fault| format!("it could not be installed again: {fault}"))
        }
        (Action::Adopt, _) if matches!(state, State::Wiping(order) if order.taken) => {
            Some("its disks are being wiped".to_owned())
        }
        _ => None,
    }
}

/// Talos derives a name such as `talos-a1b-2c3` from an identity that a wipe destroys.
fn generated_node_name<'a>(world: World<'a>, host: &Host) -> Option<&'a str> {
    let name = world
        .fleet
        .owner_of(host.metal_machine(world)?)?
        .status
        .node_ref
        .target()?;
    let (first, second) = name.strip_prefix("talos-")?.split_once('-')?;
    (first.len() == 3 && second.len() == 3).then_some(name)
}

/// The command that frees a MetalMachine's server. A release behind Cluster API's back would leave
/// a Machine without a node, and an etcd member that never left.
pub fn deletion_that_releases(world: World, host: &Host) -> Option<String> {
    let claim = (host.metal_machine(world))
        .filter(|claim| claim.may_use(host.name()) && !host.has_lost_its_claim())?;
    let target = claim.metadata.owner(Kind::Machine).unwrap_or(claim.key());
    Some(format!(
        "`kubectl delete {}.{} {} -n {}`",
        target.kind.plural(),
        target.kind.group(),
        target.name,
        target.namespace
    ))
}

fn preparation(world: World, host: &Host, action: Action) -> Option<Preparation> {
    let set = host.set(world);
    match action {
        Action::Release => {
            let set = set.filter(|set| host.is_owned_by(set) && !set.metadata.is_deleting())?;
            if set.metadata.annotation(RELEASING_ANNOTATION).is_some() {
                return Some(Preparation::Wait);
            }
            let patch = json!({
                "metadata": {
                    "resourceVersion": set.metadata.resource_version,
                    "annotations": {RELEASING_ANNOTATION: host.mark()},
                },
                "spec": {"replicas": size_after_release(world, set)},
            });
            Some(Preparation::Shrink {
                set: set.key(),
                patch,
            })
        }
        Action::Adopt if host.has_lost_its_claim() => {
            let holder = host.holder()?;
            let can_return = host.has_live_claim(world);
            (can_return && !world.fleet.bindings.contains_key(host.name()))
                .then(|| Preparation::RestoreBinding(holder.binding(host.name(), host.selected())))
        }
        _ => None,
    }
}

/// A set that has been scaled down already, and waits for this release, is not lowered again.
pub fn size_after_release(world: World, set: &ServerSet) -> u32 {
    let of_set = world.fleet.bindings_of(&set.key());
    let owned = (of_set.filter_map(|binding| world.fleet.servers.get(binding.name())))
        .filter(|server| Host::for_netboot(world, server).is_owned_by(set));
    let has_surplus = u32::try_from(owned.count()).is_ok_and(|owned| owned > set.replicas());
    set.replicas().saturating_sub((!has_surplus).into())
}

fn adopt(host: &mut Host) {
    // The operator vouches for whatever runs there now, which an old record cannot name.
    if std::mem::take(&mut host.record.is_restored) && host.record.agent.is_none() {
        host.record.install = Default::default();
    }
    match &host.record.state {
        State::Provisioned { .. } if !host.record.is_unconfirmed() => {}
        State::Held(Hold::Vanished { .. }) => {
            host.give_up_claim();
            registration::assume_installed(host);
        }
        _ => registration::assume_installed(host),
    }
}

/// Both ways to ask for an action.
pub fn commands(host: &Host, action: Action) -> String {
    let name = host.name();
    format!(
        "`ironwake {action} {name}` or `kubectl annotate --overwrite server {name} {}={}`",
        ironwake_api::ACTION_ANNOTATION,
        action.request(host.record.cycle)
    )
}
