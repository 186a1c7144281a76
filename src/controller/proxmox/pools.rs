//! Takes one pool a step on: writes to the store here, and hands the rest to an executor.

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use ironwake_api::{Kind, OwnedVm, POOL_ID_ANNOTATION, ProxmoxPool, Resource, Uuid};
use ironwake_plan::proxmox::demand::Share;
use ironwake_plan::proxmox::members::{Member, Standing};
use ironwake_plan::proxmox::pool::{self, Circumstances, VmOperation, Write};
use ironwake_plan::proxmox::{disposal, report};
use ironwake_plan::{Host, World};
use ironwake_store::Store;
use ironwake_store::election::Term;
use ironwake_store::{Error, Precondition};
use serde_json::json;
use tokio::time::Instant;

use super::operations::{self, Outcome, VmExecutor};
use super::poller::{SitePoller, SiteSnapshot};
use super::task::Task;
use crate::controller::status::{Report, StatusWriter, notify};
use crate::hosts::Confirm;
use crate::hosts::Hosts;

/// How long a pool must have had spare VMs before one goes.
const SPARE_FOR: Duration = Duration::from_secs(3);
/// After failures: 5, 10, 20 s and so on, up to 320 s.
const FIRST_BACK_OFF: Duration = Duration::from_secs(5);
/// The listing goes on saying "stopped" for up to this long after a start.
const STATISTICS: Duration = Duration::from_secs(20);
const SHUNNED_FOR: Duration = Duration::from_secs(600);

/// A kind of VM operation, and the VM if it has one.
type Subject = (Discriminant<VmOperation>, Option<Uuid>);

fn subject(operation: &VmOperation) -> Subject {
    (
        discriminant(operation),
        operation.entry().map(|entry| entry.uuid),
    )
}

struct Pause {
    subject: Subject,
    until: Instant,
    failures: u32,
    fault: Option<String>,
}

/// What the leader remembers of one pool. Losing it only makes the next try come sooner.
#[derive(Default)]
pub struct PoolReconciler {
    executor: Option<Task<Vec<(VmOperation, Outcome)>>>,
    /// Nothing is decided from a survey that began before the last executor had finished.
    pub finished: Option<Instant>,
    pauses: Vec<Pause>,
    shunned: BTreeMap<String, Instant>,
    spares_since: Option<Instant>,
    /// The generations of the pool and its site. An edit may have mended what failed.
    generations: (i64, i64),
}

/// One pool, as it is seen in this pass.
pub struct PoolSnapshot<'a> {
    pub pool: &'a Arc<ProxmoxPool>,
    pub poller: &'a SitePoller,
    pub latest: &'a SiteSnapshot,
    /// The survey is from after the pool's last change to Proxmox.
    pub is_current: bool,
    pub members: Vec<Member<'a>>,
}

impl PoolReconciler {
    pub async fn collect(&mut self, poller: &SitePoller, generations: (i64, i64)) {
        if let Some(executor) = self.executor.take_if(|executor| executor.is_finished()) {
            let mut touched = Vec::new();
            for (operation, outcome) in executor.outcome().await.unwrap_or_default() {
                touched.extend(outcome.touched);
                (self.shunned).extend(
                    outcome
                        .failed_nodes
                        .into_iter()
                        .map(|it| (it, Instant::now())),
                );
                self.pause(&operation, outcome.fault);
            }
            self.finished = poller.ask(touched);
        }
        if std::mem::replace(&mut self.generations, generations) != generations {
            self.pauses.clear();
            self.shunned.clear();
        }
        self.shunned
            .retain(|_, since| since.elapsed() < SHUNNED_FOR);
    }

    fn pause(&mut self, operation: &VmOperation, fault: Option<String>) {
        let earlier = self.pause_of(operation).map_or(0, |pause| pause.failures);
        self.pauses
            .retain(|pause| pause.subject != subject(operation));
        let (failures, length) = match (&fault, operation) {
            (Some(_), _) => (
                earlier.saturating_add(1),
                FIRST_BACK_OFF * (1 << earlier.min(6)),
            ),
            (None, VmOperation::Create(_)) => return,
            (None, VmOperation::Start(_)) => (0, STATISTICS),
            (None, _) => (0, FIRST_BACK_OFF),
        };
        let (subject, until) = (subject(operation), Instant::now() + length);
        self.pauses.push(Pause {
            subject,
            until,
            failures,
            fault,
        });
    }

    fn pause_of(&self, operation: &VmOperation) -> Option<&Pause> {
        self.pauses
            .iter()
            .find(|pause| pause.subject == subject(operation))
    }

    fn fault_of(&self, operation: &VmOperation) -> Option<&String> {
        self.pause_of(operation)?.fault.as_ref()
    }

    pub fn is_failing(&self) -> bool {
        self.fault_of(&VmOperation::Create(0)).is_some()
    }

    pub async fn keep(
        &mut self,
        hosts: &Arc<Hosts>,
        world: World<'_>,
        (snapshot, share): (&PoolSnapshot<'_>, &Share),
        term: Option<&Term>,
        status: &mut StatusWriter,
    ) -> Result<(), Error> {
        let PoolSnapshot {
            pool,
            latest,
            members,
            ..
        } = snapshot;
        // Between a change and the next survey, neither a plan nor a status would be true.
        if self.executor.is_some() || !snapshot.is_current {
            return Ok(());
        }
        let plan = pool::plan(
            world,
            pool,
            members,
            &Circumstances {
                waiting: share.waiting,
                may_shrink: self
                    .spares_since
                    .is_some_and(|since| since.elapsed() >= SPARE_FOR),
                runs_the_agent: &|it: &Host| {
                    disposal::runs_the_agent(world, it, &hosts.cache.presence(it))
                },
                has_survived: &|it: &OwnedVm| {
                    self.fault_of(&VmOperation::Destroy(it.clone())).is_some()
                },
            },
        );
        self.spares_since = plan
            .has_spares
            .then(|| self.spares_since.unwrap_or_else(Instant::now));
        let is_wanted = |pause: &Pause| {
            plan.operations
                .iter()
                .any(|it| subject(it) == pause.subject)
        };
        self.pauses
            .retain(|pause| is_wanted(pause) || pause.until.elapsed() < SHUNNED_FOR);

        // An entry leaves the list of VMs only after its Server has gone.
        for write in &plan.writes {
            apply(hosts, write).await?;
        }
        let owned_vms = pool::owned_vms_of(&super::site_of(pool), members);
        if let Some(patch) = pool::owned_vms_patch(pool, &owned_vms) {
            hosts.cache.store().patch(&pool.key(), patch).await?;
            for member in members
                .iter()
                .filter(|it| it.standing == Standing::Disowned)
            {
                let message = format!(
                    "VM {} is no longer the pool's, and is left as it is",
                    member.entry.id
                );
                notify(hosts.cache.store(), &***pool, true, "Disowned", &message).await;
            }
            return Ok(());
        }
        let faults = plan
            .operations
            .iter()
            .filter_map(|operation| self.fault_of(operation).cloned());
        let account = report::Account {
            share,
            growth: plan.growth,
            kept: &plan.kept,
            faults: latest
                .grants
                .lacks_for_pool(&pool.spec)
                .into_iter()
                .chain(faults)
                .collect(),
        };
        let found = report::pool_status(world, pool, &latest.survey, members, account);
        status.submit(Report::of(pool, found, |it| &mut it.conditions, world.now));
        self.start(hosts, snapshot, plan.operations, term);
        Ok(())
    }

    fn start(
        &mut self,
        hosts: &Arc<Hosts>,
        snapshot: &PoolSnapshot,
        mut due: Vec<VmOperation>,
        term: Option<&Term>,
    ) {
        due.retain(|operation| {
            self.pause_of(operation)
                .is_none_or(|it| it.until <= Instant::now())
        });
        due.truncate(2 * operations::AT_ONCE);
        if due.is_empty() {
            return;
        }
        let executor = VmExecutor {
            hosts: hosts.clone(),
            pool: snapshot.pool.clone(),
            latest: snapshot.latest.clone(),
            picking: snapshot.poller.picking.clone(),
            shunned: self.shunned.keys().cloned().collect(),
        };
        self.executor = Some(Task::spawn(term.cloned(), async move {
            let outcomes =
                join_all(Vec::from_iter(due.iter().map(|it| executor.carry_out(it)))).await;
            due.into_iter().zip(outcomes).collect()
        }));
    }
}

async fn apply(hosts: &Hosts, write: &Write) -> Result<(), Error> {
    let store = hosts.cache.store();
    match write {
        Write::Patch { server, patch } => (store
            .patch(&Kind::Server.named(server), patch.clone())
            .await)
            .map(drop),
        // Allocation runs in this same pass, so it has either bound the server by now, which the
        // fresh read shows, or will find it cordoned.
        Write::Retire(name) => match hosts.confirmed(name, Confirm::Host).await? {
            Some((view, host))
                if disposal::is_released(view.world(), &host) && !host.server.spec.cordoned =>
            {
                (store
                    .patch(&host.server.key(), disposal::retirement(&host))
                    .await)
                    .map(drop)
            }
            _ => Ok(()),
        },
        Write::Delete(server) => {
            let only_if = Precondition {
                uid: Some(server.metadata.uid.clone()),
                resource_version: Some(server.metadata.resource_version.clone()),
            };
            store.delete(&server.key(), only_if).await
        }
    }
}

/// Gives a new pool the id that its markers will name. One that has lost it, as to `kubectl replace`,
/// gets it back, and its markers then restore the list of VMs.
pub async fn assign_id(store: &dyn Store, pool: &ProxmoxPool) -> Result<(), Error> {
    let earlier = Some(pool.status.pool_id.clone()).filter(|id| !id.is_empty());
    let id = (earlier.or_else(|| Some(operations::random_uuid()?.to_string())))
        .ok_or_else(|| Error::Unavailable("the system gives no random numbers".to_owned()))?;
    let patch = json!({"metadata": {
        "resourceVersion": pool.metadata.resource_version,
        "annotations": {POOL_ID_ANNOTATION: id},
    }});
    store.patch(&pool.key(), patch).await.map(drop)
}
