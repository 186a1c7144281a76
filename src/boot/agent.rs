//! An agent's polls.

use std::time::Duration;

use ironwake_api::{Phase, State};
use ironwake_plan::lifecycle::agent::{self, Reply, SessionOver};
use ironwake_plan::lifecycle::hand_over;
use ironwake_plan::{Host, World};
use ironwake_store::Error;
use ironwake_text::list;
use ironwake_wire::{Activity, LONG_POLL_SECONDS, Order};
use jiff::Timestamp;
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::hand_over::Obstacle;
use super::{Refusal, Service};
use crate::admission::{Call, Queue, RequestKind};
use crate::hosts::{Confirm, Foreseen};
use crate::metrics::{self, Limit};
use crate::token::Grant;

impl From<SessionOver> for Refusal {
    fn from(_: SessionOver) -> Self {
        Self::SessionOver
    }
}

/// One boot of the agent on one Server.
pub struct Session {
    pub server: String,
    pub uid: String,
    pub booted: Timestamp,
}

impl Session {
    pub fn check(&self, host: &Host) -> Result<(), SessionOver> {
        agent::check_session(host, &self.uid, self.booted)
    }
}

/// Held while an agent's request is at the store.
pub struct Place<'a> {
    _call: Option<Call>,
    _in_queue: Option<SemaphorePermit<'a>>,
}

impl Service {
    pub(super) async fn wait_in_line<'a>(
        &self,
        server: Option<&str>,
        request_kind: RequestKind,
        queue: Option<&'a Queue>,
        held: u64,
    ) -> Result<Place<'a>, Refusal> {
        let refuse = |refusal| self.unless_installed(server.unwrap_or_default(), refusal);
        let call = server.map(|name| self.admission.call(name, request_kind));
        let _call = call.transpose().map_err(|busy| refuse(busy.into()))?;
        let _in_queue = match queue {
            Some(queue) => Some(queue.enter(held).await.ok_or_else(|| {
                refuse(
                    self.at_limit("more machines are registering than the store can take".into()),
                )
            })?),
            None => None,
        };
        Ok(Place { _call, _in_queue })
    }

    pub(super) fn at_limit(&self, why: String) -> Refusal {
        metrics::refused(Limit::Registrations);
        self.admission.warn(&why, self.cache.now());
        Refusal::Unavailable(why)
    }

    /// An installed node must not sit in the agent until the store, which it may host, is back.
    pub(super) fn while_store_fails(&self, name: &str, error: Error) -> Refusal {
        self.unless_installed(name, error.into())
    }

    fn unless_installed(&self, name: &str, refusal: Refusal) -> Refusal {
        match Host::named(self.cache.view().world(), name) {
            Some(found)
                if matches!(found.phase(), Phase::Provisioned | Phase::Held)
                    || found.record().is_unconfirmed() =>
            {
                Refusal::SessionOver
            }
            _ => refusal,
        }
    }

    pub fn session(&self, token: &str) -> Result<Session, Refusal> {
        match self.signer.verify(token, self.cache.now()) {
            Some(Grant::Agent {
                server,
                uid,
                booted,
            }) => Ok(Session {
                server,
                uid,
                booted,
            }),
            _ => Err(Refusal::BadToken),
        }
    }

    /// Holds an idle agent's poll until its Server or its binding changes or a download ends, so that
    /// an order reaches it at once.
    pub async fn held_poll(
        &self,
        session: &Session,
        activity: &Activity,
        stopping: &CancellationToken,
    ) -> Result<Order, Refusal> {
        let end = Instant::now() + Duration::from_secs(LONG_POLL_SECONDS);
        let change = self.cache.index().change_of(&session.server);
        let download = self.downloads.next_ready();
        // Boxed, so that a poll which waits does not keep the memory of one that decides.
        let order = Box::pin(self.poll(session, activity)).await?;
        if *activity == Activity::Idle && matches!(order, Order::Wait { .. }) {
            tokio::select! {
                () = change => {}
                () = download => {}
                () = sleep_until(end) => {}
                () = stopping.cancelled() => {}
            }
        }
        // The agent asks again. Deciding here could give an order to a machine that has gone off.
        Ok(order)
    }

    /// Answers at once. Only a wait that changes nothing is decided from the index.
    pub async fn poll(&self, session: &Session, activity: &Activity) -> Result<Order, Refusal> {
        let decide = |world: World, host: &mut Host| {
            session.check(host)?;
            self.cache.with_presence(host, |presence| {
                presence.heard = Some(world.now);
                presence.wipe_percent = match activity {
                    Activity::Wiping { percent, .. } => Some(*percent.min(&100)),
                    _ => None,
                };
            });
            Ok::<_, SessionOver>(agent::poll(world, host, activity))
        };
        // A result is repeated only until it is answered, and the index may be behind.
        let is_result = *activity != Activity::Idle && !activity.is_busy();
        let has_effect = |reply: &Result<Reply, _>| {
            is_result || !matches!(reply, Ok(Reply::Wait(_) | Reply::Install))
        };
        let cached = match self.hosts.foresee(&session.server, decide, has_effect) {
            Foreseen::Harmless(_, Ok(Reply::Wait(reason))) => return Ok(Order::Wait { reason }),
            Foreseen::Harmless(host, _) => match self.launch_for(&host) {
                Ok(_) => Some(host),
                Err(obstacle) => return Ok(obstacle.order()),
            },
            Foreseen::Unconfirmed(host) => Some(host),
            Foreseen::NoServer => None,
        };
        let is_accepted = cached.as_ref().is_some_and(|host| host.is_accepted());
        let queue = (!is_accepted).then_some(&self.admission.unaccepted);
        let _place = self
            .wait_in_line(Some(&session.server), RequestKind::Poll, queue, 0)
            .await?;
        if let Activity::BmcReady { address, port } = activity {
            self.finish_bmc_set_up(session, address, *port).await?;
        }
        let fail = |error| self.while_store_fails(&session.server, error);
        let inputs = match cached.filter(|it| matches!(it.record().state, State::Provisioning(_))) {
            Some(host) => self.inputs(&host).await.map_err(fail)?,
            None => Err(Obstacle::Environment("just allocated".to_owned())),
        };
        let decide = |world: World, host: &mut Host| {
            let is_loaded = matches!(activity, Activity::Loaded { .. });
            let is_own = host.record().uid == session.uid;
            if is_loaded && is_own && hand_over::may_repeat_kexec(world, host, session.booted) {
                return Ok(Ok(Order::Kexec));
            }
            Ok::<_, SessionOver>(match decide(world, host)? {
                Reply::Wait(reason) => Ok(Order::Wait { reason }),
                Reply::Reboot(reason) => Ok(Order::Reboot {
                    reason: reason.to_owned(),
                }),
                Reply::SetUpBmc => Ok(self.bmc_order(session)),
                Reply::Wipe(order) => Ok(Order::Wipe(order)),
                Reply::Install => (inputs.as_ref().map_err(Obstacle::clone))
                    .and_then(|inputs| self.hand_over(world, host, inputs, activity)),
            })
        };
        let changed = self.hosts.change(&session.server, Confirm::Classes, decide);
        let (host, outcome) = changed.await.map_err(fail)?.ok_or(SessionOver)?;
        let outcome = outcome?;
        if host.phase() == Phase::Provisioning {
            self.note_obstacle(&host, activity, outcome.as_ref().err());
        }
        let (name, order) = (host.name(), outcome.unwrap_or_else(|it| it.order()));
        self.timeline.note_poll(name, activity, &order);
        match &order {
            Order::Wipe(wipe) => {
                let (disks, mode) = (list(&wipe.disks), wipe.mode);
                tracing::info!(
                    server = name,
                    "server {name} is told to wipe {disks} ({mode:?})"
                );
            }
            Order::Kexec => tracing::info!(server = name, "server {name} starts Talos by kexec"),
            _ => {}
        }
        Ok(order)
    }
}
