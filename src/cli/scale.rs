//! `ironwake scale`.

use ironwake_api::{Key, Kind, Resource, ServerSet};
use ironwake_store::{Error, Store};
use serde_json::json;

use super::selection::{Namespace, Selection, reference};
use super::{Failure, StoreArgs, output, wipe_preview};

/// How often the write is tried while the controller keeps writing the set's status.
const ATTEMPTS: usize = 20;

/// Set how many servers a ServerSet holds
///
/// Lowering the number releases the members with the highest index, and they are wiped.
/// A control-plane node goes only once it has left etcd, and the last one never.
/// To choose which one goes, use `ironwake release`.
///
/// Example:
///   ironwake scale serverset workers --replicas 3
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// serverset NAME or serverset/NAME
    #[arg(value_name = "OBJECT", required = true)]
    object: Vec<String>,
    /// The new number of servers
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    replicas: u32,
    /// Refuse unless the set now asks for this many
    #[arg(long, value_name = "N")]
    current_replicas: Option<u32>,
    #[command(flatten)]
    namespace: Namespace,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let key = match Selection::parse(&args.object, &args.namespace.namespace)? {
        Selection::Objects(keys) if keys.len() == 1 && keys[0].kind == Kind::ServerSet => {
            keys[0].clone()
        }
        _ => {
            let message = "name one ServerSet: `ironwake scale serverset NAME --replicas N`";
            return Err(Failure::Usage(message.to_owned()));
        }
    };
    let store = args.store.connect().await?;
    let set = read(&*store, &key).await?;
    let current = set.replicas();
    if let Some(expected) = args.current_replicas.filter(|given| *given != current) {
        return Err(Failure::Refused(format!(
            "nothing was changed: {key} asks for {current}, not {expected}"
        )));
    }
    if set.metadata.is_deleting() {
        return Err(Failure::Refused(format!(
            "nothing was changed: {key} is being deleted"
        )));
    }
    wipe_preview::confirm_scaling(&*store, &[(key.clone(), args.replicas)], args.yes).await?;
    resize(&*store, set, args.replicas).await?;
    output::print(&format!("{} scaled\n", reference(&key)))
}

async fn read(store: &dyn Store, key: &Key) -> Result<ServerSet, Error> {
    let set = store.read(key).await?;
    set.ok_or_else(|| Error::NotFound(key.clone()))
}

/// Writes only while the set is the one that was seen and has the size that was seen.
pub async fn resize(store: &dyn Store, seen: ServerSet, replicas: u32) -> Result<(), Error> {
    let key = seen.key();
    let mut version = seen.metadata.resource_version.clone();
    for _ in 0..ATTEMPTS {
        let patch =
            json!({"metadata": {"resourceVersion": version}, "spec": {"replicas": replicas}});
        match store.patch(&key, patch).await {
            Err(Error::Conflict(_)) => {}
            outcome => return outcome.map(drop),
        }
        let now = read(store, &key).await?;
        if now.metadata.uid != seen.metadata.uid || now.replicas() != seen.replicas() {
            break;
        }
        version = now.metadata.resource_version;
    }
    Err(Error::Conflict(key))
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
