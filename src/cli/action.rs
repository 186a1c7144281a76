//! The commands that ask for an action by the Server's annotation, as one could with kubectl.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::accept::mark_accepted;
use super::output::{confirm, note, print};
use super::selection::{Namespace, reference};
use super::store_args::find_server;
use super::{Failure, StoreArgs, scale, wipe_preview};
use crate::api::{
    ACTION_ANNOTATION, Action, Holder, Kind, Record, ReplicaRef, Resource, Server, ServerSet,
};
use crate::plan::allocation::{self, Members};
use crate::plan::{Machine, action};
use crate::site::View;
use crate::store::{Error, Store};
use crate::text::list;

/// How long a command waits for the controller's answer.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(100);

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
    check(&view, &machine, action)?;
    let name = machine.name();
    if action == Action::Unprotect {
        let disks = machine.record.safeguards.disks();
        if !disks.is_empty() {
            note(&format!("kept from wipes by the record: {}", list(disks)));
        }
        confirm(
            "Let wipes and installs take every disk that no rule protects?",
            args.yes,
        )?;
    } else {
        wipe_preview::show(view.world(), &machine);
        let set = machine
            .set(view.world())
            .filter(|set| machine.is_owned_by(set));
        if let Some(set) = set.filter(|_| action == Action::Release) {
            note(&format!("{} will have one replica fewer", set.key()));
        }
        confirm(&format!("Wipe server {name}?"), args.yes)?;
    }
    request(&*store, &machine, action, false).await?;
    print(&format!(
        "{} {action} requested\n",
        reference(&machine.server.key())
    ))
}

pub async fn adopt(args: AdoptArgs) -> Result<(), Failure> {
    let store = args.common.store.connect().await?;
    let view = View::read(&*store).await?;
    let machine = find_machine(&view, &args.common.server)?;
    check(&view, &machine, Action::Adopt)?;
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
    ask(&*store, &machine, Action::Adopt, false).await?;
    // Acceptance alone orders a wipe, so it must not come before the adoption has.
    if !is_answered(&*store, &machine).await? {
        return Err(Failure::Refused(
            "no controller has answered, so the server is not accepted; start `ironwake serve` \
             and adopt it again"
                .to_owned(),
        ));
    }
    mark_accepted(&*store, &machine).await?;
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
    if size > set.spec.replicas {
        scale::resize(store, set.clone(), size).await?;
        note(&format!("{} now has {size} replicas", set.key()));
    }
    Ok(())
}

pub fn find_machine(view: &View, wanted: &str) -> Result<Machine, Failure> {
    Ok(Machine::of(view.world(), find_server(&view.fleet, wanted)?))
}

/// Refuses here what the controller would refuse, so that nothing is written for it.
pub fn check(view: &View, machine: &Machine, action: Action) -> Result<(), Failure> {
    let name = machine.name();
    if !machine.has_stored_record() {
        return Err(Failure::Refused(format!(
            "no controller has seen server {name} yet; start `ironwake serve` and ask again"
        )));
    }
    match action::refusal(view.world(), machine, action, None) {
        Some(why) => Err(Failure::Refused(format!("cannot {action} {name}: {why}"))),
        None => Ok(()),
    }
}

pub async fn request(
    store: &dyn Store,
    machine: &Machine,
    action: Action,
    accept: bool,
) -> Result<(), Failure> {
    ask(store, machine, action, accept).await?;
    if !is_answered(store, machine).await? {
        note(&format!(
            "no controller has answered yet; the request stands until `ironwake serve` runs or \
             the annotation {ACTION_ANNOTATION} is removed"
        ));
    }
    Ok(())
}

async fn ask(
    store: &dyn Store,
    machine: &Machine,
    action: Action,
    accept: bool,
) -> Result<(), Error> {
    let mut patch = json!({"metadata": {
        "uid": machine.server.metadata.uid,
        "annotations": {ACTION_ANNOTATION: action.request(machine.record.cycle)},
    }});
    if accept {
        patch["spec"] = json!({"accepted": true});
    }
    store.patch(&machine.server.key(), patch).await.map(drop)
}

/// Fails if the answer is a refusal.
async fn is_answered(store: &dyn Store, asked: &Machine) -> Result<bool, Failure> {
    let end = Instant::now() + PATIENCE;
    while Instant::now() < end {
        let Some(server) = store.read::<Server>(&asked.server.key()).await? else {
            return Ok(true);
        };
        if server.metadata.annotation(ACTION_ANNOTATION).is_none() {
            let record = Record::stored(&server).unwrap_or_default();
            let is_next = record.cycle == asked.record.cycle.wrapping_add(1);
            return match record.refusal {
                _ if !is_next => Err(Failure::Refused(
                    "the request was withdrawn or overtaken; look at the server and ask again"
                        .to_owned(),
                )),
                refusal if refusal.is_empty() => Ok(true),
                refusal => Err(Failure::Refused(refusal)),
            };
        }
        sleep(POLL).await;
    }
    Ok(false)
}
