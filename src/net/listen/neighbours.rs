//! The MACs of the machines on this machine's links, from the kernel's ARP table.

use std::collections::HashMap;
use std::fs;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use ironwake_api::Mac;
use ironwake_store::SharedRead;

const COMPLETE: u32 = 0x2;

/// A routed peer has none.
pub fn neighbour_mac(address: IpAddr) -> Option<Mac> {
    Table::read().mac(address)
}

/// The same, for requests. The table has a line for each machine, so those who ask together share
/// a read, away from the threads that answer boots.
pub async fn shared_neighbour_mac(address: IpAddr) -> Option<Mac> {
    static READS: LazyLock<SharedRead<Arc<Table>>> = LazyLock::new(SharedRead::default);
    if address.is_loopback() {
        return None;
    }
    let read =
        async { Arc::new((tokio::task::spawn_blocking(Table::read).await).unwrap_or_default()) };
    // In a task of its own, so that a client that hangs up cannot leave many reads running.
    let table = tokio::spawn(READS.join(read)).await.ok()?;
    table.mac(address)
}

/// If two links have an address, there is no telling which one spoke, so it has no MAC.
#[derive(Default)]
struct Table(HashMap<IpAddr, Option<Mac>>);

impl Table {
    fn read() -> Self {
        Self::parse(&fs::read_to_string("/proc/net/arp").unwrap_or_default())
    }

    fn parse(text: &str) -> Self {
        let mut table = Self::default();
        for (address, mac) in text.lines().filter_map(resolved) {
            (table.0.entry(address).or_insert(Some(mac))).take_if(|other| *other != mac);
        }
        table
    }

    fn mac(&self, address: IpAddr) -> Option<Mac> {
        *self.0.get(&address.to_canonical())?
    }
}

fn resolved(line: &str) -> Option<(IpAddr, Mac)> {
    let [address, _, flags, mac, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let flags = u32::from_str_radix(flags.strip_prefix("0x")?, 16).ok()?;
    (address.parse().ok().zip(Mac::parse(mac))).filter(|_| flags & COMPLETE != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_resolved_and_unambiguous_neighbour_has_a_mac() {
        let table = "IP address  HW type  Flags  HW address         Mask  Device\n\
                     10.0.0.10   0x1      0x2    52:54:00:00:00:10  *     eth0\n\
                     10.0.0.1    0x1      0x6    52:54:00:00:00:01  *     eth0\n\
                     10.0.0.2    0x1      0x0    52:54:00:00:00:02  *     eth0\n\
                     10.0.0.3    0x1      0x2    52:54:00:00:00:03  *     eth0\n\
                     10.0.0.3    0x1      0x2    52:54:00:00:00:04  *     eth1\n";
        let mac = |last| Table::parse(table).mac([10, 0, 0, last].into());
        assert_eq!(mac(1), Mac::parse("52:54:00:00:00:01"));
        assert_eq!([mac(2), mac(3), mac(4)], [None; 3]);
    }
}
