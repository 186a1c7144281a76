//! The real boot service and controller, with simulated machines, BMCs and time.
//!
//! A step is one second: the controller makes a pass, and each machine makes one request.

mod cluster_api;
mod consent;
mod faults;
mod machine;
mod model;
mod operator;
mod rack;
mod scenarios;

use std::cell::Cell;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use ironwake_api::telemetry::Fact;
use ironwake_api::{Asset, Kind};
use ironwake_plan::Policy;
use ironwake_plan::lifecycle::telemetry::Sender;
use ironwake_proto::telemetry::Entry;
use ironwake_store::{self as store, Index, Store};
use jiff::Timestamp;
use tempfile::TempDir;

use crate::assets::{BootFiles, Downloads, State};
use crate::boot::{Scripts, Service, Tls};
use crate::cache::Cache;
use crate::controller::Parts;
use crate::controller::{Controller, PowerPolicy};
use crate::hosts::Hosts;
use crate::power::BootMode;
use crate::power::PowerControl;
use crate::telemetry::{Journal, Reports};
use crate::timeline::StallDetector;
use crate::timeline::Timeline;
use crate::token::Signer;
use faults::Faulty;
use machine::{Machine, Runs};
use rack::Rack;

const BASE_URL: &str = "http://192.0.2.254:8081";
const MAX_POWER_ONS: usize = 4;

struct Sim {
    /// As an operator reaches it, with no faults.
    store: Arc<dyn Store>,
    rack: Arc<Rack>,
    policy: Policy,
    seconds: Arc<AtomicI64>,
    files: TempDir,
    downloads: Downloads,
    process: Option<Process>,
}

struct Process {
    link: Arc<Faulty>,
    service: Service,
    controller: Controller,
    detector: StallDetector,
}

impl Sim {
    /// With a base config, a default Environment whose files are at hand, and an empty set.
    async fn new(policy: Policy) -> Self {
        let files = tempfile::tempdir().unwrap();
        let agent = files.path().join("agent/amd64");
        std::fs::create_dir_all(&agent).unwrap();
        std::fs::write(agent.join("vmlinuz"), "kernel").unwrap();
        let reach = crate::assets::Reach {
            allowed: vec![agent],
            ..Default::default()
        };
        let mut sim = Self {
            store: store::in_memory(),
            rack: Arc::default(),
            policy: Policy {
                base_urls: vec![BASE_URL.into()],
                ..policy
            },
            seconds: Arc::new(AtomicI64::new(Timestamp::now().as_second() + 1)),
            downloads: Downloads::new(files.path().join("downloads"), reach),
            files,
            process: None,
        };
        sim.downloads.want(&sim.asset());
        while !matches!(sim.downloads.state(&sim.asset()), State::Ready { .. }) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        sim.furnish().await;
        sim.restart().await;
        sim
    }

    fn asset(&self) -> Asset {
        Asset {
            url: format!("file://{}/agent/amd64/vmlinuz", self.files.path().display()),
            sha512: String::new(),
        }
    }

    async fn restart(&mut self) {
        self.process = None;
        let link = Faulty::new(self.store.clone());
        let index = Index::start(link.clone());
        index.synced().await;
        let seconds = self.seconds.clone();
        let clock = move || Timestamp::from_second(seconds.load(SeqCst)).unwrap();
        let signer = Arc::new(Signer::load(&*index, "default").await.unwrap());
        let power = PowerControl::new(index.clone(), self.rack.clone());
        let cache = Cache::new(index, self.policy.clone(), Box::new(clock));
        let (hosts, timeline) = (Hosts::new(cache.clone()), Timeline::new(cache.clone()));
        let parts = Parts {
            hosts: hosts.clone(),
            downloads: self.downloads.clone(),
            power: power.clone(),
            power_policy: PowerPolicy {
                boot_mode: BootMode::Uefi,
                max_power_ons: MAX_POWER_ONS,
            },
            etcd: self.rack.clone(),
            snapshot_dir: Default::default(),
            timeline: timeline.clone(),
        };
        let scripts = Scripts {
            base: BASE_URL.into(),
            extra_agent_args: String::new(),
            destinations: None,
        };
        let files = BootFiles::load(self.files.path()).unwrap();
        self.process = Some(Process {
            link,
            detector: StallDetector::new(timeline.clone(), |_| None),
            controller: Controller::new(parts, None),
            service: Service {
                tls: Tls::new(&signer, BASE_URL).unwrap(),
                cache,
                hosts,
                signer,
                admission: Arc::default(),
                downloads: self.downloads.clone(),
                power,
                timeline,
                files,
                scripts,
            },
        });
    }

    fn link(&self) -> &Faulty {
        &self.process.as_ref().unwrap().link
    }

    fn service(&self) -> &Service {
        &self.process.as_ref().unwrap().service
    }

    /// The process dies at this write from now, and the next step starts another.
    fn crash_at_write(&self, write: i64) {
        self.link().writes_left.store(write, SeqCst);
    }

    fn freeze(&self, kinds: &[Kind]) {
        self.link().frozen.send_replace(kinds.to_vec());
    }

    fn skip(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, SeqCst);
    }

    async fn step(&mut self) {
        self.skip(1);
        if self.link().is_dead() {
            self.restart().await;
        }
        let_tasks_run().await;
        self.process.as_mut().unwrap().detector.pass();
        self.process.as_mut().unwrap().controller.pass().await;
        let_tasks_run().await;
        let count = self.rack.machines().len();
        for position in 0..count {
            let mut machine = self.rack.machines()[position].clone();
            let before = (machine.runs.clone(), machine.deeds.len());
            if machine.has_news && machine.is_node() {
                machine.has_news = self
                    .publish(machine.address(), Fact::Booting)
                    .await
                    .is_err();
            }
            machine.step(self.service()).await;
            let slot = &mut self.rack.machines()[position];
            // A power task may have switched the machine during its request.
            if (slot.runs.clone(), slot.deeds.len()) == before {
                *slot = machine;
            }
        }
    }

    /// Whether the controller has written all that it would if it looked at every object. While it is
    /// still at work, with more than `before` writes, nothing can be told, and the answer is yes.
    async fn has_missed_no_change(&mut self, before: u64) -> bool {
        let writes = |sim: &Self| sim.link().writes.load(SeqCst);
        for is_resync in [false, false, true] {
            if writes(self) != before {
                return true;
            }
            let controller = &mut self.process.as_mut().unwrap().controller;
            if is_resync {
                controller.resync();
            }
            controller.pass().await;
            let_tasks_run().await;
        }
        writes(self) == before
    }

    fn reports(&self) -> Arc<Reports> {
        let journal = Journal::new(self.files.path());
        let Service {
            hosts, admission, ..
        } = self.service();
        Reports::new(hosts.clone(), admission.clone(), journal, Vec::new())
    }

    async fn publish(&self, from: IpAddr, fact: Fact) -> Result<(), store::Error> {
        let entry = Entry {
            text: String::new(),
            number: None,
            fact: Some(fact),
        };
        self.reports().take(Sender::Direct(from), vec![entry]).await
    }

    async fn run(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.step().await;
        }
    }

    /// Lets minutes pass, in steps that are short enough for an agent to be heard.
    async fn wait_minutes(&mut self, minutes: u32) {
        for _ in 0..minutes * 3 {
            self.skip(18);
            self.run(2).await;
        }
    }

    fn machine(&self, number: u8) -> Machine {
        self.with_machine(number, |machine| machine.clone())
    }

    fn with_machine<T>(&self, number: u8, with: impl FnOnce(&mut Machine) -> T) -> T {
        with(
            self.rack
                .machines()
                .iter_mut()
                .find(|machine| machine.number == number)
                .unwrap(),
        )
    }

    /// As a person at the machine would.
    fn reboot(&self, number: u8) {
        self.with_machine(number, |machine| machine.runs = Runs::Firmware);
    }

    /// Puts a machine in the rack, switches it on and lets it register.
    async fn plug_in(&mut self, machine: Machine) {
        let number = machine.number;
        self.rack.machines().push(machine);
        self.reboot(number);
        self.run(4).await;
    }
}

/// A paused clock moves only when no task can run, so this waits for watches and power tasks however
/// busy the machine is.
async fn let_tasks_run() {
    thread_local!(static IS_PAUSED: Cell<bool> = const { Cell::new(false) });
    if !IS_PAUSED.replace(true) {
        tokio::time::pause();
    }
    tokio::time::sleep(Duration::from_millis(1)).await;
}
