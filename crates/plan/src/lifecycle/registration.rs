//! What follows from an agent's registration: a new inventory, and the look at each disk.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ironwake_api::{
    AgentBoot, BmcSetUp, Disk, DiskId, DiskSet, Evidence, Giver, Hold, Holder, Install,
    InstallFailure, Order, State,
};
use ironwake_wire::{Content, Registration, Sighting};
use jiff::Timestamp;

use super::Transition;
use super::authentication::{self, Credentials, Pass};
use super::host::SessionOver;
use super::install::{self, Found};
use super::{disk_probe, hand_over, order, sync};
use crate::{Host, Presence, World, wipe};

/// Installs that may leave no Talos before the server is `Failed`.
pub const INSTALL_ATTEMPTS: u32 = 3;

/// Refuses a boot token that was made for an earlier Server of the same name. `uid` is of the
/// Server that the boot script was for, if there was one.
pub fn check_token(host: &Host, uid: Option<&str>, booted: Timestamp) -> Result<(), SessionOver> {
    let (record, meta) = (&host.record, &host.server.metadata);
    let is_new = matches!(record.state, State::Discovered { .. });
    let is_for_it = uid == Some(&meta.uid)
        || meta
            .creation_timestamp
            .is_some_and(|created| created < booted)
        || record
            .agent
            .as_ref()
            .map_or(is_new, |boot| boot.booted == booted);
    is_for_it.then_some(()).ok_or(SessionOver)
}

/// An agent's report, from a machine that has passed [`authentication::check`].
pub struct Arrival<'a> {
    /// It names the boot.
    pub booted: Timestamp,
    pub report: &'a Registration,
    pub credentials: &'a Credentials,
    pub pass: Pass,
}

/// A repeat changes nothing, and an earlier boot is refused.
pub fn register(
    world: World,
    host: &mut Host,
    presence: &Presence,
    arrival: Arrival,
) -> Result<(), SessionOver> {
    let Arrival {
        booted,
        report,
        credentials,
        pass,
    } = arrival;
    match &host.record.agent {
        Some(known) if known.booted == booted && known.left.is_none() && pass == Pass::Same => {
            return Ok(());
        }
        Some(known) if known.booted >= booted => return Err(SessionOver),
        _ => {}
    }
    let is_compared = host.record.agent.is_some() && wipe::is_inventory_current(host);
    let before = host.server.clone();
    host.set_inventory(report.hardware.clone(), &report.hostname);
    note_late_disks(host);
    let look = Look::of(report, is_clean_by_sidero(host));
    let ids = |content| Vec::from_iter(look.with(content).map(DiskId::of));
    let (talos, data) = (ids(Content::Talos), ids(Content::Other));
    if before.disks().is_empty() {
        keep_unseen_data(host, &data);
    }
    let earlier = host.record.agent.replace(AgentBoot {
        booted,
        left: None,
        hand_over: None,
        addresses: BTreeSet::from([credentials.script.address, credentials.peer.address])
            .into_iter()
            .collect(),
        has_os: !(talos.is_empty() && data.is_empty()),
        talos,
        data,
        unreadable: (look
            .with(Content::Unreadable)
            .map(|it| it.device_name.clone()))
        .collect(),
        tables: Some(look.by_device(|seen| &seen.table)),
        stamps: look.by_device(|seen| &seen.stamp),
        inventory: wipe::digest(host.server.disks()),
        bmc: report.has_bmc.then_some(BmcSetUp::Possible),
    });
    // The new inventory may bring disks under a rule that protects them.
    sync::record(world, host);
    if let Some(earlier) = &earlier {
        void_requests(host, before.disks(), earlier);
        hand_over::note_return(host, presence, earlier);
    }
    match order::objection(world, host, earlier.as_ref()).or_else(|| other_install(host)) {
        Some(held @ State::Held(Hold::OrderUnverified)) => {
            host.enter(Transition::OrderLapses, held)
        }
        Some(held) => host.enter(Transition::DiskInUse, held),
        None => judge(world, host, &look),
    }
    // Before an install, the record has the stamp that it is to get.
    if !matches!(host.record.state, State::Provisioning(_)) {
        install::learn(host);
    }
    if is_compared {
        disk_probe::note_change(host, before.disks());
    }
    authentication::learn(host, credentials, pass);
    host.record.address = Some(credentials.peer.address);
    host.record.boot_mac = (credentials.script.mac.map(|mac| mac.to_string())).unwrap_or_default();
    Ok(())
}

/// No wipe of ours has made it clean. Sidero's quick one leaves the end of a disk as it was.
fn is_clean_by_sidero(host: &Host) -> bool {
    host.record.wipes == 0
        && matches!(
            host.record.state,
            State::Available { .. } | State::Provisioning(_)
        )
}

struct Look<'a> {
    disks: &'a [Disk],
    seen: HashMap<&'a str, &'a Sighting>,
    overlooks_traces: bool,
}

impl<'a> Look<'a> {
    fn of(report: &'a Registration, overlooks_traces: bool) -> Self {
        Self {
            overlooks_traces,
            disks: &report.hardware.storage.devices,
            seen: (report.look.iter().map(|it| (&*it.device_name, it))).collect(),
        }
    }

    fn at(&self, disk: &Disk) -> Content {
        match self.seen.get(&*disk.device_name) {
            Some(seen) if seen.has_blank_start && self.overlooks_traces => Content::Blank,
            Some(seen) => seen.content,
            None => Content::Unreadable,
        }
    }

    fn with(&self, content: Content) -> impl Iterator<Item = &Disk> {
        (self.disks.iter()).filter(move |disk| self.at(disk) == content)
    }

    fn by_device(&self, read: fn(&Sighting) -> &String) -> BTreeMap<String, String> {
        let entry = |disk: &Disk| {
            let text = Some(read(self.seen.get(&*disk.device_name)?)).filter(|it| !it.is_empty());
            Some((disk.device_name.clone(), text?.clone()))
        };
        self.disks.iter().filter_map(entry).collect()
    }
}

fn note_late_disks(host: &mut Host) {
    let (record, disks) = (&mut host.record, host.server.disks());
    if record.allocated_disks.is_empty() {
        return;
    }
    let known = DiskSet::lookalikes(&record.allocated_disks, disks);
    let late = (disks.iter()).filter(|disk| !known.contains(disk) && disk.skip_reason().is_none());
    wipe::add_disks(
        &mut record.safeguards.late,
        late.map(DiskId::of).collect(),
        disks,
    );
}

/// With no inventory, the data of a set's node cannot be told from that of a disk which came later,
/// and nobody has confirmed a wipe of whatever is found.
fn keep_unseen_data(host: &mut Host, data: &[DiskId]) {
    let is_for_a_set = match &host.record.state {
        State::Wiping(order) => order.given_by == Giver::Set,
        _ => matches!(host.holder(), Some(Holder::Replica(_))),
    };
    if is_for_a_set {
        let (late, disks) = (&mut host.record.safeguards.late, host.server.disks());
        wipe::add_disks(late, data.to_vec(), disks);
    }
}

/// A request names a cycle, and so the disks that its author could see. A node's late disks are
/// safeguarded, and its content is expected to change.
fn void_requests(host: &mut Host, before: &[Disk], earlier: &AgentBoot) {
    if !host.record.allocated_disks.is_empty() {
        return;
    }
    let (before, disks) = (
        Vec::from_iter(before.iter().map(DiskId::of)),
        host.server.disks(),
    );
    let (known, changed) = (
        DiskSet::named(&before, disks),
        order::changed_disks(host, earlier),
    );
    let is_news = |disk: &Disk| !known.contains(disk) || changed.contains(disk);
    if (disks.iter()).any(|disk| disk.skip_reason().is_none() && is_news(disk)) {
        let refusal = (host.pending_action()).map(|action| {
            format!("{action} was refused: the disks have changed since it was asked for")
        });
        host.advance_cycle(refusal.unwrap_or_default());
    }
}

/// A node that runs another install than the record's is not its claim's to release.
fn other_install(host: &Host) -> Option<State> {
    let is_node = match &host.record.state {
        State::Provisioning(install) => install.may_have_talos(),
        State::Provisioned { .. } | State::Failed(_) | State::Held(Hold::Vanished { .. }) => true,
        _ => false,
    };
    match install::recognise(host) {
        Found::Other(disk) if is_node => Some(State::Held(Hold::OtherInstall {
            device: disk.device_name.clone(),
        })),
        _ => None,
    }
}

fn judge(world: World, host: &mut Host, look: &Look) {
    let has_os = host.record.agent.as_ref().is_some_and(|boot| boot.has_os);
    match host.record.state.clone() {
        State::Discovered { waits_until } => {
            let end = waits_until.unwrap_or(world.after(world.policy.discovery_wait));
            if let State::Discovered { waits_until } = &mut host.record.state {
                *waits_until = has_os.then_some(end);
            }
        }
        State::Wiping(given)
            if given.taken && has_os && order::has_expired(world, host, &given) =>
        {
            host.enter(Transition::OrderLapses, State::Held(Hold::OrderExpired));
        }
        // An order is used once. What is left to do after an interruption is guarded by the look.
        State::Wiping(order) if order.taken => host.enter(
            Transition::WipeResumes,
            State::Wiping(Order {
                expires: world.after(world.policy.order_lifetime),
                failure: order.failure,
                spares_data_disks: order.spares_data_disks,
                ..Order::default()
            }),
        ),
        State::Available { needs_inventory } => match disk_probe::hold_if_used(world, host) {
            Some(held) => host.enter(Transition::DiskInUse, held),
            None if needs_inventory => host.enter(
                Transition::Inventory,
                State::Available {
                    needs_inventory: false,
                },
            ),
            None => {}
        },
        State::Provisioning(install) if install.began().is_some() => {
            if !confirm(host) {
                judge_failed_install(host, look, install);
            }
        }
        State::Provisioning(install) if install.follows_report || install.is_stuck => {
            if !confirm(host) {
                host.enter(
                    Transition::InstallResumes,
                    State::Provisioning(Install::default()),
                );
            }
        }
        // Started with no token, it may have had a config that did not come from here.
        State::Provisioning(install) if install.script_address.is_some() => drop(confirm(host)),
        State::Provisioning(_) => {
            // The record may be older than this install, which must go on running.
            if let Some(disk) = talos_on_clean_disk(host) {
                host.enter(Transition::DiskInUse, order::held_for_talos(disk));
            }
        }
        State::Provisioned { evidence } => {
            if confirm(host) {
                return;
            }
            if is_install_disk_blank(host, look) {
                host.enter(
                    Transition::InstallFails,
                    State::Failed(InstallFailure::TalosGone),
                );
            } else if evidence == Evidence::Unconfirmed {
                host.record.reported.is_disk_unseen = true;
            }
        }
        State::Failed(_) => drop(confirm(host)),
        State::Wiping(_) | State::Held(_) => {}
    }
}

pub(super) fn assume_installed(host: &mut Host) {
    host.enter(
        Transition::Adopt,
        State::Provisioned {
            evidence: Evidence::Assumed,
        },
    );
}

/// Device names move, so Talos on any disk that was clean at allocation is this install.
fn confirm(host: &mut Host) -> bool {
    let disks = host.server.disks();
    let recorded = host
        .record
        .install_disk
        .as_ref()
        .and_then(|id| id.find(disks));
    let found = (recorded.filter(|disk| wipe::with_talos(host).contains(disk)))
        .or_else(|| talos_on_clean_disk(host));
    let Some(found) = found.map(DiskId::of) else {
        return false;
    };
    host.record.install_disk = Some(found);
    let confirmed = State::Provisioned {
        evidence: Evidence::Confirmed,
    };
    if host.record.state != confirmed {
        host.enter(Transition::Evidence, confirmed);
    }
    true
}

fn talos_on_clean_disk(host: &Host) -> Option<&Disk> {
    let safeguarded = wipe::safeguarded(host);
    (wipe::with_talos(host).iter())
        .find(|disk| disk.skip_reason().is_none() && !safeguarded.contains(disk))
}

fn judge_failed_install(host: &mut Host, look: &Look, install: Install) {
    let disks = host.server.disks();
    let can_tell = match &host.record.install_disk {
        Some(id) => (id.find(disks)).is_some_and(|disk| look.at(disk) != Content::Unreadable),
        None => !disks.is_empty(),
    };
    let failed_attempts = install.failed_attempts.saturating_add(1);
    if !can_tell {
        host.record.reported.is_disk_unseen = true;
        host.enter(
            Transition::InstallResumes,
            State::Provisioned {
                evidence: Evidence::Unconfirmed,
            },
        );
    } else if failed_attempts >= INSTALL_ATTEMPTS {
        host.enter(
            Transition::InstallFails,
            State::Failed(InstallFailure::NeverInstalled {
                fingerprint: install.fingerprint,
            }),
        );
    } else {
        host.enter(
            Transition::InstallResumes,
            State::Provisioning(Install {
                failed_attempts,
                ..Install::default()
            }),
        );
    }
}

/// A disk that is gone counts, if a blank one is there in its place.
fn is_install_disk_blank(host: &Host, look: &Look) -> bool {
    let recorded = host.record.install_disk.as_ref();
    match recorded.and_then(|id| id.find(host.server.disks())) {
        Some(disk) => look.at(disk) == Content::Blank,
        None => {
            let mut unknown = look
                .with(Content::Unreadable)
                .chain(look.with(Content::Talos));
            unknown.next().is_none() && look.with(Content::Blank).next().is_some()
        }
    }
}
