//! Reads a store into a backup. A controller may be writing meanwhile.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt};
use ironwake_api::{
    ACTION_ANNOTATION, Holder, Key, Kind, RECORD_ANNOTATION, REVISION_ANNOTATION, State,
    provider_id,
};
use ironwake_api::{CLUSTER_LABEL, ClusterSecret, RELEASING_ANNOTATION, Resource, Secret};
use ironwake_fleet::Fleet;
use ironwake_plan::backup_record::{self, CARRIED};
use ironwake_plan::cluster::{self, state_secret};
use ironwake_plan::config::Classes;
use ironwake_plan::{Host, Policy, World};
use ironwake_store::{Error, Store, key_of};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{Backup, own_kinds};
use crate::token::Signer;

const READS_AT_ONCE: usize = 16;
const KEPT_METADATA: [&str; 6] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
];

/// The signing key is the first that one of `namespaces` has. The texts are for the operator.
pub async fn collect(
    store: &dyn Store,
    namespaces: &[&str],
) -> Result<(Backup, Vec<String>), Error> {
    // Claims are read after Servers and bindings, so that one which is scaled down meanwhile does
    // not look short.
    let (mut fleet, mut found) = (Fleet::default(), Vec::new());
    for kind in own_kinds() {
        for object in store.list(kind).await? {
            let key = key_of(kind, &object);
            fleet.put(&key, &object);
            found.push((key, object));
        }
    }
    let policy = Policy::published(&fleet);
    let world = World {
        fleet: &fleet,
        classes: &Classes::new(&fleet.classes, policy.class_patches.unwrap_or_default()),
        policy: &policy,
        now: Timestamp::now(),
        stepped_back: None,
        deadline: None,
    };
    let mut warnings = Vec::new();
    found.retain_mut(|(key, object)| prepare(world, key, object, &mut warnings));

    let mut named: BTreeSet<Key> = found
        .iter()
        .flat_map(|(key, it)| secrets_of(&fleet, key, it))
        .collect();
    let mut objects = Vec::new();
    let mut optional = kept_secrets(&fleet);
    let namespaces_of_claims = BTreeSet::from_iter(
        found
            .iter()
            .map(|(key, _)| &key.namespace)
            .filter(|it| !it.is_empty()),
    );
    optional.extend(
        namespaces_of_claims
            .into_iter()
            .flat_map(|it| fleet.patch_secrets.in_namespace(it)),
    );
    optional.insert(crate::siderolink::secret_key());
    optional.retain(|key| named.insert(key.clone()));
    let reads = futures::stream::iter(&named).map(|key| store.get(key));
    let secrets: Vec<Option<Value>> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    for (key, secret) in named.iter().zip(secrets) {
        match secret {
            Some(mut secret) => {
                if optional.contains(key) {
                    carry_state(key, &mut secret);
                }
                objects.push((key.clone(), portable(secret)));
            }
            None if optional.contains(key) => {}
            None => warnings.push(format!("{key} is named by an object, and does not exist")),
        }
    }
    objects.extend(
        found
            .into_iter()
            .map(|(key, object)| (key, portable(object))),
    );
    let mut signing_key = None;
    for namespace in namespaces {
        if signing_key.is_none() {
            signing_key = store
                .get(&Signer::secret_key(namespace))
                .await?
                .map(portable);
        }
    }
    let backup = Backup {
        taken: world.now,
        signing_key,
        objects,
    };
    Ok((backup, warnings))
}

/// Takes out whatever is under way. Says whether the object is kept at all.
fn prepare(world: World, key: &Key, object: &mut Value, warnings: &mut Vec<String>) -> bool {
    let is_deleting = !object["metadata"]["deletionTimestamp"].is_null();
    let host = || Host::named(world, &key.name);
    let annotations = &mut object["metadata"]["annotations"];
    for request in [ACTION_ANNOTATION, RELEASING_ANNOTATION] {
        if (annotations.as_object_mut()).is_some_and(|all| all.shift_remove(request).is_some()) {
            warnings.push(format!(
                "{key} has a request that is not answered yet, and is left out"
            ));
        }
    }
    match key.kind {
        // One that cannot be read keeps its record as it is, which is void under another UID.
        Kind::Server => {
            if let Some(host) = host() {
                annotations[RECORD_ANNOTATION] = backup_record::carried(world, &host)
                    .into_annotation()
                    .into();
                warnings.extend(unfinished(&host).map(|what| format!("{key} {what}")));
            }
        }
        Kind::ServerBinding if host().is_some_and(|it| it.binding.is_none()) => return false,
        // A stamp that fits would vouch for clean disks. Its presence says that it is not Sidero's.
        Kind::ServerBinding if annotations.get(REVISION_ANNOTATION).is_some() => {
            annotations[REVISION_ANNOTATION] = format!("{CARRIED}:0").into();
        }
        // A copy would be alive again, and take servers or make VMs.
        Kind::ServerSet | Kind::MetalMachine | Kind::ProxmoxPool | Kind::TalosCluster
            if is_deleting =>
        {
            warnings.push(format!("{key} is being deleted, and is left out"));
            return false;
        }
        // The owner stamp is void under a new UID, so from then on only this ties the two together.
        Kind::MetalMachine => {
            if let Some(server) = unnamed_server(world, key) {
                object["spec"]["providerID"] = provider_id(server).into();
            }
        }
        _ => {}
    }
    true
}

/// The server of a MetalMachine that has been bound, and does not say so yet.
fn unnamed_server<'a>(world: World<'a>, key: &Key) -> Option<&'a str> {
    let claim =
        (world.fleet.metal_machines.get(key)).filter(|it| it.allocated_server().is_none())?;
    (world.fleet.bindings.values())
        .filter(|binding| Holder::of(binding).key() == *key)
        .map(|binding| binding.name())
        .find(|server| Host::named(world, server).is_some_and(|it| it.is_owned_by(claim)))
}

fn unfinished(host: &Host) -> Option<&'static str> {
    match &host.record().state {
        State::Wiping(_) => {
            Some("is due to be wiped; a restore holds it, since no order is carried")
        }
        State::Provisioning(install) if !install.may_have_talos() => Some(
            "has not fetched its config; after a restore it gets none until it is reprovisioned",
        ),
        _ => None,
    }
}

/// From the JSON where it can be, so that an object which cannot be read keeps its Secrets too.
fn secrets_of(fleet: &Fleet, key: &Key, object: &Value) -> Vec<Key> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let secret = |it: &Value| Kind::Secret.key(&text(&it["namespace"]), &text(&it["name"]));
    let spec = &object["spec"];
    let mut keys = match key.kind {
        Kind::Server => (["bmc", "redfish"].into_iter())
            .flat_map(|driver| ["userFrom", "passFrom"].map(|field| &spec[driver][field]))
            .map(|source| secret(&source["secretKeyRef"]))
            .collect(),
        Kind::ServerClass => ["userFrom", "passFrom"]
            .map(|field| secret(&spec["bmcCredentials"][field]["secretKeyRef"]))
            .into(),
        Kind::ProxmoxSite => vec![secret(&spec["tokenSecretRef"])],
        Kind::TalosCluster => [
            &spec["secretsRef"],
            &spec["etcdBackup"]["s3"]["credentialsSecretRef"],
        ]
        .map(|it| Kind::Secret.key(&key.namespace, &text(&it["name"])))
        .into(),
        _ => (fleet.sets.get(key).into_iter())
            .flat_map(|set| [Some(set.config_secret().0), set.talosconfig_secret()])
            .flatten()
            .collect(),
    };
    keys.retain(|key| !key.name.is_empty());
    keys
}

/// Those that Ironwake keeps for clusters, and which need not exist. They outlive a TalosCluster,
/// and are then found by its sets.
fn kept_secrets(fleet: &Fleet) -> BTreeSet<Key> {
    let of_sets = fleet
        .sets
        .iter()
        .filter_map(|(key, set)| Some((&key.namespace, set.metadata.labels.get(CLUSTER_LABEL)?)));
    let clusters = fleet.talos_clusters.keys().chain(
        fleet
            .malformed
            .keys()
            .filter(|it| it.kind == Kind::TalosCluster),
    );
    let names = clusters
        .map(|key| (&key.namespace, &key.name))
        .chain(of_sets);
    let all = names.flat_map(|(namespace, name)| {
        ClusterSecret::ALL.map(|it| Kind::Secret.key(namespace, &format!("{name}-{}", it.suffix())))
    });
    all.chain(
        fleet
            .sets
            .values()
            .filter_map(|set| Some(state_secret(&set.talosconfig_secret()?))),
    )
    .collect()
}

/// A cluster's state goes without what was under way. Any other Secret goes as it is.
fn carry_state(key: &Key, secret: &mut Value) {
    let entry = ClusterSecret::State.entry();
    let text = Secret::from_json(secret)
        .ok()
        .and_then(|it| it.text(entry).ok());
    if let Some(state) = text.and_then(|it| cluster::State::parse(it.expose()).ok()) {
        secret["data"] =
            Secret::manifest(key, &[(entry, &state.carried().to_text())])["data"].take();
    }
}

fn portable(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_remove("status");
    }
    let metadata = object["metadata"].as_object().cloned().unwrap_or_default();
    let kept = (metadata.into_iter())
        .filter(|(field, value)| KEPT_METADATA.contains(&&**field) && !value.is_null());
    object["metadata"] = Map::from_iter(kept).into();
    object
}
