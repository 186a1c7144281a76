//! The commands that ask for an action by the Server's annotation, as one could with kubectl.

use ironwake_api::{ACTION_ANNOTATION, Action, Holder, Kind, ReplicaRef, Resource, ServerSet};
use ironwake_plan::Machine;
use ironwake_plan::allocation::{self, Members};
use ironwake_plan::lifecycle::action;
use ironwake_store::{Error, Store};
use ironwake_text::{count, list, one_line};

use super::output::{confirm, note, print};
use super::selection::{Namespace, reference};
use super::wipe_preview::Shown;
use super::{Failure, StoreArgs, control_plane, scale, wipe_preview};
use crate::cache::View;
use crate::ops::lookup::find_server;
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

pub async fn run(action: Action, args: Args) -> Result<(), Failure> {
    let store = args.store.connect().await?;
    let view = View::read(&*store).await?;
    let machine = find_machine(&view, &args.server)?;
    OperatorRequest::Act(action).check(view.world(), &machine)?;
    let name = machine.name();
    if action == Action::Unprotect {
        let disks = machine.record().safeguards.disks();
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
            machines: wipe_preview::by_name(std::slice::from_ref(&machine)),
            request: OperatorRequest::Act(action),
        };
        wipe_preview::show(view.world(), &machine, shown.request);
        let owner = Preview::of(view.world(), &machine, None).owner;
        let set = owner.and_then(|key| view.fleet.sets.get(&key));
        if let Some(set) = set.filter(|_| action == Action::Release) {
            let size = action::size_after_release(view.world(), set);
            note(&format!(
                "{} will ask for {}",
                set.key(),
                count(size as usize, "replica")
            ));
        }
        let role = control_plane::warn(&*store, &[&machine]).await;
        let question = format!("Wipe server {name}{role}?");
        shown.confirm(&*store, &question, args.yes).await?;
    }
    request(&*store, &machine, OperatorRequest::Act(action)).await?;
    print(&format!(
        "{} {action} requested\n",
        reference(&machine.server.key())
    ))
}

pub async fn adopt(args: AdoptArgs) -> Result<(), Failure> {
    let store = args.common.store.connect().await?;
    let view = View::read(&*store).await?;
    let machine = find_machine(&view, &args.common.server)?;
    OperatorRequest::Act(Action::Adopt).check(view.world(), &machine)?;
    let key = (args.set.as_ref()).map(|name| Kind::ServerSet.key(&args.namespace.namespace, name));
    if let Some(key) = &key {
        view.fleet
            .sets
            .get(key)
            .ok_or_else(|| Error::NotFound(key.clone()))?;
        let other = machine.set(view.world()).filter(|set| set.key() != *key);
        if let Some(other) = other {
            let (name, other) = (machine.name(), other.key());
            return Err(Failure::Refused(format!(
                "server {name} belongs to {other}"
            )));
        }
    }
    request(&*store, &machine, OperatorRequest::Act(Action::Adopt)).await?;
    if let Some(key) = key {
        let view = View::read(&*store).await?;
        let set = view
            .fleet
            .sets
            .get(&key)
            .ok_or(Error::NotFound(key.clone()))?;
        join(&*store, &view, &find_machine(&view, machine.name())?, set).await?;
    }
    print(&format!("{} adopted\n", reference(&machine.server.key())))
}

/// The binding comes first, or the set would allocate another server for the new replica.
async fn join(
    store: &dyn Store,
    view: &View,
    machine: &Machine,
    set: &ServerSet,
) -> Result<(), Failure> {
    let machines = view.machines();
    let members = Members::of(view.world(), set, &Vec::from_iter(&machines));
    let mut size = members.count();
    if machine.holder().and_then(Holder::set) != Some(set.key()) {
        let matching = view.classes.matching(&machine.server);
        let classes = allocation::classes_of(view.world(), set).map_err(Failure::Refused)?;
        let class = classes
            .iter()
            .find(|class| matching.contains(class))
            .or(classes.first());
        let holder = Holder::Replica(ReplicaRef {
            namespace: set.key().namespace,
            name: set.name().to_owned(),
            index: members.free_indexes().next().unwrap_or_default(),
        });
        let binding = holder.binding(machine.name(), class.map(String::as_str));
        store
            .create(&Kind::ServerBinding.named(machine.name()), binding)
            .await?;
        size += 1;
    }
    if size > set.replicas() {
        scale::resize(store, set.clone(), size).await?;
        note(&format!("{} now has {size} replicas", set.key()));
    }
    Ok(())
}

pub fn find_machine(view: &View, wanted: &str) -> Result<Machine, Failure> {
    Ok(Machine::of(view.world(), find_server(&view.fleet, wanted)?))
}

pub async fn request(
    store: &dyn Store,
    machine: &Machine,
    request: OperatorRequest,
) -> Result<(), Failure> {
    if request.ask(store, machine).await? == Answer::Pending {
        note(&format!(
            "no controller has answered yet; the request stands until `ironwake serve` runs or \
             the annotation {ACTION_ANNOTATION} is removed"
        ));
    }
    Ok(())
}
