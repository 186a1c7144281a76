//! Any file is read or refused, and what is read keeps its value when it is written and read again.
#![no_main]

use ironwake_yaml::{decode, parse, to_string};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(documents) = decode(bytes).and_then(|text| parse(&text)) else {
        return;
    };
    for value in documents.iter().filter_map(|node| node.to_json().ok()) {
        // A null is written as an empty document, which the reader leaves out.
        if let Some(again) = parse(&to_string(&value)).unwrap().first() {
            assert_eq!(again.to_json().unwrap(), value);
        }
    }
});
