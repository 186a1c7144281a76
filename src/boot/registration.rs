//! The agent's first call, which finds or makes its Server and checks that the machine is that one.

use ironwake_api::{Hardware, Kind, inventory_size, macs_of};
use ironwake_plan::history::Step;
use ironwake_plan::identity::{self, Marks};
use ironwake_plan::lifecycle::agent::SessionOver;
use ironwake_plan::lifecycle::authentication::{self, Credentials, Pass, Script};
use ironwake_plan::lifecycle::order;
use ironwake_plan::lifecycle::registration::{self, Arrival};
use ironwake_plan::proxmox::vm_secret;
use ironwake_plan::{Host, Peer, World, quota};
use ironwake_store::Error;
use ironwake_wire::{Interface, Registered, Registration};
use serde_json::json;

use super::agent::Place;
use super::{Refusal, Service};
use crate::admission::RequestKind;
use crate::hosts::{Confirm, ServerLock};
use crate::logging::RATIONED;
use crate::metrics::{self, Limit};
use crate::token::Grant;

/// The index learns of a Server from the write that finds it there.
const ATTEMPTS: usize = 3;

impl Service {
    pub async fn register(
        &self,
        token: &str,
        mut report: Registration,
        peer: Peer,
    ) -> Result<Registered, Refusal> {
        let address = peer.address;
        let grant = self.signer.verify(token, self.cache.now());
        let Some(Grant::Register {
            uuid,
            mac,
            uid,
            booted,
            address: script_address,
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
        let marks = Marks::new(&uuid, &mac, "");
        let script = Script {
            address: script_address,
            mac: marks.boot_mac,
            served: booted,
        };
        let credentials = Credentials::take_from(&mut report, token, peer, script);
        let marks = marks.with_report(&report.hardware);
        complete(&mut report.hardware, &marks);
        quota::tidy(&mut report);
        // Asking the index first keeps an impostor's requests away from the store.
        (self.screen(&marks, &report, &credentials)).inspect_err(note)?;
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
                let pass = self.authenticate(world, host, &report, &credentials)?;
                let presence = self.cache.presence(host);
                order::note_age(host, &presence);
                let arrival = Arrival {
                    booted,
                    report: &report,
                    credentials: &credentials,
                    pass,
                };
                Ok::<_, Refusal>(registration::register(world, host, &presence, arrival)?)
            },
            |_, _| None,
        );
        let (host, outcome) = match changed.await {
            Ok(found) => found.ok_or(SessionOver)?,
            Err(error) => return Err(self.while_store_fails(&name, error)),
        };
        outcome?;
        let now = self.cache.now();
        self.cache.with_presence(&host, |presence| {
            presence.heard = Some(now);
            presence.note_proof_from(script.address);
        });
        self.timeline.note_server(&name, Step::Registered, "");
        let mac = marks.boot_mac.map(tracing::field::display);
        let message = format!("server {name} registered from {address}");
        match host.is_accepted() {
            true => tracing::info!(server = name, mac, %address, "{message}"),
            false => tracing::info!(target: RATIONED, server = name, mac, %address, "{message}"),
        }
        let grant = Grant::Agent {
            server: name.clone(),
            uid: host.record().uid.clone(),
            booted,
        };
        Ok(Registered {
            server: name,
            token: self.signer.sign(&grant, now),
        })
    }

    fn screen(
        &self,
        marks: &Marks,
        report: &Registration,
        credentials: &Credentials,
    ) -> Result<(), Refusal> {
        let view = self.cache.view();
        let world = view.world();
        if let Some(server) = identity::find(world.fleet, marks) {
            let host = Host::for_netboot(world, server);
            return self
                .authenticate(world, &host, report, credentials)
                .map(drop);
        }
        match vm_secret::expected(world.fleet, marks.uuid) {
            Some(digest) if digest != credentials.vm_secret => Err(Refusal::Forbidden(
                "this machine has the UUID of a pool's VM, and not its secret; if it is a copy, \
                 give it a new UUID"
                    .to_owned(),
            )),
            _ => Ok(()),
        }
    }

    /// The refusal does not say what differs, which would help an impostor to guess.
    fn authenticate(
        &self,
        world: World,
        host: &Host,
        report: &Registration,
        credentials: &Credentials,
    ) -> Result<Pass, Refusal> {
        let (name, presence) = (host.name(), self.cache.presence(host));
        authentication::check(world, host, &presence, report, credentials).map_err(|mut mismatch| {
if (presence.mismatch.iter()).all(|known| known.digest != mismatch.digest) {
                tracing::warn!(target: RATIONED, server = name, "server {name}: {}", mismatch.what);
            }
            let refusal = match mismatch.boots_from_disk {
                true => Refusal::SessionOver,
                false => Refusal::Forbidden(format!(
                    "this machine is not the one that server {name} is known as; see that Server's \
                     condition HardwareChanged"
                )),
            };
            mismatch.boots_from_disk &= !credentials.script.is_spent(host);
(self.cache).with_presence(host, |presence| presence.note_mismatch(mismatch));
            refusal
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
