//! Keeps one Server's record, answers its operator's request, and reports its status.

use super::bases::Bases;
use super::status;
use crate::api::{Action, Kind, Phase};
use crate::plan::action::{self, Preparation};
use crate::plan::config::Rendered;
use crate::plan::{Machine, World, delivery, report};
use crate::site::{Fresh, Site};
use crate::store::{Error, Precondition};

/// What there is to do once the record is stored.
#[derive(Default)]
struct Sequel {
    preparation: Option<Preparation>,
    answered: Option<Action>,
    ignored: Option<String>,
}

pub async fn reconcile(site: &Site, cached: &Machine, bases: &Bases) -> Result<(), Error> {
    let decide = |world: World, machine: &mut Machine| advance(site, world, machine, bases);
    let mut machine = cached.clone();
    let foreseen = decide(site.view().world(), &mut machine);
    if !machine.is_stored() || foreseen.preparation.is_some() {
        let Some((stored, sequel)) = site.change(cached.name(), Fresh::Classes, decide).await?
        else {
            return Ok(());
        };
        machine = stored;
        follow_up(site, &machine, sequel).await?;
    }
    delete_released_binding(site, &machine).await?;
    write_status(site, &machine, bases).await
}

fn advance(site: &Site, world: World, machine: &mut Machine, bases: &Bases) -> Sequel {
    delivery::note_script_address(world, machine, &site.presence(machine));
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

async fn write_status(site: &Site, machine: &Machine, bases: &Bases) -> Result<(), Error> {
    let (of_server, of_binding) = {
        let view = site.view();
        let config = current_config(view.world(), machine, bases);
        (
            report::server_status(view.world(), machine, &site.presence(machine)),
            report::binding_status(machine, config.as_ref()),
        )
    };
    let server = &*machine.server;
    let (phase, message) = (machine.phase(), of_server.message.clone());
    status::write(site, server, of_server, |status| &mut status.conditions).await?;
    if server.status.phase != Some(phase) {
        status::notify(
            site,
            server,
            false,
            &phase.to_string(),
            &format!("{phase}: {message}"),
        )
        .await;
    }
    match &machine.binding {
        Some(binding) => {
            status::write(site, &**binding, of_binding, |status| {
                &mut status.conditions
            })
            .await
        }
        None => Ok(()),
    }
}
