//! The flags that name a store.

use std::path::PathBuf;
use std::sync::Arc;

use super::Failure;
use super::program::Program;
use crate::api::{Fleet, Mac, Server, Uuid};
use crate::store::{self, Context, Location, Store};
use crate::text::{list, one_line};

const CANDIDATES_SHOWN: usize = 10;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Store")]
pub struct StoreArgs {
    /// Folder for the embedded store, boot files and downloads
    #[arg(
        long,
        value_name = "DIR",
        env = "IRONWAKE_DATA_DIR",
        default_value = "ironwake-data"
    )]
    pub data_dir: PathBuf,
    /// Use this Kubernetes cluster as the store
    #[arg(long, value_name = "FILE", env = "IRONWAKE_KUBECONFIG")]
    pub kubeconfig: Option<PathBuf>,
    /// Use this context, of --kubeconfig or else of kubectl's configuration
    #[arg(
        long,
        value_name = "NAME",
        env = "IRONWAKE_CONTEXT",
        conflicts_with = "in_cluster"
    )]
    pub context: Option<String>,
    /// Use the Kubernetes cluster that this pod runs in as the store
    #[arg(long, env = "IRONWAKE_IN_CLUSTER", conflicts_with = "kubeconfig")]
    pub in_cluster: bool,
}

impl StoreArgs {
    pub fn location(&self) -> Location {
        let is_plugin = Program::current() == Program::KubectlPlugin;
        if self.context.is_some() || is_plugin && !self.in_cluster {
            return Location::Context(Context {
                file: self.kubeconfig.clone(),
                name: self.context.clone(),
            });
        }
        match &self.kubeconfig {
            Some(file) => Location::Kubeconfig(file.clone()),
            None if self.in_cluster => Location::InCluster,
            None => Location::Embedded(self.data_dir.clone()),
        }
    }

    pub async fn connect(&self) -> Result<Arc<dyn Store>, Failure> {
        Ok(store::connect(&self.location()).await?)
    }
}

/// The one Server that an operator means: by name, hostname, MAC or the start of its name.
pub fn find_server<'a>(fleet: &'a Fleet, wanted: &str) -> Result<&'a Arc<Server>, Failure> {
    lookup_server(fleet, wanted)?.ok_or_else(|| {
        Failure::Refused(format!(
            "no Server has the name, hostname or MAC {wanted:?}; `ironwake get servers` lists them"
        ))
    })
}

/// As [`find_server`], for a caller with words of its own for finding none.
pub fn lookup_server<'a>(
    fleet: &'a Fleet,
    wanted: &str,
) -> Result<Option<&'a Arc<Server>>, Failure> {
    let name = Uuid::parse(wanted).map_or_else(|| wanted.to_lowercase(), |uuid| uuid.to_string());
    let exact = fleet.servers.get(wanted).or(fleet.servers.get(&name));
    if exact.is_some() || wanted.is_empty() {
        return Ok(exact);
    }
    let mac = Mac::parse(wanted);
    let is_host = |own: &str| own.eq_ignore_ascii_case(wanted);
    // A machine chooses its hostname, so that must not outrank the start of another's name.
    let found: Vec<&Arc<Server>> = (fleet.servers.values())
        .filter(|server| {
            server.name().starts_with(&name)
                || hostnames(fleet, server).any(is_host)
                || server.macs().any(|own| Some(own) == mac)
        })
        .collect();
    if found.len() < 2 {
        return Ok(found.first().copied());
    }
    let describe = |server: &&Arc<Server>| match hostnames(fleet, server).next() {
        Some(hostname) => format!("{} ({})", server.name(), one_line(hostname)),
        None => server.name().to_owned(),
    };
    let more = match found.len().saturating_sub(CANDIDATES_SHOWN) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Err(Failure::Refused(format!(
        "{wanted:?} could be any of {}{more}; give the whole name",
        list(found.iter().take(CANDIDATES_SHOWN).map(describe))
    )))
}

/// The one that it has as a node, and the one that the agent reported.
fn hostnames<'a>(fleet: &'a Fleet, server: &'a Server) -> impl Iterator<Item = &'a str> {
    let binding = fleet.bindings.get(server.name());
    let of_node = binding.map(|binding| binding.spec.hostname.as_str());
    (of_node.into_iter().chain([server.spec.hostname.as_str()])).filter(|name| !name.is_empty())
}
