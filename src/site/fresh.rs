//! Reads past the index.

use std::sync::{Arc, Mutex};

use super::{Site, View, lock};
use crate::api::{Fleet, Kind, Meta};
use crate::plan::Machine;
use crate::store::{Error, SharedRead, key_of, meta_text};

/// What is read past the index before a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fresh {
    /// The Server, its binding and its claim.
    Machine,
    /// Those and every class, since a class can protect a disk.
    Classes,
}

/// Each class lists its members, so a list for every change would cost the square of the fleet.
#[derive(Default)]
pub struct ClassReads {
    shared: SharedRead<Result<Arc<Fleet>, Error>>,
    /// With the store's edition of the classes from before it was read.
    latest: Mutex<Option<(u64, Arc<Fleet>)>>,
}

impl Site {
    /// Everything, past the index.
    pub async fn fresh_view(&self) -> Result<View, Error> {
        Ok(self.view_of(Arc::new(self.list(Kind::of_fleet()).await?)))
    }

    /// Classes, Environments and sets past the index, and the rest from it.
    pub async fn view_with_fresh_rules(&self) -> Result<View, Error> {
        let kinds = [Kind::Environment, Kind::ServerSet];
        let (classes, fresh) = futures::try_join!(self.fresh_classes(), self.list(kinds))?;
        let mut fleet = Fleet::clone(&self.index.fleet());
        replace_classes(&mut fleet, &classes);
        (fleet.environments, fleet.sets) = (fresh.environments, fresh.sets);
        fleet.malformed.retain(|key, _| !kinds.contains(&key.kind));
        fleet.malformed.extend(fresh.malformed);
        Ok(self.view_of(Arc::new(fleet)))
    }

    /// A view that holds one server and what bears on it. The binding is read after the Server, so
    /// it is no older than the record.
    pub async fn fresh_machine(
        &self,
        name: &str,
        fresh: Fresh,
    ) -> Result<Option<(View, Machine)>, Error> {
        let mut fleet = self.index.fleet().without_machines();
        for key in [Kind::Server.named(name), Kind::ServerBinding.named(name)] {
            if let Some(object) = self.store().get(&key).await? {
                fleet.put(&key, &object);
            }
        }
        let Some(server) = fleet.servers.get(name).cloned() else {
            return Ok(None);
        };
        for key in Machine::claims_of(&server, fleet.bindings.get(name).map(Arc::as_ref)) {
            if let Some(object) = self.store().get(&key).await? {
                fleet.put(&key, &object);
            }
        }
        if fresh == Fresh::Classes {
            replace_classes(&mut fleet, &*self.fresh_classes().await?);
        }
        let view = self.view_of(Arc::new(fleet));
        let machine = Machine::of(view.world(), &server);
        Ok(Some((view, machine)))
    }

    /// A fleet of the classes alone, as the store had them at some moment after this call began.
    async fn fresh_classes(&self) -> Result<Arc<Fleet>, Error> {
        let ClassReads { shared, latest } = &self.class_reads;
        let read = async {
            let edition = self.store().edition(Kind::ServerClass);
            let known = lock(latest).clone();
            if let Some((_, classes)) = known.filter(|(read_at, _)| Some(*read_at) == edition) {
                return Ok(classes);
            }
            let classes = Arc::new(self.list([Kind::ServerClass]).await?);
            *lock(latest) = edition.map(|edition| (edition, classes.clone()));
            Ok(classes)
        };
        shared.join(read).await
    }

    /// Lists the kinds in order. What the index has in the same version is not held twice.
    async fn list(&self, kinds: impl IntoIterator<Item = Kind>) -> Result<Fleet, Error> {
        let mut fleet = Fleet::default();
        for kind in Vec::from_iter(kinds) {
            let listing = self.store().listing(kind).await?;
            let known = self.index.fleet();
            for object in listing.objects() {
                let key = key_of(kind, &object);
                let is_same = |meta: &Meta| {
                    meta.uid == meta_text(&object, "uid")
                        && meta.resource_version == meta_text(&object, "resourceVersion")
                };
                let server = known.servers.get(&key.name);
                let class = known.classes.get(&key.name);
                match (kind, server, class) {
                    (Kind::Server, Some(server), _) if is_same(&server.metadata) => {
                        fleet.put_server(server.clone());
                    }
                    (Kind::ServerClass, _, Some(class)) if is_same(&class.metadata) => {
                        fleet.classes.insert(key.name, class.clone());
                    }
                    _ => fleet.put(&key, &object),
                }
            }
        }
        Ok(fleet)
    }
}

fn replace_classes(fleet: &mut Fleet, fresh: &Fleet) {
    fleet.classes = fresh.classes.clone();
    (fleet.malformed).retain(|key, _| key.kind != Kind::ServerClass);
    fleet.malformed.extend(fresh.malformed.clone());
}
