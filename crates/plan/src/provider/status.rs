//! A MetalMachine's status, in the fields of both contracts.

use ironwake_api::{Condition, MetalMachine, MetalMachineStatus, Phase};
use ironwake_fleet::Fleet;

use super::addresses::addresses;
use super::metal_machine::{Plan, Standing};
use super::node::Link;
use super::{failure_domains, mark_paused, not_paused};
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
            if let Some(known) = addresses(fleet, claim, host) {
                status.addresses = known;
            }
            let domain = failure_domains::label_for(fleet, claim)
                .and_then(|it| host.server.metadata.labels.get(it));
            status.failure_domain = domain.cloned().unwrap_or_default();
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
        Some(Link::Several(nodes)) => {
            let message = format!(
                "the Nodes {} all have this server's label, and Cluster API can follow only one; \
                 delete the Machine, or the Node that is gone if the Machine does not name it",
                ironwake_text::list(nodes)
            );
            Condition::warning(PROVIDER_SET, false, "SeveralNodes", message)
        }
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
