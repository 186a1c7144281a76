//! A MetalMachine's status, in the fields of both contracts.

use ironwake_api::{Address, Condition, Install, MetalMachine, MetalMachineStatus, Phase, State};
use ironwake_fleet::Fleet;

use super::metal_machine::{Plan, Standing};
use super::node::Link;
use super::{mark_paused, not_paused};
use crate::Host;
use crate::config::NODE_LABEL;
use crate::status;

const PROVIDER_SET: &str = "ProviderSet";
const MIRRORED: [&str; 3] = [
    "TalosConfigLoaded",
    "TalosConfigValidated",
    "TalosInstalled",
];

/// `link` is what the workload cluster last said of the Node, if it has been asked.
pub fn machine_status(fleet: &Fleet, plan: &Plan, link: Option<&Link>) -> MetalMachineStatus {
    let claim = &*plan.claim;
    let mut status = claim.status.clone();
    let mut conditions = match &plan.standing {
        Standing::Paused(why) => {
            mark_paused(&mut status.conditions, why);
            return status;
        }
        Standing::Deleting => vec![Condition::new("Ready", false, "Deleting", "")],
        Standing::Waiting { reason, message } => {
            vec![Condition::new("Ready", false, reason, message)]
        }
        Standing::Stuck { reason, message } => {
            vec![Condition::warning("Ready", false, reason, message)]
        }
        Standing::Holds(host) => {
            // Bootstrapping Talos needs the addresses, which Cluster API copies only from then on.
            status.ready = true;
            if let Some(known) = addresses(host) {
                status.addresses = known;
            }
            let own = [readiness(host), provider_set(fleet, claim, link)];
            own.into_iter().chain(mirrored(host)).collect()
        }
    };
    conditions.extend(plan.assigned.clone());
    conditions.push(not_paused());
    status.initialization.provisioned = status.ready;
    status.conditions = conditions;
    status
}

fn readiness(host: &Host) -> Condition {
    let (name, phase) = (host.name(), host.phase());
    let message = format!("server {name} is {phase}");
    match phase {
        Phase::Held | Phase::Failed => {
            let message = format!("{message}: {}", status::message(host));
            Condition::warning("Ready", false, &format!("Server{phase}"), message)
        }
        _ if host.record().is_unconfirmed() => {
            let message = format!("{message}: {}", status::message(host));
            Condition::warning("Ready", false, "InstallUnconfirmed", message)
        }
        _ => Condition::new("Ready", true, "Allocated", message),
    }
}

/// The assigned one and those from Talos's events, or else the one that fetched the config. The VIP
/// moves, and so is none of a Machine's.
fn addresses(host: &Host) -> Option<Vec<Address>> {
    let spec = &host.binding.as_ref()?.spec;
    // Until then the record has the agent's address, which Talos may not get.
    let has_fetched = !matches!(
        host.record().state,
        State::Wiping(_)
            | State::Provisioning(Install {
                fetched: None,
                launched: None,
                ..
            })
    );
    let given = host.record().assignment.clone().unwrap_or_default();
    let reported = (spec.addresses.iter()).filter(|it| ![&given.address, &given.vip].contains(it));
    let assigned = Some(&given.address).filter(|address| !address.is_empty());
    let mut internal = Vec::from_iter(assigned.into_iter().chain(reported).cloned());
    if internal.is_empty() {
        internal.push(host.record().address.filter(|_| has_fetched)?.to_string());
    }
    let typed = |r#type: &str, address| Address {
        r#type: r#type.to_owned(),
        address,
    };
    let hostname = (!spec.hostname.is_empty()).then(|| typed("Hostname", spec.hostname.clone()));
    let internal = internal.into_iter().map(|one| typed("InternalIP", one));
    Some(internal.chain(hostname).collect())
}

fn provider_set(fleet: &Fleet, claim: &MetalMachine, link: Option<&Link>) -> Condition {
    let was_set = (claim.status.conditions.iter())
        .any(|old| old.r#type == PROVIDER_SET && old.holds())
        || (fleet.owner_of(claim)).is_some_and(|owner| owner.status.node_ref.target().is_some());
    let set = Condition::new(PROVIDER_SET, true, "ProviderSet", "");
    let unset = |reason, message: &str| Condition::new(PROVIDER_SET, false, reason, message);
    match link {
        Some(Link::Set) => set,
        Some(Link::Foreign { provider_id, .. }) if *provider_id == claim.spec.provider_id => set,
        Some(Link::AwaitsCloud(node)) => unset(
            "WaitingForCloudProvider",
            &format!(
                "the config asks for an external cloud provider, which has not given Node {node} a \
                 provider ID; install its controller, or turn it off for machines that it does not know"
            ),
        ),
        None | Some(Link::Unknown(_)) if was_set => set,
        Some(Link::Unknown(why)) => unset("WaitingForWorkloadCluster", why),
        None | Some(Link::NoNode) => unset(
            "WaitingForNode",
            &format!("no Node has this server's {NODE_LABEL} label yet"),
        ),
        Some(Link::Foreign { node, provider_id }) => {
            let message = format!(
                "Node {node} has the provider ID {provider_id}, which cannot be changed; remove \
                 what sets it, and delete the Node so that it registers again"
            );
            Condition::warning(PROVIDER_SET, false, "ForeignProviderID", message)
        }
    }
}

/// What Talos has reported, which the binding shows.
fn mirrored(host: &Host) -> impl Iterator<Item = Condition> {
    let all = (host.binding.iter()).flat_map(|binding| &binding.status.conditions);
    all.filter(|condition| MIRRORED.contains(&condition.r#type.as_str()))
        .cloned()
}
