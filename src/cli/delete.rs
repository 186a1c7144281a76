//! `ironwake delete`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use ironwake_api::{DeletionPolicy, Key, Kind, Resource, TalosCluster};
use ironwake_plan::cluster::own_sets;
use ironwake_store::manifest::apply_order;
use ironwake_store::{self as store, Error, Precondition, Store, finalizers, meta_text};
use ironwake_text::list;
use serde_json::{Value, json};

use super::selection::{Namespace, Selection, reference};
use super::{Failure, StoreArgs, apply, output, wipe_preview};
use crate::ops::lookup::lookup_server;
use crate::ops::sets;
use crate::progress::Progress;

/// Long enough for an embedded store to be let go meanwhile, so that `serve` can start.
const POLL: Duration = Duration::from_secs(1);

/// Delete objects, by name or from manifests
///
/// The nodes of a deleted ServerSet keep running, and are held until a set of that name takes them
/// back. Those of a deleted TalosCluster keep running in their sets. With --wipe, or with
/// deletionPolicy: Wipe, they are released and wiped.
///
/// Examples:
///   ironwake delete serverclass thinkcentre
///   ironwake delete -f workers.yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// KIND NAME… or KIND/NAME…
    #[arg(
        value_name = "OBJECT",
        required_unless_present = "files", add = clap_complete::ArgValueCandidates::new(super::completions::objects),
        conflicts_with = "files"
    )]
    objects: Vec<String>,
    /// Delete the objects in a file, a folder, or - for standard input; repeatable
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1.., conflicts_with = "namespace")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    namespace: Namespace,
    /// Pass over objects that do not exist
    #[arg(long)]
    ignore_not_found: bool,
    /// Wait until objects that have finalizers are gone
    #[arg(long)]
    wait: bool,
    /// Release and wipe the members of each ServerSet and TalosCluster
    #[arg(long)]
    wipe: bool,
    /// Let a released Server go without the wipe that it waits for, as when its machine is dead
    #[arg(long, conflicts_with = "wipe")]
    skip_wipe: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    store: StoreArgs,
}

/// An object as it was found. Another that takes its name meanwhile is not deleted.
struct Target {
    key: Key,
    uid: String,
    /// It is a set or a cluster whose deletion wipes its members.
    wipes: bool,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let keys = args.keys()?;
    let store = args.store.connect().await?;
    // A script that passes over what is missing must not hit a Server that merely begins alike.
    let keys = match args.files.is_empty() && !args.ignore_not_found {
        true => with_whole_names(&*store, keys, args.yes).await?,
        false => keys,
    };
    let mut targets = find(&*store, keys, args.ignore_not_found).await?;
    for target in &mut targets {
        target.wipes |=
            args.wipe && matches!(target.key.kind, Kind::ServerSet | Kind::TalosCluster);
    }
    let wiping = targets.iter().filter(|target| target.wipes);
    let mut emptied: Vec<(Key, u32)> = Vec::new();
    for target in wiping {
        emptied.extend(
            sets_of(&*store, &target.key)
                .await?
                .into_iter()
                .map(|set| (set, 0)),
        );
    }
    wipe_preview::confirm_scaling(&*store, &emptied, args.yes).await?;
    for target in &targets {
        if target.wipes {
            sets::wipe_on_deletion(&*store, &target.key, &target.uid).await?;
        } else if target.key.kind == Kind::ServerSet {
            output::note(&format!(
                "any nodes of {} keep running, and are held; `ironwake release` wipes one",
                target.key
            ));
        } else if target.key.kind == Kind::TalosCluster {
            output::note(&format!(
                "any nodes of {} keep running in their ServerSets, and its Secrets stay; apply it again to take them back",
                target.key
            ));
        }
        target.delete(&*store).await?;
        if target.key.kind == Kind::Server {
            target.see_to_wipe(&*store, args.skip_wipe).await?;
        }
    }
    for target in targets.iter().filter(|_| args.wait) {
        let _progress = Progress::spinner(&format!("Waiting until {} is gone", target.key));
        while target.remains(&*store).await?.is_some() {
            tokio::time::sleep(POLL).await;
        }
    }
    Ok(())
}

impl Args {
    /// Each once, and claims before the classes that say how their servers are wiped.
    fn keys(&self) -> Result<Vec<Key>, Failure> {
        let keys: BTreeSet<Key> = if self.files.is_empty() {
            match Selection::parse(&self.objects, &self.namespace.namespace)? {
                Selection::Objects(keys) => keys.into_iter().collect(),
                Selection::Kinds(_) => {
                    let message = "name the objects to delete: `ironwake delete KIND NAME…`";
                    return Err(Failure::Usage(message.to_owned()));
                }
            }
        } else {
            let manifests = apply::read_valid(&self.files, &self.store)?;
            manifests.into_iter().map(|found| found.key).collect()
        };
        let mut keys = Vec::from_iter(keys);
        keys.sort_by_key(|key| Reverse(apply_order(key.kind)));
        Ok(keys)
    }
}

/// Takes a hostname, a MAC or the start of a name for the Server that it stands for, if a person
/// agrees. A script that deletes `node-1` twice must not hit `node-10`.
async fn with_whole_names(
    store: &dyn Store,
    mut keys: Vec<Key>,
    yes: bool,
) -> Result<Vec<Key>, Failure> {
    let mut fleet = None;
    let mut meant = Vec::new();
    for key in keys.iter_mut().filter(|key| key.kind == Kind::Server) {
        if store.get(key).await?.is_some() {
            continue;
        }
        let fleet = match &fleet {
            Some(fleet) => fleet,
            None => fleet.insert(store::snapshot(store).await?),
        };
        if let Some(server) = lookup_server(fleet, &key.name)? {
            if !output::asks(yes) {
                return Err(Failure::Refused(format!(
                    "nothing was changed: {key} does not exist; to delete Server {}, give that whole name",
                    server.name()
                )));
            }
            key.name = server.name().to_owned();
            meant.push(key.clone());
        }
    }
    if !meant.is_empty() {
        output::confirm(&format!("Delete {}?", list(meant)), yes)?;
    }
    let mut seen = BTreeSet::new();
    keys.retain(|key| seen.insert(key.clone()));
    Ok(keys)
}

/// A set itself, or those of a TalosCluster.
async fn sets_of(store: &dyn Store, key: &Key) -> Result<Vec<Key>, Error> {
    let cluster = match key.kind {
        Kind::TalosCluster => store.read::<TalosCluster>(key).await?,
        _ => None,
    };
    Ok(match cluster {
        Some(cluster) => own_sets(&store::snapshot(store).await?, &cluster)
            .map(|set| set.key())
            .collect(),
        None => vec![key.clone()],
    })
}

async fn find(store: &dyn Store, keys: Vec<Key>, may_lack: bool) -> Result<Vec<Target>, Failure> {
    let (mut targets, mut missing) = (Vec::new(), Vec::new());
    for key in keys {
        match store.get(&key).await? {
            Some(object) => {
                let uid = meta_text(&object, "uid").to_owned();
                let wipes = object["spec"]["deletionPolicy"] == json!(DeletionPolicy::Wipe);
                targets.push(Target { key, uid, wipes });
            }
            None => missing.push(Error::NotFound(key)),
        }
    }
    if missing.is_empty() || may_lack {
        return Ok(targets);
    }
    Err(Failure::Refused(format!(
        "nothing was changed: {}; --ignore-not-found passes over what is missing",
        list(missing)
    )))
}

impl Target {
    async fn delete(&self, store: &dyn Store) -> Result<(), Failure> {
        let only_if = Precondition {
            uid: Some(self.uid.clone()),
            resource_version: None,
        };
        match store.delete(&self.key, only_if).await {
            // A binding goes with its set, and may be quicker than this command.
            Ok(()) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error.into()),
        }
        let outcome = match self.remains(store).await? {
            None => "deleted".to_owned(),
            Some(object) => format!(
                "marked for deletion; it goes once its finalizers are done: {}",
                list(finalizers(&object).iter().filter_map(Value::as_str))
            ),
        };
        output::print(&format!("{} {outcome}\n", reference(&self.key)))
    }

    /// Says what a Server's deletion waits for, or ends the wait for its wipe.
    async fn see_to_wipe(&self, store: &dyn Store, skips: bool) -> Result<(), Failure> {
        if self.remains(store).await?.is_none() {
            return Ok(());
        }
        let name = &self.key.name;
        match store.get(&Kind::ServerBinding.named(name)).await? {
            Some(_) => output::note(&format!(
                "it is allocated, and stays until `ironwake release {name}` has wiped it"
            )),
            None if skips => {
                let patch = json!({"metadata": {"uid": self.uid}, "spec": {"accepted": false}});
                store.patch(&self.key, patch).await?;
                output::note("its disks stay as they are, with any keys of its cluster");
            }
            None => output::note(&format!(
                "it stays until it has been wiped or that order has expired; if the machine is dead, run `ironwake delete server {name} --skip-wipe`"
            )),
        }
        Ok(())
    }

    async fn remains(&self, store: &dyn Store) -> Result<Option<Value>, Error> {
        let found = store.get(&self.key).await?;
        Ok(found.filter(|object| meta_text(object, "uid") == self.uid))
    }
}
