//! Any stream gives short lines, and the same ones however it is cut.
#![no_main]

use ironwake_fuzz::assert_is_one_short_line;
use ironwake_proto::telemetry::lines::Lines;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // As the text of a record, short inputs reach the redaction at once.
    let record = serde_json::json!({"msg": String::from_utf8_lossy(bytes)});
    let stream = [bytes, b"\n", record.to_string().as_bytes(), b"\n"].concat();
    let whole = Lines::default().push(&stream);
    whole.iter().for_each(assert_is_one_short_line);

    let mut lines = Lines::default();
    let pieces = stream.chunks(1 + bytes.len() % 61);
    assert_eq!(Vec::from_iter(pieces.flat_map(|piece| lines.push(piece))), whole);
});
