//! Keeps one Server's record, answers its operator's request, and reports its status.

use super::bases::Bases;
use super::status;
use super::tracker::Visit;
use crate::api::{Action, Kind, Phase, ServerStatus};
use crate::plan::action::{self, Preparation};
use crate::plan::config::Rendered;
use crate::plan::{Machine, World, cluster_identity, delivery, report};
use crate::site::{Fresh, Site};
use crate::store::{Error, Precondition};

/// What there is to do once the record is stored.
#[derive(Default)]
struct Sequel {
    preparation: Option<Preparation>,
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

pub async fn reconcile(site: &Site, visit: &Visit, bases: &Bases) -> Result<Progress, Error> {
    let Some(turn) = site.traffic.turn_if_free(&visit.server) else {
        return Ok(Progress::Busy);
    };
    let Some(mut machine) = Machine::named(site.view().world(), &visit.server) else {
        return Ok(Progress::Done);
    };
    // A wipe must not rest on a base config that was replaced a moment ago.
    let requested = Action::requested(&machine.server, machine.record.cycle);
    let fresh = match (requested, machine.holder()) {
        (Some(Ok(Action::Reprovision)), Some(holder)) => {
            Some(Bases::read_afresh(site, holder.key()).await?)
        }
        _ => None,
    };
    let bases = fresh.as_ref().unwrap_or(bases);
    let decide = |world: World, machine: &mut Machine| advance(site, world, machine, bases);
    let foreseen = decide(site.view().world(), &mut machine);
    let must_change = !machine.is_stored() || foreseen.preparation.is_some();
    if must_change {
        let changed = site.change_in_turn(&turn, Fresh::Classes, decide).await?;
        let Some((stored, sequel)) = changed else {
            return Ok(Progress::Done);
        };
        machine = stored;
        follow_up(site, &machine, sequel).await?;
    }
    delete_released_binding(site, &machine).await?;
    let found = report::server_status(site.view().world(), &machine, &site.presence(&machine));
    let is_crowded = site.traffic.is_crowded(site.now());
    if is_crowded && report::is_passing(site.view().world(), &machine, &found) {
        return Ok(Progress::Postponed);
    }
    write_status(site, &machine, found).await?;
    if must_change || !visit.is_config_known {
        write_binding_status(site, &machine, bases).await?;
    }
    Ok(Progress::Done)
}

fn advance(site: &Site, world: World, machine: &mut Machine, bases: &Bases) -> Sequel {
    delivery::note_script(world, machine, &site.presence(machine));
    if machine.phase() == Phase::Failed
        && let Some(Ok(rendered)) = current_config(world, machine, bases)
    {
        delivery::retry_if_corrected(machine, &rendered);
    }
    let mut sequel = Sequel::default();
    match Action::requested(&machine.server, machine.record.cycle) {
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
                cluster_identity::bars(site.view().world(), machine, base)
            });
            sequel.preparation = action::answer(world, machine, action, fault.as_deref());
            let is_done = sequel.preparation.is_none() && machine.record.refusal.is_empty();
            sequel.answered = is_done.then_some(action);
        }
    }
    sequel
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
        status::notify(site, server, true, "RequestIgnored", &why).await;
    }
    if let Some(action) = sequel.answered {
        let message = format!("an operator asked for {action}");
        status::notify(site, server, false, "ActionAccepted", &message).await;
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
    let uid = &machine.record.released_binding;
    let binding = site.index().fleet().bindings.get(machine.name()).cloned();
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
    status::write(site, server, found, |status| &mut status.conditions).await?;
    if let Some(message) = news {
        status::notify(site, server, false, &phase.to_string(), &message).await;
    }
    Ok(())
}

async fn write_binding_status(site: &Site, machine: &Machine, bases: &Bases) -> Result<(), Error> {
    let Some(binding) = &machine.binding else {
        return Ok(());
    };
    let config = current_config(site.view().world(), machine, bases);
    let found = report::binding_status(machine, config.as_ref());
    status::write(site, &**binding, found, |status| &mut status.conditions).await
}
