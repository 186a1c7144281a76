//! One round of a rollout: see the nodes, plan, store the plan, and only then act on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use ironwake_api::{
    APPLYING_ANNOTATION, ClusterPhase, DELIVERED_ANNOTATION, INSTALLERS_ANNOTATION, Key, Kind,
    Resource, Rollout, ServerSet, State as HostState, TalosCluster,
};
use ironwake_plan::allocation::is_being_wiped;
use ironwake_plan::cluster::rollout::{self, Plan, Situation};
use ironwake_plan::cluster::{
    Account, Change, Founding, Member, Need, Node, Operation, State, Step, inputs, members,
    release_for, removal, sets_of,
};
use ironwake_plan::config::Summary;
use ironwake_plan::{Host, World, control_plane};
use ironwake_store::Error;
use serde_json::json;
use tokio::time::Instant;

use super::looks::Wanted;
use super::runner::{Pace, Runner};
use crate::cache::View;
use crate::cluster::access::Talosconfig;
use crate::controller::status::notify_of;
use crate::talos_api::Target;

const WRITES_AT_ONCE: usize = 16;

/// The cluster at one moment.
pub struct Survey {
    pub view: View,
    pub sets: Vec<Arc<ServerSet>>,
    pub members: Vec<Member>,
    pub nodes: Vec<Node>,
    /// The first config that cannot be rendered.
    fault: Option<String>,
}

impl Survey {
    /// Where it cannot be told, etcd is taken to run.
    fn is_founded(&self, state: &State) -> bool {
        let control_planes = Vec::from_iter(self.nodes.iter().filter(|it| it.is_control_plane));
        let is_empty = |it: &&Node| it.etcd().is_some_and(|etcd| !etcd.has_data);
        match state.founding {
            Founding::Due { .. } => false,
            Founding::Done => true,
            _ => control_planes.is_empty() || !control_planes.iter().all(is_empty),
        }
    }

    /// The most careful that any of the sets asks for.
    pub fn pace(&self) -> Rollout {
        let all = || self.sets.iter().map(|set| set.spec.rollout);
        let pace = all()
            .min_by_key(Rollout::max_unavailable)
            .unwrap_or_default();
        Rollout {
            min_ready_seconds: all()
                .max_by_key(Rollout::min_ready)
                .and_then(|it| it.min_ready_seconds),
            ..pace
        }
    }
}

impl Runner {
    /// `state` is `None` if it cannot be read, and then nothing is done.
    pub async fn roll(
        &mut self,
        cluster: Option<&TalosCluster>,
        state: Option<State>,
        refusal: Option<String>,
    ) -> Result<Pace, Error> {
        let talosconfig = self.talosconfig();
        let (may_act, mut state) = (state.is_some(), state.unwrap_or_default());
        let is_in_doubt = self.is_deletion_in_doubt(cluster).await?;
        let mut survey = self
            .survey(cluster, &state, talosconfig.as_ref().ok())
            .await;
        let mut plan = self.plan(
            cluster,
            &state,
            &survey,
            (refusal.is_some(), is_in_doubt.is_some()),
        );
        if let Ok(talosconfig) = &talosconfig
            && takes_down(&plan, &state)
        {
            if !self.confirm(cluster, &survey, &plan).await? {
                return Ok(Pace::Now);
            }
            self.looks.refresh(&talosconfig.tls).await;
            survey = self.survey(cluster, &state, Some(talosconfig)).await;
            plan = self.plan(
                cluster,
                &state,
                &survey,
                (refusal.is_some(), is_in_doubt.is_some()),
            );
        }
        let has_gained_cni = !state.has_cni && self.looks.have_found_cni();
        let has_moved = may_act
            && talosconfig.is_ok()
            && (plan.operations != state.operations || has_gained_cni);
        if has_moved {
            state.has_cni |= has_gained_cni;
            let before = std::mem::replace(&mut state.operations, plan.operations.clone());
            self.save(&state).await?;
            self.announce(cluster, &survey, &before, &plan.operations)
                .await;
        }
        if let (true, Ok(talosconfig)) = (may_act, &talosconfig) {
            self.start_calls(&survey, &plan, talosconfig);
            self.record_configs(&survey).await?;
            let entered = plan
                .operations
                .iter()
                .filter(|it| has_moved && it.step == Step::Wait);
            let entered = entered.filter(|it| {
                self.looks
                    .of(&it.server)
                    .is_ok_and(|look| look.seen.at < it.since)
            });
            self.looks
                .look_at(
                    entered.map(|it| it.server.clone()).collect(),
                    &talosconfig.tls,
                )
                .await;
        }
        let is_blocked = plan.blocked.is_some() && plan.operations.is_empty();
        self.blocked_since = is_blocked.then(|| self.blocked_since.unwrap_or_else(Instant::now));
        let is_overdue = self
            .blocked_since
            .is_some_and(|it| it.elapsed() > survey.pace().progress_deadline().unsigned_abs());
        let refusal = refusal
            .or(talosconfig.err().filter(|_| !survey.nodes.is_empty()))
            .or(survey.fault.clone());
        let sets = Vec::from_iter(&survey.sets);
        let mut account = Account {
            sets: &sets,
            members: &survey.members,
            nodes: &survey.nodes,
            plan: &plan,
            state: &state,
            refusal: refusal.as_deref(),
            awaited: None,
            is_growing: cluster
                .is_some_and(|it| it.status.phase == Some(ClusterPhase::Provisioning)),
            stuck: is_in_doubt.or(plan.blocked.as_deref().filter(|_| is_overdue)),
            is_paused: cluster.is_some_and(|it| it.spec.paused),
            is_founded: if cluster.is_some() {
                state.founding == Founding::Done
            } else {
                survey.is_founded(&state)
            },
        };
        let upkeep = match cluster.filter(|it| may_act && !it.metadata.is_deleting()) {
            Some(cluster) => self.keep_up(cluster, &survey, &account).await?,
            None => Default::default(),
        };
        if upkeep.has_moved {
            return Ok(Pace::Now);
        }
        (account.awaited, account.stuck) = (
            upkeep.awaited.as_deref(),
            account.stuck.or(upkeep.stuck.as_deref()),
        );
        let is_late = self
            .report(cluster, &account, inputs(&survey.view.fleet, &self.key))
            .await?;
        let is_calm = survey.nodes.iter().all(Node::is_healthy)
            && plan.operations.is_empty()
            && plan.blocked.is_none();
        Ok(match () {
            () if has_moved && plan.calls.is_empty() => Pace::Now,
            () if is_calm && !is_late && upkeep.awaited.is_none() => Pace::Idle,
            () => Pace::Busy,
        })
    }

    pub async fn survey(
        &mut self,
        cluster: Option<&TalosCluster>,
        state: &State,
        talosconfig: Option<&Talosconfig>,
    ) -> Survey {
        let view = self.cache().view();
        let sets = sets_of(&view.fleet, &self.key);
        let members = members(view.world(), &sets);
        let sets = Vec::from_iter(sets.into_iter().cloned());
        self.renders.follow(&view, &self.secrets, &members);
        let running = Vec::from_iter(members.iter().filter(|it| removal::is_node(&it.host)));
        if let Some(talosconfig) = talosconfig {
            let busy = BTreeSet::from_iter(state.operations.iter().map(|it| &*it.server));
            let wanted = running.iter().map(|member| Wanted {
                server: member.host.name().to_owned(),
                install: install_of(&member.host),
                target: Target {
                    has_cni: state.has_cni,
                    ..Target::of(&member.host)
                },
                is_urgent: busy.contains(member.host.name())
                    || (!busy.is_empty() && self.is_control_plane(member)),
            });
            self.looks.follow(wanted.collect(), &talosconfig.tls).await;
        }
        let mut fault = None;
        let nodes = Vec::from_iter(
            running
                .into_iter()
                .map(|it| self.node(view.world(), cluster, it, &mut fault)),
        );
        Survey {
            view,
            sets,
            members,
            nodes,
            fault,
        }
    }

    fn is_control_plane(&self, member: &Member) -> bool {
        match self.looks.last_of(member.host.name()) {
            Some(look) => look.config.is_control_plane(),
            None => {
                control_plane::has_its_role(&member.host, self.renders.base_of(&member.set.key()))
            }
        }
    }

    fn node(
        &mut self,
        world: World,
        cluster: Option<&TalosCluster>,
        member: &Member,
        fault: &mut Option<String>,
    ) -> Node {
        let (host, server) = (&member.host, member.host.name());
        let upgrades = cluster.filter(|it| it.has_made(&member.set.metadata));
        let release = match self.renders.of(server).map(|it| &it.rendered) {
            Some(Ok(rendered)) => upgrades.map_or(Ok(None), |it| release_for(it, &rendered.config)),
            Some(Err(why)) => Err(why.clone()),
            None => Ok(None),
        };
        let removal = member.removal(world, release.as_ref().err().map(String::as_str));
        let look = self.looks.of(server);
        let comparison =
            (look.as_ref().ok()).and_then(|look| self.renders.compare(server, &look.config));
        let release = match comparison.as_ref().and_then(|it| it.rift()) {
            Some(field) => Err(format!(
                "would get another {field} than it runs with, which cannot change in place; put that back"
            )),
            None => release,
        };
        if let (Err(why), None) = (&release, removal) {
            fault.get_or_insert_with(|| format!("server {server} {why}"));
        }
        let need = match (&look, comparison, &host.binding, &release) {
            (Ok(look), Some(comparison), Some(binding), Ok(release)) => comparison.need(
                &look.seen,
                binding,
                release.as_ref(),
                member.set.spec.rollout.revert_drift,
            ),
            _ => Need::Unknown,
        };
        let last = self.looks.last_of(server);
        let hostname = host
            .binding
            .as_ref()
            .and_then(|it| it.spec.hostname.split('.').next());
        let names = [last.map(|it| &*it.name), hostname];
        Node {
            server: server.to_owned(),
            mark: host.mark(),
            install: install_of(host),
            name: names
                .into_iter()
                .flatten()
                .find(|it| !it.is_empty())
                .unwrap_or(server)
                .to_owned(),
            address: last
                .map(|it| it.node.address())
                .or_else(|| control_plane::address_of(host)),
            is_control_plane: self.is_control_plane(member),
            is_installed: !matches!(host.record().state, HostState::Provisioning(_)),
            seen: look.map(|it| it.seen.clone()),
            need,
            removal,
        }
    }

    fn plan(
        &self,
        cluster: Option<&TalosCluster>,
        state: &State,
        survey: &Survey,
        (is_refused, is_in_doubt): (bool, bool),
    ) -> Plan {
        let world = survey.view.world();
        let awaits_wipe = |operation: &&Operation| {
            let host = (operation.change == Change::Remove)
                .then(|| Host::named(world, &operation.server))
                .flatten();
            host.is_some_and(|host| {
                let is_ordered = matches!(&host.record().state, HostState::Wiping(it) if it.overwrites_talos && !it.taken);
                is_ordered && operation.mark.split(':').next() == Some(&host.record().uid)
            })
        };
        let is_dissolving = match cluster {
            Some(it) => {
                it.metadata.is_deleting()
                    && it.wipes_on_deletion()
                    && !world.fleet.is_orphaned(&it.key(), &it.metadata)
            }
            None => {
                survey.sets.iter().all(|set| is_being_wiped(world, set))
                    && survey.nodes.iter().any(|it| it.is_control_plane)
            }
        };
        rollout::plan(&Situation {
            nodes: &survey.nodes,
            operations: &state.operations,
            attempts: &self.attempts,
            awaiting_wipe: &state
                .operations
                .iter()
                .filter(awaits_wipe)
                .map(|it| it.mark.clone())
                .collect(),
            pace: survey.pace(),
            is_paused: is_in_doubt || cluster.is_some_and(|it| it.spec.paused),
            is_refused: is_refused || survey.fault.is_some(),
            is_founded: survey.is_founded(state),
            is_dissolving: is_dissolving && !is_in_doubt,
            // After the looks, which the survey's own time is not.
            now: self.cache().now(),
        })
    }

    /// Reads from the store what the plan rests on. Says whether the cluster's spec and Secrets are
    /// as they were.
    async fn confirm(
        &mut self,
        cluster: Option<&TalosCluster>,
        survey: &Survey,
        plan: &Plan,
    ) -> Result<bool, Error> {
        let versions = |runner: &Self| {
            let bases = survey.sets.iter().map(|set| set.config_secret().0);
            let keys = bases.chain([ironwake_plan::cluster::state_secret(&runner.key)]);
            let spec = runner
                .cluster()
                .map(|it| (it.metadata.uid.clone(), it.metadata.generation));
            (
                Vec::from_iter(keys.map(|key| runner.secrets.version(&key).to_owned())),
                spec,
            )
        };
        let before = (
            versions(self).0,
            cluster.map(|it| (it.metadata.uid.clone(), it.metadata.generation)),
        );
        let hosts = (plan.operations.iter())
            .flat_map(|it| [Kind::Server, Kind::ServerBinding].map(|kind| kind.named(&it.server)));
        let keys: Vec<Key> = (survey.sets.iter().map(|it| it.key()))
            .chain(cluster.map(Resource::key))
            .chain(hosts)
            .collect();
        for key in keys {
            self.store().get(&key).await?;
        }
        self.read_secrets(true).await?;
        Ok(versions(self) == before)
    }

    /// Notes on each binding the config that its node has been seen to run.
    async fn record_configs(&mut self, survey: &Survey) -> Result<(), Error> {
        let mut patches = Vec::new();
        for node in survey
            .nodes
            .iter()
            .filter(|it| it.is_installed && it.need == Need::Nothing)
        {
            let comparison = self
                .looks
                .last_of(&node.server)
                .and_then(|it| self.renders.compare(&node.server, &it.config));
            let rendered = self
                .renders
                .of(&node.server)
                .and_then(|it| it.rendered.as_ref().ok());
            let (Some(binding), Some(comparison), Some(rendered)) = (
                survey.view.fleet.bindings.get(&node.server),
                comparison,
                rendered,
            ) else {
                continue;
            };
            let installer = rendered.config.installer_image();
            let is_noted = Summary::delivered(binding)
                .is_some_and(|it| it.digest == comparison.wanted_digest)
                && binding.metadata.annotation(INSTALLERS_ANNOTATION) == installer;
            let is_busy = self
                .attempts
                .get(&node.server)
                .is_some_and(|it| it.ended.is_none());
            if !is_busy && (!is_noted || binding.metadata.annotation(APPLYING_ANNOTATION).is_some())
            {
                let annotations = json!({DELIVERED_ANNOTATION: rendered.to_annotation(), APPLYING_ANNOTATION: null, INSTALLERS_ANNOTATION: installer});
                patches.push((
                    binding.key(),
                    json!({"metadata": {"uid": binding.metadata.uid, "annotations": annotations}}),
                ));
            }
        }
        let store = self.store();
        let writes = Vec::from_iter(
            patches
                .into_iter()
                .map(|(key, patch)| async move { store.patch(&key, patch).await.map(drop) }),
        );
        futures::stream::iter(writes)
            .buffer_unordered(WRITES_AT_ONCE)
            .try_collect()
            .await
    }

    /// An event for each operation that begins or ends.
    async fn announce(
        &self,
        cluster: Option<&TalosCluster>,
        survey: &Survey,
        before: &[Operation],
        after: &[Operation],
    ) {
        let about = cluster
            .map(|it| (it.key(), &it.metadata))
            .or(survey.sets.first().map(|it| (it.key(), &it.metadata)));
        let Some((key, meta)) = about else {
            return;
        };
        let [before, after] = [before, after]
            .map(|all| BTreeMap::from_iter(all.iter().map(|it| (it.server.clone(), it.change))));
        let begun = (after
            .iter()
            .filter(|(server, _)| !before.contains_key(*server)))
        .map(|(server, change)| {
            (
                "NodeChanging",
                format!("server {server} is {}", change.words()),
            )
        });
        let ended = (before
            .iter()
            .filter(|(server, _)| !after.contains_key(*server)))
        .map(|(server, change)| {
            (
                "NodeChanged",
                format!("server {server} has finished {}", change.words()),
            )
        });
        for (reason, message) in Vec::from_iter(ended.chain(begun)) {
            notify_of(self.store(), (&key, &meta.uid), false, reason, &message).await;
        }
    }
}

fn install_of(host: &Host) -> String {
    format!("{}:{}", host.record().uid, host.record().wipes)
}

/// Whether the plan begins something that needs the freshest facts. A drain that goes on does not.
fn takes_down(plan: &Plan, state: &State) -> bool {
    let is_grave = |step: Step| {
        step.disrupts() || matches!(step, Step::DeleteNode | Step::Release | Step::Reset)
    };
    (plan.operations.iter()).any(|it| is_grave(it.step) && !state.operations.contains(it))
        || (plan.calls.iter())
            .any(|it| it.since.is_some() && it.step != Step::Drain && is_grave(it.step))
}
