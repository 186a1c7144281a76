//! Compares a backup with a store, and says what to write. It writes nothing.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{
    ANY_CLASS, DEFAULT_ENVIRONMENT, Hold, Holder, Key, Kind, OWNED_VMS_ANNOTATION,
    POOL_ID_ANNOTATION, RECORD_ANNOTATION, RESTORED_ANNOTATION, Record, Resource, Server,
    ServerBinding, State, replacement,
};
use ironwake_fleet::Fleet;
use ironwake_plan::config::Classes;
use ironwake_plan::{Host, Policy, World, environment, wipe};
use ironwake_store::{Error, Store, key_of};
use serde_json::{Value, json};

use super::Backup;
use crate::token::Signer;

#[derive(Default)]
pub struct Options {
    pub existing: Existing,
    /// Where the signing key goes.
    pub namespace: String,
}

/// What becomes of an object that the store has in another form.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Existing {
    #[default]
    Refuse,
    Keep,
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created,
    /// It was there, and gets what only the backup knows.
    Completed,
    Overwritten,
    Unchanged,
    Kept(&'static str),
    /// Nothing is restored until the operator has chosen.
    Conflict,
}

pub struct Item {
    pub key: Key,
    pub outcome: Outcome,
    /// The object to create, or else a compare-and-swap.
    pub(super) write: Option<Value>,
    /// Lower goes first.
    pub(super) stage: u8,
}

/// In the order of writing.
pub async fn survey(
    store: &dyn Store,
    backup: &Backup,
    options: &Options,
) -> Result<Vec<Item>, Error> {
    let signing_key = backup.signing_key.clone().map(|mut secret| {
        let key = Signer::secret_key(&options.namespace);
        secret["metadata"]["namespace"] = json!(key.namespace);
        (key, secret)
    });
    let wanted = || signing_key.iter().chain(&backup.objects);
    let (mut fleet, mut present) = (Fleet::default(), BTreeMap::new());
    let kinds: BTreeSet<Kind> = wanted()
        .map(|(key, _)| key.kind)
        .chain(Kind::of_fleet())
        .collect();
    for kind in kinds.into_iter().filter(|kind| *kind != Kind::Secret) {
        for object in store.list(kind).await? {
            let key = key_of(kind, &object);
            fleet.put(&key, &object);
            present.insert(key, object);
        }
    }
    for (key, _) in wanted().filter(|(key, _)| key.kind == Kind::Secret) {
        present.extend(store.get(key).await?.map(|secret| (key.clone(), secret)));
    }
    let policy = Policy::published(&fleet);
    let comparison = Comparison {
        world: World {
            fleet: &fleet,
            classes: &Classes::new(&fleet.classes, policy.class_patches.unwrap_or_default()),
            policy: &policy,
            now: jiff::Timestamp::now(),
            stepped_back: None,
            deadline: None,
        },
        mark: backup.taken.to_string(),
        options,
    };
    let mut items =
        Vec::from_iter(wanted().map(|(key, it)| comparison.item(key, it, present.get(key))));
    items.sort_by_key(|item| item.stage);
    Ok(items)
}

struct Comparison<'a> {
    world: World<'a>,
    mark: String,
    options: &'a Options,
}

impl Comparison<'_> {
    fn item(&self, key: &Key, wanted: &Value, found: Option<&Value>) -> Item {
        let (outcome, write) = match found {
            Some(found) => self.reconcile(key, wanted, found),
            None if key.kind == Kind::ServerBinding && self.has_moved_on(wanted) => {
                let server = self.world.fleet.servers.get(&key.name);
                let mark = server.and_then(|it| it.metadata.annotation(RESTORED_ANNOTATION));
                (
                    self.kept(mark == Some(&self.mark), "its server has moved on since"),
                    None,
                )
            }
            None => {
                let mut object = wanted.clone();
                object["metadata"]["annotations"][RESTORED_ANNOTATION] = json!(self.mark);
                // Kubernetes deletes an object whose owners it cannot find by UID.
                if let Some(metadata) = object["metadata"].as_object_mut() {
                    metadata.shift_remove("ownerReferences");
                }
                (Outcome::Created, Some(object))
            }
        };
        Item {
            key: key.clone(),
            outcome,
            write,
            stage: stage(key.kind, wanted, found.is_some()),
        }
    }

    fn reconcile(&self, key: &Key, wanted: &Value, found: &Value) -> (Outcome, Option<Value>) {
        let is_own = found["metadata"]["annotations"][RESTORED_ANNOTATION] == *self.mark;
        let mut patch = match key.kind {
            Kind::Server if !is_own => self.record_patch(&key.name, wanted),
            Kind::ProxmoxPool if !is_own => ownership_patch(wanted, found),
            _ => None,
        };
        let (old, new) = (substance(key.kind, found), substance(key.kind, wanted));
        let labels = wanted["metadata"]["labels"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let is_same = old == new
            && labels
                .iter()
                .all(|(name, value)| match &found["metadata"]["labels"][name] {
                    Value::Null => key.kind == Kind::Server && patch.is_some(),
                    own => own == value,
                });
        let [own_id, wanted_id] =
            [found, wanted].map(|it| &it["metadata"]["annotations"][POOL_ID_ANNOTATION]);
        let has_other_vms = !wanted_id.is_null()
            && own_id != wanted_id
            && !found["metadata"]["annotations"][OWNED_VMS_ANNOTATION].is_null();
        let is_claim = matches!(
            key.kind,
            Kind::ServerSet
                | Kind::MetalMachine
                | Kind::ServerBinding
                | Kind::ProxmoxPool
                | Kind::TalosCluster
        );
        // Without the backup's record, nothing would hold it back from an acceptance's wipe.
        let would_accept = key.kind == Kind::Server
            && patch.is_none()
            && new["spec"]["accepted"] == true
            && old["spec"]["accepted"] != true;
        let outcome = match self.options.existing {
            _ if has_other_vms => self.kept(is_own, "it has VMs of its own, and not the backup's"),
            _ if is_same && patch.is_some() => Outcome::Completed,
            _ if is_same => Outcome::Unchanged,
            _ if *key == Signer::secret_key(&self.options.namespace) => {
                Outcome::Kept("a running server may be using it")
            }
            _ if !is_own && is_built_in(key, found) => Outcome::Overwritten,
            Existing::Overwrite if is_claim => {
                Outcome::Kept("it differs, and changing it could wipe a machine; edit it yourself")
            }
            Existing::Overwrite if would_accept => {
                Outcome::Kept("it is not accepted here, and accepting it could wipe it")
            }
            Existing::Overwrite => Outcome::Overwritten,
            _ => self.kept(is_own, "it differs"),
        };
        if outcome == Outcome::Overwritten {
            let mut change = replacement(&old, new);
            change["metadata"] = json!({"labels": labels});
            if let Some(patch) = &patch {
                change["metadata"]["annotations"] = patch["metadata"]["annotations"].clone();
            }
            patch = Some(change);
        }
        // A pool with another template or size would destroy the VMs that it was given.
        patch.take_if(|_| key.kind == Kind::ProxmoxPool && outcome != Outcome::Completed);
        if let Some(patch) = &mut patch {
            patch["metadata"]["resourceVersion"] = found["metadata"]["resourceVersion"].clone();
            patch["metadata"]["annotations"][RESTORED_ANNOTATION] = json!(self.mark);
        }
        (outcome, patch)
    }

    fn kept(&self, is_own: bool, why: &'static str) -> Outcome {
        match self.options.existing {
            Existing::Refuse if !is_own => Outcome::Conflict,
            _ => Outcome::Kept(why),
        }
    }

    /// Only a Server of which the store knows nothing takes the backup's record. Any other's is later.
    fn record_patch(&self, name: &str, wanted: &Value) -> Option<Value> {
        let host = Host::named(self.world, name).filter(is_unknown)?;
        let server = Server::from_json(wanted).ok()?;
        let mut record = Record::stored(&server)?;
        let is_said_free = matches!(
            record.state,
            State::Discovered { .. } | State::Available { .. }
        );
        if is_said_free && matches!(host.record().state, State::Held(_)) {
            record.state = host.record().state.clone();
        }
        let disks = host.server.disks();
        let own = host.record().safeguards.clone();
        wipe::add_disks(&mut record.safeguards.protected, own.disks(), disks);
        record.safeguards.install_disk_only |= own.install_disk_only;
        let mut labels = server.metadata.labels.clone();
        labels.retain(|name, _| !host.server.metadata.labels.contains_key(name));
        let annotations = json!({RECORD_ANNOTATION: record.into_annotation()});
        Some(json!({"metadata": {"annotations": annotations, "labels": labels}}))
    }

    /// Whether the binding would give a server to a claim that, by this store, does not have it.
    fn has_moved_on(&self, binding: &Value) -> bool {
        let Ok(binding) = ServerBinding::from_json(binding) else {
            return false;
        };
        Host::named(self.world, binding.name())
            .is_some_and(|host| !is_unknown(&host) && host.holder() != Some(&Holder::of(&binding)))
    }
}

fn is_unknown(host: &Host) -> bool {
    let record = host.record();
    let is_only_seen = match record.state {
        State::Discovered { .. } => true,
        // A node that netbooted before the restore. Only the backup knows its claim and its address.
        State::Held(Hold::TalosFound { .. }) => record.released_binding.is_empty(),
        _ => false,
    };
    is_only_seen && record.claim.is_none() && record.wipes == 0
}

/// A pool that manifests have made anew takes the VMs of the one in the backup, unless it has its own.
fn ownership_patch(wanted: &Value, found: &Value) -> Option<Value> {
    let (id, owned_vms) = (POOL_ID_ANNOTATION, OWNED_VMS_ANNOTATION);
    let [old, new] = [found, wanted].map(|pool| &pool["metadata"]["annotations"]);
    (old[owned_vms].is_null() && !new[id].is_null() && old[id] != new[id])
        .then(|| json!({"metadata": {"annotations": {id: new[id], owned_vms: new[owned_vms]}}}))
}

/// What an operator wrote, and would lose.
fn substance(kind: Kind, object: &Value) -> Value {
    if kind == Kind::Secret {
        return json!({"data": object["data"]});
    }
    let mut spec = object["spec"].as_object().cloned().unwrap_or_default();
    let observed: &[&str] = match kind {
        Kind::Server => &["hardware", "hostname"],
        Kind::ServerBinding => &["addresses", "hostname", "siderolink"],
        _ => &[],
    };
    spec.retain(|field, value| !observed.contains(&&**field) && *value != false);
    json!({"spec": spec})
}

/// As a controller makes it on a store that has none.
fn is_built_in(key: &Key, found: &Value) -> bool {
    let specs = match (key.kind, key.name.as_str()) {
        (Kind::ServerClass, ANY_CLASS) => vec![json!({})],
        (Kind::Environment, DEFAULT_ENVIRONMENT) => {
            environment::built_in_specs().map(|spec| json!(spec)).into()
        }
        _ => return false,
    };
    let is_found = |spec| substance(key.kind, found) == substance(key.kind, &json!({"spec": spec}));
    specs.iter().any(is_found)
}

/// A claim must find all its members before it finds a free server, even if it was there before the
/// restore. And a Server that exists needs its record before its binding, which would replace it.
fn stage(kind: Kind, wanted: &Value, exists: bool) -> u8 {
    let has_claim = || {
        let record = Server::from_json(wanted)
            .ok()
            .and_then(|it| Record::stored(&it));
        record.is_some_and(|record| record.claim.is_some())
    };
    match kind {
        Kind::Server if has_claim() => {
            if exists {
                1
            } else {
                3
            }
        }
        Kind::ServerBinding => 2,
        Kind::Server => 4,
        Kind::ServerSet | Kind::MetalMachine => 5,
        Kind::ProxmoxPool | Kind::TalosCluster => 6,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(max: u32, id: &str, owned_vms: Option<&str>) -> Value {
        let disks = json!([{"storage": "local", "size": "32Gi"}]);
        let mut annotations = json!({POOL_ID_ANNOTATION: id});
        if let Some(owned_vms) = owned_vms {
            annotations[OWNED_VMS_ANNOTATION] = json!(owned_vms);
        }
        json!({
            "metadata": {"annotations": annotations},
            "spec": {"siteRef": {"name": "pve"}, "max": max, "disks": disks},
        })
    }

    #[tokio::test]
    async fn only_an_empty_pool_of_the_same_spec_takes_the_backups_vms() {
        let key = Kind::ProxmoxPool.named("workers");
        let source = ironwake_store::in_memory();
        source
            .create(&key, pool(3, "old", Some("theirs")))
            .await
            .unwrap();
        let (backup, _) = crate::backup::collect(&*source, &[]).await.unwrap();
        for (present, is_taken) in [
            (pool(3, "new", None), true),
            (pool(3, "new", Some("its own")), false),
            (pool(0, "new", None), false),
        ] {
            let store = ironwake_store::in_memory();
            let before = store.create(&key, present).await.unwrap();
            let items = survey(&*store, &backup, &Options::default()).await.unwrap();
            assert_eq!(items[0].outcome != Outcome::Conflict, is_taken);
            let options = Options {
                existing: Existing::Overwrite,
                ..Options::default()
            };
            crate::backup::restore(&*store, &backup, &options, &|_| {})
                .await
                .unwrap();
            let after = store.get(&key).await.unwrap().unwrap();
            assert_eq!(
                after["metadata"]["annotations"][OWNED_VMS_ANNOTATION] == "theirs",
                is_taken
            );
            assert_eq!(after["spec"], before["spec"]);
        }
    }
}
