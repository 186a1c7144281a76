//! Reads and switches power, with a task per server so that a hung BMC delays no other.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ironwake_api::{Condition, Server};
use ironwake_plan::history::Step;
use ironwake_plan::lifecycle::power::{self, Act};
use ironwake_plan::{Machine, Presence, World};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::replica::Leadership;
use super::status_writer;
use super::tracker::Tracker;
use crate::power::{BootMode, PowerState, Request};
use crate::site::{Fresh, PowerFault, Site};

/// Between readings: when an action seems due, when one would be if the last reading is stale, and
/// otherwise.
const SOON: SignedDuration = SignedDuration::from_secs(2);
const WATCHFUL: SignedDuration = SignedDuration::from_secs(15);
const ROUTINE: SignedDuration = SignedDuration::from_secs(60);
/// After failures: about 5, 10, 20, 40, 80, 160 and then 320 s.
const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_secs(5);
const MOST_FAILURES: u32 = 7;
/// How long a machine that has been powered on counts against the limit.
const SURGE: SignedDuration = SignedDuration::from_secs(15);

#[derive(Clone, Copy, Debug)]
pub struct PowerPolicy {
    /// For a Server that names none and whose inventory does not tell.
    pub boot_mode: BootMode,
    pub max_power_ons: usize,
}

pub struct PowerController {
    context: Arc<PowerContext>,
    /// By the Server's UID.
    lines: BTreeMap<String, PowerTask>,
}

struct PowerTask {
    task: Option<JoinHandle<Result<(), PowerFault>>>,
    finished: Option<Timestamp>,
    failures: u32,
    /// A changed spec may have mended the credentials.
    generation: Generation,
}

/// Of the Server, and of its ProxmoxSite with that site's readiness.
type Generation = (i64, Option<(i64, bool)>);

fn generation(world: World, server: &Server) -> Generation {
    let site = (server.vm_to_switch()).and_then(|vm| world.fleet.proxmox_sites.get(&vm.site));
    let of_site = site.map(|site| {
        let is_ready = site.status.conditions.first().is_some_and(Condition::holds);
        (site.metadata.generation, is_ready)
    });
    (server.metadata.generation, of_site)
}

impl Drop for PowerTask {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}

/// What the tasks share.
struct PowerContext {
    site: Arc<Site>,
    policy: PowerPolicy,
    leadership: Option<Leadership>,
    power_ons: Mutex<VecDeque<Timestamp>>,
}

impl PowerController {
    pub fn new(site: Arc<Site>, policy: PowerPolicy, leadership: Option<Leadership>) -> Self {
        let power_ons = Mutex::default();
        Self {
            context: Arc::new(PowerContext {
                site,
                policy,
                leadership,
                power_ons,
            }),
            lines: BTreeMap::new(),
        }
    }

    pub fn start_due(&mut self, tracker: &Tracker) {
        let view = self.context.site.cache.view();
        let world = view.world();
        let mut earlier = std::mem::take(&mut self.lines);
        let machines = tracker.all().map(|tracked| &tracked.machine);
        for machine in machines.filter(|machine| machine.server.has_power_driver()) {
            let meta = &machine.server.metadata;
            let generation = generation(world, &machine.server);
            let mut line = earlier.remove(&meta.uid).unwrap_or(PowerTask {
                task: None,
                finished: None,
                failures: 0,
                generation,
            });
            line.collect(world.now);
            if line.task.is_none() {
                if std::mem::replace(&mut line.generation, generation) != generation {
                    (line.finished, line.failures) = (None, 0);
                }
                let pause = pause(
                    world,
                    machine,
                    &self.context.site.cache.presence(machine),
                    line.failures,
                );
                if !world.is_within(pause, line.finished) {
                    line.task = Some(tokio::spawn(self.context.clone().attend(machine.clone())));
                }
            }
            self.lines.insert(meta.uid.clone(), line);
        }
        // A request that is under way ends by itself, and closes its session.
        earlier.values_mut().for_each(|line| drop(line.task.take()));
    }
}

impl PowerTask {
    fn collect(&mut self, now: Timestamp) {
        if let Some(task) = self.task.take_if(|task| task.is_finished()) {
            self.failures = match futures::FutureExt::now_or_never(task) {
                // Failed logins lock accounts.
                Some(Ok(Err(fault))) if fault.needs_a_person => MOST_FAILURES,
                Some(Ok(Err(_))) => MOST_FAILURES.min(self.failures + 1),
                _ => 0,
            };
            self.finished = Some(now);
        }
    }
}

fn pause(world: World, machine: &Machine, presence: &Presence, failures: u32) -> SignedDuration {
    let acts = |is_on| power::next(world, machine, presence, is_on).is_some();
    let usual = match failures {
        0 if acts(presence.is_on()) => SOON,
        0 if acts(Some(false)) || acts(Some(true)) => WATCHFUL,
        0 => ROUTINE,
        _ => FIRST_BACK_OFF * (1 << (failures - 1)),
    };
    // Up to a quarter more, so that machines which failed together do not return together.
    let mut hasher = DefaultHasher::new();
    (machine.name(), failures).hash(&mut hasher);
    usual + usual * i32::from(hasher.finish().to_le_bytes()[0]) / 1024
}

impl PowerContext {
    async fn attend(self: Arc<Self>, cached: Machine) -> Result<(), PowerFault> {
        let work = self.read_and_switch(cached);
        match &self.leadership {
            Some(leadership) => leadership.term.confine(work).await.unwrap_or(Ok(())),
            None => work.await,
        }
    }

    async fn read_and_switch(&self, cached: Machine) -> Result<(), PowerFault> {
        let site = &*self.site;
        let is_on = self.ask(&cached, Request::Status).await?;
        let next = |world: World, machine: &Machine| {
            let (read, now) = (&cached.server.metadata, &machine.server.metadata);
            let is_same_driver = read.uid == now.uid && read.generation == now.generation;
            power::next(world, machine, &site.cache.presence(machine), is_on)
                .filter(|_| is_same_driver)
        };
        let Some(foreseen) = next(site.cache.view().world(), &cached) else {
            return Ok(());
        };
        // Another replica may have heard from the machine this very second.
        if let Some(leadership) = &self.leadership
            && leadership.presence_sync.read().await.is_err()
        {
            return Ok(());
        }
        if foreseen == Act::Netboot && !self.admit_power_on() {
            return Ok(());
        }
        let mode = BootMode::of(&cached.server, self.policy.boot_mode).map_err(PowerFault::from);
        let mode = mode.inspect_err(|fault| self.note_fault(&cached, Some(fault)))?;
        let counted = site.change(cached.name(), Fresh::Machine, |world, machine| {
            let is_still_due = next(world, machine) == Some(foreseen);
            let before = machine.record().power;
            is_still_due.then(|| {
                power::count(world, machine);
                before
            })
        });
        let Ok(Some((machine, Some(before)))) = counted.await else {
            return Ok(());
        };
        let outcome = self.switch(&machine, foreseen, mode, is_on).await;
        // A backup's lock must not use up the attempts, nor delay the next by a reboot's time.
        if outcome.as_ref().is_err_and(|fault| fault.is_postponed) {
            let undone = site.change(machine.name(), Fresh::Machine, |_, now| {
                power::uncount(now, before, machine.record().power);
            });
            drop(undone.await);
        }
        outcome
    }

    async fn switch(
        &self,
        machine: &Machine,
        act: Act,
        mode: BootMode,
        is_on: Option<bool>,
    ) -> Result<(), PowerFault> {
        let site = &*self.site;
        let (request, reason, message) = match act {
            Act::Off => (
                Request::Off,
                "PowerOff",
                "powering off, since it is clean and idle",
            ),
            Act::Netboot if is_on == Some(true) => (
                Request::Netboot(mode),
                "PowerCycle",
                "restarting, to netboot",
            ),
            Act::Netboot => (
                Request::NetbootIfOff(mode),
                "PowerOn",
                "powering on, to netboot",
            ),
        };
        status_writer::notify(site, &*machine.server, false, reason, message).await;
        let outcome = self.ask(machine, request).await;
        let failure = (outcome.as_ref().err()).map(|fault| format!("failed: {}", fault.message));
        site.timeline.note_server(
            machine.name(),
            Step::Power,
            failure.as_deref().unwrap_or(message),
        );
        self.note_fault(machine, outcome.as_ref().err());
        outcome?;
        if act == Act::Off {
            let boot = machine.record().agent.clone();
            let gone = site.change(machine.name(), Fresh::Machine, |_, machine| {
                power::note_off(machine, boot.as_ref());
            });
            // Without it the agent's silence says the same, a minute later.
            drop(gone.await);
        }
        Ok(())
    }

    fn note_fault(&self, machine: &Machine, fault: Option<&PowerFault>) {
        let message = fault.map(|fault| fault.message.clone());
        self.site
            .cache
            .with_presence(machine, |presence| presence.power_fault = message);
    }

    async fn ask(&self, machine: &Machine, request: Request) -> Result<Option<bool>, PowerFault> {
        let state = self.site.run_power(&machine.server, request).await;
        let is_on = state.map(|state| match state {
            PowerState::On => Some(true),
            PowerState::Off => Some(false),
            PowerState::Unknown => None,
        });
        self.site.cache.with_presence(machine, |presence| {
            presence.power = Some(is_on.clone().map_err(|fault| fault.message))
        });
        is_on
    }

    fn admit_power_on(&self) -> bool {
        let now = self.site.cache.now();
        let mut recent = self.power_ons.lock();
        recent.retain(|at| now.duration_since(*at).abs() < SURGE);
        let has_room = recent.len() < self.policy.max_power_ons;
        recent.extend(has_room.then_some(now));
        has_room
    }
}
