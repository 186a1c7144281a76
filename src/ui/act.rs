//! Asks about an action, and carries it out if the server is still as the operator saw it.

use std::sync::Arc;
use std::time::Duration;

use axum::Form;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use ironwake_api::Resource;
use ironwake_plan::Machine;
use ironwake_plan::history::Step;
use ironwake_store::{self as store, Notice};
use serde::Deserialize;
use tokio::time::timeout;

use super::Dashboard;
use super::deed::{Deed, Means};
use super::layout::Problem;
use super::pages::confirm;
use super::parts::server_path;
use crate::cache::View;
use crate::ops::{self, Answer};
use crate::power::{BootMode, PowerState, Request};
use crate::site::Fresh;

/// The controller writes the Server's status meanwhile.
const ATTEMPTS: usize = 8;
/// Within what a reverse proxy waits. A BMC may take longer, and is left to finish.
const BMC_PATIENCE: Duration = Duration::from_secs(20);
const PENDING: &str = "pending";

/// What to say on the page that an action has led to.
pub fn notice(done: &str) -> Option<&'static str> {
    let pending = "Asked, and not answered yet. This page shows what comes of it.";
    (Deed::named(done).map(Deed::done)).or((done == PENDING).then_some(pending))
}

/// Read past the index, with every class, since a class can protect a disk.
async fn look(ui: &Dashboard, name: &str, deed: Deed) -> Result<(View, Machine), Problem> {
    let is_known = ui.site.cache.index().fleet().servers.contains_key(name);
    let found = match is_known {
        true => ui.site.fresh_machine(name, Fresh::Classes).await?,
        false => None,
    };
    let (view, machine) = found.ok_or_else(|| Problem::no_server(name))?;
    let verdict = match deed.request() {
        Some(request) => request.check(view.world(), &machine),
        None if machine.server.has_power_driver() => Ok(()),
        None => Err(ops::Error::Refused(
            "the server has no power driver".to_owned(),
        )),
    };
    verdict.map_err(|error| problem(error, name))?;
    Ok((view, machine))
}

fn problem(error: ops::Error, name: &str) -> Problem {
    let problem = match error {
        ops::Error::Refused(why) => Problem::new(StatusCode::CONFLICT, why),
        ops::Error::Store(error) => error.into(),
    };
    problem.back_to(server_path(name))
}

fn deed_named(slug: &str) -> Result<Deed, Problem> {
    Deed::named(slug).ok_or_else(|| Problem::not_found("There is no such action."))
}

pub async fn ask(
    State(ui): State<Arc<Dashboard>>,
    Path((name, slug)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let deed = deed_named(&slug)?;
    let (view, machine) = look(&ui, &name, deed).await?;
    let question = confirm::page(ui.site.store(), view.world(), &machine, deed, false).await;
    Ok(question.into_response())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Confirmation {
    seen: String,
}

pub async fn carry_out(
    State(ui): State<Arc<Dashboard>>,
    Path((name, slug)): Path<(String, String)>,
    Form(confirmation): Form<Confirmation>,
) -> Result<Response, Problem> {
    let deed = deed_named(&slug)?;
    // In a task of its own, so that a closed tab does not leave it half done.
    tokio::spawn(async move { act(ui, &name, deed, &confirmation.seen).await }).await?
}

async fn act(ui: Arc<Dashboard>, name: &str, deed: Deed, seen: &str) -> Result<Response, Problem> {
    let store = ui.site.store();
    for _ in 0..ATTEMPTS {
        let (view, machine) = look(&ui, name, deed).await?;
        if deed.asks_first() && deed.fingerprint(view.world(), &machine) != seen {
            let again = confirm::page(store, view.world(), &machine, deed, true).await;
            return Ok(again.with_status(StatusCode::CONFLICT));
        }
        let mode = match deed {
            Deed::Netboot => BootMode::of(&machine.server, ui.boot_mode)?,
            _ => ui.boot_mode,
        };
        let answer = match deed.means(mode) {
            Means::Store(request) => {
                // So that the write meets the very Server that was compared.
                let mut patch = request.patch(&machine);
                patch["metadata"]["resourceVersion"] =
                    (*machine.server.metadata.resource_version).into();
                match store.patch(&machine.server.key(), patch).await {
                    Err(store::Error::Conflict(_)) => continue,
                    written => written?,
                };
                record(&ui, &machine, deed).await;
                request.follow(store, &machine).await
            }
            Means::Power(request) => {
                record(&ui, &machine, deed).await;
                let detail = format!(
                    "{}, asked for on the dashboard",
                    deed.label().to_lowercase()
                );
                ui.site.timeline.note_server(name, Step::Power, &detail);
                let switching = tokio::spawn(switch(ui.clone(), machine, request));
                match timeout(BMC_PATIENCE, switching).await {
                    Ok(outcome) => outcome?.map(|()| Answer::Granted),
                    Err(_) => Ok(Answer::Pending),
                }
            }
        };
        let done = match answer.map_err(|error| problem(error, name))? {
            Answer::Granted => deed.slug(),
            Answer::Pending => PENDING,
        };
        return Ok(Redirect::to(&format!("{}?done={done}", server_path(name))).into_response());
    }
    let busy = "the server keeps changing, so nothing was done; try again".to_owned();
    Err(problem(ops::Error::Refused(busy), name))
}

/// Kubernetes' audit log names only Ironwake, so this tells a person's act from the controller's.
async fn record(ui: &Dashboard, machine: &Machine, deed: Deed) {
    let message = format!("{} was asked for on the dashboard", deed.slug());
    tracing::info!(server = machine.name(), "{message}");
    let notice = Notice {
        about: machine.server.key(),
        uid: machine.server.metadata.uid.clone(),
        is_warning: false,
        reason: "Dashboard".to_owned(),
        message,
    };
    drop(ui.site.store().notify(notice).await);
}

async fn switch(ui: Arc<Dashboard>, machine: Machine, request: Request) -> Result<(), ops::Error> {
    let state = (ui.site.run_power(&machine.server, request).await).map_err(|fault| {
        tracing::warn!(server = machine.name(), "{}", fault.message);
        ops::Error::Refused(fault.message)
    })?;
    // On the leader this reaches the status at once; otherwise the next reading does.
    let is_on = (state != PowerState::Unknown).then_some(state == PowerState::On);
    (ui.site)
        .cache
        .with_presence(&machine, |presence| presence.power = Some(Ok(is_on)));
    Ok(())
}
