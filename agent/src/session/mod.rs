//! Registers with the server and carries out its orders.

mod state;
#[cfg(test)]
mod tests;

use std::thread;
use std::time::Instant;

use ironwake_wire::{Activity, Registration};

use crate::console::say;
use crate::job::Job;
use crate::machine::Machine;
use crate::settings::Settings;
use crate::{http, random};
pub use state::{Action, Session};

/// How a boot of the agent ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Reboot,
    Kexec,
}

/// Never returns while a wipe is running. `on_silence` is called whenever a request gets no answer
/// at all.
pub fn run(
    settings: &Settings,
    registration: Registration,
    machine: &mut Machine,
    mut on_silence: impl FnMut(),
) -> Result<End, rustls::Error> {
    let client = http::Client {
        tls: Some(settings.key.client_config()?),
    };
    let mut session = Session::new(settings.token.clone(), registration);
    let mut console = Console::default();
    let mut job: Option<Job> = None;
    loop {
        let (request, sent) = (session.request(), Instant::now());
        let url = format!("{}{}{}", http::HTTPS, settings.server, request.path);
        let answer = client.post(&url, request.token, &request.body, request.timeout);
        if answer.is_err() {
            on_silence();
        }
        let step = session.handle(answer, random());
        console.about_server.show(step.message);

        let pause = step.pause.saturating_sub(sent.elapsed());
        let mut news = job.as_ref().map(|job| job.wait(pause));
        match &news {
            None => thread::sleep(pause),
            Some(activity) if activity.is_busy() => {}
            Some(_) => job = None,
        }
        match step.action {
            Action::Ask => {}
            Action::Wipe(order) => job = Some(machine.start_wipe(order)),
            Action::Load(order) => job = Some(machine.start_load(order)),
            Action::SetUpBmc { user, password } => {
                news = Some(machine.set_up_bmc(&user, password.expose()));
            }
            Action::End(end) => return Ok(end),
        }
        if let Some(activity) = news {
            console.about_work.show(describe(&activity));
            session.report(activity);
        }
    }
}

fn describe(activity: &Activity) -> Option<String> {
    Some(match activity {
        Activity::Idle | Activity::Loading { .. } | Activity::Loaded { .. } => return None,
        Activity::LoadFailed { fault, .. } => format!("Talos is not loaded: {fault}"),
        Activity::Wiping { percent, .. } => format!("wiping: {percent}%"),
        Activity::Wiped { order } => format!("wiped, by order {order}"),
        Activity::FoundTalos { device, .. } => format!("{device} holds Talos; nothing was written"),
        Activity::WipeFailed { error, .. } => format!("the wipe failed: {error}"),
        Activity::BmcReady { address, port } => format!("the BMC is ready at {address}:{port}"),
        Activity::BmcFailed { error } => format!("cannot set up the BMC: {error}"),
    })
}

#[derive(Default)]
struct Console {
    about_server: Topic,
    about_work: Topic,
}

/// Shows a message only if it differs from the last, so that a long wait does not scroll the screen.
#[derive(Default)]
struct Topic(String);

impl Topic {
    fn show(&mut self, message: Option<String>) {
        if let Some(message) = message.filter(|message| *message != self.0) {
            say(&message);
            self.0 = message;
        }
    }
}
