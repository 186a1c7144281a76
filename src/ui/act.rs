//! Asks about an action, and carries it out if the server is still as the operator saw it.

use std::sync::Arc;
use std::time::Duration;

use axum::Form;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use ironwake_api::Resource;
use ironwake_plan::Host;
use ironwake_plan::history::Step;
use ironwake_store::Notice;
use ironwake_store::Retry;
use serde::Deserialize;
use tokio::time::timeout;

use super::Dashboard;
use super::layout::Problem;
use super::operation::PENDING;
use super::operation::{Means, Operation};
use super::pages::confirm;
use super::parts::server_path;
use crate::cache::View;
use crate::hosts::Confirm;
use crate::ops::{self, Answer};
use crate::power::{BootMode, PowerState, Request};

/// Within what a reverse proxy waits. A BMC may take longer, and is left to finish.
const BMC_PATIENCE: Duration = Duration::from_secs(20);

/// Read past the index, with every class, since a class can protect a disk.
async fn look(ui: &Dashboard, name: &str, operation: Operation) -> Result<(View, Host), Problem> {
    let is_known = ui.cache.index().fleet().servers.contains_key(name);
    let found = match is_known {
        true => ui.hosts.confirmed(name, Confirm::Classes).await?,
        false => None,
    };
    let (view, host) = found.ok_or_else(|| Problem::no_server(name))?;
    let verdict = match operation.request() {
        Some(request) => request.check(view.world(), &host),
        None if host.server.has_power_driver() => Ok(()),
        None => Err(ops::Error::Refused(
            "the server has no power driver".to_owned(),
        )),
    };
    verdict.map_err(|error| problem(error, name))?;
    Ok((view, host))
}

fn problem(error: ops::Error, name: &str) -> Problem {
    let problem = match error {
        ops::Error::Refused(why) => Problem::new(StatusCode::CONFLICT, why),
        ops::Error::Store(error) => error.into(),
    };
    problem.back_to(server_path(name))
}

fn operation_named(slug: &str) -> Result<Operation, Problem> {
    Operation::named(slug).ok_or_else(|| Problem::not_found("There is no such action."))
}

pub async fn ask(
    State(ui): State<Arc<Dashboard>>,
    Path((name, slug)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let operation = operation_named(&slug)?;
    let (view, host) = look(&ui, &name, operation).await?;
    let question = confirm::page(ui.cache.store(), view.world(), &host, operation, false).await;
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
    let operation = operation_named(&slug)?;
    // In a task of its own, so that a closed tab does not leave it half done.
    tokio::spawn(async move { act(ui, &name, operation, &confirmation.seen).await }).await?
}

async fn act(
    ui: Arc<Dashboard>,
    name: &str,
    operation: Operation,
    seen: &str,
) -> Result<Response, Problem> {
    let store = ui.cache.store();
    let mut retry = Retry::default();
    loop {
        let (view, host) = look(&ui, name, operation).await?;
        if operation.asks_first() && operation.fingerprint(view.world(), &host) != seen {
            let again = confirm::page(store, view.world(), &host, operation, true).await;
            return Ok(again.with_status(StatusCode::CONFLICT));
        }
        let mode = match operation {
            Operation::Netboot => BootMode::of(&host.server, ui.boot_mode)?,
            _ => ui.boot_mode,
        };
        let answer = match operation.means(mode) {
            Means::Store(request) => {
                // So that the write meets the very Server that was compared.
                let mut patch = request.patch(&host);
                patch["metadata"]["resourceVersion"] =
                    (*host.server.metadata.resource_version).into();
                let written = retry.after(store.patch(&host.server.key(), patch).await);
                if written
                    .map_err(|error| problem(error.into(), name))?
                    .is_none()
                {
                    continue;
                }
                record(&ui, &host, operation).await;
                request.follow(store, &host).await
            }
            Means::Power(request) => {
                record(&ui, &host, operation).await;
                let detail = format!(
                    "{}, asked for on the dashboard",
                    operation.label().to_lowercase()
                );
                ui.timeline.note_server(name, Step::Power, &detail);
                let switching = tokio::spawn(switch(ui.clone(), host, request));
                match timeout(BMC_PATIENCE, switching).await {
                    Ok(outcome) => outcome?.map(|()| Answer::Granted),
                    Err(_) => Ok(Answer::Pending),
                }
            }
        };
        let done = match answer.map_err(|error| problem(error, name))? {
            Answer::Granted => operation.slug(),
            Answer::Pending => PENDING,
        };
        return Ok(Redirect::to(&format!("{}?done={done}", server_path(name))).into_response());
    }
}

/// Kubernetes' audit log names only Ironwake, so this tells a person's act from the controller's.
async fn record(ui: &Dashboard, host: &Host, operation: Operation) {
    let message = format!("{} was asked for on the dashboard", operation.slug());
    tracing::info!(server = host.name(), "{message}");
    let notice = Notice {
        about: host.server.key(),
        uid: host.server.metadata.uid.clone(),
        is_warning: false,
        reason: "Dashboard".to_owned(),
        message,
    };
    drop(ui.cache.store().notify(notice).await);
}

async fn switch(ui: Arc<Dashboard>, host: Host, request: Request) -> Result<(), ops::Error> {
    let state = (ui.power.run(&host.server, request).await).map_err(|fault| {
        tracing::warn!(server = host.name(), "{}", fault.message);
        ops::Error::Refused(fault.message)
    })?;
    // On the leader this reaches the status at once; otherwise the next reading does.
    let is_on = (state != PowerState::Unknown).then_some(state == PowerState::On);
    ui.cache
        .with_presence(&host, |presence| presence.power = Some(Ok(is_on)));
    Ok(())
}
