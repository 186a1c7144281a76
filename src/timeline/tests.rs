//! Folding, correlation and bounds.

use std::net::IpAddr;

use ironwake_api::{Mac, Server};
use ironwake_fleet::Fleet;
use ironwake_plan::history::Step::{self, *};
use ironwake_wire::Interface;

use super::event_log::{Caller, EventLog, MOST_STRANGERS, Sighting};
use super::machine_log::{MachineLog, Micros, SECOND, STEPS_KEPT, Texts};

const START: Micros = 1_800_000_000 * SECOND;
const HERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 7));

fn mac(number: usize) -> Mac {
    let [.., a, b, c] = number.to_be_bytes();
    Mac([0x52, 0x54, 0, a, b, c])
}

fn fleet_with(name: &str, macs: &[Mac]) -> Fleet {
    let mut server = Server::default();
    server.metadata.name = name.to_owned();
    let nic = |mac: &Mac| Interface {
        mac: mac.to_string(),
        ..Interface::default()
    };
    let mut hardware = ironwake_api::Hardware::default();
    hardware.network.interfaces = macs.iter().map(nic).collect();
    server.spec.hardware = hardware.into();
    let mut fleet = Fleet::default();
    fleet.put_server(server);
    fleet
}

/// The steps come this many seconds apart.
fn folded(steps: &[(Step, &str)], gap: i64) -> Vec<String> {
    let (mut machine_log, mut texts) = (MachineLog::default(), Texts::default());
    for (number, (step, detail)) in (0..).zip(steps) {
        machine_log.note(&mut texts, START + number * gap * SECOND, *step, detail);
    }
    machine_log
        .entries()
        .map(|entry| entry.to_string())
        .collect()
}

fn told(event_log: &EventLog, caller: Caller) -> Vec<String> {
    let machine_logs = event_log
        .callers
        .get(&caller)
        .map(|page| &page.track.machine_log);
    let entries = machine_logs.into_iter().flat_map(MachineLog::entries);
    entries.map(|entry| entry.to_string()).collect()
}

#[test]
fn repeats_and_loops_fold_and_a_later_try_does_not() {
    let offer = (Offered, "snp.efi");
    assert_eq!(folded(&[offer; 4], 8), ["DHCP offered snp.efi (4 times)"]);
    assert_eq!(folded(&[offer; 2], 3600), ["DHCP offered snp.efi"; 2]);
    let boot = [
        offer,
        offer,
        (LoaderAsked, "snp.efi"),
        (LoaderSent, "snp.efi"),
    ];
    assert_eq!(
        folded(&boot.repeat(100), 8),
        [
            "DHCP offered snp.efi (200 times)",
            "sent snp.efi (100 times)"
        ]
    );
    assert_eq!(
        folded(&[(WaitScript, "1%"), (WaitScript, "9%")], 5),
        ["script: wait, since 9% (2 times)"]
    );
}

#[test]
fn a_machines_log_keeps_its_latest_steps_and_one_name_that_the_client_chose() {
    let names = Vec::from_iter((0..1000).map(|number| format!("{number}\n")));
    let kept = folded(
        &Vec::from_iter(names.iter().map(|name| (KernelSent, &**name))),
        1,
    );
    assert_eq!(
        (kept.len(), &*kept[STEPS_KEPT - 1]),
        (STEPS_KEPT, "sent 999 ")
    );

    let mut event_log = EventLog::default();
    event_log.note(Caller::Nic(mac(1)), START, Offered, "snp.efi");
    for name in &names {
        event_log.note(Caller::Nic(mac(1)), START, LoaderMissing, name);
    }
    assert_eq!(
        told(&event_log, Caller::Nic(mac(1))),
        ["DHCP offered snp.efi", "asked for 999 , which is not here"]
    );
    assert!(event_log.texts.len() < 100);
}

#[test]
fn a_file_goes_to_the_nic_that_has_the_lease_and_not_for_ever() {
    let mut event_log = EventLog::default();
    event_log.place(mac(1), HERE, START, Sighting::Lease);
    event_log.note_at(HERE, START + SECOND, LoaderSent, "first");
    event_log.place(mac(2), HERE, START + 2 * SECOND, Sighting::Lease);
    event_log.note_at(HERE, START + 3 * SECOND, LoaderSent, "second");
    event_log.note_at(HERE, START + 3600 * SECOND, KernelSent, "late");
    assert_eq!(told(&event_log, Caller::Nic(mac(1))), ["sent first"]);
    assert_eq!(told(&event_log, Caller::Nic(mac(2))), ["sent second"]);
    assert_eq!(event_log.callers.len(), 2);
}

#[test]
fn files_sent_before_the_mac_is_known_follow_it_once_it_is() {
    let mut event_log = EventLog::default();
    event_log.note_at(HERE, START, LoaderSent, "snp.efi");
    assert_eq!(told(&event_log, Caller::Address(HERE)), ["sent snp.efi"]);
    event_log.place(mac(1), HERE, START + SECOND, Sighting::Request);
    assert_eq!(told(&event_log, Caller::Nic(mac(1))), ["sent snp.efi"]);
    assert!(told(&event_log, Caller::Address(HERE)).is_empty());
}

#[test]
fn a_file_that_goes_to_a_shared_address_is_nobodys() {
    let mut event_log = EventLog::default();
    for number in [1, 2, 2] {
        event_log.place(mac(number), HERE, START, Sighting::Request);
    }
    event_log.note_at(HERE, START + SECOND, KernelAborted, "vmlinuz");
    event_log.note_at(HERE, START + SECOND, LoaderSent, "snp.efi");
    assert!(
        event_log
            .callers
            .keys()
            .all(|caller| told(&event_log, *caller).is_empty())
    );
}

#[test]
fn a_flood_of_strangers_is_bounded_and_pushes_out_no_server() {
    let mut fleet = fleet_with("listed", &[mac(1)]);
    fleet.put_server(
        fleet_with("declared", &[])
            .servers
            .get("declared")
            .unwrap()
            .as_ref()
            .clone(),
    );
    let mut event_log = EventLog::default();
    for number in 1..=3 * MOST_STRANGERS {
        event_log.note(Caller::Nic(mac(number)), START, Offered, "snp.efi");
        let address = std::net::Ipv4Addr::from(number as u32).into();
        event_log.place(mac(number), address, START, Sighting::Lease);
        if number == 2 {
            event_log.link(mac(2), "declared");
        }
        event_log.make_room(&fleet);
    }
    assert_eq!(event_log.callers.len(), MOST_STRANGERS + 2);
    assert_eq!(event_log.addresses(), MOST_STRANGERS + 2);
    assert!(told(&event_log, Caller::Nic(mac(3))).is_empty());
    assert_eq!(
        told(&event_log, Caller::Nic(mac(3 * MOST_STRANGERS))).len(),
        1
    );

    // Strangers are forgotten after a day, and a Server's steps once it is deleted too.
    let later = START + 25 * 3600 * SECOND;
    event_log.sweep(&fleet, later);
    assert_eq!(event_log.callers.len(), 2);
    for name in ["listed", "declared"] {
        assert_eq!(
            event_log
                .of_server(fleet.servers.get(name).unwrap())
                .0
                .len(),
            1,
            "{name}"
        );
    }
    event_log.sweep(&Fleet::default(), later);
    assert!(
        event_log.callers.is_empty() && event_log.servers.is_empty() && event_log.addresses() == 0
    );
}

#[test]
fn many_macs_that_name_one_declared_server_are_bounded_too() {
    let (fleet, mut event_log) = (fleet_with("declared", &[]), EventLog::default());
    for number in 1..=2 * MOST_STRANGERS {
        event_log.note(Caller::Nic(mac(number)), START, AgentScript, "");
        event_log.link(mac(number), "declared");
        event_log.make_room(&fleet);
    }
    assert_eq!(event_log.callers.len(), MOST_STRANGERS);
}
