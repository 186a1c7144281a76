//! Status, conditions and events. All of it is derived, and may be lost at any time.

mod attention;
mod server;
mod talos;

use jiff::Timestamp;

use super::config::{Rendered, Summary};
use super::{Machine, World};
use crate::api::{BindingStatus, ClassStatus, Condition, Phase};
use crate::text::list;
pub use attention::netboot as overdue;
pub use server::{message, server_status};

/// A condition's message names this many changed fields; `explain` has them all.
const FIELDS_SHOWN: usize = 5;

/// Gives each condition the time at which its status last changed.
pub fn date(conditions: &mut [Condition], earlier: &[Condition], now: Timestamp) {
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    for condition in conditions {
        let same = (earlier.iter())
            .find(|old| old.r#type == condition.r#type && old.status == condition.status);
        let since = same.and_then(|old| old.last_transition_time);
        condition.last_transition_time = Some(since.unwrap_or(now));
    }
}

/// The warnings that are worth an event.
pub fn new_warnings<'a>(
    conditions: &'a [Condition],
    earlier: &'a [Condition],
) -> impl Iterator<Item = &'a Condition> {
    conditions.iter().filter(|new| {
        let is_same = |old: &Condition| old.r#type == new.r#type && old.message == new.message;
        !new.severity.is_empty() && !earlier.iter().any(is_same)
    })
}

/// `config` is what the machine would get now, or why it would get none. A claim whose base config
/// is not ours to read has neither.
pub fn binding_status(
    machine: &Machine,
    config: Option<&Result<Rendered, String>>,
) -> BindingStatus {
    let is_installed = matches!(
        machine.phase(),
        Phase::Provisioned | Phase::Held | Phase::Failed
    );
    let delivered =
        (machine.binding.as_deref().and_then(Summary::delivered)).filter(|_| is_installed);
    let rendered = config.and_then(|config| config.as_ref().ok());
    let current = rendered.map(Rendered::summary);
    let mut conditions = Vec::new();
    match config {
        Some(Err(fault)) => {
            conditions.push(Condition::warning(
                "ConfigValid",
                false,
                "RenderFailed",
                fault,
            ));
        }
        Some(Ok(rendered)) if !rendered.warnings.is_empty() => {
            let texts: Vec<&str> = rendered
                .warnings
                .iter()
                .map(|found| &*found.message)
                .collect();
            conditions.push(Condition::warning(
                "ConfigValid",
                true,
                "Warnings",
                texts.join("; "),
            ));
        }
        Some(Ok(_)) => conditions.push(Condition::new("ConfigValid", true, "Rendered", "")),
        None => {}
    }
    if let Some(delivered) = delivered.as_ref().filter(|_| config.is_some()) {
        let name = machine.name();
        let outdated = |reason, what: &str| {
            let message = format!(
                "{what}; `ironwake explain {name}` shows why, and `ironwake reprovision {name}` \
                 wipes and reinstalls the server"
            );
            Condition::warning("ConfigUpToDate", false, reason, message)
        };
        conditions.push(match &current {
            Some(now) if now.fingerprint == delivered.fingerprint => {
                Condition::new("ConfigUpToDate", true, "Unchanged", "")
            }
            Some(now) => {
                let changes = delivered.differences(now);
                let fields = list(changes.iter().take(FIELDS_SHOWN));
                outdated("Changed", &format!("changed since the install: {fields}"))
            }
            None => outdated("RenderFailed", "the config can no longer be rendered"),
        });
    }
    conditions.extend(talos::conditions(machine));
    let shown = delivered.or(current);
    BindingStatus {
        ready: true,
        phase: Some(machine.phase()),
        claim: machine
            .holder()
            .map(ToString::to_string)
            .unwrap_or_default(),
        layers: shown
            .as_ref()
            .map(|summary| summary.layers.clone())
            .unwrap_or_default(),
        install_disk: shown
            .map(|summary| summary.install_disk)
            .unwrap_or_default(),
        conditions,
    }
}

/// `matching` are the machines whose conditions hold, sorted by name.
pub fn class_status(world: World, class: &str, matching: &[&Machine]) -> ClassStatus {
    let members =
        (matching.iter()).filter(|machine| machine.is_accepted() && !machine.server.spec.cordoned);
    let (in_use, available): (Vec<&Machine>, Vec<&Machine>) =
        members.partition(|machine| server::is_in_use(machine));
    let names =
        |machines: Vec<&Machine>| machines.iter().map(|one| one.name().to_owned()).collect();
    let problems = world.classes.problems(class);
    ClassStatus {
        servers_available: names(available),
        servers_in_use: names(in_use),
        conditions: vec![match problems.is_empty() {
            true => Condition::new("Valid", true, "Valid", ""),
            false => Condition::warning("Valid", false, "Invalid", problems.join("; ")),
        }],
    }
}
