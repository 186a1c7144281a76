//! Which Secrets patches name by `$(secret.NAME.KEY)`, so that only those are read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironwake_api::{Key, Kind};
use serde_json::Value;

const START: &str = "$(secret.";

/// By the object that has the patches. Few objects have an entry.
#[derive(Clone, Debug, Default)]
pub struct PatchSecrets(Arc<BTreeMap<Key, BTreeSet<String>>>);

impl PatchSecrets {
    pub(crate) fn update(&mut self, key: &Key, object: Option<&Value>) {
        let mut names = BTreeSet::new();
        object.inspect(|object| find(&object["spec"], false, &mut names));
        let names = Some(names).filter(|names| !names.is_empty());
        if self.0.get(key) != names.as_ref() {
            let all = Arc::make_mut(&mut self.0);
            all.remove(key);
            all.extend(names.map(|names| (key.clone(), names)));
        }
    }

    /// Those that a config for a claim in this namespace may need. Classes and Servers have no
    /// namespace, and so count in each.
    pub fn in_namespace(&self, namespace: &str) -> BTreeSet<Key> {
        let users = (self.0.iter())
            .filter(|(key, _)| key.namespace.is_empty() || key.namespace == namespace);
        (users.flat_map(|(_, names)| names))
            .map(|name| Kind::Secret.key(namespace, name))
            .collect()
    }

    /// Whether nothing has changed since the other was copied. It takes constant time.
    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The inventory is passed over, since a machine's own text must not have a Secret read.
fn find(value: &Value, is_patch: bool, names: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if is_patch => {
            let found = text
                .split(START)
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('.')?.0));
            names.extend(
                found
                    .filter(|name| ironwake_api::is_dns_word(name))
                    .map(str::to_owned),
            );
        }
        Value::Array(items) => items.iter().for_each(|item| find(item, is_patch, names)),
        Value::Object(fields) => {
            for (name, field) in fields
                .iter()
                .filter(|(name, _)| is_patch || *name != "hardware")
            {
                find(field, is_patch || name.ends_with("Patches"), names);
            }
        }
        _ => {}
    }
}
