//! Makes the calls of a plan, each in a task of its own.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ironwake_api::{
    APPLYING_ANNOTATION, ClusterSecret, FORCE_REMOVAL_ANNOTATION, INSTALLERS_ANNOTATION,
    REMOVED_ANNOTATION, Resource, ServerBinding,
};
use ironwake_plan::cluster::rollout::{Attempt, Call, Failure, Plan};
use ironwake_plan::cluster::{Change, Comparison, Operation, Step, sets_of};
use ironwake_talos::{Component, Config};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Shared;
use super::roll::Survey;
use super::runner::Runner;
use crate::cluster::access::{self, Talosconfig};
use crate::cluster::kubernetes::{Kubernetes, NodeRef};
use crate::talos_api::{Look, TalosApi};

/// A call that has ended, with a look at its node from after that.
pub struct Ended {
    call: Call,
    outcome: Result<(), Failure>,
    look: Option<(Instant, Look)>,
}

/// How to reach the cluster's Kubernetes.
#[derive(Clone)]
pub enum Route {
    /// To a control-plane node itself, with a certificate from the base config's CA.
    Direct(Config, SocketAddr),
    /// The sets have workers alone, so one of the talosconfig's endpoints is asked for a kubeconfig.
    Through(Talosconfig),
    None,
}

impl Route {
    pub async fn connect(&self, api: &TalosApi) -> Result<Kubernetes, String> {
        let kubeconfig = match self {
            Self::Direct(base, address) => {
                access::kubeconfig("cluster", base, &format!("https://{address}"))?
            }
            Self::Through(talosconfig) => {
                let mut answer = Err("no set of control-plane nodes names this talosconfig, and none of its endpoints is an address".to_owned());
                for address in &talosconfig.endpoints {
                    answer = async {
                        Ok(api
                            .dial(*address, &talosconfig.tls)
                            .await?
                            .kubeconfig()
                            .await?)
                    }
                    .await;
                    if answer.is_ok() {
                        break;
                    }
                }
                answer?
            }
            Self::None => return Err("no control-plane node answers".to_owned()),
        };
        Kubernetes::new(&kubeconfig).await
    }
}

/// Inert changes queue here, and none follows one that has failed.
struct Lane {
    places: Semaphore,
    has_failed: AtomicBool,
}

/// All that one call needs, since it outlasts the round.
struct Job {
    shared: Arc<Shared>,
    call: Call,
    operation: Option<Operation>,
    name: String,
    look: Result<Look, String>,
    peer: Option<Look>,
    comparison: Option<Arc<Comparison>>,
    binding: Option<Arc<ServerBinding>>,
    talosconfig: Talosconfig,
    route: Route,
}

impl Runner {
    pub fn talosconfig(&mut self) -> Result<Talosconfig, String> {
        let fleet = self.cache().index().fleet();
        let sets = sets_of(&fleet, &self.key);
        let entry = sets
            .iter()
            .find_map(|set| set.spec.talosconfig_ref.as_ref())
            .map_or("", |it| &it.key);
        let key = &self.key;
        let secret = (self.secrets.get(key)).ok_or_else(|| {
            format!("{key} does not exist; create it from an admin's talosconfig")
        })?;
        let text = secret.chosen_text(entry, ClusterSecret::Talosconfig.entry())?;
        if let Some((_, parsed)) = self.talosconfig.as_ref().filter(|(old, _)| *old == text) {
            return Ok(parsed.clone());
        }
        let parsed = Talosconfig::parse(&text).map_err(|why| format!("{key}: {why}"))?;
        Ok(self.talosconfig.insert((text, parsed)).1.clone())
    }

    /// A healthy node is best, and among those one that is not being changed.
    pub fn route(&self, survey: &Survey, busy: &[Operation], talosconfig: &Talosconfig) -> Route {
        let Some(base) = self.renders.control_plane_base() else {
            return Route::Through(talosconfig.clone());
        };
        let control_planes = survey
            .nodes
            .iter()
            .filter(|it| it.is_control_plane && it.seen.is_ok());
        let best = control_planes.min_by_key(|node| {
            (
                !node.is_healthy(),
                busy.iter().any(|it| it.server == node.server),
            )
        });
        best.and_then(|node| self.looks.of(&node.server).ok())
            .map_or(Route::None, |look| {
                Route::Direct(
                    base.clone(),
                    SocketAddr::new(look.node.address(), look.config.api_server_port()),
                )
            })
    }

    pub fn start_calls(&mut self, survey: &Survey, plan: &Plan, talosconfig: &Talosconfig) {
        let operation_of = |call: &Call| {
            (plan.operations.iter()).find(|it| {
                (&it.server, it.step, Some(it.since)) == (&call.server, call.step, call.since)
            })
        };
        self.attempts
            .retain(|server, attempt| match attempt.call.since {
                Some(_) => operation_of(&attempt.call).is_some(),
                None => !matches!(attempt.ended, Some((_, Ok(())))) && self.looks.knows(server),
            });
        self.aborts.retain(|server, task| {
            let is_wanted = self.attempts.contains_key(server);
            (!is_wanted).then(|| task.abort());
            is_wanted
        });
        let route = self.route(survey, &plan.operations, talosconfig);
        let lane = Arc::new(Lane {
            places: Semaphore::new(survey.pace().max_unavailable().min(Semaphore::MAX_PERMITS)),
            has_failed: false.into(),
        });
        for call in &plan.calls {
            let (server, look) = (&call.server, self.looks.of(&call.server).cloned());
            let node = survey.nodes.iter().find(|it| it.server == *server);
            let job = Job {
                shared: self.shared.clone(),
                call: call.clone(),
                operation: operation_of(call).cloned(),
                name: node.map(|it| it.name.clone()).unwrap_or_default(),
                peer: call
                    .through
                    .as_ref()
                    .and_then(|(_, peer)| self.looks.of(peer).ok().cloned()),
                comparison: look
                    .as_ref()
                    .ok()
                    .and_then(|it| self.renders.compare(server, &it.config)),
                binding: survey.view.fleet.bindings.get(server).cloned(),
                talosconfig: talosconfig.clone(),
                route: route.clone(),
                look,
            };
            self.attempts.insert(
                server.clone(),
                Attempt {
                    call: call.clone(),
                    ended: None,
                },
            );
            let task = self.shared.spawn(&mut self.calls, job.run(lane.clone()));
            self.aborts
                .insert(server.clone(), task)
                .inspect(|old| old.abort());
        }
    }

    pub fn take_in(&mut self, ended: Option<Ended>) {
        let Some(Ended {
            call,
            outcome,
            look,
        }) = ended
        else {
            return;
        };
        if let Some((began, look)) = look {
            self.looks.note(&call.server, began, Ok(look));
        }
        let now = self.cache().now();
        if let Some(attempt) = self
            .attempts
            .get_mut(&call.server)
            .filter(|it| it.call == call)
        {
            attempt.ended = Some((now, outcome));
        }
    }
}

fn unfinished(why: impl ToString) -> Failure {
    Failure::Unfinished(why.to_string())
}

impl Job {
    async fn run(self, lane: Arc<Lane>) -> Ended {
        let is_inert = self.operation.is_none();
        let _place = if is_inert {
            lane.places.acquire().await.ok()
        } else {
            None
        };
        if is_inert && lane.has_failed.load(Relaxed) {
            return Ended {
                call: self.call,
                outcome: Ok(()),
                look: None,
            };
        }
        let outcome = self.step().await;
        lane.has_failed
            .fetch_or(is_inert && outcome.is_err(), Relaxed);
        let (began, changes_node) = (
            Instant::now(),
            matches!(self.call.step, Step::Apply | Step::LeaveEtcd),
        );
        let look = match self.look.as_ref().ok().filter(|_| changes_node) {
            Some(look) => look.again().await.ok().map(|look| (began, look)),
            None => None,
        };
        Ended {
            call: self.call,
            outcome,
            look,
        }
    }

    async fn step(&self) -> Result<(), Failure> {
        let look = self.look.as_ref().map_err(unfinished);
        let upgrade = (self
            .operation
            .as_ref()
            .filter(|it| it.change == Change::Upgrade))
        .map(|it| &it.target);
        let node = NodeRef {
            server: &self.call.server,
            name: &self.name,
        };
        let kubernetes = async || {
            self.route
                .connect(&self.shared.api)
                .await
                .map_err(unfinished)
        };
        match (self.call.step, upgrade) {
            (Step::Pull, Some(image)) => {
                let look = look?;
                look.node.pull_installer(&look.seen.version, image).await?;
            }
            (Step::Pull, None) => self.pull_components(look?).await?,
            (Step::Drain, _) => kubernetes().await?.drain(&node).await.map_err(unfinished)?,
            (Step::Install, image) => self.install(look?, image.map_or("", |it| it)).await?,
            (Step::Apply, _) => {
                let look = look?;
                look.node.apply(self.config_for(look).await?).await?;
            }
            // A connection lasts for one boot, so no later boot than this is ended.
            (Step::Reboot, Some(image)) => {
                let look = look?;
                look.node.reboot_into(&look.seen.version, image).await?;
            }
            (Step::Reboot, None) => {
                let look = look?;
                look.node.stage(self.config_for(look).await?).await?;
                look.node.reboot().await?;
            }
            (Step::Verify, _) => verify(&kubernetes().await?, &node, look?)
                .await
                .map_err(unfinished)?,
            (Step::Uncordon, _) => kubernetes()
                .await?
                .uncordon(&node)
                .await
                .map_err(unfinished)?,
            (Step::LeaveEtcd, _) => match self.call.through.as_ref().zip(self.peer.as_ref()) {
                Some(((member, _), peer)) => peer.node.remove_member(*member).await?,
                None => look?.node.leave_etcd().await.map_err(unfinished)?,
            },
            (Step::DeleteNode, _) => kubernetes()
                .await?
                .delete_node(&node)
                .await
                .map_err(unfinished)?,
            (Step::Release, _) => {
                let mark = self.operation.as_ref().map(|it| &it.mark);
                self.annotate(json!({REMOVED_ANNOTATION: mark, FORCE_REMOVAL_ANNOTATION: null}))
                    .await?;
            }
            (Step::Reset, _) => self.reset().await?,
            (Step::Wait, _) => {}
        }
        Ok(())
    }

    /// So that an image which cannot be had stops nothing that runs.
    async fn pull_components(&self, look: &Look) -> Result<(), Failure> {
        let wanted = &self.comparison()?.wanted;
        let runs = |it: &Component| *it == Component::Kubelet || wanted.runs_static_pod(*it);
        for component in Component::ALL.into_iter().filter(runs) {
            if let Some(image) = wanted
                .image_of(component)
                .filter(|it| Some(*it) != look.config.image_of(component))
            {
                look.node.pull_component(component, image).await?;
            }
        }
        Ok(())
    }

    /// The binding is told first, so that the new Talos is never taken for somebody else's.
    async fn install(&self, look: &Look, image: &str) -> Result<(), Failure> {
        let known = self
            .binding
            .as_ref()
            .and_then(|it| it.metadata.annotation(INSTALLERS_ANNOTATION));
        if let Some(known) = known.filter(|it| !it.split(' ').any(|known| known == image)) {
            self.annotate(json!({INSTALLERS_ANNOTATION: format!("{known} {image}")}))
                .await?;
        }
        Ok(look.node.install(&look.seen.version, image).await?)
    }

    fn comparison(&self) -> Result<&Comparison, Failure> {
        self.comparison
            .as_deref()
            .ok_or_else(|| Failure::Refused("its config cannot be rendered".to_owned()))
    }

    /// What to apply, once the binding says so, and unless somebody has just changed the node.
    async fn config_for(&self, look: &Look) -> Result<&Config, Failure> {
        let comparison = self.comparison()?;
        if !Arc::ptr_eq(
            &look.again().await.map_err(unfinished)?.config,
            &look.config,
        ) {
            return Err(Failure::Refused(
                "its config has just been changed".to_owned(),
            ));
        }
        self.annotate(json!({APPLYING_ANNOTATION: comparison.applying()}))
            .await?;
        Ok(&comparison.wanted)
    }

    async fn annotate(&self, annotations: Value) -> Result<(), Failure> {
        let binding = self
            .binding
            .as_ref()
            .ok_or_else(|| unfinished("its binding is gone"))?;
        let patch = json!({"metadata": {"uid": binding.metadata.uid, "annotations": annotations}});
        let store = self.shared.hosts.cache.store();
        store
            .patch(&binding.key(), patch)
            .await
            .map(drop)
            .map_err(unfinished)
    }

    /// Whatever else answers at the address, such as a later install, is left alone.
    async fn reset(&self) -> Result<(), Failure> {
        let place: Option<(&Operation, IpAddr)> = self
            .operation
            .as_ref()
            .and_then(|it| Some((it, it.address?)));
        let Some((operation, address)) = place else {
            return Ok(());
        };
        let node = self
            .shared
            .api
            .dial(address, &self.talosconfig.tls)
            .await
            .map_err(unfinished)?;
        if node.boot_id().await.map_err(unfinished)? == operation.boot_id {
            node.reset().await?;
        }
        Ok(())
    }
}

/// Talos calls a node ready while the old kubelet or the old pod still runs.
async fn verify(kubernetes: &Kubernetes, node: &NodeRef<'_>, look: &Look) -> Result<(), String> {
    for component in Component::ALL
        .into_iter()
        .filter(|it| look.config.runs_static_pod(*it))
    {
        let version = look.node.config_version(component).await?;
        kubernetes
            .check_static_pod(node, component.name(), &version)
            .await?;
    }
    match look.config.tag_of(Component::Kubelet) {
        Some(version) => kubernetes.check_kubelet(node, version).await,
        None => Ok(()),
    }
}
