//! Keeps one Server's record, answers its operator's request, and reports its status.

use ironwake_api::{Action, Kind, Phase, ServerStatus};
use ironwake_plan::config::Rendered;
use ironwake_plan::control_plane::{self, Leaver};
use ironwake_plan::lifecycle::action::{self, Preparation};
use ironwake_plan::lifecycle::{delivery, order, telemetry};
use ironwake_plan::status;
use ironwake_plan::{Machine, World, cluster_identity};
use ironwake_store::{Error, Precondition};

use super::bases::Bases;
use super::etcd::Departures;
use super::status_writer;
use super::tracker::Visit;
use crate::site::{Fresh, Site};
use crate::talos_api::LeaveError;

/// What there is to do once the record is stored.
#[derive(Default)]
struct Sequel {
    preparation: Option<Preparation>,
    /// The request waits until the node has left etcd, or cannot be made to.
    leaver: Option<Leaver>,
    answered: Option<Action>,
    ignored: Option<String>,
}

pub enum Progress {
    Done,
    /// A request of the machine's is changing the Server.
    Busy,
    /// Its status waits for a crowd to pass.
    Postponed,
}

pub async fn reconcile(
    site: &Site,
    visit: &Visit,
    bases: &Bases,
    departures: &Departures,
) -> Result<Progress, Error> {
    let Some(lock) = site.write_limiter.try_lock(&visit.server) else {
        return Ok(Progress::Busy);
    };
    let Some(mut machine) = Machine::named(site.cache.view().world(), &visit.server) else {
        return Ok(Progress::Done);
    };
    // A wipe must not rest on a base config that was replaced a moment ago.
    let requested = Action::requested(&machine.server, machine.record().cycle);
    let fresh = match (requested, machine.holder()) {
        (Some(Ok(Action::Reprovision)), Some(holder)) => {
            Some(Bases::read_afresh(site, holder.key()).await?)
        }
        _ => None,
    };
    let bases = fresh.as_ref().unwrap_or(bases);
    let decide =
        |world: World, machine: &mut Machine| advance(site, world, machine, bases, departures);
    let foreseen = decide(site.cache.view().world(), &mut machine);
    let must_change = !machine.is_stored()
        || foreseen.preparation.is_some()
        || (foreseen.leaver.is_some() && departures.is_idle());
    if must_change {
        let changed = site.change_locked(&lock, Fresh::Classes, decide).await?;
        let Some((stored, mut sequel)) = changed else {
            return Ok(Progress::Done);
        };
        machine = stored;
        if let Some((leaver, holder)) = sequel.leaver.take().zip(machine.holder()) {
            let base = bases.of(&holder.key()).cloned().map_err(str::to_owned);
            departures.begin(site, leaver, base);
        }
        follow_up(site, &machine, sequel).await?;
    }
    delete_released_binding(site, &machine).await?;
    let found = status::server_status(
        site.cache.view().world(),
        &machine,
        &site.cache.presence(&machine),
    );
    let is_crowded = site.write_limiter.is_crowded(site.cache.now());
    if is_crowded && status::is_passing(site.cache.view().world(), &machine, &found) {
        return Ok(Progress::Postponed);
    }
    write_status(site, &machine, found).await?;
    if must_change || !visit.is_config_known {
        write_binding_status(site, &machine, bases).await?;
    }
    Ok(Progress::Done)
}

fn advance(
    site: &Site,
    world: World,
    machine: &mut Machine,
    bases: &Bases,
    departures: &Departures,
) -> Sequel {
    let presence = site.cache.presence(machine);
    order::note_age(machine, &presence);
    delivery::note_script(world, machine, &presence);
    telemetry::follow_lease(machine, &presence, |address, uid| {
        site.cache.is_used_by_another(address, uid)
    });
    if machine.phase() == Phase::Failed
        && let Some(Ok(rendered)) = current_config(world, machine, bases)
    {
        delivery::retry_if_corrected(machine, &rendered);
    }
    let mut sequel = Sequel::default();
    match Action::requested(&machine.server, machine.record().cycle) {
        None => {}
        Some(Err(why)) => {
            machine.drop_request();
            sequel.ignored = Some(why);
        }
        Some(Ok(action)) => {
            let config = current_config(world, machine, bases);
            let fault = config.map_or(Some(action::NO_BASE_CONFIG.to_owned()), Result::err);
            let fault = fault.or_else(|| {
                let base = bases.of(&machine.holder()?.key()).ok()?;
                cluster_identity::bars(site.cache.view().world(), machine, base)
            });
            let whole = site.cache.view();
            let leaver = (action::refusal(world, machine, action, fault.as_deref()).is_none())
                .then(|| leaver(whole.world(), machine, action, bases));
            if let Some(leaver) = leaver.flatten() {
                match departures.outcome(&leaver) {
                    None => {
                        sequel.leaver = Some(leaver);
                        return sequel;
                    }
                    Some(Err(LeaveError::Unsafe(why))) => {
                        machine.advance_cycle(format!(
                            "{action} was refused, since the node cannot leave etcd: {why}; repair \
                             or remove the other members first"
                        ));
                        return sequel;
                    }
                    // Where Talos cannot be asked, the operator's word stands for it.
                    Some(Ok(()) | Err(LeaveError::Unknown(_))) => {}
                }
            }
            sequel.preparation =
                action::answer((world, whole.world()), machine, action, fault.as_deref());
            let is_done = sequel.preparation.is_none() && machine.record().refusal.is_empty();
            sequel.answered = is_done.then_some(action);
        }
    }
    sequel
}

/// The machine, if it should leave etcd before this action.
fn leaver(whole: World, machine: &Machine, action: Action, bases: &Bases) -> Option<Leaver> {
    let set = machine.holder()?.set().filter(|_| action.destroys())?;
    let base = bases.of(&set).ok();
    let peers = control_plane::may_be_in_etcd(machine, base)
        .then(|| control_plane::peers(whole, machine, base))?;
    (!peers.is_empty()).then(|| Leaver::new(machine, &peers))
}

fn current_config(
    world: World,
    machine: &Machine,
    bases: &Bases,
) -> Option<Result<Rendered, String>> {
    let claim = (machine.holder().filter(|_| machine.has_live_claim(world)))?.key();
    Some(bases.of(&claim).map_err(str::to_owned).and_then(|base| {
        delivery::render_as_bound(world, machine, base)
            .map_err(|error| format!("the server {error}"))
    }))
}

async fn follow_up(site: &Site, machine: &Machine, sequel: Sequel) -> Result<(), Error> {
    let server = &*machine.server;
    if let Some(why) = sequel.ignored {
        status_writer::notify(site, server, true, "RequestIgnored", &why).await;
    }
    if let Some(action) = sequel.answered {
        let message = format!("an operator asked for {action}");
        status_writer::notify(site, server, false, "ActionAccepted", &message).await;
    }
    match sequel.preparation {
        None | Some(Preparation::Wait) => {}
        Some(Preparation::Shrink { set, patch }) => drop(site.store().patch(&set, patch).await?),
        Some(Preparation::RestoreBinding(binding)) => {
            site.store()
                .create(&Kind::ServerBinding.named(machine.name()), binding)
                .await?;
        }
    }
    Ok(())
}

async fn delete_released_binding(site: &Site, machine: &Machine) -> Result<(), Error> {
    let uid = &machine.record().released_binding;
    let binding = site
        .cache
        .index()
        .fleet()
        .bindings
        .get(machine.name())
        .cloned();
    if !binding.is_some_and(|found| found.metadata.uid == *uid && !found.metadata.is_deleting()) {
        return Ok(());
    }
    let only_if = Precondition {
        uid: Some(uid.clone()),
        resource_version: None,
    };
    site.store()
        .delete(&Kind::ServerBinding.named(machine.name()), only_if)
        .await
}

async fn write_status(site: &Site, machine: &Machine, found: ServerStatus) -> Result<(), Error> {
    let server = &*machine.server;
    let phase = machine.phase();
    let news = (server.status.phase != Some(phase)).then(|| format!("{phase}: {}", found.message));
    status_writer::write(site, server, found, |status| &mut status.conditions).await?;
    if let Some(message) = news {
        status_writer::notify(site, server, false, &phase.to_string(), &message).await;
    }
    Ok(())
}

async fn write_binding_status(site: &Site, machine: &Machine, bases: &Bases) -> Result<(), Error> {
    let Some(binding) = &machine.binding else {
        return Ok(());
    };
    let config = current_config(site.cache.view().world(), machine, bases);
    let found = status::binding_status(machine, config.as_ref());
    status_writer::write(site, &**binding, found, |status| &mut status.conditions).await
}
