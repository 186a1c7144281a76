//! Merges what watches, reads and writes tell, in any order, so that no object ever goes back.
//!
//! Three facts decide. A higher resource version is later. A UID that was deleted does not return.
//! And a read is at least as new as all that was known when it began; that outranks the other two,
//! which a store restored from a backup breaks.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use ironwake_api::{Key, Kind};
use ironwake_fleet::Fleet;
use serde_json::Value;

use crate::{Feed, Feeds, finalizers, is_finalized, key_of, meta_text, version_number};

/// How many deleted objects are remembered. News of one is never this many deletions late.
const MOST_TOMBSTONES: usize = 32_768;

#[derive(Default)]
pub struct Cache {
    fleet: Arc<Fleet>,
    /// Counts changes to the fleet.
    clock: u64,
    live: BTreeMap<Key, Version>,
    /// UIDs, with the number of their deletion.
    deleted_uids: HashMap<String, u64>,
    tombstones: VecDeque<String>,
    deletions: u64,
    listings: BTreeMap<Kind, u64>,
    /// The newest resource version in each kind's last list. What was older and not listed is gone.
    floors: BTreeMap<Kind, u64>,
    feeds: Feeds<Key>,
    /// The Servers that have changed, or whose bindings have, since this was last emptied.
    pub changed_servers: Vec<String>,
}

/// What a list has brought so far.
#[derive(Default)]
pub struct Listed {
    present: BTreeSet<Key>,
    to_reread: Vec<Key>,
    pub newest: u64,
}

#[derive(Clone, PartialEq)]
struct Version {
    uid: String,
    number: u64,
}

impl Version {
    fn of(object: &Value) -> Self {
        Self {
            uid: meta_text(object, "uid").to_owned(),
            number: version_number(object),
        }
    }
}

/// What the cache knew of an object when a call to the store began.
pub struct Before {
    version: Option<Version>,
    deletions: u64,
    listings: Option<u64>,
}

/// A list came during the call, and the call's result may be of an object that was deleted before
/// that list, which no watch will tell. Only another read can settle it.
pub struct Overtaken;

impl Cache {
    pub fn fleet(&self) -> &Arc<Fleet> {
        &self.fleet
    }

    pub fn clock(&self) -> u64 {
        self.clock
    }

    pub fn is_synced(&self) -> bool {
        Kind::of_fleet().all(|kind| self.listings.contains_key(&kind))
    }

    /// It starts with every object.
    pub fn subscribe(&mut self) -> Arc<Feed<Key>> {
        self.feeds.subscribe(self.live.keys().cloned())
    }

    pub fn version(&self, key: &Key) -> Option<u64> {
        Some(self.live.get(key)?.number)
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Version)> {
        let (namespace, name) = Default::default();
        let first = Key {
            kind,
            namespace,
            name,
        };
        (self.live.range(first..)).take_while(move |(key, _)| key.kind == kind)
    }

    /// Whether it has these very versions of a kind's objects, and no others.
    pub fn has_exactly(&self, kind: Kind, heads: &[Value]) -> bool {
        let is_known = |head| self.live.get(&key_of(kind, head)) == Some(&Version::of(head));
        self.of_kind(kind).count() == heads.len() && heads.iter().all(is_known)
    }

    /// Takes what a watch brings, which may be older than a list that was made beside the watch.
    pub fn put_watched(&mut self, key: &Key, object: &Value) {
        if self.live.contains_key(key) || Some(&version_number(object)) > self.floors.get(&key.kind)
        {
            self.put(key, object);
        }
    }

    pub fn before(&self, key: &Key) -> Before {
        Before {
            version: self.live.get(key).cloned(),
            deletions: self.deletions,
            listings: self.listings.get(&key.kind).copied(),
        }
    }

    /// Takes an object unless a later state is known. Says whether the cache now has this version.
    pub fn put(&mut self, key: &Key, object: &Value) -> bool {
        let version = Version::of(object);
        // A read may have brought a later state already, which no longer shows this.
        if finalizers(object).iter().any(|it| it == "orphan")
            && !self.deleted_uids.contains_key(&version.uid)
        {
            (Arc::make_mut(&mut self.fleet).orphaned).insert(key.clone(), version.uid.clone());
            self.feeds.publish(key);
        }
        match self.live.get(key) {
            _ if self.deleted_uids.contains_key(&version.uid) => false,
            Some(known) if known.number >= version.number => *known == version,
            _ => {
                self.replace(key, version, object);
                true
            }
        }
    }

    pub fn deleted(&mut self, key: &Key, object: &Value) {
        self.mark_deleted(key, meta_text(object, "uid"));
    }

    /// Takes one object of a list, so that a long list need not keep readers out.
    pub fn put_listed(&mut self, kind: Kind, object: &Value, list: &mut Listed) {
        let key = key_of(kind, object);
        list.newest = list.newest.max(version_number(object));
        if !self.put(&key, object) {
            list.to_reread.push(key.clone());
        }
        list.present.insert(key);
    }

    /// Ends a list. Returns the objects of which the cache knows something later: either the list
    /// is late or the store went back, and a read must tell which.
    pub fn listed(&mut self, kind: Kind, list: Listed) -> Vec<Key> {
        let listings = self.listings.entry(kind).or_default();
        self.clock += u64::from(*listings == 0);
        *listings += 1;
        let Listed {
            present,
            mut to_reread,
            newest,
        } = list;
        self.floors.insert(kind, newest);
        let absent: Vec<(Key, Version)> = (self.of_kind(kind))
            .filter(|(key, _)| !present.contains(key))
            .map(|(key, version)| (key.clone(), version.clone()))
            .collect();
        for (key, version) in absent {
            match version.number <= newest {
                true => self.mark_deleted(&key, &version.uid),
                false => to_reread.push(key),
            }
        }
        to_reread
    }

    /// Takes the store's answer to a read or a write: the object, or that there is none.
    pub fn answered(
        &mut self,
        key: &Key,
        before: &Before,
        found: Option<&Value>,
    ) -> Result<(), Overtaken> {
        let Some(object) = found else {
            if let Some(version) = &before.version {
                self.mark_deleted(key, &version.uid);
            }
            return Ok(());
        };
        if is_finalized(object) {
            self.deleted(key, object);
            return Ok(());
        }
        if self.listings.get(&key.kind).copied() != before.listings {
            return Err(Overtaken);
        }
        let version = Version::of(object);
        let known = self.live.get(key);
        let died_since = (self.deleted_uids.get(&version.uid))
            .is_some_and(|deletion| *deletion > before.deletions);
        if known == before.version.as_ref() && known != Some(&version) && !died_since {
            self.deleted_uids.remove(&version.uid);
            self.replace(key, version, object);
        } else {
            self.put(key, object);
        }
        Ok(())
    }

    fn replace(&mut self, key: &Key, version: Version, object: &Value) {
        if let Some(earlier) = self.live.get(key).filter(|known| known.uid != version.uid) {
            self.mark_deleted(key, &earlier.uid.clone());
        }
        let was_malformed = self.fleet.malformed.contains_key(key);
        Arc::make_mut(&mut self.fleet).put(key, object);
        if !was_malformed && self.fleet.malformed.contains_key(key) {
            // The reason may quote the object, and so a password.
            tracing::warn!("{key} is malformed and is left alone; `ironwake check` says why");
        }
        self.live.insert(key.clone(), version);
        self.count_change(key);
    }

    fn count_change(&mut self, key: &Key) {
        self.clock += 1;
        self.feeds.publish(key);
        if matches!(key.kind, Kind::Server | Kind::ServerBinding) {
            self.changed_servers.push(key.name.clone());
        }
    }

    fn mark_deleted(&mut self, key: &Key, uid: &str) {
        if self.live.get(key).is_some_and(|known| known.uid == uid) {
            self.live.remove(key);
            Arc::make_mut(&mut self.fleet).remove(key);
            self.count_change(key);
        }
        self.deletions += 1;
        if self
            .deleted_uids
            .insert(uid.to_owned(), self.deletions)
            .is_none()
        {
            self.tombstones.push_back(uid.to_owned());
        }
        if self.tombstones.len() > MOST_TOMBSTONES
            && let Some(oldest) = self.tombstones.pop_front()
        {
            self.deleted_uids.remove(&oldest);
        }
    }
}
