//! Whatever is read as one of the agent's messages is written and read again unchanged, and its
//! disks can be looked for.
#![no_main]

use std::fmt::Debug;

use ironwake_wire::{Activity, DiskId, Order, Registration, bus_path_pattern};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn read<T: Serialize + DeserializeOwned + PartialEq + Debug>(bytes: &[u8]) -> Option<T> {
    let message: T = serde_json::from_slice(bytes).ok()?;
    let written = serde_json::to_vec(&message).unwrap();
    assert_eq!(serde_json::from_slice::<T>(&written).unwrap(), message);
    Some(message)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read::<Activity>(bytes);
    read::<Order>(bytes);
    // As a list of disks, short inputs reach the code that tells them apart.
    let disks = [br#"{"hardware":{"storage":{"devices":[{"#, bytes, b"}]}}}"].concat();
    for registration in [bytes, &disks].into_iter().filter_map(read::<Registration>) {
        let disks = &registration.hardware.storage.devices;
        for disk in disks {
            let id = DiskId::of(disk);
            // A wipe must never take one disk for another.
            assert!(id.find(disks).is_none_or(|found| std::ptr::eq(found, disk)));
            std::hint::black_box((
                id.to_string(),
                disk.serial_for_talos(),
                disk.skip_reason(),
                bus_path_pattern(&disk.bus_path),
            ));
        }
    }
});
