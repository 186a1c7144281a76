//! Any call of the event sink gives at most one short line.
#![no_main]

use ironwake_fuzz::assert_is_one_short_line;
use ironwake_proto::telemetry::meaning::{Event, interpret};
use ironwake_proto::telemetry::messages::{Any, EventRequest, unframe};

const KINDS: [&str; 6] = [
    "PhaseEvent",
    "SequenceEvent",
    "ConfigLoadErrorEvent",
    "ConfigValidationErrorEvent",
    "MachineStatusEvent",
    "AddressEvent",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let framed = unframe::<EventRequest>(bytes).and_then(|request| request.data);
    // As the value of each kind, short inputs reach its fields at once.
    let bare = KINDS.map(|kind| Any {
        type_url: format!("machine.{kind}"),
        value: bytes.to_vec(),
    });
    for any in bare.iter().chain(&framed) {
        if let Some(Event::Entry(entry)) = interpret(any) {
            assert_is_one_short_line(&entry);
        }
    }
});
