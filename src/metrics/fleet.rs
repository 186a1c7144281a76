//! The gauges, from the index and the timeline.

use ironwake_api::{Kind, Phase};
use ironwake_fleet::Fleet;
use ironwake_plan::diagnosis::{Diagnosis, Reason};
use ironwake_store::Index;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Labels, label};

/// The conditions of a Server that ask for a person, apart from a stall.
const WARNINGS: [&str; 7] = [
    "ActionNeeded",
    "RebootNeeded",
    "PowerControl",
    "Wiped",
    "EnvironmentReady",
    "ConfigDelivery",
    "BMCSetUp",
];

pub fn gauge(
    registry: &mut Registry,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels, usize)>,
) {
    let family = Family::<Labels, Gauge>::default();
    for (labels, value) in series {
        (family.get_or_create(&labels)).set(i64::try_from(value).unwrap_or(i64::MAX));
    }
    registry.register(name, help, family);
}

pub fn single(registry: &mut Registry, name: &str, help: &str, value: usize) {
    let gauge = Gauge::<i64>::default();
    gauge.set(i64::try_from(value).unwrap_or(i64::MAX));
    registry.register(name, help, gauge);
}

/// What the gauges are worked out from.
pub struct FleetState<'a> {
    pub index: &'a Index,
    /// Why each stalled machine that has no Server is.
    pub unregistered_stalls: Vec<Reason>,
}

pub fn register(registry: &mut Registry, state: FleetState) {
    let fleet = state.index.fleet();
    let statuses = || fleet.servers.values().map(|server| &server.status);
    let by_phase = Phase::ALL.map(|phase| {
        let found = statuses().filter(|status| status.phase == Some(phase));
        (label("phase", phase), found.count())
    });
    gauge(registry, "servers", "Servers, by phase", by_phase);

    let warnings: Vec<&str> = (statuses().flat_map(|status| &status.conditions))
        .filter(|condition| !condition.severity.is_empty())
        .map(|condition| condition.r#type.as_str())
        .collect();
    let by_condition = WARNINGS.map(|kind| (label("condition", kind), among(&warnings, kind)));
    let help = "Servers that have this condition as a warning";
    gauge(registry, "server_warnings", help, by_condition);

    let of_servers: Vec<Reason> = statuses()
        .filter_map(|status| Some(Diagnosis::among(&status.conditions)?.reason))
        .collect();
    let stalls = [(true, of_servers), (false, state.unregistered_stalls)];
    let by_reason = stalls.iter().flat_map(|(is_registered, reasons)| {
        Reason::ALL.map(|reason| {
            let labels = [label("reason", reason), label("registered", is_registered)];
            (labels.concat(), among(reasons, reason))
        })
    });
    let help = "Machines whose boot has stopped, by diagnosis";
    gauge(registry, "stalled_machines", help, by_reason);

    let help = "Replicas of ServerSets, and MetalMachines, that have no server";
    gauge(registry, "waiting_claims", help, waiting_claims(&fleet));

    let failed = (fleet.environments.values())
        .filter(|found| (found.status.conditions.iter()).any(|file| file.reason == "Failed"));
    let help = "Environments with a file that cannot be downloaded";
    single(registry, "failed_environments", help, failed.count());
    let help = "Objects in the store that cannot be read";
    single(registry, "malformed_objects", help, fleet.malformed.len());
}

fn among<T: PartialEq>(items: &[T], wanted: T) -> usize {
    items.iter().filter(|item| **item == wanted).count()
}

fn waiting_claims(fleet: &Fleet) -> [(Labels, usize); 2] {
    let replicas = (fleet.sets.values())
        .filter(|set| !set.metadata.is_deleting())
        .map(|set| set.replicas().saturating_sub(set.status.replicas) as usize);
    let machines = (fleet.metal_machines.values())
        .filter(|claim| !claim.metadata.is_deleting() && !claim.status.ready);
    [
        (label("kind", Kind::ServerSet.name()), replicas.sum()),
        (label("kind", Kind::MetalMachine.name()), machines.count()),
    ]
}
