//! Compiles the classes again only when one of them has changed.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use ironwake_api::ServerClass;
use ironwake_fleet::Fleet;
use ironwake_plan::config::{ClassPatches, Classes};

type Sources = BTreeMap<String, Arc<ServerClass>>;

pub struct Compiled {
    policy: ClassPatches,
    sources: Sources,
    classes: Arc<Classes>,
    /// The fleet of the last call. Whatever a `Weak` points to is never changed in place, and its
    /// address is given to nothing else.
    fleet: Weak<Fleet>,
}

impl Compiled {
    pub fn new(policy: ClassPatches) -> Self {
        Self {
            policy,
            sources: Sources::new(),
            classes: Arc::new(Classes::new(&Sources::new(), policy)),
            fleet: Weak::new(),
        }
    }

    /// The same `Arc` for as long as only status changes.
    pub fn of(&mut self, fleet: &Arc<Fleet>) -> Arc<Classes> {
        if self.fleet.as_ptr() == Arc::as_ptr(fleet) {
            return self.classes.clone();
        }
        self.fleet = Arc::downgrade(fleet);
        let sources = &fleet.classes;
        let pairs = || self.sources.values().zip(sources.values());
        let is_same_size = self.sources.len() == sources.len();
        if is_same_size && pairs().all(|(old, new)| Arc::ptr_eq(old, new)) {
            return self.classes.clone();
        }
        let says_the_same = |(old, new): (&Arc<ServerClass>, &Arc<ServerClass>)| {
            old.name() == new.name()
                && old.metadata.labels == new.metadata.labels
                && old.spec == new.spec
        };
        if !is_same_size || !pairs().all(says_the_same) {
            self.classes = Arc::new(Classes::new(sources, self.policy));
        }
        self.sources = sources.clone();
        self.classes.clone()
    }
}
