//! Random operators, machines and faults, against what must never happen.
//!
//! `IRONWAKE_MODEL_SEEDS=FIRST..END` runs other seeds than the usual ones.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{Action, Key, Kind, Phase, Record, Server, ServerBinding, ServerSet, State};
use ironwake_plan::Policy;
use ironwake_wire::{Activity, Content};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::Sim;
use super::machine::{Deed, Kexec, Machine, Runs, Talos, new_tpm};
use super::operator::set_key;
use crate::cache::View;

const MACHINES: u8 = 4;
/// Nothing shows its installs but its next netboot.
const SILENT: u8 = 4;
const MOVES: usize = 120;

struct Model {
    sim: Sim,
    random: TestRng,
    /// Machines whose Talos an operator has given up, and that have not been wiped since.
    consent: BTreeSet<u8>,
    /// How many members the set has been told to give up since it was last at rest.
    leaving: u32,
    backups: Vec<(Key, Value)>,
    /// Bindings that an operator made, by UID. They may repeat an index.
    restored: BTreeSet<String>,
    log: Vec<String>,
    nodes_wiped: usize,
}

pub fn seeds(usual: &str) -> std::ops::Range<u64> {
    let range = std::env::var("IRONWAKE_MODEL_SEEDS").unwrap_or(usual.into());
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[tokio::test]
async fn no_sequence_of_events_wipes_without_an_order_or_allocates_twice() {
    let mut nodes_wiped = 0;
    for seed in seeds("0..10") {
        let mut model = Model::new(seed).await;
        for _ in 0..MOVES {
            model.make_move().await;
        }
        model.recover().await;
        nodes_wiped += model.nodes_wiped;
    }
    assert!(nodes_wiped > 0, "no run got as far as a release");
}

impl Model {
    async fn new(seed: u64) -> Self {
        let mut sim = Sim::new(Policy::default()).await;
        sim.create_class("data", json!({"wipe": {"protect": [{"serial": "DATA*"}]}}))
            .await;
        for number in 1..=MACHINES {
            let mut machine = Machine::new(number);
            machine.talos = match number {
                2 => Talos::KexecsAndReports,
                SILENT => Talos::Kexecs,
                _ => Talos::Reboots,
            };
            match number {
                1 => machine.kexec = Kexec::Hangs,
                2 => machine.tpm = new_tpm(),
                3 => machine.kexec = Kexec::IsRefused,
                _ => {}
            }
            sim.add_available(machine).await;
        }
        sim.edit(MACHINES, json!({"bmc": null})).await;
        sim.scale(3).await;
        Self {
            sim,
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)),
            consent: BTreeSet::new(),
            leaving: 0,
            backups: Vec::new(),
            restored: BTreeSet::new(),
            log: vec![format!("seed {seed}")],
            nodes_wiped: 0,
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    async fn make_move(&mut self) {
        let number = 1 + self.below(MACHINES.into()) as u8;
        let what = match self.below(10) {
            0..=2 => self.operate(number).await,
            3..=4 => self.damage(number).await,
            5..=6 => self.disturb(number).await,
            7..=8 => {
                self.come_to_rest().await;
                "rest".into()
            }
            _ => {
                let seconds = [30, 700, 1300, 4000][self.below(4)];
                self.sim.skip(seconds);
                format!("skip {seconds} s")
            }
        };
        let steps = [0, 0, 1, 2, 5, 12][self.below(6)];
        self.log
            .push(format!("{what} (machine {number}), then {steps} steps"));
        self.run(steps).await;
    }

    async fn operate(&mut self, number: u8) -> String {
        let server: Option<Server> = self.sim.read(&self.sim.key(number)).await;
        let set: Option<ServerSet> = self.sim.read(&set_key()).await;
        match (self.below(8), server, set) {
            (0..=2, _, None) => {
                let replicas = self.below(4) as u32;
                self.sim.create_set(replicas).await;
                format!("create the set with {replicas}")
            }
            (0..=2, _, Some(set)) => {
                let replicas = self.below(5) as u32;
                self.leaving += set.replicas().saturating_sub(replicas);
                self.sim.scale(replicas).await;
                format!("scale to {replicas}")
            }
            (3, _, Some(set)) if self.below(3) == 0 && !set.metadata.is_deleting() => {
                self.leaving += u32::from(MACHINES);
                self.sim.delete_and_wipe(&set_key()).await;
                "delete the set".into()
            }
            (4, Some(_), _) => {
                let accepted = self.below(4) > 0;
                self.sim.edit(number, json!({"accepted": accepted})).await;
                format!("accepted: {accepted}")
            }
            (_, Some(_), _) => {
                let action = [
                    Action::Wipe,
                    Action::Release,
                    Action::Reprovision,
                    Action::Adopt,
                ][self.below(4)];
                if action != Action::Adopt {
                    self.consent.insert(number);
                }
                self.sim.ask(number, action).await;
                action.to_string()
            }
            _ => "nothing".into(),
        }
    }

    /// Things that happen to a store.
    async fn damage(&mut self, number: u8) -> String {
        match self.below(8) {
            0 => {
                self.sim.erase_status().await;
                "erase all status".into()
            }
            1 => {
                let keys = [
                    self.sim.binding_key(number),
                    self.sim.key(number),
                    set_key(),
                ];
                let key = &keys[self.below(3)];
                if self.sim.export(key).await.is_some() {
                    self.sim.force_delete(key).await;
                }
                format!("lose {key}")
            }
            2..=3 => {
                self.backups.extend(self.sim.back_up().await);
                "back up".into()
            }
            _ if self.backups.is_empty() => "nothing".into(),
            _ => {
                let position = self.below(self.backups.len());
                let (key, object) = self.backups[position].clone();
                self.put_back(&key, &object).await;
                format!("put back {key} from phase {}", object["status"]["phase"])
            }
        }
    }

    async fn put_back(&mut self, key: &Key, object: &Value) {
        if self.sim.export(key).await.is_none() {
            self.sim.restore(key, object).await;
            let uid = &self.sim.export(key).await.unwrap()["metadata"]["uid"];
            self.restored.insert(uid.as_str().unwrap().to_owned());
        } else if key.kind == Kind::Server {
            // A live order whose status and binding are lost as well is beyond recognition, as the
            // manual says. So the controller sees the old copy before anything else is lost.
            self.come_to_rest().await;
            self.sim.apply_again(key, object).await;
            self.run(1).await;
        }
    }

    /// Things that happen to machines and to the process.
    async fn disturb(&mut self, number: u8) -> String {
        match self.below(7) {
            0..=1 => {
                self.sim.reboot(number);
                "reboot".into()
            }
            2 => {
                self.sim
                    .with_machine(number, |machine| machine.runs = Runs::Off);
                "power cut".into()
            }
            3 => {
                let write = self.below(8) as i64;
                self.sim.crash_at_write(write);
                format!("crash at write {write}")
            }
            4..=5 => {
                let kinds: Vec<Kind> = Kind::CUSTOM
                    .into_iter()
                    .filter(|_| self.below(2) == 0)
                    .collect();
                self.sim.freeze(&kinds);
                format!("freeze {kinds:?}")
            }
            _ => self.replay(number).await,
        }
    }

    async fn replay(&mut self, number: u8) -> String {
        let machine = self.sim.machine(number);
        let (runs, report) = &machine.history[self.below(machine.history.len())];
        let service = self.sim.service();
        match runs {
            Runs::Registering(token) => drop(
                service
                    .register(token, report.clone(), machine.peer())
                    .await,
            ),
            Runs::Agent(token, activity) => {
                if let Ok(session) = service.session(token) {
                    drop(service.poll(&session, activity).await);
                }
            }
            _ => {}
        }
        let activity = match runs {
            Runs::Agent(_, activity) => activity,
            _ => &Activity::Idle,
        };
        format!("replay {activity:?}")
    }

    /// Once the controller has seen everything, consent that led to no order has lapsed.
    async fn come_to_rest(&mut self) {
        if self.sim.link().is_dead() {
            self.sim.restart().await;
        }
        self.sim.crash_at_write(i64::MAX);
        self.sim.freeze(&[]);
        self.run(8).await;
        let writes = self
            .sim
            .link()
            .writes
            .load(std::sync::atomic::Ordering::SeqCst);
        self.run(2).await;
        let is_complete = self.sim.has_missed_no_change(writes).await;
        self.check(
            is_complete,
            "a change did not reach an object that depends on it".into(),
        );
        let ordered = self.ordered().await;
        self.consent.retain(|number| ordered.contains(number));
        self.leaving = 0;
    }

    async fn ordered(&self) -> BTreeSet<u8> {
        let mut ordered = BTreeSet::new();
        for number in 1..=MACHINES {
            let server: Option<Server> = self.sim.read(&self.sim.key(number)).await;
            let record = server.and_then(|server| {
                Record::stored(&server).filter(|record| record.uid == server.metadata.uid)
            });
            let has_order = record.is_some_and(
                |record| matches!(record.state, State::Wiping(order) if order.overwrites_talos),
            );
            let is_wiping = matches!(
                self.sim.machine(number).runs,
                Runs::Agent(_, Activity::Wiping { .. })
            );
            if has_order || (is_wiping && self.consent.contains(&number)) {
                ordered.insert(number);
            }
        }
        ordered
    }

    async fn run(&mut self, steps: u32) {
        for _ in 0..steps {
            self.sim.step().await;
            for number in self.ordered().await {
                if self.consent.insert(number) {
                    self.check(
                        self.leaving > 0,
                        format!("machine {number} has an order that nobody gave"),
                    );
                    self.leaving -= 1;
                }
            }
            self.check_deeds();
            self.check_claims().await;
        }
    }

    fn check_deeds(&mut self) {
        for number in 1..=MACHINES {
            let has_consent = self.consent.contains(&number);
            let had_talos = self.sim.machine(number).has_talos();
            for deed in self.sim.take_deeds(number) {
                self.log
                    .push(format!("  machine {number}: {:.60}", format!("{deed:?}")));
                let is_allowed = match &deed {
                    Deed::Wiped(serial, ..) | Deed::Installed(serial, _)
                        if serial.starts_with("DATA") =>
                    {
                        false
                    }
                    Deed::Wiped(_, Content::Talos, _) => has_consent,
                    Deed::Installed(_, content) => *content == Content::Blank,
                    Deed::Interrupted(Runs::Disk) => has_consent || !had_talos,
                    Deed::Interrupted(Runs::Agent(_, Activity::Wiping { .. })) => false,
                    Deed::Wiped(..) | Deed::Interrupted(_) | Deed::PoweredOn => true,
                };
                self.check(is_allowed, format!("machine {number}: {deed:?}"));
                self.nodes_wiped += usize::from(matches!(deed, Deed::Wiped(_, Content::Talos, _)));
            }
        }
    }

    async fn check_claims(&self) {
        let view = View::read(&*self.sim.store).await.unwrap();
        let mut holders = BTreeMap::new();
        let is_allocated = |binding: &&std::sync::Arc<ServerBinding>| {
            !self.restored.contains(&binding.metadata.uid)
                && binding.metadata.annotations != Default::default()
        };
        for binding in view.fleet.bindings.values().filter(is_allocated) {
            let server = view.fleet.servers.get(binding.name());
            let record = server.and_then(|server| Record::stored(server));
            if record.is_some_and(|record| record.released_binding == binding.metadata.uid) {
                continue;
            }
            let index = binding.spec.server_set_ref.as_ref().unwrap().index;
            self.check(
                holders.insert(index, binding.name()).is_none(),
                format!("replica {index} has two servers"),
            );
        }
        for host in view.hosts() {
            let bound_to = host.binding.as_deref().map(ironwake_api::Holder::of);
            let has_one = bound_to.is_none() || bound_to.as_ref() == host.holder();
            self.check(has_one, format!("{} has two claims", host.name()));
        }
    }

    fn check(&self, holds: bool, fault: String) {
        assert!(holds, "{}\n{fault}", self.log.join("\n"));
    }

    /// Whatever has happened, the commands that the conditions name bring every machine back.
    async fn recover(&mut self) {
        self.log.push("recover".into());
        self.come_to_rest().await;
        self.consent.extend(1..=MACHINES);
        if self.sim.export(&set_key()).await.is_some() {
            self.sim.force_delete(&set_key()).await;
        }
        for _ in 0..2 {
            for number in 1..=MACHINES {
                self.sim.reboot(number);
                self.run(6).await;
                self.sim.accept(number).await;
                self.run(2).await;
                let is_claimed = Record::stored(&self.sim.server(number).await)
                    .unwrap()
                    .claim
                    .is_some();
                self.sim
                    .ask(
                        number,
                        if is_claimed {
                            Action::Release
                        } else {
                            Action::Wipe
                        },
                    )
                    .await;
                self.run(3).await;
                // A reboot would void an order that the agent has just taken.
                if !matches!(self.sim.machine(number).runs, Runs::Agent(..)) {
                    self.sim.reboot(number);
                }
                self.run(10).await;
            }
        }
        // A Server that was lost has lost its BMC too, without which a hang needs a person.
        self.sim.give_bmc(1).await;
        self.sim.create_set(MACHINES.into()).await;
        for _ in 0..50 {
            self.sim.skip(15);
            self.run(2).await;
        }
        let phase = self.sim.phase(SILENT).await;
        let fault = format!("machine {SILENT} is {phase} with no evidence");
        self.check(phase == Phase::Provisioning, fault);
        self.sim.reboot(SILENT);
        self.run(8).await;
        for number in 1..=MACHINES {
            let status = self.sim.server(number).await.status;
            let is_back =
                status.phase == Some(Phase::Provisioned) && self.sim.machine(number).is_node();
            self.check(is_back, format!("machine {number} is stuck: {status:#?}"));
        }
    }
}
