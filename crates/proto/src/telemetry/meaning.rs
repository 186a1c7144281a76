//! What each event means, from Talos 1.3 to 1.14.

use ironwake_api::Step;
use ironwake_api::telemetry::Fact;
use ironwake_api::telemetry::Names;
use prost::Message;

use super::Entry;
use super::messages::{
    AddressEvent, Any, ConfigErrorEvent, Error, MachineStatusEvent, PhaseEvent, SequenceEvent,
};
use super::redact::redact;

#[derive(Debug, PartialEq)]
pub enum Event {
    Entry(Entry),
    Names(Names),
}

/// Only the install sequence has this phase, and reaches it only after a good install. That
/// sequence's last event is often lost, since Talos stops sending as it publishes it.
const AFTER_INSTALL: &str = "saveMeta";

/// Other phases, tasks and services are left out: the kernel log has them all.
pub fn interpret(any: &Any) -> Option<Event> {
    let bytes = any.value.as_slice();
    // Some releases have a prefix of their own in place of `type.googleapis.com`.
    let (text, fact) = match any.type_url.rsplit('/').next()? {
        "machine.SequenceEvent" => sequence(&SequenceEvent::decode(bytes).ok()?)?,
        kind @ ("machine.ConfigLoadErrorEvent" | "machine.ConfigValidationErrorEvent") => {
            let error = redact(&ConfigErrorEvent::decode(bytes).ok()?.error);
            let is_invalid = kind.contains("Validation") || error.contains("failed to validate");
            let step = if is_invalid {
                Step::Validate
            } else {
                Step::Load
            };
            (
                format!("the config was refused: {error}"),
                Some(Fact::Failed(step, error)),
            )
        }
        "machine.PhaseEvent" => {
            let event = PhaseEvent::decode(bytes).ok()?;
            (event.phase == AFTER_INSTALL && event.action == PhaseEvent::STOP)
                .then(|| ("the install is written".to_owned(), Some(Fact::Installed)))?
        }
        "machine.MachineStatusEvent" => {
            let event = MachineStatusEvent::decode(bytes).ok()?;
            let is_ready = event.stage == MachineStatusEvent::RUNNING && event.status?.ready;
            is_ready.then(|| ("the machine is ready".to_owned(), Some(Fact::Installed)))?
        }
        "machine.AddressEvent" => {
            let AddressEvent {
                hostname,
                addresses,
            } = AddressEvent::decode(bytes).ok()?;
            let addresses = addresses
                .iter()
                .filter_map(|text| text.parse().ok())
                .collect();
            return Some(Event::Names(Names {
                hostname,
                addresses,
            }));
        }
        _ => return None,
    };
    Some(Event::Entry(Entry {
        text: format!("event {text}"),
        number: None,
        fact,
    }))
}

fn sequence(event: &SequenceEvent) -> Option<(String, Option<Fact>)> {
    let name = event.sequence.as_str();
    let (outcome, fact) = match (&event.error, event.action) {
        // The reboot that ends a good install is reported as its error.
        (Some(error), _) if error.message.contains("unix.Reboot") => (
            "reboots".to_owned(),
            (name == "install").then_some(Fact::Installed),
        ),
        (Some(error), _) => {
            let text = redact(&error.message);
            let is_fatal = name == "install" && error.code == Error::FATAL;
            (
                format!("failed: {text}"),
                is_fatal.then_some(Fact::Failed(Step::Install, text)),
            )
        }
        (None, SequenceEvent::START) => {
            let fact = match name {
                "install" => Some(Fact::ConfigAccepted),
                "boot" => Some(Fact::Booting),
                _ => None,
            };
            ("started".to_owned(), fact)
        }
        // This follows a failure too.
        (None, SequenceEvent::STOP) => ("ended".to_owned(), None),
        (None, _) => return None,
    };
    Some((format!("sequence {} {outcome}", redact(name)), fact))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::messages::MachineStatus;
    use super::*;

    fn fact(kind: &str, message: &impl Message) -> Option<Fact> {
        let any = Any {
            type_url: format!("talos/runtime/machine.{kind}"),
            value: message.encode_to_vec(),
        };
        match interpret(&any)? {
            Event::Entry(entry) => entry.fact,
            Event::Names(_) => None,
        }
    }

    #[test]
    fn only_the_install_sequence_can_fail_or_end_an_install() {
        let failed = Some(Fact::Failed(Step::Install, "no disk".into()));
        for (name, action, error, expected) in [
            ("install", 1, None, Some(Fact::ConfigAccepted)),
            ("install", 2, None, None),
            ("install", 0, None, None),
            (
                "install",
                0,
                Some((0, "task 1/1: unix.Reboot(45584543)")),
                Some(Fact::Installed),
            ),
            ("install", 0, Some((0, "no disk")), failed),
            ("install", 0, Some((1, "locked")), None),
            ("install", 0, Some((2, "context canceled")), None),
            ("boot", 1, None, Some(Fact::Booting)),
            ("boot", 0, Some((0, "etcd is down")), None),
            ("reboot", 0, Some((0, "unix.Reboot(1234567)")), None),
            ("initialize", 1, None, None),
        ] {
            let event = SequenceEvent {
                sequence: name.into(),
                action,
                error: error.map(|(code, text)| Error {
                    code,
                    message: text.into(),
                }),
            };
            assert_eq!(fact("SequenceEvent", &event), expected, "{event:?}");
        }
    }

    #[test]
    fn the_end_of_the_phase_after_the_installer_shows_an_install() {
        for (phase, action, counts) in [
            ("saveMeta", 1, true),
            ("saveMeta", 0, false),
            ("install", 1, false),
            ("kexec", 1, false),
        ] {
            let event = PhaseEvent {
                phase: phase.into(),
                action,
            };
            assert_eq!(
                fact("PhaseEvent", &event),
                counts.then_some(Fact::Installed),
                "{event:?}"
            );
        }
    }

    #[test]
    fn a_validation_failure_is_known_by_its_type_or_its_text() {
        for (kind, error, step) in [
            ("ConfigLoadErrorEvent", "failed to load config", Step::Load),
            (
                "ConfigLoadErrorEvent",
                "failed to validate config",
                Step::Validate,
            ),
            ("ConfigValidationErrorEvent", "no disk", Step::Validate),
        ] {
            let event = ConfigErrorEvent {
                error: error.into(),
            };
            assert_eq!(fact(kind, &event), Some(Fact::Failed(step, error.into())));
        }
    }

    #[test]
    fn ready_counts_only_while_running() {
        for (stage, ready, counts) in [(4, true, true), (4, false, false), (3, true, false)] {
            let status = Some(MachineStatus { ready });
            let found = fact("MachineStatusEvent", &MachineStatusEvent { stage, status });
            assert_eq!(found, counts.then_some(Fact::Installed));
        }
    }

    proptest! {
        #[test]
        fn no_error_text_adds_a_line_to_the_log(error in "(?s).{0,200}") {
            let any = Any {
                type_url: "machine.ConfigLoadErrorEvent".into(),
                value: ConfigErrorEvent { error }.encode_to_vec(),
            };
            let Some(Event::Entry(entry)) = interpret(&any) else { panic!("it was dropped") };
            prop_assert!(!entry.text.contains(char::is_control));
        }
    }
}
