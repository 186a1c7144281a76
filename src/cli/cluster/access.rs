//! `ironwake kubeconfig` and `ironwake talosconfig`.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ironwake_api::ClusterSecret;
use ironwake_store::Location;
use ironwake_yaml as yaml;
use serde_json::Value;

use super::{ClusterArgs, secret_text};
use crate::backup::write_private;
use crate::cli::sources::in_file;
use crate::cli::{Failure, output};
use crate::cluster::access::{merge_kubeconfig, merge_talosconfig, read};

/// Print an administrator's kubeconfig for a cluster
///
/// Examples:
///   ironwake kubeconfig home --merge
///   ironwake kubeconfig home > home.kubeconfig
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct KubeconfigArgs {
    /// Add it to the first file in KUBECONFIG, or else to ~/.kube/config
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Print an administrator's talosconfig for a cluster
///
/// Example:
///   ironwake talosconfig home --merge
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct TalosconfigArgs {
    /// Add it to the file in TALOSCONFIG, or else to ~/.talos/config
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn kubeconfig(args: KubeconfigArgs) -> Result<(), Failure> {
    let (store, cluster) = args.cluster.open().await?;
    let text = secret_text(&*store, &cluster, ClusterSecret::Kubeconfig).await?;
    if !args.merge {
        return output::print(text.expose());
    }
    // With another current context, the next command would look for its store in the new cluster.
    let switches = matches!(args.cluster.store.location(), Location::Embedded(_));
    let path = users_file("KUBECONFIG", ".kube/config")?;
    let file = merge(&path, text.expose(), |file, new| {
        merge_kubeconfig(file, new, switches)
    })?;
    let context = format!("admin@{}", cluster.name());
    let hint = match file["current-context"] == *context {
        true => "which is now current".to_owned(),
        false => format!("which `kubectl config use-context {context}` makes current"),
    };
    output::print(&format!(
        "{} has the context {context}, {hint}\n",
        path.display()
    ))
}

pub async fn talosconfig(args: TalosconfigArgs) -> Result<(), Failure> {
    let (store, cluster) = args.cluster.open().await?;
    let text = secret_text(&*store, &cluster, ClusterSecret::Talosconfig).await?;
    if !args.merge {
        return output::print(text.expose());
    }
    let path = users_file("TALOSCONFIG", ".talos/config")?;
    merge(&path, text.expose(), merge_talosconfig)?;
    output::print(&format!(
        "{} has the context {}, which is now current\n",
        path.display(),
        cluster.name()
    ))
}

fn users_file(variable: &str, usual: &str) -> Result<PathBuf, Failure> {
    let named = env::var_os(variable).unwrap_or_default();
    let first = env::split_paths(&named).find(|path| !path.as_os_str().is_empty());
    (first.or_else(|| Some(env::home_dir()?.join(usual))))
        .ok_or_else(|| Failure::Refused(format!("there is no home folder; set {variable}")))
}

/// A file that cannot be read whole is left as it is.
fn merge(
    path: &Path,
    text: &str,
    add: impl Fn(&mut Value, &Value) -> Result<(), String>,
) -> Result<Value, Failure> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| in_file(path, &error))?,
    };
    let mut file =
        (yaml::decode(&bytes).and_then(|old| read(&old))).map_err(|error| in_file(path, &error))?;
    add(&mut file, &read(text)?)
        .map_err(|why| Failure::Refused(format!("{} is unchanged: {why}", path.display())))?;
    let folder = path.parent().unwrap_or(path);
    (fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder))
    .and_then(|()| write_private(path, &yaml::to_string(&file)))
    .map_err(|error| in_file(path, &error))?;
    Ok(file)
}
