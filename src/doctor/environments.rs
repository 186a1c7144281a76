//! Whether each Environment's files are here or can be had.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use ironwake_api::{Arch, Asset, DEFAULT_ENVIRONMENT, Environment, Key, Kind};
use ironwake_plan::environment;
use ironwake_text::redact_url;
use ironwake_text::{count, list};
use tokio::time::timeout;

use super::finding::{Check, Finding};
use super::objects::Objects;
use crate::assets::{Availability, Downloads};
use crate::progress::Progress;

const AT_ONCE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(30);
const USUAL_FIX: &str =
    "correct the URL, or set HTTPS_PROXY, or bring the files with `ironwake assets import`";

/// `None` if the origin has not answered in time.
type Answer = Option<Result<Availability, String>>;

pub async fn check(objects: &Objects, downloads: &Downloads) -> Vec<Finding> {
    let own: Vec<&Environment> = (objects.fleet.environments.values().map(|found| &**found))
        .filter(|found| !environment::is_built_in(found))
        .collect();
    let progress = Progress::bar(own.len(), "Asking for the Environments' files");
    let examine = async |environment: &&Environment| {
        let mut answers = Vec::new();
        for asset in environment::assets(&environment.spec) {
            let answer = timeout(PATIENCE, downloads.availability(&asset)).await.ok();
            let is_last = !matches!(answer, Some(Ok(_)));
            answers.push((asset, answer));
            if is_last {
                break;
            }
        }
        progress.advance();
        judge(environment, &answers)
    };
    let mut findings: Vec<Finding> = stream::iter(&own)
        .map(examine)
        .buffered(AT_ONCE)
        .collect()
        .await;
    if objects.is_complete() {
        findings.extend(dangling_references(objects));
    }
    if own.iter().all(|found| found.name() != DEFAULT_ENVIRONMENT) {
        let why = "the built-in Environment `default` is not asked for until a claim needs it";
        findings.push(objects.none(Check::Environments, why));
    }
    findings
}

fn judge(environment: &Environment, answers: &[(Asset, Answer)]) -> Finding {
    let (check, name) = (Check::Environments, environment.name());
    if answers.is_empty() {
        let why = environment::image(&environment.spec, Arch::Amd64)
            .err()
            .unwrap_or_default();
        return check.error(&format!("Environment {name} {why}"), "correct its spec");
    }
    let mut to_fetch = 0;
    for (asset, answer) in answers {
        let url = redact_url(&asset.url);
        // Only a whole download shows a wrong checksum, and `serve` has made one.
        let mismatch = (environment.status.conditions.iter())
            .filter(|seen| seen.url == url && seen.sha512 == asset.sha512)
            .find(|seen| seen.reason == "Failed" && seen.message.contains("SHA-512"));
        match (answer, mismatch.map(|seen| &seen.message)) {
            (Some(Ok(Availability::Downloaded)), _) => {}
            (Some(Err(why)), _) | (_, Some(why)) => {
                return check.error(&format!("Environment {name}: {why}"), USUAL_FIX);
            }
            (Some(Ok(Availability::AtOrigin)), None) => to_fetch += 1,
            (None, None) => {
                return check.warn(
                    format!("Environment {name}: {url} has not answered in {} s", PATIENCE.as_secs()),
                    "check the route and the firewall; an image factory may just be building the file",
                );
            }
        }
    }
    check.ok(match to_fetch {
        0 => format!("Environment {name} is downloaded"),
        _ => format!(
            "Environment {name} can be downloaded: {} answered",
            count(to_fetch, "URL")
        ),
    })
}

fn dangling_references(objects: &Objects) -> Vec<Finding> {
    let mut users: BTreeMap<&str, Vec<&Key>> = BTreeMap::new();
    for (key, object) in &objects.all {
        let name = object["spec"]["environmentRef"]["name"]
            .as_str()
            .unwrap_or_default();
        let exists = objects.all.contains_key(&Kind::Environment.named(name));
        if !exists && !["", DEFAULT_ENVIRONMENT].contains(&name) {
            users.entry(name).or_default().push(key);
        }
    }
    let failure = |(name, users): (&str, Vec<&Key>)| {
        let users = list(users.iter().take(5));
        let message = format!("Environment {name} does not exist, and is named by {users}");
        Check::Environments.fail(message, "create it, or correct spec.environmentRef")
    };
    users.into_iter().map(failure).collect()
}

#[cfg(test)]
mod tests {
    use super::super::finding::Status::{Fail, Ok as Fine, Warn};
    use super::*;
    use ironwake_api::AssetCondition;

    #[test]
    fn a_checksum_that_serve_found_wrong_fails_until_it_is_changed() {
        let asset = |sha512: &str| Asset {
            url: "http://mirror/vmlinuz".into(),
            sha512: sha512.into(),
        };
        let mut environment = Environment::default();
        environment.status.conditions.push(AssetCondition {
            url: asset("").url,
            sha512: "aa".into(),
            reason: "Failed".into(),
            message: "its SHA-512 is bb; correct that".into(),
            ..AssetCondition::default()
        });
        let with = |sha512, answer| judge(&environment, &[(asset(sha512), answer)]);
        with("aa", Some(Ok(Availability::AtOrigin))).assert_is(Fail, "correct that");
        with("bb", Some(Ok(Availability::AtOrigin))).assert_is(Fine, "can be downloaded");
        with("aa", Some(Ok(Availability::Downloaded))).assert_is(Fine, "is downloaded");
        with("bb", None).assert_is(Warn, "has not answered");
    }
}
