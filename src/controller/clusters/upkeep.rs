//! What is done for a TalosCluster as a whole: its bootstrap, the steps of a Kubernetes upgrade, its
//! administrator's files, and its snapshots.

use std::net::IpAddr;
use std::time::Duration;

use ironwake_api::{CLUSTER_LABEL, ClusterSecret, Condition, Kind, Resource, Secret, TalosCluster};
use ironwake_plan::cluster::bootstrap::{self, Next};
use ironwake_plan::cluster::{Account, Founding, State, tag};
use ironwake_store::Error;
use ironwake_talos::Config;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::roll::Survey;
use super::runner::Runner;
use crate::cluster::access;
use crate::cluster::snapshots::Archive;
use crate::controller::status::notify;
use crate::talos_api::credentials::Authority;

/// On `NAME-talosconfig` and `NAME-kubeconfig`: when it was issued, and for which CAs and addresses.
const ISSUED_ANNOTATION: &str = "ironwake.dev/issued";
/// Whoever takes one has most of its year left.
const RENEWAL: SignedDuration = SignedDuration::from_hours(30 * 24);
const RETRY: Duration = Duration::from_secs(3);
const SNAPSHOT_RETRY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Upkeep {
    /// The boot in which the chosen node has taken the bootstrap.
    bootstrapped: Option<String>,
    /// The last failure of a bootstrap or of the manifests.
    failure: Option<(Instant, Report)>,
    snapshots: JoinSet<Option<(Timestamp, Result<(), String>)>>,
    /// With the generation of the spec that it was for.
    snapshot_failure: Option<(Instant, i64, String)>,
}

#[derive(Clone, Default)]
pub struct Report {
    /// The state has been stored, so the round's facts are old.
    pub has_moved: bool,
    pub awaited: Option<String>,
    pub stuck: Option<String>,
}

impl Report {
    fn awaiting(why: String) -> Self {
        Self {
            awaited: Some(why),
            ..Self::default()
        }
    }

    fn stuck(why: String) -> Self {
        Self {
            stuck: Some(why),
            ..Self::default()
        }
    }
}

impl Upkeep {
    pub fn snapshot_condition(&self, cluster: &TalosCluster) -> Option<Condition> {
        cluster.spec.etcd_backup.as_ref()?;
        Some(match &self.snapshot_failure {
            Some((.., why)) => Condition::warning("EtcdBackup", false, "Failed", why),
            None => Condition::new("EtcdBackup", true, "Scheduled", ""),
        })
    }

    fn fail(&mut self, report: Report) -> Report {
        self.failure.insert((Instant::now(), report)).1.clone()
    }
}

impl Runner {
    pub async fn keep_up(
        &mut self,
        cluster: &TalosCluster,
        survey: &Survey,
        account: &Account<'_>,
    ) -> Result<Report, Error> {
        let control_planes = survey
            .nodes
            .iter()
            .filter(|it| it.is_control_plane && it.removal.is_none());
        self.keep_access(
            cluster,
            &Vec::from_iter(control_planes.filter_map(|it| it.address)),
        )
        .await?;
        let mut state = account.state.clone();
        self.keep_snapshots(cluster, survey, &mut state).await?;
        let report = match self
            .upkeep
            .failure
            .take()
            .filter(|(at, _)| at.elapsed() < RETRY)
        {
            Some(failure) => self.upkeep.failure.insert(failure).1.clone(),
            None => match bootstrap::next(cluster, &state.founding, &survey.nodes) {
                Next::Nothing => {
                    self.move_kubernetes(cluster, survey, account, &mut state)
                        .await
                }
                Next::Record(founding) => self.record_founding(founding, &mut state).await,
                Next::Call(server) => self.bootstrap(cluster, &server).await,
                Next::Wait(why) => Report::awaiting(why),
                Next::Ask(why) => Report::stuck(why),
            },
        };
        let has_moved = state != *account.state;
        if has_moved {
            self.save(&state).await?;
        }
        Ok(Report {
            has_moved,
            ..report
        })
    }

    /// The store may be an old copy, which knows none of the nodes that answer at the endpoint.
    async fn record_founding(&mut self, founding: Founding, state: &mut State) -> Report {
        let authority = self
            .renders
            .control_plane_base()
            .and_then(|it| Authority::new(it.kubernetes_authority()).ok());
        if let (Founding::Begun { .. }, Some(authority)) = (&founding, authority)
            && authority.has_signed_server_at(&state.endpoint).await
        {
            return self.upkeep.fail(Report::stuck(format!(
                "a cluster with these secrets answers at {} already, so none is founded; list its \
                 control-plane nodes under adopt",
                state.endpoint
            )));
        }
        state.founding = founding;
        Report::default()
    }

    /// Talos restarts etcd at each call, so one that has succeeded is not repeated in that boot.
    async fn bootstrap(&mut self, cluster: &TalosCluster, server: &str) -> Report {
        let look = self.looks.of(server).ok().cloned();
        if let Some(look) =
            look.filter(|it| self.upkeep.bootstrapped.as_ref() != Some(&it.seen.boot_id))
        {
            if let Err(fault) = look.node.bootstrap(false).await {
                return self.upkeep.fail(Report::awaiting(fault.text));
            }
            self.upkeep.bootstrapped = Some(look.seen.boot_id);
            notify(
                self.store(),
                cluster,
                false,
                "Bootstrapped",
                &format!("started etcd on server {server}"),
            )
            .await;
        }
        Report::awaiting("etcd is starting".to_owned())
    }

    async fn move_kubernetes(
        &mut self,
        cluster: &TalosCluster,
        survey: &Survey,
        account: &Account<'_>,
        state: &mut State,
    ) -> Report {
        if account.refusal.is_some() || account.is_paused || !account.is_founded {
            return Report::default();
        }
        let kubernetes = &mut state.kubernetes;
        let target = match cluster.spec.kubernetes_version.as_str() {
            "" => kubernetes.tags[0].clone(),
            version => tag(version),
        };
        kubernetes.step(&target, account.is_settled());
        let is_pending =
            kubernetes.tags.iter().any(|it| *it != target) && kubernetes.moving.is_none();
        if is_pending {
            return Report::awaiting(format!(
                "Kubernetes moves to {target} once every node is healthy"
            ));
        }
        if !(kubernetes.has_old_manifests && kubernetes.moving.is_none() && account.is_settled()) {
            return Report::default();
        }
        let talosconfig = self.talosconfig();
        let apply = async {
            let first = survey
                .nodes
                .iter()
                .find(|it| it.is_control_plane)
                .ok_or("there is no control-plane node")?;
            let manifests = self
                .looks
                .of(&first.server)?
                .node
                .bootstrap_manifests()
                .await?;
            let route = self.route(survey, &[], &talosconfig?);
            route
                .connect(&self.shared.api)
                .await?
                .apply(manifests)
                .await
        };
        match apply.await {
            Ok(()) => kubernetes.has_old_manifests = false,
            Err(why) => return self.upkeep.fail(Report::awaiting(why)),
        }
        Report::default()
    }

    /// Issues the talosconfig and the kubeconfig anew if they are missing, old, or out of date.
    pub async fn keep_access(
        &mut self,
        cluster: &TalosCluster,
        endpoints: &[IpAddr],
    ) -> Result<(), Error> {
        let (cache, now) = (self.cache().clone(), self.cache().now());
        let config = cluster.secret(ClusterSecret::Config);
        let (Some(text), Ok(()), Ok(state)) = (
            self.secrets.text(cluster, ClusterSecret::Config),
            self.secrets.check_names(cluster),
            self.secrets.state(&cluster.secret(ClusterSecret::State)),
        ) else {
            return Ok(());
        };
        for purpose in [ClusterSecret::Talosconfig, ClusterSecret::Kubeconfig] {
            let (key, is_for_talos) = (
                cluster.secret(purpose),
                purpose == ClusterSecret::Talosconfig,
            );
            let place = if is_for_talos {
                ironwake_text::list(endpoints)
            } else {
                state.endpoint.clone()
            };
            let subject = format!("{} {place}", state.secrets);
            let issued = self
                .secrets
                .get(&key)
                .and_then(|it| it.metadata.annotation(ISSUED_ANNOTATION)?.split_once(' '));
            let is_fresh = issued.is_some_and(|(at, old)| {
                let is_young = at
                    .parse()
                    .is_ok_and(|at| now.duration_since(at).abs() < RENEWAL);
                is_young && (old == subject || (place.is_empty() && old.starts_with(&subject)))
            });
            if is_fresh {
                continue;
            }
            let issue = || match Config::parse(text.expose()).map_err(|it| it.to_string())? {
                base if is_for_talos => access::talosconfig(cluster.name(), &base, endpoints),
                base => access::kubeconfig(cluster.name(), &base, &state.endpoint),
            };
            let file = issue().map_err(|why| Error::Invalid(config.clone(), why))?;
            let metadata = json!({
                "labels": {CLUSTER_LABEL: cluster.name()},
                "annotations": {ISSUED_ANNOTATION: format!("{now:.0} {subject}")},
            });
            (self.secrets.write(
                cache.store(),
                &key,
                &[(purpose.entry(), file.expose())],
                metadata,
            ))
            .await?;
        }
        Ok(())
    }

    async fn keep_snapshots(
        &mut self,
        cluster: &TalosCluster,
        survey: &Survey,
        state: &mut State,
    ) -> Result<(), Error> {
        let (now, generation) = (self.cache().now(), cluster.metadata.generation);
        match self
            .upkeep
            .snapshots
            .try_join_next()
            .and_then(|it| it.ok()?)
        {
            Some((at, Ok(()))) => {
                (state.last_snapshot, self.upkeep.snapshot_failure) = (Some(at), None)
            }
            Some((_, Err(why))) => {
                self.upkeep.snapshot_failure = Some((Instant::now(), generation, why))
            }
            None => {}
        }
        let Some((spec, interval)) = cluster
            .spec
            .etcd_backup
            .as_ref()
            .and_then(|it| Some((it, it.interval()?)))
        else {
            return Ok(());
        };
        let is_resting = (self.upkeep.snapshot_failure.as_ref())
            .is_some_and(|(at, old, _)| *old == generation && at.elapsed() < SNAPSHOT_RETRY);
        let is_due = state
            .last_snapshot
            .is_none_or(|last| now.duration_since(last).abs() >= interval);
        let source = survey
            .nodes
            .iter()
            .find(|it| it.is_control_plane && it.is_healthy());
        if !is_due || is_resting || !self.upkeep.snapshots.is_empty() || !spec.has_own_folder() {
            return Ok(());
        }
        let Some(look) = source
            .and_then(|it| self.looks.of(&it.server).ok())
            .cloned()
        else {
            let why = "no control-plane node is healthy".to_owned();
            self.upkeep.snapshot_failure = state.last_snapshot.map(|_| (Instant::now(), 0, why));
            return Ok(());
        };
        let mut archive = Archive {
            cluster: cluster.key(),
            folder: self.shared.snapshot_dir.join(&spec.folder),
            bucket: None,
            keep: spec.keep(),
        };
        if let Some(bucket) = &spec.s3 {
            let key = Kind::Secret.key(
                &cluster.metadata.namespace,
                &bucket.credentials_secret_ref.name,
            );
            let Some(secret) = self.store().read::<Secret>(&key).await? else {
                self.upkeep.snapshot_failure = Some((
                    Instant::now(),
                    generation,
                    format!("{key} does not exist; create it"),
                ));
                return Ok(());
            };
            archive.bucket = Some((bucket.clone(), secret));
        }
        self.shared.spawn(&mut self.upkeep.snapshots, async move {
            (now, archive.add(&look.node, now).await)
        });
        Ok(())
    }
}
