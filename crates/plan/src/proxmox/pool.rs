//! Keeps a pool at the size that its claims need.
//!
//! The size is counted from what the template predicts, never from whether a real VM was taken. So
//! VMs that turn out not to fit, or never register, stay and are reported, and nothing loops.

use std::cmp::Reverse;
use std::sync::Arc;

use ironwake_api::{OWNED_VMS_ANNOTATION, OwnedVm, OwnedVms, Phase, ProxmoxPool, Server};
use ironwake_text::list;
use serde_json::{Value, json};

use super::members::{self, Member, Standing};
use super::members::{ENROLLED_ANNOTATION, is_enrolled};
use super::{disposal, template};
use crate::{Host, World};

/// Keeps a pool until its VMs are gone, and a site until its pools are.
pub const FINALIZER: &str = "ironwake.dev/proxmox-vms";

/// What is known beside the store and the survey.
pub struct Circumstances<'a> {
    /// Claims that wait, and are this pool's to serve.
    pub waiting: usize,
    /// The pool has had VMs to spare for a while, so that is no passing state.
    pub may_shrink: bool,
    pub runs_the_agent: &'a dyn Fn(&Host) -> bool,
    /// Whether the last try to destroy this VM failed.
    pub has_survived: &'a dyn Fn(&OwnedVm) -> bool,
}

/// A change to the store.
#[derive(Debug, PartialEq)]
pub enum Write {
    /// A compare-and-swap.
    Patch { server: String, patch: Value },
    /// Cordon it, if a fresh read shows it released. No allocation may be under way meanwhile.
    Retire(String),
    /// Its VM is gone.
    Delete(Arc<Server>),
}

/// A change to Proxmox.
#[derive(Clone, Debug, PartialEq)]
pub enum VmOperation {
    Create(usize),
    Start(OwnedVm),
    /// Note in its marker that it has registered, which must be done before it is accepted.
    Confirm(OwnedVm),
    /// Write the pool's term into its marker.
    TakeOver(OwnedVm),
    Rename(OwnedVm, String),
    Destroy(OwnedVm),
}

impl VmOperation {
    pub fn entry(&self) -> Option<&OwnedVm> {
        match self {
            Self::Create(_) => None,
            Self::Start(entry)
            | Self::Confirm(entry)
            | Self::TakeOver(entry)
            | Self::Rename(entry, _)
            | Self::Destroy(entry) => Some(entry),
        }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    pub writes: Vec<Write>,
    pub operations: Vec<VmOperation>,
    /// How many VMs it lacks.
    pub growth: usize,
    pub has_spares: bool,
    /// VMs that would be destroyed, each with why it is not.
    pub kept: Vec<(u32, String)>,
}

/// Why the pool can do nothing until it is edited.
pub fn fault(pool: &ProxmoxPool) -> Option<String> {
    match pool.owned_vms() {
        Err(why) => Some(why),
        Ok(owned_vms) if !owned_vms.vms.is_empty() && owned_vms.site != pool.spec.site_ref.name => {
            Some(format!(
                "its VMs are in ProxmoxSite {}; change spec.siteRef back, and make another pool for the \
             other site",
                owned_vms.site
            ))
        }
        Ok(_) => pool.problems().first().map(ToString::to_string),
    }
}

/// `min` and `max`. A pool that is being deleted lets each VM go once it is released.
pub fn bounds(pool: &ProxmoxPool) -> (usize, usize) {
    let size = |number: u32| usize::try_from(number).unwrap_or(usize::MAX);
    match pool.metadata.is_deleting() {
        true => (0, 0),
        false => (size(pool.spec.min), size(pool.spec.max)),
    }
}

pub fn plan(world: World, pool: &ProxmoxPool, members: &[Member], given: &Circumstances) -> Plan {
    let present = Vec::from_iter(members.iter().filter(|member| !member.has_left()));
    let count = |test: fn(&Member) -> bool| present.iter().filter(|member| test(member)).count();
    let stuck = count(|member| matches!(member.standing, Standing::Stuck(_)));
    let (min, max) = bounds(pool);
    let needed = (count(|member| member.is_bound()) + given.waiting).max(min);
    let mut plan = Plan::default();
    // A stuck VM stops growth, but a sound one is not destroyed for its sake.
    let surplus = present.len().saturating_sub((needed + stuck).min(max));
    let spares = spares(pool, &present, surplus, given, &mut plan.kept);
    plan.has_spares = !spares.is_empty();
    for member in members {
        let is_spare = spares.contains(&member.entry.id);
        tend(world, pool, member, is_spare, given, &mut plan);
    }
    let missing = needed.min(max).saturating_sub(present.len());
    plan.growth = missing;
    plan.operations
        .extend((missing > 0).then_some(VmOperation::Create(missing)));
    plan
}

/// The ids of those that are to go: all that are retiring or that an earlier template made, and
/// others up to `surplus`.
fn spares(
    pool: &ProxmoxPool,
    present: &[&Member],
    surplus: usize,
    given: &Circumstances,
    kept: &mut Vec<(u32, String)>,
) -> Vec<u32> {
    let current = template::fingerprint(&pool.spec);
    let is_outdated = |member: &Member| {
        member
            .vm
            .is_some_and(|(_, marker)| marker.template != current)
    };
    let must_go = |member: &Member| {
        is_outdated(member)
            || member.standing == Standing::Retiring && !(given.has_survived)(&member.entry)
    };
    let node = |member: &Member| member.vm.map(|(vm, _)| vm.spot.node.clone());
    let mut free = present.to_vec();
    free.retain(|it| {
        matches!(
            it.standing,
            Standing::New | Standing::Idle | Standing::Retiring
        )
    });
    free.sort_by_cached_key(|member| {
        let neighbours = present.iter().filter(|other| node(other) == node(member));
        Reverse((
            member.standing == Standing::Retiring,
            is_outdated(member),
            member.standing == Standing::New,
            neighbours.count(),
            member.entry.id,
        ))
    });
    let (mut spares, mut passed_over) = (Vec::new(), Vec::new());
    for member in free {
        if spares.len() < surplus || must_go(member) {
            match reason_to_keep(member, given) {
                None => spares.push(member.entry.id),
                Some(why) => passed_over.push((member, why)),
            }
        }
    }
    passed_over.retain(|(member, _)| spares.len() < surplus || must_go(member));
    kept.extend(
        passed_over
            .into_iter()
            .map(|(member, why)| (member.entry.id, why)),
    );
    spares
}

fn reason_to_keep(member: &Member, given: &Circumstances) -> Option<String> {
    let (vm, marker) = member.vm?;
    let in_proxmox = vm
        .config
        .as_ref()
        .and_then(|config| disposal::obstacle(config, marker));
    let lock = vm.lock().map(|lock| format!("is locked ({lock})"));
    in_proxmox.or(lock).or_else(|| {
        let host = member.host.as_ref()?;
        let may_be_a_node = vm.is_running && !(given.runs_the_agent)(host);
        let doubt = "runs something other than the agent; stop it, if that is no node";
        disposal::safeguard(host).or(may_be_a_node.then(|| doubt.to_owned()))
    })
}

/// At most one write and one VM operation, so that each step is decided from the last result.
fn tend(
    world: World,
    pool: &ProxmoxPool,
    member: &Member,
    is_spare: bool,
    given: &Circumstances,
    plan: &mut Plan,
) {
    let entry = member.entry.clone();
    let goes = is_spare && given.may_shrink;
    if let Some((vm, _)) = member.vm.filter(|(_, marker)| marker.term < pool.term().0) {
        return plan
            .operations
            .extend(vm.lock().is_none().then_some(VmOperation::TakeOver(entry)));
    }
    let Some(host) = &member.host else {
        match member
            .vm
            .filter(|(vm, _)| member.standing == Standing::New && vm.lock().is_none())
        {
            Some(_) if goes => plan.operations.push(VmOperation::Destroy(entry)),
            Some((vm, _)) if !vm.is_running && !is_spare => {
                plan.operations.push(VmOperation::Start(entry))
            }
            _ => {}
        }
        return;
    };
    let server = &host.server;
    let patch = |patch| Write::Patch {
        server: host.name().to_owned(),
        patch,
    };
    let is_locked = member.vm.is_some_and(|(vm, _)| vm.lock().is_some());
    let is_running = member.vm.is_some_and(|(vm, _)| vm.is_running);
    match member.standing {
        Standing::Gone if is_left_over(world, host) => {
            return plan.writes.push(Write::Delete(server.clone()));
        }
        Standing::Retiring if is_spare => return plan.operations.push(VmOperation::Destroy(entry)),
        // Its destruction may be under way, of which a lock or a late listing is all that shows.
        Standing::Retiring if is_locked || is_running && !(given.has_survived)(&entry) => return,
        Standing::Gone | Standing::Creating => return,
        Standing::Stuck(_) if member.vm.is_none() => return,
        _ if crate::lifecycle::order::was_retired(server) => {
            return plan.writes.push(patch(disposal::reprieve(server)));
        }
        _ => {}
    }
    let Some((vm, marker)) = member
        .vm
        .filter(|(vm, _)| members::is_its_server(vm, server))
    else {
        return;
    };
    if !marker.has_registered {
        plan.operations
            .extend((!is_locked).then_some(VmOperation::Confirm(entry)));
    } else if let Some(enrolment) = enrolment(pool, server) {
        let is_doubtful = matches!(member.standing, Standing::Stuck(_)) && !is_enrolled(server);
        plan.writes.extend((!is_doubtful).then(|| patch(enrolment)));
    } else if goes {
        plan.writes.push(Write::Retire(host.name().to_owned()));
    } else if let Some(name) = wanted_name(pool, member).filter(|_| !is_spare && !is_locked)
        && vm
            .config
            .as_ref()
            .is_some_and(|config| config.get("name") != name)
    {
        plan.operations.push(VmOperation::Rename(entry, name));
    }
}

/// A Server that is held stays for its operator.
fn is_left_over(world: World, host: &Host) -> bool {
    let server = &host.server;
    !server.metadata.is_deleting()
        && host.phase() != Phase::Held
        && !world.fleet.bindings.contains_key(host.name())
}

/// Proxmox's CCM finds a node only if its VM's name starts with the node's.
fn wanted_name(pool: &ProxmoxPool, member: &Member) -> Option<String> {
    let binding = member.host.as_ref()?.binding.as_ref();
    match member.standing {
        Standing::Bound(None) => {
            Some(binding?.spec.hostname.clone()).filter(|name| !name.is_empty())
        }
        Standing::Idle => Some(template::vm_name(pool, member.entry.id)),
        _ => None,
    }
}

/// Gives the Server the pool's labels. The first time it also accepts it, which the look guards as
/// it does any acceptance.
fn enrolment(pool: &ProxmoxPool, server: &Server) -> Option<Value> {
    let (meta, labels) = (&server.metadata, template::labels_of(pool));
    let (earlier, keys) = (meta.annotation(ENROLLED_ANNOTATION), list(labels.keys()));
    if earlier == Some(&keys)
        && labels
            .iter()
            .all(|(key, it)| meta.labels.get(key) == Some(it))
    {
        return None;
    }
    let mut patch = json!({"metadata": {
        "resourceVersion": meta.resource_version,
        "annotations": {ENROLLED_ANNOTATION: keys},
        "labels": labels,
    }});
    for dropped in earlier.iter().flat_map(|keys| keys.split(", ")) {
        if !labels.contains_key(dropped) {
            patch["metadata"]["labels"][dropped] = Value::Null;
        }
    }
    if earlier.is_none() {
        patch["spec"] = json!({"accepted": true});
    }
    Some(patch)
}

/// The list of VMs that these members make.
pub fn owned_vms_of(site: &str, members: &[Member]) -> OwnedVms {
    let present = members.iter().filter(|member| !member.has_left());
    OwnedVms {
        site: site.to_owned(),
        vms: present.map(|member| member.entry.clone()).collect(),
    }
}

/// A compare-and-swap that stores the list of VMs, unless the pool has it already.
pub fn owned_vms_patch(pool: &ProxmoxPool, owned_vms: &OwnedVms) -> Option<Value> {
    let (meta, has_vms) = (&pool.metadata, !owned_vms.vms.is_empty());
    let text = has_vms.then(|| json!(owned_vms).to_string());
    let finalizers = meta.finalizers_with(FINALIZER, has_vms);
    if finalizers.is_none() && meta.annotation(OWNED_VMS_ANNOTATION) == text.as_deref() {
        return None;
    }
    let mut patch = json!({"metadata": {
        "resourceVersion": meta.resource_version,
        "annotations": {OWNED_VMS_ANNOTATION: text},
    }});
    if let Some(finalizers) = finalizers {
        patch["metadata"]["finalizers"] = json!(finalizers);
    }
    Some(patch)
}
