//! Writes what the survey found missing. It may stop after any write, and be run again.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use ironwake_api::{Key, Kind, schema};
use ironwake_store::Retry;
use ironwake_store::{Error, Store, meta_text};
use ironwake_text::{count, list};
use serde_json::{Value, json};

use super::{Backup, Item, Options, Outcome, own_kinds, survey};

const WRITES_AT_ONCE: usize = 16;
const CONFLICTS_SHOWN: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "nothing was changed: {0} in the backup does not fit this release ({1}); upgrade Ironwake"
    )]
    Unfit(Key, String),
    #[error(
        "{}: the store differs from the backup in {} ({}); give --keep-existing or --overwrite",
        if *.has_written { "stopped" } else { "nothing was changed" },
        count(.keys.len(), "object"),
        list(.keys.iter().take(CONFLICTS_SHOWN))
    )]
    Conflicts { keys: Vec<Key>, has_written: bool },
    #[error("the restore is incomplete, and goes on from there if it is run again")]
    Stopped(#[from] Error),
}

/// Gives what became of each object. `on_write` hears of each write.
pub async fn restore(
    store: &dyn Store,
    backup: &Backup,
    options: &Options,
    on_write: &dyn Fn(&Key),
) -> Result<Vec<Item>, Refusal> {
    for (key, object) in &backup.objects {
        let admitted = schema::admit_strictly(key.kind, &mut object.clone());
        admitted.map_err(|problems| Refusal::Unfit(key.clone(), list(problems)))?;
    }
    let (mut first, mut retry) = (None, Retry::default());
    loop {
        let items = survey(store, backup, options).await?;
        let conflicts = items
            .iter()
            .filter(|item| item.outcome == Outcome::Conflict);
        let keys = Vec::from_iter(conflicts.map(|item| item.key.clone()));
        if !keys.is_empty() {
            let has_written = first.is_some();
            return Err(Refusal::Conflicts { keys, has_written });
        }
        let written = write(store, &items, on_write).await;
        let report = merged(first.take(), items);
        match written {
            Err(Error::AlreadyExists(_) | Error::Conflict(_)) => {
                retry.after(written)?;
                first = Some(report);
            }
            written => {
                written?;
                link_owners(store, backup).await?;
                return Ok(report);
            }
        }
    }
}

/// What an earlier attempt wrote is found unchanged by the next, and is still reported as written.
fn merged(earlier: Option<Vec<Item>>, mut items: Vec<Item>) -> Vec<Item> {
    let earlier = earlier
        .into_iter()
        .flatten()
        .map(|item| (item.key, item.outcome));
    let earlier = BTreeMap::from_iter(earlier);
    for item in items
        .iter_mut()
        .filter(|item| item.outcome == Outcome::Unchanged)
    {
        item.outcome = earlier.get(&item.key).copied().unwrap_or(item.outcome);
    }
    items
}

async fn write(store: &dyn Store, items: &[Item], on_write: &dyn Fn(&Key)) -> Result<(), Error> {
    let created = items.iter().filter(|item| item.outcome == Outcome::Created);
    let namespaces = BTreeSet::from_iter(created.map(|item| item.key.namespace.as_str()));
    for namespace in namespaces.into_iter().filter(|name| !name.is_empty()) {
        store.ensure_namespace(namespace).await?;
    }
    for stage in items.chunk_by(|left, right| left.stage == right.stage) {
        let writes = futures::stream::iter(stage).map(|item| write_one(store, item, on_write));
        writes
            .buffer_unordered(WRITES_AT_ONCE)
            .try_collect::<()>()
            .await?;
    }
    Ok(())
}

async fn write_one(store: &dyn Store, item: &Item, on_write: &dyn Fn(&Key)) -> Result<(), Error> {
    match (item.write.clone(), item.outcome) {
        (None, _) => return Ok(()),
        (Some(object), Outcome::Created) => store.create(&item.key, object).await?,
        (Some(patch), _) => store.patch(&item.key, patch).await?,
    };
    on_write(&item.key);
    Ok(())
}

/// Gives an object that has no owners those of its former ones that exist here, by their new UIDs.
/// Cluster API sets the others itself when they come.
async fn link_owners(store: &dyn Store, backup: &Backup) -> Result<(), Error> {
    for (key, object) in &backup.objects {
        let mut owners = Vec::new();
        for owner in object["metadata"]["ownerReferences"]
            .as_array()
            .into_iter()
            .flatten()
        {
            owners.extend(renewed(store, key, owner).await?);
        }
        if owners.is_empty() {
            continue;
        }
        let found = store.get(key).await?;
        if found.is_some_and(|found| found["metadata"]["ownerReferences"].is_null()) {
            store
                .patch(key, json!({"metadata": {"ownerReferences": owners}}))
                .await?;
        }
    }
    Ok(())
}

async fn renewed(store: &dyn Store, of: &Key, owner: &Value) -> Result<Option<Value>, Error> {
    let text = |field: &str| owner[field].as_str().unwrap_or_default();
    let is_it = |kind: &Kind| {
        kind.name() == text("kind") && text("apiVersion").split('/').next() == Some(kind.group())
    };
    let Some(kind) = own_kinds().chain(Kind::CLUSTER_API).find(is_it) else {
        return Ok(None);
    };
    let found = store.get(&kind.key(&of.namespace, text("name"))).await?;
    let live = found.filter(|it| meta_text(it, "deletionTimestamp").is_empty());
    Ok(live.map(|found| {
        let mut owner = owner.clone();
        owner["uid"] = json!(meta_text(&found, "uid"));
        owner
    }))
}
