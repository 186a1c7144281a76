//! Reads and switches power, with a task per server so that a hung BMC delays no other.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ironwake_api::Key;
use ironwake_api::{Condition, Server};
use ironwake_plan::history::Step;
use ironwake_plan::lifecycle::power::{self, Act};
use ironwake_plan::{Host, Presence, World};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::leadership::Leadership;
use super::status;
use crate::hosts::Confirm;
use crate::hosts::Hosts;
use crate::power::PowerControl;
use crate::power::PowerFault;
use crate::power::Target;
use crate::power::{BootMode, PowerState, Request};
use crate::timeline::Timeline;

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
    /// By Server.
    schedules: BTreeMap<String, Schedule>,
    /// Each gives its Server's name and UID. They end when this is dropped.
    tasks: JoinSet<(String, String, Result<(), PowerFault>)>,
}

struct Schedule {
    uid: String,
    is_running: bool,
    finished: Option<Timestamp>,
    failures: u32,
    /// A changed spec may have mended the credentials.
    generation: Generation,
}

/// Of the Server, and of its ProxmoxSite with that site's readiness. A class can change the Secrets.
type Generation = (i64, Option<(i64, bool)>, Vec<Key>);

fn generation(world: World, server: &Server) -> Generation {
    let site = (server.vm_to_switch()).and_then(|vm| world.fleet.proxmox_sites.get(&vm.site));
    let of_site = site.map(|site| {
        let is_ready = site.status.conditions.first().is_some_and(Condition::holds);
        (site.metadata.generation, is_ready)
    });
    let secrets = Target::secret_keys(&world.classes.with_bmc_login(server));
    (server.metadata.generation, of_site, secrets)
}

/// What the tasks share.
struct PowerContext {
    hosts: Arc<Hosts>,
    control: Arc<PowerControl>,
    policy: PowerPolicy,
    timeline: Arc<Timeline>,
    leadership: Option<Leadership>,
    power_ons: Mutex<VecDeque<Timestamp>>,
}

impl PowerController {
    pub fn new(
        hosts: Arc<Hosts>,
        (control, policy): (Arc<PowerControl>, PowerPolicy),
        timeline: Arc<Timeline>,
        leadership: Option<Leadership>,
    ) -> Self {
        let power_ons = Mutex::default();
        Self {
            context: Arc::new(PowerContext {
                hosts,
                control,
                policy,
                timeline,
                leadership,
                power_ons,
            }),
            schedules: BTreeMap::new(),
            tasks: JoinSet::new(),
        }
    }

    /// Gives the Servers whose task has ended.
    pub fn collect(&mut self, now: Timestamp) -> Vec<String> {
        let mut names = Vec::new();
        for (name, uid, outcome) in std::iter::from_fn(|| self.tasks.try_join_next()).flatten() {
            if let Some(schedule) = self.schedules.get_mut(&name).filter(|it| it.uid == uid) {
                schedule.failures = match outcome {
                    // Failed logins lock accounts.
                    Err(fault) if fault.needs_a_person => MOST_FAILURES,
                    Err(_) => MOST_FAILURES.min(schedule.failures + 1),
                    Ok(()) => 0,
                };
                (schedule.is_running, schedule.finished) = (false, Some(now));
                names.push(name);
            }
        }
        names
    }

    /// A request that is under way ends by itself, and closes its session.
    pub fn forget(&mut self, server: &str) {
        self.schedules.remove(server);
    }

    /// If none is due, `world` has been asked about the time at which one will be.
    pub fn start_if_due(&mut self, world: World, host: &Host, presence: &Presence) {
        let (name, uid) = (host.name().to_owned(), host.server.metadata.uid.clone());
        let earlier = self.schedules.remove(&name).filter(|it| it.uid == uid);
        if !host.server.has_power_driver() {
            return;
        }
        let generation = generation(world, &host.server);
        let mut schedule = earlier
            .filter(|it| it.is_running || it.generation == generation)
            .unwrap_or(Schedule {
                uid: uid.clone(),
                is_running: false,
                finished: None,
                failures: 0,
                generation,
            });
        let pause = pause(world, host, presence, schedule.failures);
        if !schedule.is_running && !world.is_within(pause, schedule.finished) {
            schedule.is_running = true;
            let (name, attend) = (name.clone(), self.context.clone().attend(host.clone()));
            self.tasks.spawn(async move { (name, uid, attend.await) });
        }
        self.schedules.insert(name, schedule);
    }
}

fn pause(world: World, host: &Host, presence: &Presence, failures: u32) -> SignedDuration {
    let acts = |is_on| power::next(world, host, presence, is_on).is_some();
    let usual = match failures {
        0 if acts(presence.is_on()) => SOON,
        0 if acts(Some(false)) || acts(Some(true)) => WATCHFUL,
        0 => ROUTINE,
        _ => FIRST_BACK_OFF * (1 << (failures - 1)),
    };
    // Up to a quarter more, so that machines which failed together do not return together.
    let mut hasher = DefaultHasher::new();
    (host.name(), failures).hash(&mut hasher);
    usual + usual * i32::from(hasher.finish().to_le_bytes()[0]) / 1024
}

impl PowerContext {
    async fn attend(self: Arc<Self>, cached: Host) -> Result<(), PowerFault> {
        let work = self.read_and_switch(cached);
        match &self.leadership {
            Some(leadership) => leadership.term.confine(work).await.unwrap_or(Ok(())),
            None => work.await,
        }
    }

    async fn read_and_switch(&self, cached: Host) -> Result<(), PowerFault> {
        let cache = &self.hosts.cache;
        let is_on = self.ask(&cached, Request::Status).await?;
        let next = |world: World, host: &Host| {
            let (read, now) = (&cached.server.metadata, &host.server.metadata);
            let is_same_driver = read.uid == now.uid && read.generation == now.generation;
            power::next(world, host, &cache.presence(host), is_on).filter(|_| is_same_driver)
        };
        let Some(foreseen) = next(cache.view().world(), &cached) else {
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
        let counted = self
            .hosts
            .change(cached.name(), Confirm::Host, |world, host| {
                let is_still_due = next(world, host) == Some(foreseen);
                let before = host.record().power;
                is_still_due.then(|| {
                    power::count(world, host);
                    before
                })
            });
        let Ok(Some((host, Some(before)))) = counted.await else {
            return Ok(());
        };
        let outcome = self.switch(&host, foreseen, mode, is_on).await;
        // A backup's lock must not use up the attempts, nor delay the next by a reboot's time.
        if outcome.as_ref().is_err_and(|fault| fault.is_postponed) {
            let undone = self.hosts.change(host.name(), Confirm::Host, |_, now| {
                power::uncount(now, before, host.record().power);
            });
            drop(undone.await);
        }
        outcome
    }

    async fn switch(
        &self,
        host: &Host,
        act: Act,
        mode: BootMode,
        is_on: Option<bool>,
    ) -> Result<(), PowerFault> {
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
        status::notify(
            self.hosts.cache.store(),
            &*host.server,
            false,
            reason,
            message,
        )
        .await;
        let outcome = self.ask(host, request).await;
        let failure = (outcome.as_ref().err()).map(|fault| format!("failed: {}", fault.message));
        self.timeline.note_server(
            host.name(),
            Step::Power,
            failure.as_deref().unwrap_or(message),
        );
        self.note_fault(host, outcome.as_ref().err());
        outcome?;
        if act == Act::Off {
            let boot = host.record().agent.clone();
            let gone = self.hosts.change(host.name(), Confirm::Host, |_, host| {
                power::note_off(host, boot.as_ref());
            });
            // Without it the agent's silence says the same, a minute later.
            drop(gone.await);
        }
        Ok(())
    }

    fn note_fault(&self, host: &Host, fault: Option<&PowerFault>) {
        let message = fault.map(|fault| fault.message.clone());
        self.hosts
            .cache
            .with_presence(host, |presence| presence.power_fault = message);
    }

    async fn ask(&self, host: &Host, request: Request) -> Result<Option<bool>, PowerFault> {
        let server = self.hosts.cache.view().classes.with_bmc_login(&host.server);
        let state = self.control.run(&server, request).await;
        let is_on = state.map(|state| match state {
            PowerState::On => Some(true),
            PowerState::Off => Some(false),
            PowerState::Unknown => None,
        });
        self.hosts.cache.with_presence(host, |presence| {
            presence.power = Some(is_on.clone().map_err(|fault| fault.message))
        });
        is_on
    }

    fn admit_power_on(&self) -> bool {
        let now = self.hosts.cache.now();
        let mut recent = self.power_ons.lock();
        recent.retain(|at| now.duration_since(*at).abs() < SURGE);
        let has_room = recent.len() < self.policy.max_power_ons;
        recent.extend(has_room.then_some(now));
        has_room
    }
}
