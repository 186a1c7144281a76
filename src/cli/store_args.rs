//! The flags that name a store.

use std::path::PathBuf;
use std::sync::Arc;

use ironwake_store::{self as store, Context, Location, Store};

use super::Failure;
use super::program::Program;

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
