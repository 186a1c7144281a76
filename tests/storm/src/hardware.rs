//! What each machine is: a one-socket rack server of one of two models.

use std::net::Ipv4Addr;

use ironwake_wire::{Disk, Registration};
use serde_json::{Value, json};

pub const MAKER: &str = "Example Systems";
pub const MODELS: [&str; 2] = ["R100 Compute", "R200 Storage"];

/// A machine's number, from which all else follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity(pub u32);

impl Identity {
    /// Also the name of its Server. Names are not in the order in which machines start.
    pub fn uuid(self) -> String {
        let scattered = self.0.wrapping_mul(0x9e37_79b1);
        format!("{scattered:08x}-1122-4344-8566-{:012x}", self.0)
    }

    pub fn mac(self, nic: u8) -> [u8; 6] {
        let [_, high, middle, low] = self.0.to_be_bytes();
        [0x52, 0x54, nic, high, middle, low]
    }

    pub fn mac_text(self, nic: u8) -> String {
        self.mac(nic).map(|byte| format!("{byte:02x}")).join(":")
    }

    /// Within 127.1.0.0/16.
    pub fn address(self) -> Ipv4Addr {
        assert!(self.0 < 0xfffe, "there are no more addresses");
        Ipv4Addr::from_bits(0x7f01_0001 + self.0)
    }

    pub fn model(self) -> &'static str {
        MODELS[self.0 as usize % MODELS.len()]
    }

    /// The serial number of the one disk that may be wiped. A class protects the other.
    pub fn system_disk(self) -> String {
        format!("SYS{:09}", self.0)
    }

    /// What its agent finds at its first boot.
    pub fn registration(self) -> Registration {
        let look = ["/dev/nvme0n1", "/dev/sda"];
        let look = look.map(|name| json!({"deviceName": name, "content": "Other"}));
        let report = json!({"hardware": self.hardware(), "look": look});
        serde_json::from_value(report).expect("it is a registration")
    }

    /// One of a chain of enclosures with 60 slots each.
    pub fn shelved_disk(self, slot: u32) -> Disk {
        let (shelf, random) = (
            slot / 60,
            fastrand::Rng::with_seed(u64::from(self.0 << 16 | slot)).u64(..),
        );
        Disk {
            device_name: format!(
                "/dev/sd{}{}",
                char::from(b'a' + (slot / 26) as u8),
                char::from(b'a' + (slot % 26) as u8)
            ),
            r#type: "HDD".to_owned(),
            size: 18_000_207_937_536,
            product_name: "ST18000NM004J".to_owned(),
            serial_number: format!("DATA{random:016X}"),
            wwid: format!("naa.5000c500{:08x}", random >> 7 & 0xffff_ffff),
            transport: "sas".to_owned(),
            bus_path: format!(
                "/pci0000:3a/0000:3a:00.0/0000:3b:00.0/host14/port-14:0/expander-14:0/port-14:0:{shelf}/\
                 expander-14:{shelf}/port-14:{shelf}:{slot}/end_device-14:{shelf}:{slot}/target14:0:{slot}/14:0:{slot}:0"
            ),
            ..Disk::default()
        }
    }

    fn hardware(self) -> Value {
        let serial = |part: &str| format!("{part}{:09}", self.0);
        let module = |slot: u8| {
            json!({"manufacturer": "Samsung", "productName": "M393A4K40DB3-CWE", "type": "DDR4",
                "serialNumber": serial(&format!("M{slot}")), "size": 32768, "speed": 3200})
        };
        let nic = |nic: u8| {
            let addresses = Vec::from_iter((nic == 0).then(|| format!("{}/16", self.address())));
            json!({"index": nic + 2, "name": format!("eth{nic}"), "flags": "up|broadcast|multicast",
                "mtu": 1500, "mac": self.mac_text(nic), "addresses": addresses})
        };
        let pci = |address: &str, class: &str, device: &str| {
            json!({"address": address, "class": class, "vendor": "Intel", "vendorId": "8086",
                "deviceId": device})
        };
        json!({
            "architecture": "amd64",
            "firmware": "uefi",
            "system": {"uuid": self.uuid(), "manufacturer": MAKER, "productName": self.model(),
                "version": "1.0", "serialNumber": serial("S"), "family": "Rack"},
            "board": {"manufacturer": MAKER, "productName": "X12-B", "serialNumber": serial("B")},
            "chassis": {"manufacturer": MAKER, "type": "Rack Mount Chassis", "serialNumber": serial("C")},
            "bios": {"vendor": "American Megatrends", "version": "2.1a", "releaseDate": "03/14/2024"},
            "tpm": {"version": "2.0"},
            "compute": {"totalCoreCount": 16, "totalThreadCount": 32, "processorCount": 1, "processors": [
                {"manufacturer": "Intel", "productName": "Intel(R) Xeon(R) Silver 4314 CPU @ 2.40GHz",
                    "speed": 2400, "coreCount": 16, "threadCount": 32},
            ]},
            "memory": {"totalSize": "128 GB", "moduleCount": 4, "modules": ([0, 1, 2, 3].map(module))},
            "storage": {"totalSize": "4172 GB", "deviceCount": 2, "devices": [
                {"deviceName": "/dev/nvme0n1", "type": "NVMe", "size": 480_103_981_056_u64,
                    "productName": "Micron 7450 PRO", "serialNumber": self.system_disk(),
                    "wwid": format!("eui.00a07501{:08x}", self.0), "transport": "nvme",
                    "busPath": "/pci0000:00/0000:00:1d.0/0000:02:00.0/nvme/nvme0"},
                {"deviceName": "/dev/sda", "type": "HDD", "size": 4_000_787_030_016_u64,
                    "productName": "ST4000NM000A", "serialNumber": serial("DATA"),
                    "wwid": format!("naa.5000c500{:08x}", self.0), "transport": "sata",
                    "busPath": "/pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0"},
            ]},
            "network": {"interfaceCount": 2, "interfaces": ([0, 1].map(nic))},
            "pciDevices": [
                pci("0000:00:17.0", "0106", "a182"),
                pci("0000:01:00.0", "0200", "1563"),
                pci("0000:01:00.1", "0200", "1563"),
                pci("0000:02:00.0", "0108", "0b60"),
            ],
        })
    }
}
