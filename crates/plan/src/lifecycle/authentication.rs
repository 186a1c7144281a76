//! Whether an agent runs on the machine that its Server stands for.
//!
//! `identity.rs` finds the Server by what PXE broadcasts, which anyone can repeat. The machine must
//! then prove its TPM or its pool's secret. One that has neither must know its serial numbers and, on
//! the server's own link, have one of its MACs.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ironwake_api::{
    ACCEPT_HARDWARE_ANNOTATION, Disk, DiskLabel, DiskSet, Hardware, Identity, Mac, Phase, macs_of,
};
use ironwake_wire::{Content, Registration};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::disk_probe;
use crate::proxmox::vm_secret;
use crate::{Host, Mismatch, Peer, Presence, World, digest, labels, peer};

/// Enough to outlast a few replaced disks, and few enough to keep the record small.
const MOST_DISKS: usize = 8;
const SERIAL_BYTES: usize = 8;
const KEY_BYTES: usize = 16;
/// How long a refused machine is remembered after its last request.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(1);

/// What a registration shows beside its inventory.
#[derive(Clone, Debug)]
pub struct Credentials {
    pub peer: Peer,
    pub script: Script,
    tpm: String,
    pub vm_secret: String,
}

/// The boot script that a registration's token came in.
#[derive(Clone, Copy, Debug)]
pub struct Script {
    /// Where it went.
    pub address: IpAddr,
    /// The NIC that it was asked for.
    pub mac: Option<Mac>,
    pub served: Timestamp,
}

impl Script {
    /// The machine has registered since, so whoever fails with its token has overheard that, and is
    /// not the one at its address.
    pub fn is_spent(&self, host: &Host) -> bool {
        (host.record.agent.as_ref()).is_some_and(|boot| boot.booted >= self.served)
    }
}

impl Credentials {
    /// Takes the VM's secret out of the inventory, which many may read.
    pub fn take_from(report: &mut Registration, token: &str, peer: Peer, script: Script) -> Self {
        let key = report.tpm.take().and_then(|it| it.verified_key(token));
        let serial = &mut report.hardware.system.serial_number;
        let vm_secret = vm_secret::digest(serial).inspect(|_| serial.clear());
        Self {
            peer,
            script,
            tpm: (key.map(|key| digest::short(key, KEY_BYTES))).unwrap_or_default(),
            vm_secret: vm_secret.unwrap_or_default(),
        }
    }

    fn identity<'a>(&self, hardware: &Hardware, disks: impl Iterator<Item = &'a Disk>) -> Identity {
        let nic = (self.peer.mac).filter(|mac| macs_of(hardware).any(|own| own == *mac));
        Identity {
            tpm: self.tpm.clone(),
            vm_secret: self.vm_secret.clone(),
            nic: nic.map(|mac| mac.to_string()).unwrap_or_default(),
            ..of_inventory(hardware, disks)
        }
    }
}

/// Why a registration is taken.
#[derive(Clone, Debug, PartialEq)]
pub enum Pass {
    Same,
    /// Nobody has accepted the Server, and its first machine never showed that it has this NIC.
    OwnerOfNic,
    /// An operator has taken the change with this digest.
    Accepted(String),
}

pub fn check(
    world: World,
    host: &Host,
    presence: &Presence,
    report: &Registration,
    credentials: &Credentials,
) -> Result<Pass, Mismatch> {
    let (hardware, peer) = (&report.hardware, credentials.peer);
    let shown = credentials.identity(hardware, hardware.storage.devices.iter());
    let known = known(world, host);
    let mut differences = differences(&known, &shown);
    let is_proven = !(known.tpm.is_empty() && known.vm_secret.is_empty());
    if !is_proven && !is_from_its_link(host, presence, &known, hardware, peer) {
        differences.push("comes from none of the server's MACs");
    }
    if differences.is_empty() {
        return Ok(Pass::Same);
    }
    let is_unvouched = !host.is_accepted() && host.phase() == Phase::Discovered;
    let is_first_at_nic = host.record.identity.is_some() && known.nic != shown.nic;
    if is_unvouched && is_first_at_nic && peer.has_mac_of(host) && known.vm_secret.is_empty() {
        return Ok(Pass::OwnerOfNic);
    }
    let macs = BTreeSet::from_iter(macs_of(hardware).map(|mac| mac.to_string()));
    let digest = digest::short(json!([shown, macs]).to_string(), SERIAL_BYTES);
    if is_asked_for(host, &digest) {
        return Ok(Pass::Accepted(digest));
    }
    let has_os = (report.look.iter()).any(|seen| seen.content != Content::Blank);
    Err(Mismatch {
        at: world.now,
        digest,
        what: format!(
            "the machine at {peer} registers as this server, and {}",
            differences.join(" and ")
        ),
        script_address: credentials.script.address,
        boots_from_disk: match host.phase() {
            Phase::Provisioned | Phase::Held => true,
            Phase::Discovered => has_os && !host.is_accepted(),
            _ => host.record.awaits_evidence(),
        },
    })
}

/// Before our agent has registered, a Server is known by its inventory and by its pool.
fn known(world: World, host: &Host) -> Identity {
    let server = &host.server;
    let unrecorded = || Identity {
        vm_secret: vm_secret::expected(world.fleet, server.uuid()).unwrap_or_default(),
        ..of_inventory(&server.spec.hardware, own_disks(host))
    };
    (host.record.identity.as_deref().cloned()).unwrap_or_else(unrecorded)
}

/// Each continues "the machine". A proof is enough, since the parts around a TPM may be replaced.
fn differences(known: &Identity, shown: &Identity) -> Vec<&'static str> {
    let differs = |known: &String, shown: &String| !known.is_empty() && known != shown;
    let labels = BTreeSet::from_iter(shown.disks.iter().flatten());
    let kept = (known.disks.iter()).filter(|disk| disk.iter().any(|it| labels.contains(it)));
    let proofs = [
        (
            differs(&known.vm_secret, &shown.vm_secret),
            "lacks the VM's secret",
        ),
        (
            differs(&known.tpm, &shown.tpm),
            match shown.tpm.is_empty() {
                true => "has no TPM that answers",
                false => "has another TPM, or one that was reset",
            },
        ),
    ];
    let has_proof = !(known.tpm.is_empty() && known.vm_secret.is_empty());
    if has_proof && proofs.iter().all(|(differs, _)| !differs) {
        return Vec::new();
    }
    let serials = [
        (
            differs(&known.system_serial, &shown.system_serial),
            "has another serial number",
        ),
        (
            differs(&known.board_serial, &shown.board_serial),
            "has another board",
        ),
        (
            2 * kept.count() < known.disks.len(),
            "lacks most of the server's disks",
        ),
    ];
    (proofs.into_iter().chain(serials))
        .filter_map(|(differs, what)| differs.then_some(what))
        .collect()
}

fn is_from_its_link(
    host: &Host,
    presence: &Presence,
    known: &Identity,
    reported: &Hardware,
    peer: Peer,
) -> bool {
    let (record, server) = (&host.record, &host.server);
    if peer.has_mac_of(host) {
        return true;
    }
    // An inventory that was dropped leaves the MAC in the record.
    if record.identity.is_some() {
        return !known.is_on_link() || peer.mac == Mac::parse(&known.nic);
    }
    if server.macs().next().is_none() {
        return (peer.mac.zip(presence.first_nic)).is_none_or(|(mac, first)| mac == first);
    }
    // Nothing records whether it is behind NAT, where the MAC is a router's.
    let was_direct =
        (record.address).is_some_and(|it| peer::has_address(&server.spec.hardware, it));
    // As a Server is that this very registration has made, whose disks may have no serial numbers.
    let is_its_inventory = *server.spec.hardware == *reported;
    let may_be_nat = !was_direct
        && !peer::has_address(reported, peer.address)
        && (record.address == Some(peer.address) || !known.disks.is_empty() || is_its_inventory);
    peer.mac.is_none() || may_be_nat
}

/// Records what a registration has shown, once its inventory is in.
pub(super) fn learn(host: &mut Host, credentials: &Credentials, pass: Pass) {
    if matches!(pass, Pass::Accepted(_)) {
        host.drop_hardware_acceptance();
        disk_probe::take_change(host);
    }
    let mut identity = credentials.identity(&host.server.spec.hardware, own_disks(host));
    identity.disks.truncate(MOST_DISKS);
    if let Some(known) = host
        .record
        .identity
        .take()
        .filter(|_| pass != Pass::OwnerOfNic)
    {
        // A machine that has come by two ways would otherwise be refused at every other boot.
        if !known.is_on_link() {
            identity.nic.clear();
        }
        identity.accepted_change = known.accepted_change;
    }
    if let Pass::Accepted(digest) = pass {
        identity.accepted_change = digest;
    }
    host.record.identity = Some(identity.into());
}

/// Not the volumes that come and go while it is a node.
fn own_disks(host: &Host) -> impl Iterator<Item = &Disk> {
    let disks = host.server.disks();
    let late = DiskSet::lookalikes(&host.record.safeguards.late, disks);
    disks.iter().filter(move |disk| !late.contains(disk))
}

fn of_inventory<'a>(hardware: &Hardware, disks: impl Iterator<Item = &'a Disk>) -> Identity {
    let of_serial = |text: &str| match labels::is_telling_serial(text) {
        true => digest::short(text.trim().to_lowercase(), SERIAL_BYTES),
        false => String::new(),
    };
    let of_disk = |disk| DiskLabel::texts(disk).map(|text| digest::short(text, SERIAL_BYTES));
    let fixed = disks.filter(|disk| disk.skip_reason().is_none());
    let mut disks = BTreeSet::from_iter(fixed.map(|disk| Vec::from_iter(of_disk(disk))));
    disks.remove(&Vec::new());
    Identity {
        system_serial: of_serial(&hardware.system.serial_number),
        board_serial: of_serial(&hardware.board.serial_number),
        disks: disks.into_iter().collect(),
        ..Identity::default()
    }
}

pub(super) fn is_asked_for(host: &Host, digest: &str) -> bool {
    let asked = host.server.metadata.annotation(ACCEPT_HARDWARE_ANNOTATION);
    asked.is_some_and(|asked| asked.trim() == digest)
}

/// The machine that was lately refused, unless an operator has taken it since.
pub fn refused<'a>(world: World, host: &Host, presence: &'a Presence) -> Option<&'a Mismatch> {
    let mismatch = presence.mismatch.as_deref()?;
    let identity = host.record.identity.as_ref();
    let is_taken = is_asked_for(host, &mismatch.digest)
        || identity.is_some_and(|it| it.accepted_change == mismatch.digest);
    (!is_taken && !world.has_passed(REMEMBERED, mismatch.at)).then_some(mismatch)
}
