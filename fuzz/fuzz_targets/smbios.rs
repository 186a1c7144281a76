//! Any table is read, under any entry point.
#![no_main]

use ironwake_agent::inventory::smbios::Smbios;

libfuzzer_sys::fuzz_target!(|table: &[u8]| {
    for entry_point in [table, b"_SM_\0\0\x02\x04", b"_SM3_\0\0\x03\x00"] {
        let tables = Smbios::parse(entry_point, table);
        std::hint::black_box((
            tables.system(),
            tables.board(),
            tables.processors(),
            tables.memory_modules(),
        ));
    }
});
