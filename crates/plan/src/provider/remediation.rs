//! Keeps a MachineHealthCheck from a Machine whose server is still being installed.
//!
//! By default a check gives a Machine ten minutes to get its Node. A slower server would be deleted,
//! wiped and taken again without end.

use ironwake_api::{MetalMachine, Phase, Resource};
use jiff::SignedDuration;
use serde_json::json;

use crate::allocation::Step;
use crate::{Host, World};

const SKIP_ANNOTATION: &str = "cluster.x-k8s.io/skip-remediation";
/// Cluster API ignores the value, which tells ours from an operator's.
const OURS: &str = "ironwake-is-installing";
const LONGEST_INSTALL: SignedDuration = SignedDuration::from_hours(1);

pub fn step(world: World, claim: &MetalMachine, host: &Host) -> Option<Step> {
    let machine = world.fleet.owner_of(claim)?;
    let bound = host.binding.as_ref()?.metadata.creation_timestamp?;
    let is_installing = machine.status.node_ref.target().is_none()
        && matches!(host.phase(), Phase::Provisioning | Phase::Provisioned)
        && !world.has_passed(LONGEST_INSTALL, bound);
    let value = match (machine.metadata.annotation(SKIP_ANNOTATION), is_installing) {
        (None, true) => Some(OURS),
        (Some(OURS), false) => None,
        _ => return None,
    };
    let metadata = json!({"uid": machine.metadata.uid, "annotations": {SKIP_ANNOTATION: value}});
    Some(Step::PatchMachine(
        machine.key(),
        json!({"metadata": metadata}),
    ))
}
