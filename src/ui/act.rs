//! Asks about an action, and carries it out if the server is still as the operator saw it.

use std::sync::Arc;
use std::time::Duration;

use axum::Form;
use axum::extract::Query;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use ironwake_api::Resource;
use ironwake_plan::Host;
use ironwake_store::Notice;
use ironwake_store::Retry;
use serde::Deserialize;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Dashboard;
use super::filter::Filter;
use super::layout::Problem;
use super::operation::PENDING;
use super::operation::{Means, Operation};
use super::pages::confirm;
use super::parts::server_path;
use super::power;
use crate::cache::View;
use crate::hosts::Confirm;
use crate::ops::{self, Answer};
use crate::power::BootMode;

/// After this the server's page says what comes of a power command.
pub const BMC_PATIENCE: Duration = Duration::from_secs(5);

/// Read past the index, with every class, since a class can protect a disk.
async fn look(ui: &Dashboard, name: &str, operation: Operation) -> Result<(View, Host), Problem> {
    let is_known = ui.cache.index().fleet().servers.contains_key(name);
    let found = match is_known {
        true => ui.hosts.confirmed(name, Confirm::Classes).await?,
        false => None,
    };
    let (view, host) = found.ok_or_else(|| Problem::no_server(name))?;
    let verdict = operation.check(view.world(), &host);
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
    Query(Confirmation { back, .. }): Query<Confirmation>,
) -> Result<Response, Problem> {
    let operation = operation_named(&slug)?;
    let (view, host) = look(&ui, &name, operation).await?;
    let question = confirm::page(
        ui.cache.store(),
        view.world(),
        &host,
        operation,
        (false, &back),
    )
    .await;
    Ok(question.into_response())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Confirmation {
    seen: String,
    /// The query of the list that the operator came from.
    back: String,
}

pub async fn carry_out(
    State(ui): State<Arc<Dashboard>>,
    Path((name, slug)): Path<(String, String)>,
    Form(confirmation): Form<Confirmation>,
) -> Result<Response, Problem> {
    let operation = operation_named(&slug)?;
    // In a task of its own, so that a closed tab does not leave it half done.
    tokio::spawn(async move { act(ui, &name, operation, &confirmation).await }).await?
}

async fn act(
    ui: Arc<Dashboard>,
    name: &str,
    operation: Operation,
    Confirmation { seen, back }: &Confirmation,
) -> Result<Response, Problem> {
    let done = match attempt(&ui, name, operation, seen).await? {
        Attempt::Changed(found) => {
            let again = confirm::page(
                ui.cache.store(),
                found.0.world(),
                &found.1,
                operation,
                (true, back),
            )
            .await;
            return Ok(again.with_status(StatusCode::CONFLICT));
        }
        Attempt::Answered(Answer::Granted) => operation.slug(),
        Attempt::Answered(Answer::Pending) => PENDING,
        Attempt::Switching(task) => {
            if let Ok(Ok(Err(why))) = timeout(BMC_PATIENCE, task).await {
                return Err(Problem::new(StatusCode::BAD_GATEWAY, why).back_to(server_path(name)));
            }
            return Ok(Redirect::to(&server_path(name)).into_response());
        }
    };
    let next = match back.as_str() {
        "" => server_path(name),
        _ => Filter::parse(back).link(|_| ()),
    };
    Ok(Redirect::to(&with_done(&next, done)).into_response())
}

fn with_done(path: &str, done: &str) -> String {
    format!(
        "{path}{}done={done}",
        if path.contains('?') { '&' } else { '?' }
    )
}

pub enum Attempt {
    /// The server is no longer as the operator saw it, so nothing was done.
    Changed(Box<(View, Host)>),
    Answered(Answer),
    Switching(JoinHandle<Result<(), String>>),
}

pub async fn attempt(
    ui: &Arc<Dashboard>,
    name: &str,
    operation: Operation,
    seen: &str,
) -> Result<Attempt, Problem> {
    let (store, mut retry) = (ui.cache.store(), Retry::default());
    loop {
        let (view, host) = look(ui, name, operation).await?;
        if operation.asks_first() && operation.fingerprint(view.world(), &host) != seen {
            return Ok(Attempt::Changed(Box::new((view, host))));
        }
        let mode = match operation {
            Operation::Netboot => BootMode::of(&host.server, ui.boot_mode)?,
            _ => ui.boot_mode,
        };
        let request = match operation.means(mode) {
            Means::Store(request) => request,
            Means::Power(request) => {
                record(ui, &host, operation).await;
                return Ok(Attempt::Switching(
                    power::start(ui.clone(), host, operation, request).await,
                ));
            }
        };
        // So that the write meets the very Server that was compared.
        let mut patch = request.patch(&host);
        patch["metadata"]["resourceVersion"] = (*host.server.metadata.resource_version).into();
        let written = retry.after(store.patch(&host.server.key(), patch).await);
        if written
            .map_err(|error| problem(error.into(), name))?
            .is_some()
        {
            record(ui, &host, operation).await;
            let answer = request.follow(store, &host).await;
            return answer
                .map(Attempt::Answered)
                .map_err(|error| problem(error, name));
        }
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
