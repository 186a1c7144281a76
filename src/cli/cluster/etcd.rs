//! `ironwake etcd snapshot` and `ironwake etcd recover`. Both call the nodes from this machine.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::join_all;
use ironwake_api::{ClusterPhase, ClusterSecret, TalosCluster};
use ironwake_plan::cluster::{Founding, members, removal, sets_of, talosconfig_of};
use ironwake_plan::control_plane::has_its_role;
use ironwake_store::Store;
use ironwake_text::{format_bytes, list};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{ClusterArgs, secret_text};
use crate::cache::View;
use crate::cli::sources::in_file;
use crate::cli::{Failure, output};
use crate::cluster::access::Talosconfig;
use crate::cluster::snapshots;
use crate::cluster::stored::{SecretCache, secrets_of};
use crate::progress::Progress;
use crate::talos_api::{Look, TalosApi, Target};

const REBOOT: Duration = Duration::from_secs(30 * 60);
const NOTICE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_secs(1);

/// Take a snapshot of a cluster's etcd, or recover the cluster from one
///
/// Examples:
///   ironwake etcd snapshot home
///   ironwake etcd recover home home.db
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save a snapshot of etcd to a file
    ///
    /// Example:
    ///   ironwake etcd snapshot home home.db
    #[command(verbatim_doc_comment)]
    Snapshot {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// The file to write [default: NAME-TIME.db]
        file: Option<PathBuf>,
    },
    /// Replace a cluster's etcd with a snapshot
    ///
    /// Each control-plane node that has etcd's data loses all of /var, and reboots.
    ///
    /// Example:
    ///   ironwake etcd recover home home.db
    #[command(verbatim_doc_comment)]
    Recover {
        #[command(flatten)]
        cluster: ClusterArgs,
        /// A snapshot of this cluster
        file: PathBuf,
        /// Do not ask for confirmation
        #[arg(short, long)]
        yes: bool,
    },
}

pub async fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Snapshot { cluster, file } => snapshot(&cluster, file).await,
        Command::Recover { cluster, file, yes } => recover(&cluster, &file, yes).await,
    }
}

struct ControlPlane {
    name: String,
    target: Target,
    talosconfig: Talosconfig,
    look: Result<Look, String>,
}

impl ControlPlane {
    async fn all(store: &dyn Store, cluster: &TalosCluster) -> Result<Vec<Self>, Failure> {
        let text = secret_text(store, cluster, ClusterSecret::Talosconfig).await?;
        let talosconfig =
            Talosconfig::parse(&text).map_err(|why| Failure::Refused(why.to_owned()))?;
        let (view, mut secrets) = (View::read(store).await?, SecretCache::default());
        secrets
            .load(store, secrets_of(&view.fleet, cluster))
            .await?;
        let mut all = Vec::new();
        for member in members(
            view.world(),
            &sets_of(&view.fleet, &talosconfig_of(cluster)),
        ) {
            let (host, key) = (&member.host, ironwake_api::Resource::key(&*member.set));
            if removal::is_node(host)
                && has_its_role(host, secrets.base_of(&view.fleet, &key).ok().as_ref())
            {
                let hostname = host
                    .binding
                    .as_ref()
                    .map(|it| &*it.spec.hostname)
                    .filter(|it| !it.is_empty());
                let (name, target) = (hostname.unwrap_or(host.name()).to_owned(), Target::of(host));
                all.push(Self {
                    name,
                    target,
                    talosconfig: talosconfig.clone(),
                    look: Err(String::new()),
                });
            }
        }
        join_all(all.iter_mut().map(Self::refresh)).await;
        Ok(all)
    }

    async fn refresh(&mut self) {
        self.look = TalosApi::patient()
            .look(&self.target, &self.talosconfig.tls, None)
            .await;
    }

    fn has_data(&self) -> Option<bool> {
        Some(self.look.as_ref().ok()?.seen.etcd.as_ref()?.has_data)
    }

    fn trouble(&self) -> String {
        let why = self.look.as_ref().map_or_else(
            |why| &**why,
            |look| look.seen.fault(true).unwrap_or_default(),
        );
        format!("{}: {why}", self.name)
    }

    async fn wipe_etcd(&mut self) -> Result<(), String> {
        let look = self.look.clone()?;
        look.node.wipe_ephemeral().await?;
        let began = Instant::now();
        while self.has_data() != Some(false)
            || self
                .look
                .as_ref()
                .is_ok_and(|it| it.seen.boot_id == look.seen.boot_id)
        {
            if began.elapsed() > REBOOT {
                return Err(format!(
                    "a node has not come back ({}); run the command again",
                    self.trouble()
                ));
            }
            sleep(POLL).await;
            self.refresh().await;
        }
        Ok(())
    }
}

async fn snapshot(args: &ClusterArgs, file: Option<PathBuf>) -> Result<(), Failure> {
    let (store, cluster) = args.open().await?;
    let usual = || {
        format!(
            "{}-{}.db",
            cluster.name(),
            Timestamp::now().strftime(snapshots::TIME_FORMAT)
        )
        .into()
    };
    let path = file.unwrap_or_else(usual);
    if path.exists() {
        return Err(Failure::Refused(format!(
            "{} exists; name another file",
            path.display()
        )));
    }
    let all = ControlPlane::all(&*store, &cluster).await?;
    let source = all
        .iter()
        .flat_map(|it| &it.look)
        .find(|it| it.seen.etcd.as_ref().is_some_and(|etcd| etcd.votes()));
    let source = source.ok_or_else(|| {
        Failure::Refused(format!(
            "no control-plane node has a healthy etcd: {}",
            list(all.iter().map(ControlPlane::trouble))
        ))
    })?;
    let whole = std::path::absolute(&path)?;
    let taken = snapshots::take(&source.node, whole.parent().unwrap_or(&whole)).await;
    let saved = taken
        .map_err(Failure::Refused)?
        .persist_noclobber(&path)
        .map_err(|it| in_file(&path, &it.error))?;
    output::print(&format!(
        "{} has a snapshot of {}\n",
        path.display(),
        format_bytes(saved.metadata()?.len())
    ))
}

async fn recover(args: &ClusterArgs, path: &Path, yes: bool) -> Result<(), Failure> {
    let refuse = |why: String| Failure::Refused(format!("nothing was changed: {why}"));
    let file = File::open(path).map_err(|error| in_file(path, &error))?;
    if !snapshots::is_whole(&file).map_err(|error| in_file(path, &error))? {
        return Err(refuse(format!(
            "{} is no snapshot of etcd, or is damaged",
            path.display()
        )));
    }
    let (store, cluster) = args.open().await?;
    let (mut all, absent): (Vec<_>, Vec<_>) =
        (ControlPlane::all(&*store, &cluster).await?.into_iter())
            .partition(|it| it.has_data().is_some());
    if all.is_empty() {
        return Err(refuse(format!(
            "no control-plane node answers ({}); `ironwake reprovision --force` installs one again",
            list(absent.iter().map(ControlPlane::trouble))
        )));
    }
    for node in &absent {
        output::note(&format!(
            "{}; keep it off until `ironwake release` has taken it, or its old etcd comes back",
            node.trouble()
        ));
    }
    for node in all.iter().filter(|it| it.has_data() == Some(true)) {
        output::note(&format!(
            "{} loses etcd's data and the rest of /var, and reboots",
            node.name
        ));
    }
    output::confirm(
        &format!(
            "Replace all that cluster {} holds with {}?",
            cluster.name(),
            path.display()
        ),
        yes,
    )?;
    hold_bootstrap(&*store, &cluster).await?;
    let progress = Progress::spinner("Waiting until no node has the old etcd");
    let wipes = all
        .iter_mut()
        .filter(|it| it.has_data() == Some(true))
        .map(ControlPlane::wipe_etcd);
    join_all(wipes)
        .await
        .into_iter()
        .collect::<Result<(), _>>()
        .map_err(Failure::Refused)?;
    drop(progress);
    // Talos refuses a bootstrap until its clock is set.
    let (first, began) = (
        all[0].look.clone().map_err(Failure::Refused)?.node,
        Instant::now(),
    );
    first
        .upload_snapshot(file)
        .await
        .map_err(|it| Failure::Refused(it.text))?;
    while let Err(fault) = first.bootstrap(true).await {
        if fault.code != Some(tonic::Code::FailedPrecondition) || began.elapsed() > REBOOT {
            return Err(Failure::Refused(format!(
                "{}; run the command again",
                fault.text
            )));
        }
        sleep(POLL).await;
    }
    // Until the controller has seen the new data, it still asks for a recovery.
    let began = Instant::now();
    while args.read(&*store).await?.status.phase == Some(ClusterPhase::Stuck)
        && began.elapsed() < NOTICE
    {
        sleep(POLL).await;
    }
    output::print(&format!(
        "etcd starts from the snapshot on {}; `ironwake wait {}` follows the rest\n",
        all[0].name,
        cluster.name()
    ))
}

/// Keeps the controller from starting an empty etcd while the nodes have none.
async fn hold_bootstrap(store: &dyn Store, cluster: &TalosCluster) -> Result<(), Failure> {
    let (key, mut secrets) = (cluster.secret(ClusterSecret::State), SecretCache::default());
    secrets.load(store, vec![key.clone()]).await?;
    let mut state = secrets.state(&key).map_err(Failure::Refused)?;
    if std::mem::replace(&mut state.founding, Founding::Done) != Founding::Done {
        (secrets.write(
            store,
            &key,
            &[(ClusterSecret::State.entry(), &state.to_text())],
            json!({}),
        ))
        .await?;
    }
    Ok(())
}
