//! The arguments by which a command names one Server or many.

use std::collections::BTreeSet;

use clap_complete::ArgValueCandidates;
use futures::StreamExt;
use ironwake_api::Resource;
use ironwake_plan::Host;
use ironwake_plan::config::Selector;
use ironwake_text::count;

use super::output::{note, print};
use super::selection::reference;
use super::{Failure, completions};
use crate::cache::View;
use crate::ops::lookup::find_server;

const AT_ONCE: usize = 32;

#[derive(clap::Args)]
#[group(id = "which", required = true, multiple = false)]
pub struct Servers {
    /// A name, the start of one, a hostname, a serial number, a MAC, or a line of `get -o name`
    #[arg(value_name = "SERVER", add = ArgValueCandidates::new(completions::servers))]
    pub names: Vec<String>,
    /// Take the servers with these labels, such as rack=a or 'role in (db,web)'
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<Selector>,
    /// Take every server
    #[arg(long)]
    pub all: bool,
}

impl Servers {
    /// Each once. Finding none is a failure, since a script would take it for done.
    pub fn find(&self, view: &View) -> Result<Vec<Host>, Failure> {
        let is_selected =
            |labels| self.all || self.selector.as_ref().is_some_and(|it| it.holds(labels));
        let mut servers = Vec::from_iter(
            (view.fleet.servers.values()).filter(|it| is_selected(&it.metadata.labels)),
        );
        for wanted in &self.names {
            servers.push(find_server(&view.fleet, wanted)?);
        }
        let mut seen = BTreeSet::new();
        servers.retain(|server| seen.insert(server.name()));
        if servers.is_empty() {
            let why = "nothing was changed: no Server is selected; `ironwake get servers --show-labels` lists them";
            return Err(Failure::Refused(why.to_owned()));
        }
        Ok(servers
            .into_iter()
            .map(|it| Host::of(view.world(), it))
            .collect())
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct Report {
    /// Print only the name of each server that was done
    #[arg(short, long, value_name = "FORMAT", value_parser = clap::builder::EnumValueParser::<Short>::new())]
    output: Option<Short>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Short {
    Name,
}

impl Report {
    /// Does the work for several servers at a time, and prints a line for each as kubectl does.
    pub async fn each(
        self,
        hosts: &[Host],
        work: impl AsyncFn(&Host) -> Result<String, Failure>,
    ) -> Result<(), Failure> {
        for_each(hosts, work, |host, done| {
            let name = reference(&host.server.key());
            print(&match self.output {
                Some(Short::Name) => format!("{name}\n"),
                None => format!("{name} {done}\n"),
            })
        })
        .await
    }
}

/// One server's failure does not keep the others from their turn.
pub async fn for_each<T>(
    hosts: &[Host],
    work: impl AsyncFn(&Host) -> Result<T, Failure>,
    mut show: impl FnMut(&Host, T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let outcomes = hosts
        .iter()
        .map(|host| async { (host.clone(), work(host).await) });
    let (mut outcomes, mut failed) = (futures::stream::iter(outcomes).buffered(AT_ONCE), 0);
    while let Some((host, outcome)) = outcomes.next().await {
        match outcome {
            Ok(done) => show(&host, done)?,
            Err(failure) if hosts.len() == 1 => return Err(failure),
            Err(Failure::Refused(why) | Failure::Usage(why)) => {
                failed += 1;
                note(&format!("error: server {}: {why}", host.name()));
            }
        }
    }
    match failed {
        0 => Ok(()),
        _ => Err(Failure::Refused(format!(
            "it failed for {failed} of {}",
            count(hosts.len(), "server")
        ))),
    }
}

/// `server NAME` or `12 servers`.
pub fn describe(hosts: &[Host]) -> String {
    match hosts {
        [only] => format!("server {}", only.name()),
        _ => count(hosts.len(), "server"),
    }
}
