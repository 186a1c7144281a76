//! The rollout's plan against nodes that hang, die and come back late, with leaders that crash
//! between any two steps and calls whose answers are lost.
//!
//! The checks are on the machines themselves, and know nothing of the plan's reasons.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use ironwake_api::Rollout;
use jiff::Timestamp;

use crate::cluster::removal::Removal;
use crate::cluster::rollout::{self, Attempt, Call, Failure, Situation};
use crate::cluster::{Change, Etcd, EtcdMember, Need, Node, Operation, Seen, Step};

const CHAOS: i64 = 1500;
const CALM: i64 = 6000;

#[derive(Clone, Copy, Default, PartialEq, Debug)]
struct Software {
    talos: u32,
    config: u32,
    /// The part of the config that needs a reboot.
    files: u32,
    is_broken: bool,
}

#[derive(Clone, Default, Debug)]
struct Machine {
    is_control_plane: bool,
    running: Software,
    on_disk: Software,
    boot: u32,
    /// It has been told to reboot, and goes down then.
    stops_at: Option<i64>,
    down_until: i64,
    is_cordoned: bool,
    is_in_etcd: bool,
    is_unwanted: bool,
    has_left: bool,
    healthy_since: Option<i64>,
}

struct Model {
    random: Rng,
    now: i64,
    machines: BTreeMap<u64, Machine>,
    wanted: Software,
    max_unavailable: u32,
    stored: Vec<Operation>,
    attempts: BTreeMap<String, Attempt>,
    /// How many calls of each step took effect.
    tally: BTreeMap<String, usize>,
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (control_planes, workers) = ([3, 3, 5][random.usize(..3)], random.u64(0..7));
        let machine = |id| Machine {
            is_control_plane: id < control_planes,
            is_in_etcd: id < control_planes,
            ..Machine::default()
        };
        Self {
            machines: (0..control_planes + workers)
                .map(|id| (id, machine(id)))
                .collect(),
            max_unavailable: random.u32(1..4),
            random,
            now: 1,
            wanted: Software::default(),
            stored: Vec::new(),
            attempts: BTreeMap::new(),
            tally: BTreeMap::new(),
        }
    }

    fn one_in(&mut self, number: u32) -> bool {
        self.now < CHAOS && self.random.u32(..number) == 0
    }

    fn is_up(&self, machine: &Machine) -> bool {
        machine.down_until <= self.now
    }

    /// One that has been told to reboot counts as down already.
    fn votes(&self, machine: &Machine) -> bool {
        machine.is_in_etcd && self.is_up(machine) && machine.stops_at.is_none()
    }

    fn has_quorum(&self, votes: impl Fn(&Machine) -> bool) -> bool {
        let members = || self.machines.values().filter(|it| it.is_in_etcd);
        2 * members().filter(|it| votes(it)).count() > members().count()
    }

    fn serves(&self, machine: &Machine) -> bool {
        let has_etcd = !machine.is_control_plane
            || (self.votes(machine) && self.has_quorum(|it| self.votes(it)));
        self.is_up(machine)
            && machine.stops_at.is_none()
            && !machine.running.is_broken
            && !machine.is_cordoned
            && has_etcd
    }

    fn pass_time(&mut self) {
        self.now += 1;
        for id in Vec::from_iter(self.machines.keys().copied()) {
            let (is_late, dies, pause) =
                (self.one_in(6), self.one_in(1500), self.random.i64(3..20));
            let (now, machine) = (self.now, self.machines.get_mut(&id).unwrap());
            if machine.stops_at.take_if(|at| *at <= now || dies).is_some()
                || (dies && machine.down_until <= now)
            {
                machine.down_until = now + if is_late || dies { 20 * pause } else { pause };
                (machine.running, machine.boot, machine.healthy_since) =
                    (machine.on_disk, machine.boot + 1, None);
            }
        }
        if self.one_in(60) {
            let broken = self.random.u32(..4) == 0;
            match self.random.u32(..3) {
                0 => self.wanted.talos = self.random.u32(..3),
                1 => (self.wanted.config, self.wanted.is_broken) = (self.random.u32(..3), broken),
                _ => self.wanted.files = self.random.u32(..3),
            }
        }
        // With two members, no reboot would ever be allowed again.
        let (id, is_due) = (self.random.u64(..12), self.one_in(100));
        let staying = self
            .machines
            .values()
            .filter(|it| it.is_control_plane && !it.is_unwanted)
            .count();
        if let Some(machine) = self
            .machines
            .get_mut(&id)
            .filter(|it| is_due && (!it.is_control_plane || staying > 3 || it.is_unwanted))
        {
            machine.is_unwanted = !machine.is_unwanted || machine.is_control_plane;
        }
        self.wanted.is_broken &= self.now < CHAOS;
        self.machines.retain(|_, it| !it.has_left);
    }

    fn see(&mut self) -> Vec<Node> {
        let has_quorum = self.has_quorum(|it| self.is_up(it));
        let members = self.machines.iter().filter(|(_, it)| it.is_in_etcd);
        let members = Vec::from_iter(members.map(|(id, _)| EtcdMember {
            id: *id,
            hostname: id.to_string(),
            ..EtcdMember::default()
        }));
        let (now, wanted) = (self.now, self.wanted);
        let node = |(id, machine): (&u64, &mut Machine)| {
            let is_member = machine.is_in_etcd;
            let mut seen = Seen {
                at: time(now),
                boot_id: machine.boot.to_string(),
                trouble: machine.running.is_broken.then(|| "broken".to_owned()),
                etcd: machine.is_control_plane.then(|| Etcd {
                    has_data: is_member,
                    may_start: false,
                    id: is_member.then_some(*id),
                    members: (is_member && has_quorum).then(|| members.clone()),
                }),
                ..Seen::default()
            };
            let is_up = machine.down_until <= now;
            let is_healthy = is_up && seen.fault(machine.is_control_plane).is_none();
            machine.healthy_since = is_healthy.then(|| machine.healthy_since.unwrap_or(now));
            seen.healthy_since = machine.healthy_since.map(time);
            let need = |change, target| Need::Change {
                change,
                target,
                why: String::new(),
            };
            let config = format!("{:?}", Software { talos: 0, ..wanted });
            Node {
                server: id.to_string(),
                mark: id.to_string(),
                install: String::new(),
                name: id.to_string(),
                address: None,
                is_control_plane: machine.is_control_plane,
                is_installed: true,
                need: match machine.running {
                    _ if !is_up => Need::Unknown,
                    running if running == wanted => Need::Nothing,
                    running if running.talos != wanted.talos => {
                        need(Change::Upgrade, wanted.talos.to_string())
                    }
                    running if running.files != wanted.files => need(Change::Reboot, config),
                    _ => need(Change::Apply, config),
                },
                seen: is_up.then_some(seen).ok_or("down".to_owned()),
                removal: machine.is_unwanted.then(Removal::default),
            }
        };
        self.machines.iter_mut().map(node).collect()
    }

    /// A new leader has nothing but the store.
    fn crash(&mut self) {
        self.attempts.clear();
        self.machines
            .values_mut()
            .for_each(|it| it.healthy_since = None);
    }

    fn round(&mut self) {
        let nodes = self.see();
        let plan = rollout::plan(&Situation {
            nodes: &nodes,
            operations: &self.stored,
            attempts: &self.attempts,
            awaiting_wipe: &BTreeSet::new(),
            pace: Rollout {
                max_unavailable: Some(self.max_unavailable),
                min_ready_seconds: Some(4),
                progress_deadline_seconds: Some(100),
                revert_drift: false,
            },
            is_paused: false,
            is_refused: false,
            is_founded: true,
            is_dissolving: false,
            now: time(self.now),
        });
        if self.one_in(40) {
            return self.crash();
        }
        self.stored = plan.operations;
        for call in plan.calls {
            if self.one_in(20) {
                return self.crash();
            }
            let mut outcome = self.carry_out(&call);
            if self.one_in(8) {
                outcome = Err(Failure::Unfinished("the answer was lost".to_owned()));
            }
            self.attempts.insert(
                call.server.clone(),
                Attempt {
                    call,
                    ended: Some((time(self.now), outcome)),
                },
            );
        }
        if self.one_in(20) {
            self.crash();
        }
    }

    fn carry_out(&mut self, call: &Call) -> Result<(), Failure> {
        let id: u64 = call.server.parse().unwrap();
        let operation = self
            .stored
            .iter()
            .find(|it| it.server == call.server)
            .unwrap()
            .clone();
        let (before, had_quorum) = (
            self.machines[&id].clone(),
            self.has_quorum(|it| self.votes(it)),
        );
        let (mut machine, is_up) = (before.clone(), self.is_up(&before));
        let config = |talos| Software {
            talos,
            ..self.wanted
        };
        match call.step {
            Step::Drain | Step::Uncordon | Step::DeleteNode | Step::LeaveEtcd if !had_quorum => {
                return Err(Failure::Unfinished("no quorum".to_owned()));
            }
            Step::Drain => machine.is_cordoned = true,
            Step::Uncordon => machine.is_cordoned = false,
            Step::LeaveEtcd if is_up || call.through.is_some() => {
                assert!(call.through.as_ref().is_none_or(|it| it.0 == id));
                machine.is_in_etcd = false;
            }
            Step::Release => {
                assert!(!machine.is_in_etcd, "a member of etcd is wiped");
                machine.has_left = true;
            }
            Step::DeleteNode => {}
            _ if !is_up => return Err(Failure::Unfinished("down".to_owned())),
            Step::Install => machine.on_disk.talos = operation.target.parse().unwrap(),
            Step::Apply if machine.running.files != self.wanted.files => {
                return Err(Failure::NeedsReboot);
            }
            Step::Apply => {
                (machine.running, machine.on_disk) =
                    (config(machine.running.talos), config(machine.on_disk.talos))
            }
            Step::Reboot if machine.stops_at.is_some() => {
                return Err(Failure::Refused("locked".to_owned()));
            }
            Step::Reboot => {
                assert!(machine.is_cordoned, "a node is rebooted with no drain");
                if operation.change == Change::Reboot {
                    machine.on_disk = config(machine.on_disk.talos);
                }
                machine.stops_at = Some(self.now + self.random.i64(1..4));
            }
            _ => {}
        }
        let has_served = self.serves(&before);
        self.machines.insert(id, machine);
        let takes_down = has_served && !self.serves(&self.machines[&id]);
        *self.tally.entry(format!("{:?}", call.step)).or_default() += 1;
        let down = self
            .machines
            .values()
            .filter(|it| !self.serves(it) && !it.has_left)
            .count();
        assert!(
            !takes_down || down <= self.max_unavailable as usize,
            "{down} are down after {call:?}: {:?}",
            self.machines
        );
        assert!(
            !had_quorum || self.has_quorum(|it| self.votes(it)),
            "{call:?} costs the quorum: {:?}",
            self.machines
        );
        Ok(())
    }

    fn is_rolled_out(&self) -> bool {
        let is_done =
            |it: &Machine| self.serves(it) && it.running == self.wanted && !it.is_unwanted;
        self.stored.is_empty() && self.machines.values().all(is_done)
    }
}

#[test]
fn no_rollout_takes_down_more_than_it_may_and_each_comes_to_its_end() {
    let seeds = std::env::var("IRONWAKE_MODEL_SEEDS").unwrap_or("0..300".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut tally: BTreeMap<String, usize> = BTreeMap::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut model = Model::new(seed);
        eprintln!("seed {seed}");
        while model.now < CHAOS || !model.is_rolled_out() {
            assert!(
                model.now < CHAOS + CALM,
                "it never ends: {:?} {:?} {:?}",
                model.wanted,
                model.stored,
                model.machines
            );
            model.pass_time();
            model.round();
        }
        model
            .tally
            .into_iter()
            .for_each(|(step, calls)| *tally.entry(step).or_default() += calls);
    }
    for step in ["Apply", "Install", "Reboot", "LeaveEtcd", "Release"] {
        assert!(tally.contains_key(step), "{tally:?}");
    }
}
