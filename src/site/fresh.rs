//! Reads past the index.

use std::sync::Arc;

use ironwake_api::{Key, Kind, Resource};
use ironwake_fleet::Fleet;
use ironwake_plan::Machine;
use ironwake_store::{Error, SharedRead, key_of, meta_text};
use parking_lot::Mutex;
use serde_json::Value;

use super::Site;
use crate::cache::View;

/// What is read past the index before a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fresh {
    /// The Server, its binding and its claim.
    Machine,
    /// Those and every class, since a class can protect a disk.
    Classes,
}

/// Of a kind whose list grows with the fleet, as that of the classes does with their members. A list
/// for every machine would cost the square of the fleet.
#[derive(Default)]
pub struct KindReads {
    shared: SharedRead<Result<Arc<Fleet>, Error>>,
    /// With the store's edition of the kind from before it was read.
    latest: Mutex<Option<(u64, Arc<Fleet>)>>,
}

impl Site {
    /// Everything, past the index.
    pub async fn fresh_view(&self) -> Result<View, Error> {
        let mut fleet = self.list(Kind::of_fleet()).await?;
        fleet
            .orphaned
            .extend(self.cache.index().fleet().orphaned.clone());
        Ok(self.cache.view_of(Arc::new(fleet)))
    }

    /// Classes, Environments and sets past the index, and the rest from it.
    pub async fn view_with_fresh_rules(&self) -> Result<View, Error> {
        let kinds = [Kind::Environment, Kind::ServerSet];
        let (classes, fresh) = futures::try_join!(self.fresh_classes(), self.list(kinds))?;
        let mut fleet = Fleet::clone(&self.cache.index().fleet());
        replace_classes(&mut fleet, &classes);
        (fleet.environments, fleet.sets) = (fresh.environments, fresh.sets);
        fleet.malformed.retain(|key, _| !kinds.contains(&key.kind));
        fleet.malformed.extend(fresh.malformed);
        Ok(self.cache.view_of(Arc::new(fleet)))
    }

    /// A view that holds one server and what bears on it. The binding is read after the Server, so
    /// it is no older than the record.
    pub async fn fresh_machine(
        &self,
        name: &str,
        fresh: Fresh,
    ) -> Result<Option<(View, Machine)>, Error> {
        let mut fleet = Fleet::clone(&self.cache.index().fleet());
        for key in [Kind::Server.named(name), Kind::ServerBinding.named(name)] {
            fleet.remove(&key);
            if let Some(object) = self.store().get(&key).await? {
                take_in(&mut fleet, &self.cache.index().fleet(), &key, &object);
            }
        }
        let Some(server) = fleet.servers.get(name).cloned() else {
            return Ok(None);
        };
        for key in Machine::claims_of(&server, fleet.bindings.get(name).map(Arc::as_ref)) {
            if let Some(object) = self.store().get(&key).await? {
                fleet.put(&key, &object);
            } else {
                fleet.remove(&key);
            }
        }
        if fresh == Fresh::Classes {
            replace_classes(&mut fleet, &*self.fresh_classes().await?);
        }
        let view = self.cache.view_of(Arc::new(fleet));
        let machine = Machine::of(view.world(), &server);
        Ok(Some((view, machine)))
    }

    async fn fresh_classes(&self) -> Result<Arc<Fleet>, Error> {
        self.fresh_kind(Kind::ServerClass, &self.class_reads).await
    }

    pub async fn fresh_bindings(&self) -> Result<Arc<Fleet>, Error> {
        self.fresh_kind(Kind::ServerBinding, &self.binding_reads)
            .await
    }

    /// A fleet of one kind alone, as the store had it at some moment after this call began.
    async fn fresh_kind(&self, kind: Kind, reads: &KindReads) -> Result<Arc<Fleet>, Error> {
        let KindReads { shared, latest } = reads;
        let read = async {
            let edition = self.store().edition(kind);
            let known = latest.lock().clone();
            if let Some((_, fleet)) = known.filter(|(read_at, _)| Some(*read_at) == edition) {
                return Ok(fleet);
            }
            let fleet = Arc::new(match self.indexed_if_current(kind).await? {
                Some(fleet) => fleet,
                None => self.list([kind]).await?,
            });
            *latest.lock() = edition.map(|edition| (edition, fleet.clone()));
            Ok(fleet)
        };
        shared.join(read).await
    }

    /// The index's classes, if the store has these very versions and no others. Asking that spares
    /// sending their status, which names every member.
    async fn indexed_if_current(&self, kind: Kind) -> Result<Option<Fleet>, Error> {
        if kind != Kind::ServerClass {
            return Ok(None);
        }
        let Some(heads) = self.store().heads(kind).await? else {
            return Ok(None);
        };
        let known = self.cache.index().fleet();
        let current = |head: &Value| {
            let name = meta_text(head, "name");
            Some((name.to_owned(), unchanged(known.classes.get(name), head)?))
        };
        let classes = heads.iter().map(current).collect::<Option<_>>();
        Ok(classes.map(|classes| {
            let mut fleet = Fleet::default();
            fleet.classes = classes;
            fleet
        }))
    }

    /// Lists the kinds in order.
    async fn list(&self, kinds: impl IntoIterator<Item = Kind>) -> Result<Fleet, Error> {
        let mut fleet = Fleet::default();
        for kind in Vec::from_iter(kinds) {
            let listing = self.store().listing(kind).await?;
            let known = self.cache.index().fleet();
            for object in listing.objects() {
                take_in(&mut fleet, &known, &key_of(kind, &object), &object);
            }
        }
        Ok(fleet)
    }
}

fn take_in(fleet: &mut Fleet, _: &Fleet, key: &Key, object: &Value) {
    fleet.put(key, object);
}

/// `known`, if it is this very version of this very object. No two objects share a UID.
pub(super) fn unchanged<T: Resource>(known: Option<&Arc<T>>, object: &Value) -> Option<Arc<T>> {
    let (known, meta) = (known?, known?.meta());
    let is_same = meta.uid == meta_text(object, "uid")
        && meta.resource_version == meta_text(object, "resourceVersion");
    is_same.then(|| known.clone())
}

fn replace_classes(fleet: &mut Fleet, fresh: &Fleet) {
    fleet.classes = fresh.classes.clone();
    (fleet.malformed).retain(|key, _| key.kind != Kind::ServerClass);
    fleet.malformed.extend(fresh.malformed.clone());
}
