//! Keeps each Server's record, and sees to what follows from it: status, power and the next look.

use std::collections::BTreeSet;

use futures::StreamExt;
use ironwake_api::{ACTION_ANNOTATION, Action, Kind};
use ironwake_plan::lifecycle::power;
use ironwake_plan::{Deadline, Host, World, status};
use ironwake_store::{Error, Precondition};
use jiff::{SignedDuration, Timestamp};

use super::Controller;
use super::bases::Bases;
use super::queue::{RETRY, WorkQueue, after};
use super::requests::{self, Sequel, current_config};
use super::status::{Report, Urgency};
use crate::hosts::{Confirm, Foreseen};

const SERVERS_A_PASS: usize = 256;
const SERVERS_AT_ONCE: usize = 64;
/// Under load, how long the agent's next poll is left to record an allocation along with its reboot.
const AGENTS_TURN: SignedDuration = SignedDuration::from_secs(10);

/// The Servers that must be looked at.
#[derive(Default)]
pub struct Servers {
    queue: WorkQueue<String>,
    /// After a change that bears on thousands, which must not hold up a change to one.
    bulk: WorkQueue<String>,
    /// Those whose binding's status may have changed. It takes a rendered config, which a machine
    /// that was only heard from is spared.
    changed: BTreeSet<String>,
}

impl Servers {
    /// For a Server whose presence has changed, and none of its objects.
    pub fn add_heard(&mut self, name: &str) {
        self.queue.add(name.to_owned());
    }

    pub fn add(&mut self, name: &str) {
        self.changed.insert(name.to_owned());
        self.queue.add(name.to_owned());
    }

    pub fn add_in_bulk(&mut self, name: &str) {
        self.changed.insert(name.to_owned());
        self.bulk.add(name.to_owned());
    }

    pub fn has_due(&self, now: Timestamp) -> bool {
        self.queue.has_due(now) || self.bulk.has_due(now)
    }

    fn take(&mut self, now: Timestamp) -> Vec<String> {
        let mut names = self.queue.take(now, SERVERS_A_PASS);
        names.extend(self.bulk.take(now, SERVERS_A_PASS - names.len()));
        names.sort();
        names.dedup();
        names
    }
}

impl Controller {
    pub(super) async fn reconcile_servers(&mut self) -> Vec<Result<(), Error>> {
        for name in self.power.collect(self.cache.now()) {
            self.servers.add_heard(&name);
        }
        self.take_in_changes();
        let (names, this) = (self.servers.take(self.cache.now()), &*self);
        let work = Vec::from_iter(names.iter().map(|name| this.keep_record(name)));
        let outcomes = futures::stream::iter(work)
            .buffer_unordered(SERVERS_AT_ONCE)
            .collect()
            .await;
        for name in names {
            self.follow_record(name);
        }
        outcomes
    }

    async fn keep_record(&self, name: &str) -> Result<(), Error> {
        // Whoever has the lock is changing the record already.
        let Some((lock, known)) = self
            .hosts
            .write_limiter
            .try_lock(name)
            .zip(self.roster.get(name))
        else {
            return Ok(());
        };
        // A wipe must not rest on a base config that was replaced a moment ago.
        let mut own_base = None;
        if let (Some(Action::Reprovision), Some(holder)) = (known.pending_action(), known.holder())
        {
            own_base
                .insert(Bases::default())
                .read(&self.cache, vec![holder.key()])
                .await?;
        }
        let bases = own_base.as_ref().unwrap_or(&self.bases);
        let decide = |world: World, host: &mut Host| {
            // The request may be newer than the roster, and then waits for its base config to be read.
            match host.pending_action() == Some(Action::Reprovision)
                && own_base.is_none()
                && host.holder().is_some()
            {
                true => Sequel::default(),
                false => requests::advance(&self.cache, world, host, bases, &self.departures),
            }
        };
        let has_effect = |sequel: &Sequel| {
            sequel.preparation.is_some() || (sequel.leaver.is_some() && self.departures.is_idle())
        };
        let host = match self.hosts.foresee(name, decide, has_effect) {
            Foreseen::NoServer => return Ok(()),
            Foreseen::Harmless(host, _) => *host,
            Foreseen::Unconfirmed(host) if self.is_left_to_agent(&host) => return Ok(()),
            Foreseen::Unconfirmed(_) => {
                let changed = self
                    .hosts
                    .change_locked(&lock, Confirm::Classes, decide, |_, _| None);
                let Some((host, mut sequel)) = changed.await? else {
                    return Ok(());
                };
                if let Some((leaver, holder)) = sequel.leaver.take().zip(host.holder()) {
                    let base = bases.of(&holder.key()).cloned().map_err(str::to_owned);
                    self.departures.begin(leaver, base);
                }
                requests::follow_up(self.cache.store(), &host, sequel).await?;
                host
            }
        };
        let Some(uid) = self.released_binding(&host) else {
            return Ok(());
        };
        let only_if = Precondition {
            uid: Some(uid),
            resource_version: None,
        };
        self.cache
            .store()
            .delete(&Kind::ServerBinding.named(name), only_if)
            .await
    }

    fn is_left_to_agent(&self, host: &Host) -> bool {
        let view = self.cache.view();
        let bound = host
            .binding
            .as_ref()
            .and_then(|it| it.metadata.creation_timestamp);
        self.is_under_load()
            && host.is_newly_allocated()
            && host.pending_action().is_none()
            && view.world().is_within(AGENTS_TURN, bound)
            && power::is_agent_running(view.world(), host, &self.cache.presence(host))
    }

    /// The UID of the binding that the record has given up, if that has yet to be deleted.
    fn released_binding(&self, host: &Host) -> Option<String> {
        let fleet = self.cache.index().fleet();
        let meta = &fleet.bindings.get(host.name())?.metadata;
        (meta.uid == host.record().released_binding && !meta.is_deleting())
            .then(|| meta.uid.clone())
    }

    /// Marks status that is out of date, starts a power task that is due, and queues the Server for
    /// when the first of its time-outs ends.
    fn follow_record(&mut self, name: String) {
        let has_changed = self.servers.changed.remove(&name);
        let (view, deadline) = (self.cache.view(), Deadline::default());
        let world = World {
            deadline: Some(&deadline),
            ..view.world()
        };
        let Some(mut host) = Host::named(world, &name) else {
            return self.power.forget(&name);
        };
        let presence = self.cache.presence(&host);
        self.power.start_if_due(world, &host, &presence);
        let found = status::server_status(world, &host, &presence);
        let urgency = if status::is_passing(&host, &found) {
            Urgency::Routine
        } else {
            Urgency::Prompt
        };
        self.status
            .mark(Kind::Server.named(&name), urgency, world.now);
        if has_changed && host.binding.is_some() {
            self.status
                .mark(Kind::ServerBinding.named(&name), urgency, world.now);
        }
        // What is left of a change that failed, found the lock taken, or waits for another object.
        requests::follow_presence(&self.cache, world, &mut host, &self.bases);
        let is_unfinished = !host.is_stored()
            || host.server.metadata.annotation(ACTION_ANNOTATION).is_some()
            || self.released_binding(&host).is_some();
        let next = is_unfinished
            .then(|| after(world.now, RETRY))
            .into_iter()
            .chain(deadline.earliest());
        if let Some(next) = next.min() {
            self.servers.queue.add_at(name, next);
        }
    }

    pub(super) fn server_report(&self, world: World, name: &str) -> Option<Report> {
        // Status must not run ahead of the record, whose write will mark it again.
        let host = self.roster.get(name).filter(|host| host.is_stored())?;
        let found = status::server_status(world, host, &self.cache.presence(host));
        let (server, phase) = (&*host.server, host.phase());
        let news =
            (server.status.phase != Some(phase)).then(|| format!("{phase}: {}", found.message));
        // An event for each of a crowd's machines would add a tenth to its writes.
        let is_in_crowd =
            status::is_passing(host, &found) && self.status.has_yielded_since(host.record().since);
        let mut report = Report::of(server, found, |status| &mut status.conditions, world.now)?;
        if let Some(message) = news {
            report.announce(&phase.to_string(), &message, !is_in_crowd);
        }
        Some(report)
    }

    pub(super) fn binding_report(&self, world: World, name: &str) -> Option<Report> {
        let host = self.roster.get(name).filter(|host| host.is_stored())?;
        let binding = host.binding.as_deref()?;
        if host
            .holder()
            .is_some_and(|it| self.bases.is_awaited(&it.key()))
        {
            return None;
        }
        let found = status::binding_status(
            world,
            host,
            current_config(world, host, &self.bases).as_ref(),
        );
        Report::of(binding, found, |status| &mut status.conditions, world.now)
    }
}
