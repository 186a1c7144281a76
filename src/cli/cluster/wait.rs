//! `ironwake wait`.

use std::collections::BTreeMap;
use std::time::Duration;

use ironwake_api::{ClusterPhase, NodeStatus, TalosCluster};
use ironwake_plan::cluster::{inputs, talosconfig_of};
use ironwake_store::{self as store, Store};
use ironwake_text::one_line;
use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use super::ClusterArgs;
use crate::cli::serve::duration;
use crate::cli::{Failure, output};

const POLL: Duration = Duration::from_millis(200);
/// After this long with a status that is not about the present spec, the likely cause is named.
const SILENCE: Duration = Duration::from_secs(20);

/// Show each node's progress until a cluster is ready
///
/// It ends with 1 if the spec is refused, if the cluster is paused, or if a rollout is stuck.
///
/// Example:
///   ironwake wait home --timeout 30m
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// Give up after this long
    #[arg(long, value_name = "TIME", default_value = "2h", value_parser = duration)]
    timeout: SignedDuration,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let (store, began) = (args.cluster.store.connect().await?, Instant::now());
    let (name, mut shown) = (&args.cluster.name, BTreeMap::new());
    let mut show = |subject: &str, line: String| {
        if shown.insert(subject.to_owned(), line.clone()).as_ref() != Some(&line) {
            let seconds = began.elapsed().as_secs();
            output::note(&format!(
                "{:3}:{:02}  {}",
                seconds / 60,
                seconds % 60,
                one_line(&line)
            ));
        }
    };
    loop {
        let cluster = args.cluster.read(&*store).await?;
        let status = &cluster.status;
        let is_seen = status.observed_generation == cluster.metadata.generation;
        let message = match status.conditions.first() {
            Some(ready) if is_seen => &ready.message,
            _ => "no controller has seen this spec; is `ironwake serve` running?",
        };
        if is_seen {
            status
                .nodes
                .iter()
                .for_each(|node| show(&node.server, describe(node)));
            match status.phase {
                Some(ClusterPhase::Ready) if is_current(&*store, &cluster).await? => {
                    return finish(&cluster);
                }
                Some(
                    ClusterPhase::Refused
                    | ClusterPhase::Stuck
                    | ClusterPhase::Paused
                    | ClusterPhase::Deleting,
                ) if is_current(&*store, &cluster).await? => {
                    return Err(Failure::Refused(format!(
                        "cluster {name} is not ready: {message}"
                    )));
                }
                _ => show("", format!("{name}: {message}")),
            }
        } else if began.elapsed() > SILENCE {
            show("", format!("{name}: {message}"));
        }
        if began.elapsed() > args.timeout.unsigned_abs() {
            return Err(Failure::Refused(format!(
                "cluster {name} is not ready after {:#}: {message}",
                args.timeout
            )));
        }
        sleep(POLL + Duration::from_millis(status.nodes.len() as u64)).await;
    }
}

/// Whether the status knows of each class and Server as it is now.
async fn is_current(store: &dyn Store, cluster: &TalosCluster) -> Result<bool, Failure> {
    Ok(
        inputs(&store::snapshot(store).await?, &talosconfig_of(cluster))
            == cluster.status.observed_inputs,
    )
}

fn describe(node: &NodeStatus) -> String {
    let name = if node.name.is_empty() {
        &node.server
    } else {
        &node.name
    };
    match node.message.as_str() {
        "" if node.ready => format!("{name}: ready, Talos {}", node.version),
        "" => format!("{name}: allocated"),
        message => format!("{name}: {message}"),
    }
}

fn finish(cluster: &TalosCluster) -> Result<(), Failure> {
    let status = &cluster.status;
    for warning in status
        .conditions
        .iter()
        .filter(|it| !it.severity.is_empty())
    {
        output::note(&format!("warning: {}", one_line(&warning.message)));
    }
    output::print(&format!(
        "cluster {} is ready: {} nodes, Talos {}, Kubernetes {}\n",
        cluster.name(),
        status.ready,
        status.talos_version,
        status.kubernetes_version
    ))
}
