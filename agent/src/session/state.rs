//! The conversation with the server, without sockets or a clock.
//!
//! Every request says all that the server needs to know, so either side may lose a message and the
//! server may restart at any moment.

use std::collections::HashMap;
use std::time::Duration;

use ironwake_wire::{
    Activity, HEARTBEAT_SECONDS, LONG_POLL_SECONDS, LoadFault, LoadOrder, Order, POLL_PATH,
    REGISTER_PATH, Registered, Registration, Sensitive, WipeOrder,
};
use serde::de::DeserializeOwned;

use super::End;
use crate::http::{self, Response};

pub const HEARTBEAT: Duration = Duration::from_secs(HEARTBEAT_SECONDS);
/// Longer than the server holds a poll, with room for a slow store.
const TIMEOUT: Duration = Duration::from_secs(LONG_POLL_SECONDS + 20);
/// Keeps a server that answers at once from being asked in a tight loop.
pub const MIN_INTERVAL: Duration = Duration::from_secs(1);
pub const MAX_BACK_OFF: Duration = Duration::from_secs(16);
/// A brake on a machine that is refused at every boot.
pub const PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(10);

pub struct Session {
    /// Until the server has taken it.
    registration: Option<Registration>,
    token: String,
    activity: Activity,
    /// By order, so that an order that comes again gets its result and no second wipe.
    results: HashMap<String, Activity>,
    /// Requests in a row that have failed.
    failures: u32,
}

/// No `Debug`, because of the token.
pub struct Request<'a> {
    pub path: &'static str,
    pub token: &'a str,
    pub body: Vec<u8>,
    pub timeout: Duration,
}

/// What to do about an answer: show the message, wait, and then act.
#[derive(Debug, PartialEq)]
pub struct Step {
    pub message: Option<String>,
    /// Counted from when the request was sent. The end of a wipe or a load cuts it short.
    pub pause: Duration,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Ask,
    Wipe(WipeOrder),
    SetUpBmc { user: String, password: Sensitive },
    Load(LoadOrder),
    End(End),
}

impl Session {
    pub fn new(token: String, registration: Registration) -> Self {
        Self {
            registration: Some(registration),
            token,
            activity: Activity::Idle,
            results: HashMap::new(),
            failures: 0,
        }
    }

    pub fn request(&self) -> Request<'_> {
        let (path, body) = match &self.registration {
            Some(registration) => (REGISTER_PATH, serde_json::to_vec(registration)),
            None => (POLL_PATH, serde_json::to_vec(&self.activity)),
        };
        Request {
            path,
            token: &self.token,
            // These types have nothing that JSON cannot hold.
            body: body.unwrap_or_default(),
            timeout: TIMEOUT,
        }
    }

    /// Takes the progress or result of an action, for the next request.
    pub fn report(&mut self, activity: Activity) {
        if let Activity::Wiped { order }
        | Activity::FoundTalos { order, .. }
        | Activity::WipeFailed { order, .. } = &activity
        {
            self.results.insert(order.clone(), activity.clone());
        }
        self.activity = activity;
    }

    /// Takes the answer to [`Self::request`]. `random` spreads the retries of a fleet.
    pub fn handle(&mut self, answer: Result<Response, http::Error>, random: u32) -> Step {
        let step = match answer {
            Ok(response) => self.understand(&response),
            // The server's key was replaced, and only a new boot script has the new one.
            Err(error @ http::Error::OtherKey(_)) => self.leave(error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        self.failures = match step {
            Ok(_) => 0,
            Err(_) => self.failures.saturating_add(1),
        };
        let step = step.unwrap_or_else(|problem| {
            let message = format!("{problem}; trying again");
            Step::new(message, back_off(self.failures, random), Action::Ask)
        });
        if self.activity.is_busy() && step.action == Action::Ask {
            let pause = HEARTBEAT;
            return Step { pause, ..step };
        }
        step
    }

    fn leave(&self, why: String) -> Result<Step, String> {
        if self.activity.is_busy() {
            return Err(why);
        }
        let reboot = Action::End(End::Reboot);
        Ok(Step::new(
            format!("{why}; rebooting"),
            PAUSE_WHEN_REFUSED,
            reboot,
        ))
    }

    fn understand(&mut self, response: &Response) -> Result<Step, String> {
        let refusal = || {
            let body = String::from_utf8_lossy(&response.body);
            format!("the server answers {}: {}", response.status, body.trim())
        };
        match response.status {
            200 if self.registration.is_some() => {
                let Registered { server, token } = decode(&response.body)?;
                (self.registration, self.token) = (None, token);
                let message = format!("registered as {server}");
                Ok(Step::new(message, Duration::ZERO, Action::Ask))
            }
            200 => Ok(self.obey(decode(&response.body)?)),
            401 | 410 => self.leave(refusal()),
            _ => Err(refusal()),
        }
    }

    fn obey(&mut self, order: Order) -> Step {
        // Nothing interrupts a wipe or a load. The server repeats what it wants once it has the result.
        if self.activity.is_busy() {
            return Step::quiet(HEARTBEAT);
        }
        let reported = std::mem::replace(&mut self.activity, Activity::Idle);
        match order {
            Order::Wait { reason } => {
                Step::new(format!("waiting: {reason}"), MIN_INTERVAL, Action::Ask)
            }
            Order::Wipe(order) => self.wipe_once(order),
            Order::SetUpBmc { user, password } => {
                let pause = match reported {
                    Activity::BmcReady { .. } | Activity::BmcFailed { .. } => HEARTBEAT,
                    _ => Duration::ZERO,
                };
                let message = format!("setting up the BMC's user {user}");
                Step::new(message, pause, Action::SetUpBmc { user, password })
            }
            Order::Reboot { reason } => Step::new(
                format!("rebooting: {reason}"),
                Duration::ZERO,
                Action::End(End::Reboot),
            ),
            Order::Load(order) => {
                let pause = match reported {
                    Activity::LoadFailed {
                        fault: LoadFault::Download(_),
                        ..
                    } => MAX_BACK_OFF,
                    _ => Duration::ZERO,
                };
                self.activity = Activity::Loading {
                    order: order.id.clone(),
                };
                let message = match &order.image {
                    Some(image) => format!("loading Talos from {}", image.kernel.path),
                    None => "checking the disks before Talos netboots".to_owned(),
                };
                Step::new(message, pause, Action::Load(order))
            }
            Order::Kexec => {
                let message = "starting Talos by kexec".to_owned();
                Step::new(message, Duration::ZERO, Action::End(End::Kexec))
            }
        }
    }

    fn wipe_once(&mut self, order: WipeOrder) -> Step {
        if let Some(result) = self.results.get(&order.id) {
            self.activity = result.clone();
            return Step::quiet(MIN_INTERVAL);
        }
        self.activity = Activity::Wiping {
            order: order.id.clone(),
            percent: 0,
        };
        let disks: Vec<String> = order.disks.iter().map(ToString::to_string).collect();
        let message = format!(
            "order {}: {:?} wipe of [{}]",
            order.id,
            order.mode,
            disks.join(", ")
        );
        Step::new(message, Duration::ZERO, Action::Wipe(order))
    }
}

impl Step {
    fn new(message: String, pause: Duration, action: Action) -> Self {
        Self {
            message: Some(message),
            pause,
            action,
        }
    }

    fn quiet(pause: Duration) -> Self {
        Self {
            message: None,
            pause,
            action: Action::Ask,
        }
    }
}

/// serde's own message is left out, since it may quote a token.
fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    serde_json::from_slice(body).map_err(|_| {
        "the server's answer is not one that this agent knows; \
         rebuild the agent with `ironwake assets`"
            .to_owned()
    })
}

/// Between half and all of 2, 4, 8, 16, 16… seconds.
fn back_off(failures: u32, random: u32) -> Duration {
    let limit = MIN_INTERVAL.saturating_mul(2_u32.saturating_pow(failures));
    (limit.min(MAX_BACK_OFF)).mul_f64(0.5 + f64::from(random) / f64::from(u32::MAX) / 2.0)
}
