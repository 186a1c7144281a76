//! Another host that knows all that a machine has broadcast.

use ironwake_api::{Mac, RECORD_ANNOTATION, Record};
use serde_json::Value;

use super::delivery::at_the_fetch_of;
use super::*;
use crate::simulation::machine::{Kexec, new_tpm};

/// Machine 2 is on the server's link, and machine 1 behind a router.
const VICTIMS: [u8; 2] = [1, 2];
const IMPOSTOR: u8 = 66;

fn victim(number: u8) -> Machine {
    let mut machine = Machine::new(number);
    (machine.serial, machine.has_bmc) = (format!("CZ{number}8R4"), true);
    machine
}

/// It has its own address, disks and serial number, and on the link its own MAC.
fn impostor_of(victim: &Machine) -> Machine {
    let mut impostor = Machine::new(IMPOSTOR);
    impostor.sender_mac = Some(impostor.macs[0].clone());
    (impostor.uuid, impostor.name) = (victim.uuid.clone(), victim.name.clone());
    (impostor.macs, impostor.has_bmc) = (victim.macs.clone(), true);
    impostor
}

/// It differs in its address and its TPM alone.
fn clone_of(victim: &Machine) -> Machine {
    let mut clone = impostor_of(victim);
    (clone.disks, clone.serial) = (victim.disks.clone(), victim.serial.clone());
    clone.sender_mac = victim.peer().mac.map(|mac| mac.to_string());
    clone
}

impl Sim {
    /// All of a Server but its status.
    async fn stored(&self, number: u8) -> Value {
        let server = self.server(number).await;
        json!([
            server.spec,
            server.metadata.annotations,
            server.metadata.labels
        ])
    }

    /// The impostor netboots, and then repeats every request that could have been overheard.
    async fn assert_gets_nothing(&self, mut impostor: Machine, number: u8) {
        let (before, victim) = (self.stored(number).await, self.machine(number));
        let overheard = (victim.history.iter().map(|(runs, _)| runs))
            .filter(|runs| matches!(runs, Runs::Registering(_)));
        for start in [Runs::Firmware].iter().chain(overheard) {
            impostor.runs = start.clone();
            for _ in 0..4 {
                impostor.step(self.service()).await;
                assert!(!matches!(
                    impostor.runs,
                    Runs::Agent(..) | Runs::Installer(_)
                ));
            }
        }
        let token = victim
            .script
            .split_once("token=")
            .map_or("", |(_, rest)| rest);
        let token = token.split(' ').next().unwrap();
        for url in ["", &format!("token={token}")] {
            assert!(impostor.fetch(self.service(), url).await.is_err());
        }
        assert_eq!(impostor.bmc_password, None);
        assert_eq!(self.stored(number).await, before);
    }

    /// As a release before identities left it.
    async fn forget_identity(&self, number: u8) {
        let mut record = Record::stored(&self.server(number).await).unwrap();
        record.identity = None;
        let annotations = json!({RECORD_ANNOTATION: record.into_annotation()});
        self.patch(
            &self.key(number),
            json!({"metadata": {"annotations": annotations}}),
        )
        .await;
    }

    /// Tries the impostor before each step of the machine, from its acceptance until it is a node.
    async fn install_beside(machine: Machine, impostor: Machine) -> Self {
        let (mut sim, number) = (Self::new(Policy::default()).await, machine.number);
        sim.plug_in(machine).await;
        sim.accept(number).await;
        sim.scale(1).await;
        sim.reboot(number);
        for _ in 0..25 {
            sim.assert_gets_nothing(impostor.clone(), number).await;
            sim.step().await;
        }
        assert_eq!(sim.phase(number).await, Phase::Provisioned);
        assert_eq!(
            sim.condition(number, "HardwareChanged").await.reason,
            "IdentityMismatch"
        );
        sim
    }
}

#[tokio::test]
async fn an_impostor_gets_nothing_at_any_step_of_either_way() {
    for number in VICTIMS {
        for kexec in [Kexec::Works, Kexec::IsRefused] {
            let mut machine = victim(number);
            machine.kexec = kexec;
            let impostor = impostor_of(&machine);
            Sim::install_beside(machine, impostor).await;
        }
    }
}

#[tokio::test]
async fn a_replayed_token_does_not_keep_a_node_from_the_probe_of_its_disk() {
    let sim = Sim::install_beside(victim(1), impostor_of(&victim(1))).await;
    sim.assert_gets_nothing(impostor_of(&victim(1)), 1).await;
    let view = sim.service().cache.view();
    let host = ironwake_plan::Host::named(view.world(), &sim.machine(1).name).unwrap();
    let presence = sim.service().cache.presence(&host);
    assert!(presence.mismatch.is_some());
    assert!(!ironwake_plan::boot::is_refused(
        view.world(),
        &host,
        &presence,
        victim(1).peer()
    ));
}

#[tokio::test]
async fn on_the_link_every_serial_is_not_enough_and_with_a_tpm_nor_is_the_mac() {
    let mut knows_serials = clone_of(&victim(2));
    knows_serials.sender_mac = impostor_of(&victim(2)).sender_mac;
    Sim::install_beside(victim(2), knows_serials).await;

    for tpm in [None, new_tpm()] {
        let (mut machine, mut clone) = (victim(2), clone_of(&victim(2)));
        (machine.tpm, clone.tpm) = (new_tpm(), tpm);
        let sim = Sim::install_beside(machine, clone.clone()).await;
        // Neither a manifest nor a copy of the Server drops what it is known by.
        sim.replace(&sim.key(2), &json!({"spec": {"accepted": true}}))
            .await;
        sim.assert_gets_nothing(clone, 2).await;
    }
}

#[tokio::test]
async fn a_stranger_that_repeats_the_request_of_an_embedded_talos_starts_no_install() {
    let (sim, url) = at_the_fetch_of(victim(2), Policy::default(), &[]).await;
    let before = sim.stored(2).await;
    assert!(
        impostor_of(&victim(2))
            .fetch(sim.service(), &url)
            .await
            .is_err()
    );
    assert_eq!(sim.stored(2).await, before);
}

#[tokio::test]
async fn a_server_with_no_identity_learns_it_only_from_the_machine_in_its_inventory() {
    for number in VICTIMS {
        let mut sim = Sim::new(Policy::default()).await;
        sim.add_available(victim(number)).await;
        sim.forget_identity(number).await;
        sim.assert_gets_nothing(impostor_of(&victim(number)), number)
            .await;
        sim.with_machine(number, |machine| machine.tpm = new_tpm());
        sim.reboot(number);
        sim.run(4).await;
        assert!(!sim.server(number).await.status.tpm_key.is_empty());
        sim.assert_gets_nothing(clone_of(&victim(number)), number)
            .await;
    }
}

#[tokio::test]
async fn behind_nat_on_the_servers_link_the_serials_count() {
    let mut machine = victim(2);
    machine.sender_mac = Some("02:00:00:00:00:fe".into());
    let mut impostor = impostor_of(&machine);
    impostor.sender_mac = machine.sender_mac.clone();
    let mut sim = Sim::install_beside(machine, impostor).await;
    sim.forget_identity(2).await;
    sim.ask(2, Action::Reprovision).await;
    sim.run(40).await;
    let status = sim.server(2).await.status;
    assert_eq!(status.phase, Some(Phase::Provisioned), "{status:#?}");
}

#[tokio::test]
async fn a_new_machine_with_no_serial_numbers_registers_through_nat() {
    let (mut sim, mut machine) = (Sim::new(Policy::default()).await, Machine::new(2));
    machine.sender_mac = Some("02:00:00:00:00:fe".into());
    for (disk, _) in &mut machine.disks {
        (disk.serial_number, disk.wwid) = Default::default();
    }
    machine.runs = Runs::Firmware;
    sim.rack.machines().push(machine);
    sim.run(5).await;
    let record = Record::stored(&sim.server(2).await).unwrap();
    assert!(record.identity.is_some());
}

#[tokio::test]
async fn a_server_that_is_declared_by_its_uuid_is_the_nic_that_first_broadcast_it() {
    let mut sim = Sim::new(Policy::default()).await;
    let machine = victim(2);
    sim.rack.machines().push(machine.clone());
    sim.create(&sim.key(2), json!({"spec": {"accepted": true}}))
        .await;
    sim.run(2).await;
    let uid = sim.server(2).await.metadata.uid;
    (sim.service().cache).with_presence_of(&uid, |it| it.first_nic = Mac::parse(&machine.macs[0]));
    sim.assert_gets_nothing(impostor_of(&machine), 2).await;
    sim.reboot(2);
    sim.run(12).await;
    assert_eq!(sim.phase(2).await, Phase::Available);
}

#[tokio::test]
async fn an_impostor_that_registers_first_gives_way_to_the_owner_of_the_mac() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(impostor_of(&victim(2))).await;
    sim.plug_in(victim(2)).await;
    sim.accept(2).await;
    sim.scale(1).await;
    sim.run(30).await;
    let impostor = sim.machine(IMPOSTOR);
    assert!(sim.machine(2).is_node());
    assert!(impostor.config.is_empty() && impostor.bmc_password.is_none());
}
