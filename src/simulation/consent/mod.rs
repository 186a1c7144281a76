//! Random operators, stores and hardware, against a ledger that knows nothing of the planner.
//!
//! All that is ever written to a disk has a number. A request adds to the ledger what it shows or
//! covers at that moment, and nothing else may ever be wiped or installed over. A member of etcd
//! needs more: a request that names its machine, or the end of its whole cluster.
//!
//! `IRONWAKE_MODEL_SEEDS=FIRST..END` runs other seeds than the usual ones.

mod hardware;
mod requests;
mod stores;

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{Key, Server};
use ironwake_plan::Policy;
use ironwake_wire::Content;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use super::Sim;
use super::machine::{Deed, Loss, Machine, Talos, Writing};
use super::model::seeds;
use super::operator::set_key;
use crate::backup::Backup;

const MACHINES: u8 = 5;
const MOVES: usize = 90;
/// Each with its role and its first size.
const SETS: [(&str, &str, u32); 3] = [
    ("cp", "controlplane", 3),
    ("staging", "worker", 1),
    ("prod", "worker", 0),
];

#[derive(Default)]
struct Ledger {
    /// Writings, with the serial number of the disk that each is on.
    writings: BTreeSet<(String, u64)>,
    /// Installs, with each disk on which what they write later is covered too.
    installs: BTreeSet<(String, u64)>,
    /// Installs that may go while they are members of etcd.
    members: BTreeSet<u64>,
    /// By machine: requests that also cover an install which was under way.
    open: BTreeMap<u8, Request>,
}

#[derive(Clone)]
struct Request {
    /// The serial numbers that it showed. None if there was no inventory.
    disks: Option<BTreeSet<String>>,
    /// It covers only the installs of this set, and what they wrote.
    set: Option<String>,
    covers_talos: bool,
    covers_etcd_member: bool,
}

struct Model {
    sim: Sim,
    random: TestRng,
    ledger: Ledger,
    exports: Vec<(Key, Value)>,
    snapshots: Vec<Vec<(Key, Value)>>,
    backups: Vec<Backup>,
    log: Vec<String>,
    installs_wiped: usize,
}

#[tokio::test]
async fn only_what_a_request_covered_is_destroyed_and_no_member_of_etcd_by_scaling() {
    let mut installs_wiped = 0;
    for seed in seeds("0..6") {
        let mut model = Model::new(seed).await;
        for _ in 0..MOVES {
            model.make_move().await;
        }
        installs_wiped += model.installs_wiped;
    }
    assert!(installs_wiped > 0, "no run got as far as a release");
}

impl Model {
    async fn new(seed: u64) -> Self {
        let mut sim = Sim::new(Policy::default()).await;
        sim.delete(&set_key()).await;
        for number in 1..=MACHINES {
            let mut machine = Machine::new(number);
            machine.talos = [Talos::Reboots, Talos::KexecsAndReports][usize::from(number % 2)];
            sim.add_available(machine).await;
        }
        for (name, role, replicas) in SETS {
            sim.create_set_of(name, role, Some(replicas)).await;
        }
        sim.run(25).await;
        Self {
            sim,
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)),
            ledger: Ledger::default(),
            exports: Vec::new(),
            snapshots: Vec::new(),
            backups: Vec::new(),
            log: vec![format!("seed {seed}")],
            installs_wiped: 0,
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    async fn make_move(&mut self) {
        let number = 1 + self.below(MACHINES.into()) as u8;
        let what = match self.below(12) {
            0..=1 => self.change_a_set().await,
            2..=3 => self.ask_of(number).await,
            4..=6 => self.copy_or_put_back(number).await,
            7..=8 => self.handle(number).await,
            9 => self.disturb(number),
            _ => {
                self.come_to_rest().await;
                "rest".into()
            }
        };
        let steps = [0, 1, 2, 5, 12][self.below(5)];
        (self.log).push(format!("{what} (machine {number}), then {steps} steps"));
        self.run(steps).await;
    }

    async fn come_to_rest(&mut self) {
        if self.sim.link().is_dead() {
            self.sim.restart().await;
        }
        self.sim.crash_at_write(i64::MAX);
        self.sim.freeze(&[]);
        self.run(10).await;
    }

    async fn server(&self, number: u8) -> Option<Server> {
        self.sim.read(&self.sim.key(number)).await
    }

    /// Enters what the request covers on the machine, as that is now.
    fn cover(&mut self, number: u8, request: &Request) {
        let is_shown =
            |serial: &String| request.disks.as_ref().is_none_or(|it| it.contains(serial));
        let machine = self.sim.machine(number);
        let disks = Vec::from_iter(
            machine
                .disks
                .iter()
                .filter(|it| is_shown(&it.0.serial_number)),
        );
        let own = |disk: &&&(_, Content)| disk.1 == Content::Talos;
        let installs =
            (disks.iter().filter(own)).filter_map(|it| machine.writings.get(&it.0.serial_number));
        let installs = Vec::from_iter(
            installs.filter(|it| request.set.as_ref().is_none_or(|set| *set == it.token)),
        );
        // A set that releases a node covers all its disks, and otherwise none.
        let covers_data = request.set.is_none() || !installs.is_empty();
        for (disk, content) in disks {
            let serial = &disk.serial_number;
            for install in installs.iter().filter(|_| request.covers_talos) {
                self.ledger
                    .installs
                    .insert((serial.clone(), install.number));
                (self.ledger.members).extend(request.covers_etcd_member.then_some(install.number));
            }
            let writing = machine
                .writings
                .get(serial)
                .filter(|_| covers_data && *content == Content::Other);
            (self.ledger.writings).extend(writing.map(|it| (serial.clone(), it.number)));
        }
    }

    async fn run(&mut self, steps: u32) {
        for _ in 0..steps {
            self.cover_first_looks().await;
            self.sim.step().await;
            for number in 1..=MACHINES {
                for loss in self
                    .sim
                    .with_machine(number, |machine| std::mem::take(&mut machine.losses))
                {
                    self.check(number, &loss);
                }
                let deeds = self.sim.take_deeds(number);
                let has_installed = deeds.iter().any(|it| matches!(it, Deed::Installed(..)));
                if deeds.iter().any(|it| matches!(it, Deed::Wiped(..))) {
                    self.ledger.open.remove(&number);
                }
                (self.log).extend(
                    deeds
                        .iter()
                        .map(|deed| format!("  machine {number}: {:.60}", format!("{deed:?}"))),
                );
                if has_installed && let Some(request) = self.ledger.open.remove(&number) {
                    self.cover(number, &request);
                }
            }
        }
    }

    fn check(&mut self, number: u8, loss: &Loss) {
        let Writing {
            number: written,
            install,
            ..
        } = loss.writing;
        let on_disk = |number| (loss.serial.clone(), number);
        let is_covered = self.ledger.writings.contains(&on_disk(written))
            || install.is_some_and(|it| self.ledger.installs.contains(&on_disk(it)));
        let log = || self.log.join("\n");
        assert!(is_covered, "{}\nmachine {number} lost {loss:?}", log());
        let may_go = !loss.was_in_etcd || self.ledger.members.contains(&written);
        assert!(may_go, "{}\nmachine {number} was a member of etcd", log());
        self.installs_wiped += usize::from(install == Some(written));
    }
}
