//! Compiles the classes again only when one of them has changed, and remembers what they decide
//! for each Server until it changes too.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use super::{Site, View, lock};
use crate::api::{Fleet, Server, ServerClass};
use crate::plan::Machine;
use crate::plan::config::{ClassPatches, Classes, Settings};

type Sources = BTreeMap<String, Arc<ServerClass>>;

pub struct Compiled {
    policy: ClassPatches,
    sources: Sources,
    classes: Arc<Classes>,
    /// The last that was asked about. Whatever a `Weak` points to is never changed in place, and its
    /// address is given to nothing else.
    fleet: Weak<Fleet>,
    /// By the Server's address.
    decided: HashMap<usize, Decided>,
}

struct Decided {
    server: Weak<Server>,
    selected: Option<String>,
    settings: Arc<Settings>,
}

impl Site {
    /// [`Machine::settings`], without matching every class each time.
    pub fn settings(&self, view: &View, machine: &Machine) -> Arc<Settings> {
        let address = Arc::as_ptr(&machine.server).addr();
        if let Some(decided) = lock(&self.compiled).decided_by(view)
            && let Some(found) = decided.get(&address)
            && found.selected.as_deref() == machine.selected()
        {
            return found.settings.clone();
        }
        let settings = Arc::new(machine.settings(view.world()));
        if let Some(decided) = lock(&self.compiled).decided_by(view) {
            if decided.len() > view.fleet.servers.len() * 5 / 4 {
                decided.retain(|_, old| old.server.strong_count() > 0);
            }
            let new = Decided {
                server: Arc::downgrade(&machine.server),
                selected: machine.selected().map(str::to_owned),
                settings: settings.clone(),
            };
            decided.insert(address, new);
        }
        settings
    }
}

impl Compiled {
    pub fn new(policy: ClassPatches) -> Self {
        Self {
            policy,
            sources: Sources::new(),
            classes: Arc::new(Classes::new(&Sources::new(), policy)),
            fleet: Weak::new(),
            decided: HashMap::new(),
        }
    }

    /// None for a view whose classes are out of date.
    fn decided_by(&mut self, view: &View) -> Option<&mut HashMap<usize, Decided>> {
        Arc::ptr_eq(&self.classes, &view.classes).then_some(&mut self.decided)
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
            self.decided.clear();
        }
        self.sources = sources.clone();
        self.classes.clone()
    }
}
