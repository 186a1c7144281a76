//! What is known at one moment.

use std::sync::Arc;

use ironwake_fleet::Fleet;
use ironwake_plan::config::Classes;
use ironwake_plan::{Policy, World};
use ironwake_store::{self as store, Error, Store};
use jiff::Timestamp;

/// Owns what a [`World`] borrows.
pub struct View {
    pub fleet: Arc<Fleet>,
    pub classes: Arc<Classes>,
    pub(super) policy: Arc<Policy>,
    pub(super) now: Timestamp,
    pub stepped_back: Option<Timestamp>,
}

impl View {
    /// For a command, which has no index, and knows of `serve` only what that has published.
    pub async fn read(store: &dyn Store) -> Result<Self, Error> {
        let fleet = store::snapshot(store).await?;
        let policy = Policy::published(&fleet);
        let class_patches = policy.class_patches.unwrap_or_default();
        Ok(Self {
            classes: Arc::new(Classes::new(&fleet.classes, class_patches)),
            fleet: Arc::new(fleet),
            policy: Arc::new(policy),
            now: Timestamp::now(),
            stepped_back: None,
        })
    }

    pub fn world(&self) -> World<'_> {
        World {
            fleet: &self.fleet,
            classes: &self.classes,
            policy: &self.policy,
            now: self.now,
            stepped_back: self.stepped_back,
            deadline: None,
        }
    }

    #[cfg(test)]
    pub fn hosts(&self) -> Vec<ironwake_plan::Host> {
        let servers = self.fleet.servers.values();
        servers
            .map(|server| ironwake_plan::Host::of(self.world(), server))
            .collect()
    }
}
