//! Which Server a machine is.
//!
//! A UUID alone proves little: boards ship with placeholders, clones share one, and its byte order
//! depends on who reads it. So a machine is a Server when both its UUID and its NICs agree, or
//! when one of the two has changed and its serial number and its disks agree.

use std::collections::BTreeSet;
use std::sync::Arc;

use ironwake_api::{Disk, DiskLabel, Hardware, Mac, Record, Server, Uuid, macs_of};
use ironwake_fleet::Fleet;
use ring::digest::{SHA256, digest};

use crate::labels;

/// UUIDs that makers leave in many boards, apart from those that are one or two repeated digits.
#[allow(clippy::unusual_byte_groupings, reason = "grouped as UUIDs are")]
const PLACEHOLDERS: [u128; 7] = [
    0x03000200_0400_0500_0006_000700080009,
    0x12345678_1234_5678_90ab_cddeefaabbcc,
    0x00112233_4455_6677_8899_aabbccddeeff,
    0x01234567_8910_1112_1314_151617181920,
    0x01020304_0506_0708_090a_0b0c0d0e0f10,
    0x4c4c4544_0000_2010_8020_80c04f202020,
    0x11111111_2222_3333_4444_555555555555,
];

/// What a machine has said about itself.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    /// Only a plausible one.
    pub uuid: Option<Uuid>,
    /// The UUID could be read, and is a placeholder or absent. Old iPXE may not read it at all.
    pub lacks_uuid: bool,
    pub boot_mac: Option<Mac>,
    /// Every NIC, where the agent has told. They are sorted.
    pub macs: Vec<Mac>,
    pub serial: String,
    /// Of each disk that has any, where the agent has told.
    pub disks: Vec<Vec<DiskLabel>>,
}

impl Marks {
    pub fn new(uuid: &str, mac: &str, serial: &str) -> Self {
        let uuid = Uuid::parse(uuid);
        Self {
            uuid: uuid.filter(is_plausible),
            lacks_uuid: uuid.is_some_and(|uuid| !is_plausible(&uuid)),
            boot_mac: Mac::parse(mac),
            macs: Vec::new(),
            serial: serial.trim().to_owned(),
            disks: Vec::new(),
        }
    }

    /// Adds the agent's report. Where it contradicts the boot loader, the boot loader counts,
    /// because the next netboot must find the same Server.
    pub fn with_report(mut self, hardware: &Hardware) -> Self {
        self.uuid = match (self.uuid, plausible(&hardware.system.uuid)) {
            (Some(booted), Some(reported)) if same(booted, reported) => Some(reported),
            (booted, reported) => booted.or(reported),
        };
        self.lacks_uuid = self.uuid.is_none();
        self.macs = macs_of(hardware).chain(self.boot_mac).collect();
        self.macs.sort();
        self.macs.dedup();
        hardware
            .system
            .serial_number
            .trim()
            .clone_into(&mut self.serial);
        self.disks = labels_of(&hardware.storage.devices);
        self
    }

    /// Some makers give every BMC's virtual NIC one address, so one shared MAC is not enough.
    fn shares_nics_with(&self, server: &Server) -> bool {
        let known = Vec::from_iter(server.macs());
        let is_shared = |mac: &&Mac| self.macs.binary_search(mac).is_ok();
        // A bond gives several NICs one address.
        let shared = BTreeSet::from_iter(known.iter().filter(is_shared)).len();
        self.boot_mac.is_some_and(|mac| known.contains(&mac))
            || 2 * shared > self.macs.len().min(known.len())
    }

    pub fn uuid_agrees_with(&self, server: &Server) -> bool {
        match (self.uuid, uuid_of(server)) {
            _ if server.awaits_machine()
                && Record::stored(server).is_none_or(|it| it.agent.is_none()) =>
            {
                true
            }
            (Some(uuid), known) => known.is_some_and(|known| same(uuid, known)),
            // A NIC can move to another machine.
            (None, Some(_)) => !self.lacks_uuid,
            (None, None) => !self.serial_differs_from(server),
        }
    }

    /// Whether it has the Server's serial number, and most disks of either are the other's.
    fn has_parts_of(&self, server: &Server) -> bool {
        let known = labels_of(server.disks());
        let labels = BTreeSet::from_iter(known.iter().flatten());
        let shared = (self.disks.iter()).filter(|own| own.iter().any(|it| labels.contains(it)));
        server.spec.hardware.system.serial_number.trim() == self.serial
            && DiskLabel::are_meaningful_for(server)
            && 2 * shared.count() > self.disks.len().max(known.len())
    }

    fn serial_differs_from(&self, server: &Server) -> bool {
        let known = server.spec.hardware.system.serial_number.trim();
        !known.is_empty() && !self.serial.is_empty() && known != self.serial
    }
}

fn labels_of(disks: &[Disk]) -> Vec<Vec<DiskLabel>> {
    let fixed = disks.iter().filter(|disk| disk.skip_reason().is_none());
    let labels = fixed.map(|disk| Vec::from_iter(DiskLabel::of_disk(disk)));
    labels.filter(|labels| !labels.is_empty()).collect()
}

pub fn plausible(text: &str) -> Option<Uuid> {
    Uuid::parse(text).filter(is_plausible)
}

pub fn is_plausible(uuid: &Uuid) -> bool {
    let is_listed = (PLACEHOLDERS.iter()).any(|bad| same(Uuid(bad.to_be_bytes()), *uuid));
    let is_filler =
        uuid.0 == [uuid.0[0]; 16] || uuid.0.iter().all(|byte| matches!(byte, 0x00 | 0xff));
    !is_listed && !is_filler
}

fn same(one: Uuid, other: Uuid) -> bool {
    one == other || one == other.swapped()
}

/// A Server that our agent has not described is named by its UUID.
fn uuid_of(server: &Server) -> Option<Uuid> {
    let hardware = &server.spec.hardware;
    match hardware.system.uuid.is_empty() && hardware.firmware.is_empty() {
        true => plausible(server.name()),
        false => server.uuid().filter(is_plausible),
    }
}

pub fn find<'a>(fleet: &'a Fleet, marks: &Marks) -> Option<&'a Arc<Server>> {
    let last_boot = |server: &Server| Some(Record::stored(server)?.agent?.booted);
    let mut by_mac: Vec<&Arc<Server>> = (marks.boot_mac.iter().chain(&marks.macs))
        .flat_map(|mac| fleet.servers_with_mac(*mac))
        .filter(|server| marks.uuid_agrees_with(server))
        .collect();
    // A Server comes once for each NIC that it shares.
    by_mac.sort_by_key(|server| server.name());
    by_mac.dedup_by(|one, other| one.name() == other.name());
    by_mac.retain(|server| marks.shares_nics_with(server));
    if by_mac.len() > 1 {
        // Anyone can make a Server that lists another's MAC.
        by_mac.sort_by_cached_key(|server| (server.spec.accepted, last_boot(server)));
    }
    (by_mac.pop())
        .or_else(|| find_by_name(fleet, marks))
        .or_else(|| find_by_parts(fleet, marks))
        .or_else(|| find_by_serial(fleet, marks))
}

/// Blades may share their chassis's serial number, so a Server that lists NICs must have one of the
/// agent's. A boot loader knows only the NIC that it runs on.
fn find_by_serial<'a>(fleet: &'a Fleet, marks: &Marks) -> Option<&'a Arc<Server>> {
    let may_be_it = |server: &&Arc<Server>| marks.macs.is_empty() || server.macs().next().is_none();
    let mut declared = fleet.servers_declared_by(&marks.serial).filter(may_be_it);
    declared
        .next()
        .filter(|_| declared.next().is_none() && !labels::is_placeholder(&marks.serial))
}

/// After a firmware update has changed the UUID, or the NIC was replaced.
fn find_by_parts<'a>(fleet: &'a Fleet, marks: &Marks) -> Option<&'a Arc<Server>> {
    marks.disks.first()?;
    // A VM with another UUID was made anew, with whatever its template pins.
    let is_recreated = |server: &Server| server.spec.hardware.r#virtual && marks.uuid.is_some();
    let with_nics = (marks
        .macs
        .iter()
        .flat_map(|mac| fleet.servers_with_mac(*mac)))
    .filter(|server| marks.shares_nics_with(server) && !is_recreated(server));
    // A twin has a derived name, so all Servers are searched if the UUID is known at all.
    let spellings = marks
        .uuid
        .into_iter()
        .flat_map(|uuid| [uuid, uuid.swapped()]);
    let is_known = (spellings.into_iter()).any(|it| fleet.servers.contains_key(&it.to_string()));
    let with_uuid = (fleet.servers.values().take_while(|_| is_known))
        .filter(|server| marks.uuid_agrees_with(server));
    (with_nics.chain(with_uuid)).find(|server| marks.has_parts_of(server))
}

/// Serves where one side has no MAC to compare: a Server declared ahead, or a bare request.
fn find_by_name<'a>(fleet: &'a Fleet, marks: &Marks) -> Option<&'a Arc<Server>> {
    let server = named_by(fleet, marks.uuid?)?;
    let has_no_macs =
        server.macs().next().is_none() || (marks.boot_mac.is_none() && marks.macs.is_empty());
    (has_no_macs && !marks.serial_differs_from(server)).then_some(server)
}

/// The Server that has this UUID as its name, in either byte order.
pub fn named_by(fleet: &Fleet, uuid: Uuid) -> Option<&Arc<Server>> {
    ([uuid, uuid.swapped()].iter()).find_map(|uuid| fleet.servers.get(&uuid.to_string()))
}

/// The name for a machine that is no Server yet, if it has anything to be known by.
pub fn new_name(marks: &Marks, is_taken: impl Fn(&str) -> bool) -> Option<String> {
    let own = marks.uuid.map(|uuid| uuid.to_string());
    own.filter(|name| !is_taken(name))
        .or_else(|| derived_name(marks))
}

/// A version 8 UUID, so that whatever expects a UUID takes it.
fn derived_name(marks: &Marks) -> Option<String> {
    marks.macs.first()?;
    let uuid = marks.uuid.map(|uuid| uuid.min(uuid.swapped()).to_string());
    let seed = format!(
        "{}/{}/{}",
        ironwake_text::list(&marks.macs),
        marks.serial,
        uuid.unwrap_or_default()
    );
    let mut bytes: [u8; 16] = *digest(&SHA256, seed.as_bytes()).as_ref().first_chunk()?;
    bytes[6] = 0x80 | bytes[6] & 0x0f;
    bytes[8] = 0x80 | bytes[8] & 0x3f;
    Some(Uuid(bytes).to_string())
}
