//! Any call of the event sink gives at most one short line.
#![no_main]

include!("../support/reports.rs");

use meaning::{Event, interpret};
use messages::{Any, EventRequest, unframe};

const KINDS: [&str; 5] = [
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
            entry.assert_is_one_short_line();
        }
    }
});
