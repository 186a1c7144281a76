//! What an operator asks of a ServerSet.

use ironwake_api::{DeletionPolicy, Holder, Key, Kind, Meta, ReplicaRef, Resource, ServerSet};
use ironwake_plan::allocation::{self, FINALIZER, Members, Roster};
use ironwake_plan::{Host, World};
use ironwake_store::{Error, Retry, Store};
use serde_json::json;

pub async fn read(store: &dyn Store, key: &Key) -> Result<ServerSet, Error> {
    let set = store.read(key).await?;
    set.ok_or_else(|| Error::NotFound(key.clone()))
}

/// Writes only while the set is the one that was seen and has the size that was seen.
pub async fn resize(store: &dyn Store, seen: ServerSet, replicas: u32) -> Result<(), Error> {
    let (key, mut retry) = (seen.key(), Retry::default());
    let mut version = seen.metadata.resource_version.clone();
    loop {
        let patch =
            json!({"metadata": {"resourceVersion": version}, "spec": {"replicas": replicas}});
        if retry.after(store.patch(&key, patch).await)?.is_some() {
            return Ok(());
        }
        let now = read(store, &key).await?;
        if now.metadata.uid != seen.metadata.uid || now.replicas() != seen.replicas() {
            return Err(Error::Conflict(key));
        }
        version = now.metadata.resource_version;
    }
}

/// Has the deletion of a set or a TalosCluster wipe its members. The finalizer comes with the policy,
/// so that it stays until a controller has acted.
pub async fn wipe_on_deletion(store: &dyn Store, key: &Key, uid: &str) -> Result<(), Error> {
    let mut retry = Retry::default();
    loop {
        let object = store
            .get(key)
            .await?
            .ok_or_else(|| Error::NotFound(key.clone()))?;
        let meta: Meta = serde_json::from_value(object["metadata"].clone()).unwrap_or_default();
        if meta.uid != uid {
            return Err(Error::NotFound(key.clone()));
        }
        let finalizers = meta
            .finalizers_with(FINALIZER, true)
            .unwrap_or(meta.finalizers);
        let patch = json!({
            "metadata": {"resourceVersion": meta.resource_version, "finalizers": finalizers},
            "spec": {"deletionPolicy": DeletionPolicy::Wipe},
        });
        if retry.after(store.patch(key, patch).await)?.is_some() {
            return Ok(());
        }
    }
}

/// Makes an adopted server a replica, and gives the set's new size if that had to be raised. The
/// binding comes first, or the set would allocate another server for the new replica.
pub async fn join(
    store: &dyn Store,
    world: World<'_>,
    host: &Host,
    set: &ServerSet,
) -> Result<Option<u32>, super::Error> {
    let roster = Roster::of(world);
    let members = Members::of(world, set, &roster);
    let mut size = members.count();
    if host.holder().and_then(Holder::set) != Some(set.key()) {
        let classes = allocation::classes_of(world, set).map_err(super::Error::Refused)?;
        let class = (world.classes.first_matching(&classes, &host.server))
            .or(classes.first().map(String::as_str));
        let holder = Holder::Replica(ReplicaRef {
            namespace: set.key().namespace,
            name: set.name().to_owned(),
            index: members.free_indexes().next().unwrap_or_default(),
        });
        let binding = holder.binding(host.name(), class);
        store
            .create(&Kind::ServerBinding.named(host.name()), binding)
            .await?;
        size += 1;
    }
    let raised = (size > set.replicas()).then_some(size);
    if raised.is_some() {
        resize(store, set.clone(), size).await?;
    }
    Ok(raised)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ironwake_store as store;

    #[tokio::test]
    async fn a_status_write_is_passed_over_and_another_resize_is_not() {
        let store = store::in_memory();
        let key = Kind::ServerSet.key("", "workers");
        let spec = json!({"serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
        store.create(&key, json!({"spec": spec})).await.unwrap();
        let seen = read(&*store, &key).await.unwrap();

        let status = json!({"status": {"replicas": 1}});
        store.patch_status(&key, status).await.unwrap();
        resize(&*store, seen.clone(), 5).await.unwrap();

        let late = resize(&*store, seen, 2).await;
        assert!(matches!(late, Err(Error::Conflict(_))), "{late:?}");
        assert_eq!(read(&*store, &key).await.unwrap().replicas(), 5);
    }
}
