//! What is derived from a Server's inventory.

use super::{Hardware, Mac};

/// About what an entry of a list takes in memory, however little it says.
const ENTRY_SIZE: usize = 128;

/// In bytes: its JSON, or what its lists take in memory if that is more.
pub fn inventory_size(hardware: &Hardware) -> u64 {
    // An inventory has nothing that JSON cannot hold.
    let json = serde_json::to_vec(hardware).unwrap_or_default();
    json.len().max(ENTRY_SIZE * entries_of(hardware)) as u64
}

/// In all of its lists.
pub fn entries_of(hardware: &Hardware) -> usize {
    let nics = (hardware.network.interfaces.iter()).map(|nic| 1 + nic.addresses.len());
    nics.sum::<usize>()
        + hardware.compute.processors.len()
        + hardware.memory.modules.len()
        + hardware.storage.devices.len()
        + hardware.pci_devices.len()
        + hardware.gpus.len()
}

pub fn macs_of(hardware: &Hardware) -> impl Iterator<Item = Mac> + '_ {
    (hardware.network.interfaces.iter()).filter_map(|nic| Mac::parse(&nic.mac))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn empty_entries_count_for_the_memory_that_they_take() {
        let hollow = json!({"storage": {"devices": vec![json!({}); 1000]}});
        assert_eq!(inventory_size(&from_value(hollow).unwrap()), 128_000);
    }
}
