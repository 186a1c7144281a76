//! The one writer of records: decide on the index, confirm with uncached reads, write by
//! compare-and-swap, and decide again if someone else has written first.

mod write_limiter;

use std::sync::Arc;

use ironwake_api::{Key, Kind, Resource, Server};
use ironwake_plan::{Host, World};
use ironwake_store::{self as store, Error, Retry};
use serde_json::Value;

use crate::cache::{Cache, View};
pub use write_limiter::{LONGEST_WAIT, ServerLock, WriteLimiter};

/// What is read from the store before a change, since the index may be behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confirm {
    /// The Server, its binding and its claim.
    Host,
    /// Those and every class, since a class can protect a disk.
    Classes,
}

/// What a decision on the index comes to.
pub enum Foreseen<T> {
    /// It changes nothing and has no effect, so the store need not be asked.
    Harmless(Box<Host>, T),
    /// It must be made again by [`Hosts::change`].
    Unconfirmed(Box<Host>),
    NoServer,
}

pub struct Hosts {
    pub cache: Arc<Cache>,
    pub write_limiter: WriteLimiter,
}

impl Hosts {
    pub fn new(cache: Arc<Cache>) -> Arc<Self> {
        let write_limiter = WriteLimiter::default();
        Arc::new(Self {
            cache,
            write_limiter,
        })
    }

    /// Decides on the index. `has_effect` says whether an outcome would be acted on.
    pub fn foresee<T>(
        &self,
        name: &str,
        decide: impl FnOnce(World, &mut Host) -> T,
        has_effect: impl FnOnce(&T) -> bool,
    ) -> Foreseen<T> {
        let view = self.cache.view();
        let Some(mut host) = Host::named(view.world(), name).map(Box::new) else {
            return Foreseen::NoServer;
        };
        let outcome = decide(view.world(), &mut host);
        match host.is_stored() && !has_effect(&outcome) {
            true => Foreseen::Harmless(host, outcome),
            false => Foreseen::Unconfirmed(host),
        }
    }

    /// Decides on what the store has, and stores the result. Gives the host as it is stored, or `None`
    /// if the Server is gone.
    pub async fn change<T>(
        &self,
        name: &str,
        confirm: Confirm,
        decide: impl FnMut(World, &mut Host) -> T,
    ) -> Result<Option<(Host, T)>, Error> {
        let lock = self.write_limiter.lock(name).await?;
        self.change_locked(&lock, confirm, decide, |_, _| None)
            .await
    }

    /// The same, for a caller that has the lock. Once the record is stored, `binding_patch` may give a
    /// compare-and-swap on the Server's binding, which is part of the change.
    pub async fn change_locked<T>(
        &self,
        lock: &ServerLock,
        confirm: Confirm,
        mut decide: impl FnMut(World, &mut Host) -> T,
        binding_patch: impl Fn(&Host, &T) -> Option<Value>,
    ) -> Result<Option<(Host, T)>, Error> {
        let _place = self.write_limiter.enter(self.cache.now()).await?;
        let (name, mut retry) = (lock.name.as_str(), Retry::default());
        loop {
            let Some((view, mut host)) = self.read_around(name, confirm).await? else {
                return Ok(None);
            };
            let outcome = decide(view.world(), &mut host);
            drop(view);
            let mut written = self.save(&mut host).await;
            if written.is_ok()
                && let Some(patch) = binding_patch(&host, &outcome)
            {
                let binding = Kind::ServerBinding.named(name);
                written = self.cache.store().patch(&binding, patch).await.map(drop);
            }
            if retry.after(written)?.is_some() {
                return Ok(Some((host, outcome)));
            }
        }
    }

    /// A host as the store has it, for a caller that changes something else.
    pub async fn confirmed(
        &self,
        name: &str,
        confirm: Confirm,
    ) -> Result<Option<(View, Host)>, Error> {
        self.read(&Kind::Server.named(name)).await?;
        self.read_around(name, confirm).await
    }

    /// Takes the Server from the index, and reads what bears on it. Its binding is thus no older
    /// than its record. Whether the Server itself is current, [`Self::save`] finds out.
    async fn read_around(
        &self,
        name: &str,
        confirm: Confirm,
    ) -> Result<Option<(View, Host)>, Error> {
        let (index, mut retry) = (self.cache.index(), Retry::default());
        let [server, binding] = [Kind::Server, Kind::ServerBinding].map(|kind| kind.named(name));
        loop {
            if !index.fleet().servers.contains_key(name) {
                self.read(&server).await?;
            }
            let mut versions = vec![(server.clone(), index.version(&server))];
            versions.push((binding.clone(), self.read(&binding).await?));
            let Some(claims) = Host::claims_of(&index.fleet(), name) else {
                return Ok(None);
            };
            for claim in claims {
                // A claim that exists may have gone on changing, and is then only newer.
                if self.read(&claim).await?.is_none() {
                    versions.push((claim, None));
                }
            }
            if confirm == Confirm::Classes {
                index.catch_up(Kind::ServerClass).await?;
            }
            let fleet = index
                .fleet_with(&versions)
                .ok_or(Error::Conflict(server.clone()));
            if let Some(view) = retry.after(fleet)?.map(|fleet| self.cache.view_of(fleet)) {
                return Ok(Host::named(view.world(), name).map(|host| (view, host)));
            }
        }
    }

    /// Reads an object into the index, and gives its version there.
    async fn read(&self, key: &Key) -> Result<Option<u64>, Error> {
        let found = self.cache.store().get(key).await?;
        Ok(found.and(self.cache.index().version(key)))
    }

    /// Fails with a conflict unless the Server is the one that was decided on. The compare-and-swap
    /// shows that, and where there is nothing to write, a read does.
    async fn save(&self, host: &mut Host) -> Result<(), Error> {
        let key = host.server.key();
        if host.is_stored() {
            let version = self.read(&key).await?;
            let is_same = version == host.server.metadata.resource_version.parse().ok();
            return is_same.then_some(()).ok_or(Error::Conflict(key));
        }
        let object = self.cache.store().patch(&key, host.patch()).await?;
        let version = [(key.clone(), Some(store::version_number(&object)))];
        let indexed = self.cache.index().fleet_with(&version);
        host.mark_stored(
            match indexed.and_then(|it| it.servers.get(&key.name).cloned()) {
                Some(server) => server,
                None => Arc::new(store::typed::<Server>(&key, &object)?),
            },
        );
        Ok(())
    }
}
