//! Status, conditions and events. All of it is derived, and may be lost at any time.

mod attention;
mod class;
mod hardware;
mod message;
mod server;
mod summary;
mod talos;

use ironwake_api::{BindingStatus, Condition, Phase, ServerStatus};
use ironwake_text::list;
use jiff::Timestamp;

use crate::config::{Rendered, Summary};
use crate::{Host, World};
pub use attention::netboot as overdue;
pub use class::{class_status, standing_of};
pub use hardware::shown_hardware_change;
pub use message::message;
pub use server::{is_in_use, server_status};
pub use summary::{machine as machine_summary, short_message};

/// A condition's message names this many changed fields; `explain` has them all.
const FIELDS_SHOWN: usize = 5;

/// Whether the status tells only of a step on the way to an install, which the next may soon
/// replace. Whatever follows from an action, or asks for one, is more than that.
pub fn is_passing(host: &Host, status: &ServerStatus) -> bool {
    let shown = &host.server.status;
    let is_under_way = matches!(
        host.phase(),
        Phase::Discovered | Phase::Wiping | Phase::Available | Phase::Provisioning
    );
    is_under_way
        && host.is_accepted()
        && (shown.phase.is_none() || shown.cycle == status.cycle)
        && (status.conditions.iter().chain(&shown.conditions)).all(|it| it.severity.is_empty())
}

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
    world: World,
    host: &Host,
    config: Option<&Result<Rendered, String>>,
) -> BindingStatus {
    let is_installed = matches!(
        host.phase(),
        Phase::Provisioned | Phase::Held | Phase::Failed
    ) || host.record().is_unconfirmed();
    let delivered = (host.binding.as_deref().and_then(Summary::delivered)).filter(|_| is_installed);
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
        let name = host.name();
        let is_rolled_out = host
            .set(world)
            .is_some_and(|it| it.spec.talosconfig_ref.is_some());
        let outdated = |reason, what: &str| {
            if is_rolled_out {
                return Condition::new("ConfigUpToDate", false, reason, what);
            }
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
    conditions.extend(talos::conditions(host));
    let Summary {
        layers,
        install_disk,
        install_disk_reason,
        ..
    } = delivered.or(current).unwrap_or_default();
    BindingStatus {
        ready: host.phase() == Phase::Provisioned,
        phase: Some(host.phase()),
        state: summary::binding_state(host, &conditions),
        message: message(host),
        machine: summary::machine(&host.server, host.record().boot_nic(&host.server)),
        hostname: summary::hostname(host),
        address: (host
            .binding
            .as_ref()
            .and_then(|it| it.spec.addresses.first().cloned()))
        .or(host.record().node_address().map(|it| it.to_string()))
        .unwrap_or_default(),
        claim: host.holder().map(ToString::to_string).unwrap_or_default(),
        classes: summary::applied_classes(&layers),
        environment: host.settings(world).environment,
        layers,
        install_disk,
        install_disk_reason,
        conditions,
    }
}
