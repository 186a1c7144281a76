//! `ironwake label`, `cordon` and `uncordon`.

use ironwake_api::{Resource, is_label};
use ironwake_plan::Host;
use ironwake_plan::config::Selector;
use serde_json::{Map, Value, json};

use super::servers::{Report, Servers};
use super::{Failure, StoreArgs};
use crate::cache::View;
use crate::ops::OperatorRequest;

/// Set or remove labels of servers
///
/// Labels decide which classes a server gets, and a cluster's nodes get the new config.
///
/// Examples:
///   ironwake label 7X2K9M3 4c4c4544 rack=a
///   ironwake label -l rack=a --overwrite role=storage spare-
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// Servers, then KEY=VALUE to set a label or KEY- to remove one
    #[arg(value_name = "SERVER|LABEL", required = true, add = clap_complete::ArgValueCandidates::new(super::completions::servers))]
    words: Vec<String>,
    /// Take the servers with these labels, such as rack=a or 'role in (db,web)'
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Take every server
    #[arg(long, conflicts_with = "selector")]
    all: bool,
    /// Replace a label that has another value
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub struct CordonArgs {
    #[command(flatten)]
    servers: Servers,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let (changes, mut names): (Vec<_>, Vec<_>) = args
        .words
        .into_iter()
        .partition(|it| it.contains('=') || it.ends_with('-'));
    // kubectl's order of words names the kind first.
    names.retain(|word| !["server", "servers"].contains(&word.as_str()));
    let labels = changes
        .iter()
        .map(|it| parse(it))
        .collect::<Result<Map<_, _>, _>>()?;
    if labels.is_empty() || names.is_empty() != (args.all || args.selector.is_some()) {
        let usage = "give servers, -l or --all, and then KEY=VALUE or KEY-";
        return Err(Failure::Usage(usage.to_owned()));
    }
    let store = args.store.connect().await?;
    let (selector, all) = (args.selector, args.all);
    let hosts = Servers {
        names,
        selector,
        all,
    }
    .find(&View::read(&*store).await?)?;
    if let Some(why) = hosts
        .iter()
        .find_map(|host| clash(host, &labels))
        .filter(|_| !args.overwrite)
    {
        return Err(Failure::Refused(format!(
            "nothing was changed: {why}; --overwrite replaces it"
        )));
    }
    let label = async |host: &Host| {
        let patch = json!({"metadata": {"uid": host.server.metadata.uid, "labels": labels}});
        store.patch(&host.server.key(), patch).await?;
        Ok("labeled".to_owned())
    };
    args.report.each(&hosts, label).await
}

/// Null removes a label.
fn parse(word: &str) -> Result<(String, Value), Failure> {
    let (key, value) = match word.split_once('=') {
        Some((key, value)) => (key, Some(value)),
        None => (word.trim_end_matches('-'), None),
    };
    match is_label(key, value.unwrap_or_default()) {
        true => Ok((key.to_owned(), json!(value))),
        false => Err(Failure::Usage(format!(
            "{word:?} is no label; a key and a value have up to 63 letters, digits, hyphens, \
             underscores and dots, and start and end with a letter or a digit"
        ))),
    }
}

fn clash(host: &Host, labels: &Map<String, Value>) -> Option<String> {
    let mut own = host.server.metadata.labels.iter();
    let (key, old) = own.find(|(key, old)| {
        labels
            .get(*key)
            .is_some_and(|new| new.is_string() && new != *old)
    })?;
    Some(format!("server {} has {key}={old}", host.name()))
}

pub async fn cordon(args: CordonArgs, is_cordoned: bool) -> Result<(), Failure> {
    let store = args.store.connect().await?;
    let hosts = args.servers.find(&View::read(&*store).await?)?;
    let ask = async |host: &Host| {
        OperatorRequest::Cordon(is_cordoned)
            .ask(&*store, host)
            .await?;
        Ok(if is_cordoned {
            "cordoned"
        } else {
            "uncordoned"
        }
        .to_owned())
    };
    args.report.each(&hosts, ask).await
}
