//! The commands that ask for an action by the Server's annotation, as one could with kubectl.

use ironwake_api::{ACTION_ANNOTATION, Action, FORCE_REMOVAL_ANNOTATION, Kind, Resource};
use ironwake_plan::Host;
use ironwake_plan::cluster::removal;
use ironwake_plan::lifecycle::action;
use ironwake_store::{Error, Store};
use ironwake_text::{count, list, one_line};
use serde_json::json;

use super::output::{confirm, note, print};
use super::selection::{Namespace, reference};
use super::wipe_preview::Shown;
use super::{Failure, StoreArgs, control_plane, wipe_preview};
use crate::cache::View;
use crate::ops::lookup::find_server;
use crate::ops::sets;
use crate::ops::{Answer, OperatorRequest, Preview};

#[derive(clap::Args)]
pub struct Args {
    /// Its name, the start of its name, its hostname or a MAC
    server: String,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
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
    let host = find_host(&view, &args.server)?;
    OperatorRequest::Act(action).check(view.world(), &host)?;
    let name = host.name();
    if action == Action::Unprotect {
        let disks = host.record().safeguards.disks();
        if !disks.is_empty() {
            note(&format!(
                "kept from wipes by the record: {}",
                one_line(&list(disks))
            ));
        }
        confirm(
            "Let wipes and installs take every disk that no rule protects?",
            args.yes,
        )?;
    } else {
        let shown = Shown {
            view: &view,
            hosts: wipe_preview::by_name(std::slice::from_ref(&host)),
            request: OperatorRequest::Act(action),
        };
        wipe_preview::show(view.world(), &host, shown.request);
        let owner = Preview::of(view.world(), &host, None).owner;
        let set = owner.and_then(|key| view.fleet.sets.get(&key));
        if let Some(set) = set.filter(|_| action == Action::Release) {
            let size = action::size_after_release(view.world(), set);
            note(&format!(
                "{} will ask for {}",
                set.key(),
                count(size as usize, "replica")
            ));
        }
        let role = control_plane::warn(&*store, &[&host]).await;
        let question = format!("Wipe server {name}{role}?");
        shown.confirm(&*store, &question, args.yes).await?;
    }
    match host
        .binding
        .as_ref()
        .filter(|_| removal::delays(view.world(), &host, action))
    {
        Some(binding) => {
            let annotations = json!({FORCE_REMOVAL_ANNOTATION: is_forced.then_some("true")});
            store
                .patch(
                    &binding.key(),
                    json!({"metadata": {"uid": binding.metadata.uid, "annotations": annotations}}),
                )
                .await?;
            store
                .patch(
                    &host.server.key(),
                    OperatorRequest::Act(action).patch(&host),
                )
                .await?;
            note(
                "the node leaves its cluster first; `ironwake get talosclusters,serversets` shows how far it is",
            );
        }
        None => request(&*store, &host, OperatorRequest::Act(action)).await?,
    }
    print(&format!(
        "{} {action} requested\n",
        reference(&host.server.key())
    ))
}

pub async fn adopt(args: AdoptArgs) -> Result<(), Failure> {
    let store = args.common.store.connect().await?;
    let view = View::read(&*store).await?;
    let host = find_host(&view, &args.common.server)?;
    OperatorRequest::Act(Action::Adopt).check(view.world(), &host)?;
    let key = (args.set.as_ref()).map(|name| Kind::ServerSet.key(&args.namespace.namespace, name));
    if let Some(key) = &key {
        view.fleet
            .sets
            .get(key)
            .ok_or_else(|| Error::NotFound(key.clone()))?;
        let other = host.set(view.world()).filter(|set| set.key() != *key);
        if let Some(other) = other {
            let (name, other) = (host.name(), other.key());
            return Err(Failure::Refused(format!(
                "server {name} belongs to {other}"
            )));
        }
    }
    request(&*store, &host, OperatorRequest::Act(Action::Adopt)).await?;
    if let Some(key) = key {
        let view = View::read(&*store).await?;
        let set = view
            .fleet
            .sets
            .get(&key)
            .ok_or(Error::NotFound(key.clone()))?;
        let host = find_host(&view, host.name())?;
        if let Some(size) = sets::join(&*store, view.world(), &host, set).await? {
            note(&format!("{key} now has {size} replicas"));
        }
    }
    print(&format!("{} adopted\n", reference(&host.server.key())))
}

pub fn find_host(view: &View, wanted: &str) -> Result<Host, Failure> {
    Ok(Host::of(view.world(), find_server(&view.fleet, wanted)?))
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
