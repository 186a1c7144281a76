//! Lists network interfaces from sysfs.

use std::fmt;
use std::path::Path;

use crate::sysfs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    /// Takes colons or hyphens, in either case.
    pub fn parse(text: &str) -> Option<Self> {
        let octets = text.split([':', '-']);
        let octets = octets.map(|octet| u8::from_str_radix(octet, 16).ok());
        Some(Self(octets.collect::<Option<Vec<u8>>>()?.try_into().ok()?))
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.map(|octet| format!("{octet:02x}")).join(":"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nic {
    pub name: String,
    pub index: u32,
    pub mac: Mac,
}

/// The Ethernet interfaces that have hardware behind them, in the kernel's order.
pub fn list(sys: &Path) -> Vec<Nic> {
    let paths = sysfs::entries(sys.join("class/net")).into_iter();
    let physical = paths.filter(|path| path.join("device").exists());
    let mut nics: Vec<Nic> = physical.filter_map(|path| read(&path)).collect();
    nics.sort_by_key(|nic| nic.index);
    nics
}

pub(super) fn read(path: &Path) -> Option<Nic> {
    Some(Nic {
        name: sysfs::name(path),
        index: sysfs::number(path.join("ifindex"))?,
        mac: Mac::parse(&sysfs::text(path.join("address")))?,
    })
}

/// Describes each PCI Ethernet controller that no driver has taken.
pub fn without_driver(sys: &Path) -> Vec<String> {
    const ETHERNET: u32 = 0x0200;
    let devices = sysfs::entries(sys.join("bus/pci/devices")).into_iter();
    devices
        .filter(|device| !device.join("driver").exists())
        .filter_map(|device| {
            let id = |file| sysfs::hex(device.join(file));
            let (vendor, model) = (id("vendor")?, id("device")?);
            (id("class")? >> 8 == ETHERNET)
                .then(|| format!("{} [{vendor:04x}:{model:04x}]", sysfs::name(&device)))
        })
        .collect()
}
