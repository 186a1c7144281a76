//! Sees a power command through until the BMC reports its effect, and keeps what came of it.
//!
//! That is kept on the Server, so every replica shows it, also after a restart.

use std::sync::Arc;
use std::time::Duration;

use ironwake_api::{POWER_COMMAND_ANNOTATION, Resource, Server};
use ironwake_plan::Host;
use ironwake_plan::history::Step;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::JoinHandle;

use super::Dashboard;
use super::operation::Operation;
use super::parts::{self, clean, prose};
use crate::power::{PowerState, Request, until_reported};

const SETTLING: Duration = Duration::from_secs(30);
/// A command that has no outcome by then has lost its process.
const LONGEST: SignedDuration = SignedDuration::from_mins(5);
const SUCCESS_SHOWN: SignedDuration = SignedDuration::from_mins(1);
const FAILURE_SHOWN: SignedDuration = SignedDuration::from_hours(1);

#[derive(Serialize, Deserialize)]
pub struct Command {
    label: String,
    at: Timestamp,
    /// `None` while it is under way.
    outcome: Option<Result<String, String>>,
}

/// Gives the task once the command is on record.
pub async fn start(
    ui: Arc<Dashboard>,
    host: Host,
    operation: Operation,
    request: Request,
) -> JoinHandle<Result<(), String>> {
    let mut command = Command {
        label: operation.label().to_owned(),
        at: ui.cache.now(),
        outcome: None,
    };
    let asked = operation.label().to_lowercase();
    ui.timeline.note_server(
        host.name(),
        Step::Power,
        &format!("{asked}, asked for on the dashboard"),
    );
    command.keep(&ui, &host).await;
    tokio::spawn(async move {
        let outcome = switch(&ui, &host, request).await;
        if let Err(why) = &outcome {
            tracing::warn!(server = host.name(), "{why}");
            ui.timeline
                .note_server(host.name(), Step::Power, &format!("failed: {asked}: {why}"));
        }
        let is_latest = (ui.cache.index().fleet().servers.get(host.name()))
            .and_then(|it| Command::of(it))
            .is_none_or(|it| it.at <= command.at);
        if is_latest {
            (command.at, command.outcome) = (ui.cache.now(), Some(outcome.clone()));
            command.keep(&ui, &host).await;
        }
        outcome.map(drop)
    })
}

async fn switch(ui: &Dashboard, host: &Host, request: Request) -> Result<String, String> {
    let server = ui.cache.view().classes.with_bmc_login(&host.server);
    let state = (ui.power.run(&server, request).await).map_err(|fault| fault.message)?;
    if state == PowerState::Unknown {
        return Ok("it was sent, and this driver cannot tell whether the machine is on".to_owned());
    }
    let settled = until_reported(state, SETTLING, || ui.power.run(&server, Request::Status)).await;
    settled.map_err(|why| format!("the BMC {why}"))?;
    // On the leader this reaches the status at once; otherwise the next reading does.
    ui.cache.with_presence(host, |presence| {
        presence.power = Some(Ok(Some(state == PowerState::On)))
    });
    Ok(format!("the machine is {state}"))
}

impl Command {
    pub fn of(server: &Server) -> Option<Self> {
        serde_json::from_str(server.metadata.annotation(POWER_COMMAND_ANNOTATION)?).ok()
    }

    /// Power must work while the store is down, and the timeline has the outcome too.
    async fn keep(&self, ui: &Dashboard, host: &Host) {
        let annotations = json!({POWER_COMMAND_ANNOTATION: json!(self).to_string()});
        let patch =
            json!({"metadata": {"uid": host.server.metadata.uid, "annotations": annotations}});
        drop(ui.cache.store().patch(&host.server.key(), patch).await);
    }

    /// Why it failed, for as long as that is news.
    fn failure(&self, now: Timestamp) -> Option<String> {
        let (age, label) = (now.duration_since(self.at), clean(&self.label));
        match &self.outcome {
            _ if age > FAILURE_SHOWN => None,
            None if age > LONGEST => Some(format!(
                "{label} has no result, since the `serve` that sent it has stopped"
            )),
            Some(Err(why)) => Some(format!("{label} failed: {why}")),
            None | Some(Ok(_)) => None,
        }
    }

    pub fn callout(&self, now: Timestamp) -> Markup {
        let (age, failure) = (now.duration_since(self.at), self.failure(now));
        let text = failure.clone().or_else(|| match &self.outcome {
            None if age <= LONGEST => Some(format!("{}: waiting for the BMC", self.label)),
            Some(Ok(result)) if age <= SUCCESS_SHOWN => Some(format!("{}: {result}", self.label)),
            _ => None,
        });
        html! {
            @if let Some(text) = text {
                p.callout.stuck[failure.is_some()].failed[failure.is_some()] id="power-command" role="status" {
                    (prose(&text)) " · " span.muted { (parts::age(self.at, now)) " ago" }
                }
            }
        }
    }
}
