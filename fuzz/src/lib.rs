//! What more than one fuzz target asserts.

use ironwake_api::telemetry::Fact;
use ironwake_proto::telemetry::Entry;

/// An entry becomes one line of a log, and what it proves may go into a condition.
pub fn assert_is_one_short_line(entry: &Entry) {
    let cause = match &entry.fact {
        Some(Fact::Failed(_, cause)) => cause.as_str(),
        _ => "",
    };
    for text in [&entry.text, cause] {
        assert!(!text.contains(char::is_control));
        assert!(text.chars().count() <= 4100);
    }
}
