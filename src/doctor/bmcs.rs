//! Whether each Server's BMC takes its credentials. It is asked for the power state, once.

use std::time::Duration;

use futures::{StreamExt, stream};
use ironwake_api::{Resource, Server};
use ironwake_plan::config::Classes;
use ironwake_text::count;
use tokio::time::{Instant, timeout};

use super::finding::{Check, Finding};
use super::objects::Objects;
use crate::power::{Power, PowerState, Request, Target};
use crate::progress::Progress;

const AT_ONCE: usize = 64;
const PATIENCE: Duration = Duration::from_secs(45);
/// No BMC is asked after this, so that a large fleet on a dead network still gets a report.
const IN_ALL: Duration = Duration::from_secs(120);
const USUAL_FIX: &str =
    "correct the Server's power settings or their Secret; docs/power.md describes them";

enum Answer {
    State(PowerState),
    Error(String),
    NotAsked,
}

pub async fn check(objects: &Objects) -> Vec<Finding> {
    let servers: Vec<&Server> = (objects.fleet.servers.values().map(|server| &**server))
        .filter(|server| !matches!(Target::of(server, &[]), Ok(None)))
        .collect();
    if servers.is_empty() {
        return vec![objects.none(Check::Bmcs, "no Server has a power driver")];
    }
    let progress = Progress::bar(servers.len(), "Asking the BMCs");
    let (power, end) = (Power::new(None), Instant::now() + IN_ALL);
    let classes = Classes::new(&objects.fleet.classes, Default::default());
    let examine = async |server: &&Server| {
        let answer = match Instant::now() < end {
            true => ask(&classes.with_bmc_login(server), objects, &power)
                .await
                .map_or_else(Answer::Error, Answer::State),
            false => Answer::NotAsked,
        };
        progress.advance();
        (server.name().to_owned(), answer)
    };
    let mut answers: Vec<_> = stream::iter(&servers)
        .map(examine)
        .buffer_unordered(AT_ONCE)
        .collect()
        .await;
    answers.sort_by(|(a, _), (b, _)| a.cmp(b));
    judge(&answers)
}

async fn ask(server: &Server, objects: &Objects, power: &Power) -> Result<PowerState, String> {
    let about = |error: &dyn std::fmt::Display| format!("{}: {error}", server.key());
    let mut secrets = Vec::new();
    for key in Target::secret_keys(server) {
        secrets.extend(objects.secret(&key).await.map_err(|error| about(&error))?);
    }
    let Some(target) = Target::of(server, &secrets).map_err(|error| error.to_string())? else {
        return Ok(PowerState::Unknown);
    };
    match timeout(PATIENCE, power.run(&target, Request::Status)).await {
        Ok(outcome) => outcome.map_err(|error| about(&error)),
        Err(_) => Err(about(&format_args!(
            "{target} has not answered in {} s; check the endpoint and the route to it",
            PATIENCE.as_secs()
        ))),
    }
}

fn judge(answers: &[(String, Answer)]) -> Vec<Finding> {
    let (mut findings, mut answered, mut mute, mut left) = (Vec::new(), 0, 0, 0);
    for (_, answer) in answers {
        match answer {
            Answer::State(PowerState::Unknown) => mute += 1,
            Answer::State(_) => answered += 1,
            Answer::Error(error) => findings.push(Check::Bmcs.error(error, USUAL_FIX)),
            Answer::NotAsked => left += 1,
        }
    }
    if answered > 0 {
        findings.push(Check::Bmcs.ok(format!(
            "the power state of {} was read",
            count(answered, "server")
        )));
    }
    if mute > 0 {
        let servers = count(mute, "server");
        findings
            .push(Check::Bmcs.skip(format!("the driver of {servers} cannot read a power state")));
    }
    if left > 0 {
        findings.push(Check::Bmcs.warn(
            format!("time ran out with {} not asked", count(left, "server")),
            "mend the BMCs that do not answer and run this again, or use `ironwake power status SERVER`",
        ));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::super::finding::Status::{Ok, Skip, Warn};
    use super::*;

    #[test]
    fn a_server_that_was_not_asked_or_cannot_tell_does_not_count_as_read() {
        let answers = [
            Answer::State(PowerState::Off),
            Answer::State(PowerState::Unknown),
            Answer::NotAsked,
        ];
        let findings = judge(&answers.map(|answer| (String::new(), answer)));
        findings[0].assert_is(Ok, "1 server was read");
        findings[1].assert_is(Skip, "1 server");
        findings[2].assert_is(Warn, "1 server not asked");
    }
}
