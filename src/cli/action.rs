//! The commands that ask for an action by the Server's annotation, as one could with kubectl.

use std::collections::BTreeMap;

use ironwake_api::Key;
use ironwake_api::{ACTION_ANNOTATION, Action, FORCE_REMOVAL_ANNOTATION, Kind, Resource};
use ironwake_plan::Host;
use ironwake_plan::cluster::removal;
use ironwake_plan::lifecycle::action;
use ironwake_store::{Error, Store};
use ironwake_text::{count, list, one_line};
use serde_json::json;
use tokio::sync::Mutex;

use super::output::{confirm, note};
use super::selection::Namespace;
use super::servers::{Report, Servers, describe};
use super::wipe_preview::Shown;
use super::{Failure, StoreArgs, control_plane, wipe_preview};
use crate::cache::View;
use crate::ops::install_disk_change;
use crate::ops::lookup::find_server;
use crate::ops::sets;
use crate::ops::{Answer, OperatorRequest, Preview};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    servers: Servers,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub struct RemovalArgs {
    /// For a node of a cluster: do not drain it, and go on even if etcd would lose its quorum
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    common: Args,
}

/// Take a running machine under management, with no write to its disks
///
/// It is accepted and counts as Provisioned. If its binding has vanished, that is restored.
///
/// Example:
///   ironwake adopt 4c4c4544 --set control-plane
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct AdoptArgs {
    /// Make it a replica of this ServerSet, and raise the set's replicas if it is full
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    common: Args,
}

pub async fn remove(action: Action, args: RemovalArgs) -> Result<(), Failure> {
    run(action, args.common, args.force).await
}

pub async fn run(action: Action, args: Args, is_forced: bool) -> Result<(), Failure> {
    let store = args.store.connect().await?;
    let view = View::read(&*store).await?;
    let (hosts, asked) = (args.servers.find(&view)?, OperatorRequest::Act(action));
    check_all(&view, &hosts, asked)?;
    match action {
        Action::Unprotect => confirm_unprotect(&hosts, args.yes)?,
        _ => confirm_wipe(&*store, &view, &hosts, action, args.yes).await?,
    }
    let ask = async |host: &Host| {
        match host
            .binding
            .as_ref()
            .filter(|_| removal::delays(view.world(), host, action))
        {
            Some(binding) => {
                let annotations = json!({FORCE_REMOVAL_ANNOTATION: is_forced.then_some("true")});
                let patch =
                    json!({"metadata": {"uid": binding.metadata.uid, "annotations": annotations}});
                store.patch(&binding.key(), patch).await?;
                store.patch(&host.server.key(), asked.patch(host)).await?;
                note(
                    "the node leaves its cluster first; `ironwake get talosclusters,serversets` shows how far it is",
                );
            }
            None => request(&*store, host, asked).await?,
        }
        Ok(format!("{action} requested"))
    };
    args.report.each(&hosts, ask).await
}

/// If any would be refused, none is asked for.
pub fn check_all(view: &View, hosts: &[Host], request: OperatorRequest) -> Result<(), Failure> {
    let mut refusals = Vec::from_iter(
        hosts
            .iter()
            .filter_map(|it| request.check(view.world(), it).err()),
    );
    if hosts.len() == 1 || refusals.is_empty() {
        return refusals.pop().map_or(Ok(()), |it| Err(it.into()));
    }
    refusals.iter().for_each(|why| note(&why.to_string()));
    Err(Failure::Refused(format!(
        "nothing was changed: it is refused for {} of {}; leave those out",
        refusals.len(),
        describe(hosts)
    )))
}

fn confirm_unprotect(hosts: &[Host], yes: bool) -> Result<(), Failure> {
    for host in hosts {
        let disks = host.record().safeguards.disks();
        if !disks.is_empty() {
            note(&format!(
                "server {}: kept from wipes by the record: {}",
                host.name(),
                one_line(&list(disks))
            ));
        }
    }
    confirm(
        "Let wipes and installs take every disk that no rule protects?",
        yes,
    )
}

async fn confirm_wipe(
    store: &dyn Store,
    view: &View,
    hosts: &[Host],
    action: Action,
    yes: bool,
) -> Result<(), Failure> {
    let (world, request) = (view.world(), OperatorRequest::Act(action));
    let mut leaving: BTreeMap<Key, u32> = BTreeMap::new();
    for host in hosts {
        wipe_preview::show(world, host, request);
        let owner = Preview::of(world, host, None)
            .owner
            .filter(|_| action == Action::Release);
        owner
            .into_iter()
            .for_each(|set| *leaving.entry(set).or_default() += 1);
        if action == Action::Reprovision
            && let Some(change) = install_disk_change(store, world, host).await
        {
            note(&format!("  {change}"));
        }
    }
    for (set, members) in leaving
        .iter()
        .filter_map(|(key, it)| Some((view.fleet.sets.get(key)?, it)))
    {
        let size = action::size_after_release(world, set).saturating_sub(members - 1);
        note(&format!(
            "{} will ask for {}",
            set.key(),
            count(size as usize, "replica")
        ));
    }
    let role = control_plane::warn(store, &Vec::from_iter(hosts)).await;
    let shown = Shown {
        view,
        hosts: wipe_preview::by_name(hosts),
        request,
    };
    shown
        .confirm(store, &format!("Wipe {}{role}?", describe(hosts)), yes)
        .await
}

pub async fn adopt(args: AdoptArgs) -> Result<(), Failure> {
    let store = args.common.store.connect().await?;
    let view = View::read(&*store).await?;
    let (hosts, asked) = (
        args.common.servers.find(&view)?,
        OperatorRequest::Act(Action::Adopt),
    );
    check_all(&view, &hosts, asked)?;
    let key = (args.set.as_ref()).map(|name| Kind::ServerSet.key(&args.namespace.namespace, name));
    if let Some(key) = &key {
        view.fleet
            .sets
            .get(key)
            .ok_or_else(|| Error::NotFound(key.clone()))?;
        for host in &hosts {
            if let Some(other) = host.set(view.world()).filter(|set| set.key() != *key) {
                return Err(Failure::Refused(format!(
                    "server {} belongs to {}",
                    host.name(),
                    other.key()
                )));
            }
        }
    }
    // Each new member's index and the set's size follow from the last one's.
    let turn = Mutex::new(());
    let adopt = async |host: &Host| {
        request(&*store, host, asked).await?;
        if let Some(key) = &key {
            let _turn = turn.lock().await;
            join(&*store, host.name(), key).await?;
        }
        Ok("adopted".to_owned())
    };
    args.common.report.each(&hosts, adopt).await
}

async fn join(store: &dyn Store, server: &str, key: &Key) -> Result<(), Failure> {
    let view = View::read(store).await?;
    let set = view
        .fleet
        .sets
        .get(key)
        .ok_or(Error::NotFound(key.clone()))?;
    let host = Host::of(view.world(), find_server(&view.fleet, server)?);
    if let Some(size) = sets::join(store, view.world(), &host, set).await? {
        note(&format!("{key} now has {size} replicas"));
    }
    Ok(())
}

pub async fn request(
    store: &dyn Store,
    host: &Host,
    request: OperatorRequest,
) -> Result<(), Failure> {
    if request.ask(store, host).await? == Answer::Pending {
        note(&format!(
            "no controller has answered yet; the request stands until `ironwake serve` runs or \
             the annotation {ACTION_ANNOTATION} is removed"
        ));
    }
    Ok(())
}
