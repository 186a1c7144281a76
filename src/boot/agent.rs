//! The agent's two calls: register, and poll.

use std::net::IpAddr;
use std::time::Duration;

use ironwake_api::{Hardware, Kind, Phase, inventory_size, macs_of};
use ironwake_plan::history::Step;
use ironwake_plan::identity::{self, Marks};
use ironwake_plan::lifecycle::agent::{self, Reply, SessionOver};
use ironwake_plan::lifecycle::{order, registration};
use ironwake_plan::quota;
use ironwake_plan::{Host, World};
use ironwake_store::Error;
use ironwake_text::list;
use ironwake_wire::{Activity, Interface, LONG_POLL_SECONDS, Order, Registered, Registration};
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{Refusal, Service};
use crate::admission::Call;
use crate::admission::Queue;
use crate::admission::RequestKind;
use crate::hosts::Confirm;
use crate::hosts::Foreseen;
use crate::hosts::ServerLock;
use crate::logging::RATIONED;
use crate::metrics::{self, Limit};
use crate::token::Grant;

/// The index learns of a Server from the write that finds it there.
const ATTEMPTS: usize = 3;

impl From<SessionOver> for Refusal {
    fn from(_: SessionOver) -> Self {
        Self::SessionOver
    }
}

/// One boot of the agent on one Server.
pub struct Session {
    pub server: String,
    uid: String,
    booted: Timestamp,
}

impl Session {
    pub fn check(&self, host: &Host) -> Result<(), SessionOver> {
        agent::check_session(host, &self.uid, self.booted)
    }
}

/// Held while an agent's request is at the store.
struct Place<'a> {
    _call: Option<Call>,
    _in_queue: Option<SemaphorePermit<'a>>,
}

impl Service {
    pub async fn register(
        &self,
        token: &str,
        mut report: Registration,
        address: IpAddr,
    ) -> Result<Registered, Refusal> {
        let grant = self.signer.verify(token, self.cache.now());
        let Some(Grant::Register {
            uuid,
            mac,
            uid,
            booted,
        }) = grant
        else {
            return Err(Refusal::BadToken);
        };
        let note = |why: &Refusal| {
            self.timeline
                .note_at(address, Step::RegistrationRefused, &why.to_string())
        };
        (quota::check_entries(&report).map_err(Refusal::Forbidden))
            .inspect_err(|_| metrics::refused(Limit::Registrations))
            .inspect_err(note)?;
        let marks = Marks::new(&uuid, &mac, "").with_report(&report.hardware);
        complete(&mut report.hardware, &marks);
        quota::tidy(&mut report);
        let size = inventory_size(&report.hardware);
        let held = size + quota::look_size(&report);
        let _place = (self.wait_to_register(&marks, size, held).await).inspect_err(note)?;
        let (name, lock) = self
            .find_or_create(&marks, &report.hardware, size)
            .await
            .inspect_err(note)?;
        let changed = self.hosts.change_locked(
            &lock,
            Confirm::Host,
            |world, host| {
                registration::check_token(host, uid.as_deref(), booted)?;
                order::note_age(host, &self.cache.presence(host));
                registration::register(world, host, booted, &report)?;
                host.note_origin(address, marks.boot_mac);
                Ok::<_, SessionOver>(())
            },
            |_, _| None,
        );
        let (host, outcome) = match changed.await {
            Ok(found) => found.ok_or(SessionOver)?,
            Err(error) => return Err(self.while_store_fails(&name, error)),
        };
        outcome?;
        let now = self.cache.now();
        self.cache
            .with_presence(&host, |presence| presence.heard = Some(now));
        self.timeline.note_server(&name, Step::Registered, "");
        let mac = marks.boot_mac.map(tracing::field::display);
        let message = format!("server {name} registered from {address}");
        match host.is_accepted() {
            true => tracing::info!(server = name, mac, %address, "{message}"),
            false => tracing::info!(target: RATIONED, server = name, mac, %address, "{message}"),
        }
        let grant = Grant::Poll {
            server: name.clone(),
            uid: host.record().uid.clone(),
            booted,
        };
        Ok(Registered {
            server: name,
            token: self.signer.sign(&grant, now),
        })
    }

    /// A registration that is past a limit does not wait for its refusal. `size` is that of its
    /// inventory, and `held` all that it holds while it waits.
    async fn wait_to_register(
        &self,
        marks: &Marks,
        size: u64,
        held: u64,
    ) -> Result<Place<'_>, Refusal> {
        let known = {
            let view = self.cache.view();
            let world = view.world();
            let known = identity::find(world.fleet, marks).map(|it| Host::of(world, it));
            let admitted = match &known {
                Some(host) => quota::admit_known(world, host, size),
                None => quota::admit_new(world, size),
            };
            admitted.map_err(|why| self.at_limit(why))?;
            known.map(|host| (host.name().to_owned(), host.is_accepted()))
        };
        let admission = &self.admission;
        let (queue, name) = match &known {
            Some((name, true)) => (&admission.accepted, Some(name.as_str())),
            Some((name, false)) => (&admission.unaccepted, Some(name.as_str())),
            None => (&admission.new, None),
        };
        self.wait_in_line(name, RequestKind::Registration, Some(queue), held)
            .await
    }

    async fn wait_in_line<'a>(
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

    fn at_limit(&self, why: String) -> Refusal {
        metrics::refused(Limit::Registrations);
        self.admission.warn(&why, self.cache.now());
        Refusal::Unavailable(why)
    }

    /// The lock is taken before a new Server exists, so that the controller gives it no record that
    /// the registration would replace at once.
    async fn find_or_create(
        &self,
        marks: &Marks,
        hardware: &Hardware,
        size: u64,
    ) -> Result<(String, ServerLock), Refusal> {
        let mut taken = None;
        for _ in 0..ATTEMPTS {
            let (name, exists) = {
                let view = self.cache.view();
                match identity::find(&view.fleet, marks) {
                    Some(server) => (server.name().to_owned(), true),
                    None => {
                        quota::admit_new(view.world(), size).map_err(|why| self.at_limit(why))?;
                        (new_name(view.world(), marks)?, false)
                    }
                }
            };
            let lock = (self.hosts.write_limiter.lock(&name).await)
                .map_err(|error| self.while_store_fails(&name, error))?;
            if exists {
                return Ok((name, lock));
            }
            let spec = json!({"accepted": self.cache.policy.auto_accept, "hardware": hardware});
            match (self
                .cache
                .store()
                .create(&Kind::Server.named(&name), json!({"spec": spec})))
            .await
            {
                Ok(_) => return Ok((name, lock)),
                Err(Error::AlreadyExists(key)) => taken = Some(key),
                Err(error) => return Err(error.into()),
            }
        }
        let key = taken.map(|key| key.to_string()).unwrap_or_default();
        Err(Refusal::Unavailable(format!(
            "{key} has this machine's name and does not describe it; correct or delete it"
        )))
    }

    /// An installed node must not sit in the agent until the store, which it may host, is back.
    fn while_store_fails(&self, name: &str, error: Error) -> Refusal {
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
            Some(Grant::Poll {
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

    /// Holds an idle agent's poll until its Server or its binding changes, so that an order reaches it at once.
    pub async fn held_poll(
        &self,
        session: &Session,
        activity: &Activity,
        stopping: &CancellationToken,
    ) -> Result<Order, Refusal> {
        let end = Instant::now() + Duration::from_secs(LONG_POLL_SECONDS);
        let change = self.cache.index().change_of(&session.server);
        // Boxed, so that a poll which waits does not keep the memory of one that decides.
        let order = Box::pin(self.poll(session, activity)).await?;
        if *activity == Activity::Idle && matches!(order, Order::Wait { .. }) {
            tokio::select! {
                () = change => {}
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
        let has_effect = |reply: &Result<Reply, _>| {
            // A result is repeated only until it is answered, and the index may be behind.
            let is_result = !matches!(activity, Activity::Idle | Activity::Wiping { .. });
            is_result || !matches!(reply, Ok(Reply::Wait(_)))
        };
        let is_accepted = match self.hosts.foresee(&session.server, decide, has_effect) {
            Foreseen::Harmless(_, Ok(Reply::Wait(reason))) => return Ok(Order::Wait { reason }),
            Foreseen::Harmless(host, _) | Foreseen::Unconfirmed(host) => host.is_accepted(),
            Foreseen::NoServer => false,
        };
        let queue = (!is_accepted).then_some(&self.admission.unaccepted);
        let _place = self
            .wait_in_line(Some(&session.server), RequestKind::Poll, queue, 0)
            .await?;
        if let Activity::BmcReady { address, port } = activity {
            self.finish_bmc_set_up(session, address, *port).await?;
        }
        let (host, reply) = match self
            .hosts
            .change(&session.server, Confirm::Classes, decide)
            .await
        {
            Ok(found) => found.ok_or(SessionOver)?,
            Err(error) => return Err(self.while_store_fails(&session.server, error)),
        };
        let reply = reply?;
        self.timeline.note_poll(host.name(), activity, &reply);
        Ok(match reply {
            Reply::Wait(reason) => Order::Wait { reason },
            Reply::Reboot(reason) => Order::Reboot {
                reason: reason.to_owned(),
            },
            Reply::SetUpBmc(key) => self.bmc_order(&host, &key)?,
            Reply::Wipe(order) => {
                let (name, disks) = (host.name(), list(&order.disks));
                tracing::info!(
                    server = name,
                    "server {name} is told to wipe {disks} ({:?})",
                    order.mode
                );
                Order::Wipe(order)
            }
        })
    }
}

fn new_name(world: World, marks: &Marks) -> Result<String, Refusal> {
    let servers = &world.fleet.servers;
    identity::new_name(marks, |name| servers.contains_key(name)).ok_or_else(|| {
        Refusal::Forbidden("this machine has neither a UUID of its own nor a MAC".to_owned())
    })
}

/// Puts into the inventory what the next netboot will be recognised by.
fn complete(hardware: &mut Hardware, marks: &Marks) {
    if let Some(uuid) = marks.uuid {
        hardware.system.uuid = uuid.to_string();
    }
    if let Some(mac) = marks
        .boot_mac
        .filter(|mac| macs_of(hardware).all(|own| own != *mac))
    {
        hardware.network.interfaces.push(Interface {
            mac: mac.to_string(),
            ..Interface::default()
        });
    }
}
