//! What an operator asks of a Server, by a command or on the dashboard.
//!
//! Both write what one could write with kubectl and leave the rest to the controller, so they work
//! from any replica.

pub mod control_plane;
pub mod lookup;
mod preview;
pub mod sets;

use std::time::Duration;

use ironwake_api::{
    ACCEPT_HARDWARE_ANNOTATION, ACTION_ANNOTATION, Action, Record, Resource, Server, State,
};
use ironwake_plan::lifecycle::action;
use ironwake_plan::wipe;
use ironwake_plan::{Host, World};
use ironwake_store::{self as store, Store};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub use preview::{Content, Preview, PreviewedDisk, install_disk_change};

/// How long to wait for the controller's answer.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] store::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperatorRequest {
    Accept,
    /// Even an installed Talos is wiped.
    AcceptAndWipe,
    /// Takes the change of hardware that the Server's status names.
    AcceptHardware,
    Cordon(bool),
    Act(Action),
}

impl OperatorRequest {
    pub const HARDWARE_CONSEQUENCE: &str = "This machine then counts as the server, and gets its wipes, its config and its cluster's keys.";

    /// Refuses here what the controller would refuse, so that nothing is written for it.
    pub fn check(self, world: World, host: &Host) -> Result<(), Error> {
        let (host, action) = match self {
            Self::Accept | Self::AcceptHardware | Self::Cordon(_) => return Ok(()),
            Self::AcceptAndWipe => (&host.as_if_accepted(), Action::Wipe),
            Self::Act(action) => (host, action),
        };
        let name = host.name();
        if !host.has_stored_record() {
            return Err(Error::Refused(format!(
                "no controller has seen server {name} yet; start `ironwake serve` and ask again"
            )));
        }
        match action::refusal(world, host, action, None) {
            Some(why) => Err(Error::Refused(format!("cannot {action} {name}: {why}"))),
            None => Ok(()),
        }
    }

    /// Whether a wipe follows from it.
    pub fn wipes(self, host: &Host) -> bool {
        match self {
            // An order that was stopped by taking acceptance back goes on.
            Self::Accept => match host.record().state {
                State::Discovered { .. } => true,
                State::Wiping(_) => !host.is_accepted(),
                _ => false,
            },
            Self::AcceptAndWipe
            | Self::Act(Action::Wipe | Action::Release | Action::Reprovision) => true,
            Self::AcceptHardware
            | Self::Cordon(_)
            | Self::Act(Action::Adopt | Action::Unprotect) => false,
        }
    }

    /// Whether the Talos that the agent last saw keeps that wipe from happening.
    pub fn ends_in_hold(self, world: World, host: &Host) -> bool {
        self == Self::Accept
            && matches!(host.record().state, State::Discovered { .. })
            && wipe::talos_in_the_way(world, host).is_some()
    }

    /// The merge patch that asks for it, of this very Server and no namesake.
    pub fn patch(self, host: &Host) -> Value {
        let mut patch = json!({"metadata": {"uid": host.server.metadata.uid}});
        if let Some(action) = self.action() {
            let request = action.request(host.record().cycle);
            patch["metadata"]["annotations"] = json!({ACTION_ANNOTATION: request});
        }
        match self {
            Self::Accept | Self::AcceptAndWipe => patch["spec"] = json!({"accepted": true}),
            Self::Cordon(is_cordoned) => patch["spec"] = json!({"cordoned": is_cordoned}),
            Self::AcceptHardware => {
                let change = &host.server.status.hardware_change;
                patch["metadata"]["annotations"] = json!({ACCEPT_HARDWARE_ANNOTATION: change});
            }
            Self::Act(_) => {}
        }
        patch
    }

    /// Writes it, and waits as [`Self::follow`] does.
    pub async fn ask(self, store: &dyn Store, host: &Host) -> Result<Answer, Error> {
        (store.patch(&host.server.key(), self.patch(host))).await?;
        self.follow(store, host).await
    }

    /// Sees a request through once it is written. Fails if the controller refuses it.
    pub async fn follow(self, store: &dyn Store, asked: &Host) -> Result<Answer, Error> {
        let answer = match self.action() {
            Some(_) => answer(store, asked).await?,
            None => Answer::Granted,
        };
        if self != Self::Act(Action::Adopt) {
            return Ok(answer);
        }
        // Acceptance alone orders a wipe, so it must not come before the adoption has.
        if answer == Answer::Pending {
            return Err(Error::Refused(
                "no controller has answered, so the server is not accepted; start `ironwake \
                 serve` and adopt it again"
                    .to_owned(),
            ));
        }
        (store.patch(&asked.server.key(), Self::Accept.patch(asked))).await?;
        Ok(answer)
    }

    pub fn action(self) -> Option<Action> {
        match self {
            Self::Accept | Self::AcceptHardware | Self::Cordon(_) => None,
            Self::AcceptAndWipe => Some(Action::Wipe),
            Self::Act(action) => Some(action),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Granted,
    /// The request stands until it is answered.
    Pending,
}

async fn answer(store: &dyn Store, asked: &Host) -> Result<Answer, Error> {
    let end = Instant::now() + PATIENCE;
    while Instant::now() < end {
        let Some(server) = store.read::<Server>(&asked.server.key()).await? else {
            return Ok(Answer::Granted);
        };
        if server.metadata.annotation(ACTION_ANNOTATION).is_none() {
            let record = Record::stored(&server).unwrap_or_default();
            let is_next = record.cycle == asked.record().cycle.wrapping_add(1);
            return match record.refusal {
                _ if !is_next => Err(Error::Refused(
                    "the request was withdrawn or overtaken; look at the server and ask again"
                        .to_owned(),
                )),
                refusal if refusal.is_empty() => Ok(Answer::Granted),
                refusal => Err(Error::Refused(refusal)),
            };
        }
        sleep(POLL).await;
    }
    Ok(Answer::Pending)
}
