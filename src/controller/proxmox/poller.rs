//! Keeps a survey of one site. While nothing changes, that takes a few calls every ten seconds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use ironwake_api::{ProxmoxSite, Secret, VmConfig};
use ironwake_plan::proxmox::privileges::Grants;
use ironwake_plan::proxmox::{Survey, Vm, disposal};
use ironwake_store::election::Term;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::task::Task;
use crate::cache::Cache;
use crate::power::PowerControl;
use crate::power::proxmox::{ApiError, Cause, Client, Connection, Guest};

const ROUTINE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// Privileges are read again after this long. So is a refused token tried, since hosts ban
/// addresses for failed logins.
const SELDOM: Duration = Duration::from_secs(300);
/// Not every edit shows in the listing, so each survey reads the oldest config that is this old.
/// A pool's VMs do not wait so long, since their notes tell that a copy of the pool has taken over.
const STALE: Duration = Duration::from_secs(600);
const READS_AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct SiteSnapshot {
    pub client: Client,
    pub survey: Arc<Survey>,
    pub grants: Arc<Grants>,
}

#[derive(Clone, Default)]
struct Report {
    began: Option<Instant>,
    latest: Option<Result<SiteSnapshot, ApiError>>,
}

/// The VMs whose configs have changed.
type Request = BTreeSet<u32>;

pub struct SitePoller {
    requests: watch::Sender<Request>,
    reports: watch::Receiver<Report>,
    /// Held while ids are picked and recorded, so that two pools do not pick the same.
    pub picking: Arc<tokio::sync::Mutex<()>>,
    _task: Task<()>,
}

impl SitePoller {
    pub fn start(parts: (Arc<Cache>, Arc<PowerControl>), name: String, term: Option<Term>) -> Self {
        let requests = watch::Sender::new(Request::default());
        let (publish, reports) = watch::channel(Report::default());
        Self {
            _task: Task::spawn(term, run(parts, name, requests.clone(), publish)),
            requests,
            reports,
            picking: Arc::default(),
        }
    }

    /// Asks for a survey now, in which these VMs are read again. Any that begins after the moment
    /// returned does so, since both moments are taken under one lock.
    pub fn ask(&self, touched: impl IntoIterator<Item = u32>) -> Option<Instant> {
        let mut moment = None;
        self.requests.send_modify(|request| {
            request.extend(touched);
            moment = Some(Instant::now());
        });
        moment
    }

    /// The latest outcome, if there is one, and whether its survey began after `moment`.
    pub fn snapshot_after(
        &self,
        moment: Option<Instant>,
    ) -> (Option<Result<SiteSnapshot, ApiError>>, bool) {
        let report = self.reports.borrow();
        (report.latest.clone(), report.began >= moment)
    }
}

async fn run(
    (cache, power): (Arc<Cache>, Arc<PowerControl>),
    name: String,
    requests: watch::Sender<Request>,
    publish: watch::Sender<Report>,
) {
    let mut asked = requests.subscribe();
    let mut configs = ConfigCache::default();
    loop {
        let mut began = None;
        asked.mark_unchanged();
        requests.send_if_modified(|touched| {
            configs.touched.append(touched);
            began = Some(Instant::now());
            false
        });
        let object = cache.index().fleet().proxmox_sites.get(&name).cloned();
        let Some(object) = object else {
            sleep(SHORTEST_PAUSE).await;
            continue;
        };
        // While the store is away nothing can be done, and what was last seen stands.
        if let Ok(secret) = power.keyring.token(cache.store(), &object).await {
            let latest = Some(configs.look(&cache, &object, secret).await);
            publish.send_replace(Report { began, latest });
        }
        sleep(SHORTEST_PAUSE).await;
        drop(timeout(ROUTINE, asked.changed()).await);
    }
}

#[derive(Default)]
struct ConfigCache {
    client: Option<(Connection, Client)>,
    refusal: Option<(Instant, ApiError)>,
    grants: Option<(Instant, Arc<Grants>)>,
    configs: Configs,
    touched: BTreeSet<u32>,
}

impl ConfigCache {
    async fn look(
        &mut self,
        cache: &Cache,
        object: &ProxmoxSite,
        secret: Option<Secret>,
    ) -> Result<SiteSnapshot, ApiError> {
        let client = self.connect(Connection::of(object, secret.as_ref())?)?;
        if let Some((_, refusal)) = self
            .refusal
            .as_ref()
            .filter(|(at, _)| at.elapsed() < SELDOM)
        {
            return Err(refusal.clone());
        }
        let latest = self.survey(cache, object, client).await;
        let refusal = latest
            .as_ref()
            .err()
            .filter(|error| error.cause == Cause::BadToken);
        self.refusal = refusal.map(|error| (Instant::now(), error.clone()));
        latest
    }

    fn connect(&mut self, connection: Connection) -> Result<Client, ApiError> {
        if let Some((_, client)) = self.client.as_ref().filter(|(old, _)| *old == connection) {
            return Ok(client.clone());
        }
        let client = Client::new(&connection)?;
        (self.refusal, self.grants) = (None, None);
        self.client = Some((connection, client.clone()));
        Ok(client)
    }

    async fn survey(
        &mut self,
        cache: &Cache,
        object: &ProxmoxSite,
        client: Client,
    ) -> Result<SiteSnapshot, ApiError> {
        let pools = Vec::from_iter(super::pools_of(&cache.index().fleet(), object.name()).cloned());
        let is_enough = |grants: &Grants| {
            grants
                .lacks_for_power()
                .or(grants.lacks_for_boot_order())
                .is_none()
                && pools
                    .iter()
                    .all(|pool| grants.lacks_for_pool(&pool.spec).is_none())
        };
        let grants = match &self.grants {
            Some((at, grants)) if at.elapsed() < SELDOM && is_enough(grants) => grants.clone(),
            _ => {
                let grants = Arc::new(Grants(client.permissions().await?));
                self.grants = Some((Instant::now(), grants.clone()));
                grants
            }
        };
        let class_statuses = pools.iter().filter_map(|pool| pool.owned_vms().ok());
        let listed = BTreeSet::from_iter(
            class_statuses
                .flat_map(|owned_vms| owned_vms.vms)
                .map(|entry| entry.id),
        );
        let mut survey = (self.configs)
            .survey(&client, &listed, &mut self.touched)
            .await?;
        for id in listed {
            if !survey.vms.contains_key(&id) && client.is_free(id).await? {
                survey.free.insert(id);
            }
        }
        let survey = Arc::new(survey);
        Ok(SiteSnapshot {
            client,
            survey,
            grants,
        })
    }
}

/// The listing has no UUIDs, so each VM's config is read, and kept until it may have changed.
#[derive(Default)]
pub struct Configs(BTreeMap<u32, Known>);

struct Known {
    vm: Vm,
    outline: String,
    uptime: u64,
    read: Instant,
    is_due: bool,
}

impl Known {
    /// A restart, which applies what was pending and follows any reuse of the id, lowers the uptime.
    fn may_differ(&self, guest: &Guest) -> bool {
        let is_blocked = (self.vm.config.as_ref().zip(self.vm.marker.as_ref()))
            .is_some_and(|(config, marker)| disposal::obstacle(config, marker).is_some());
        self.outline != guest.outline
            || guest.uptime < self.uptime
            || self.vm.config.is_none()
            || self.vm.lock().is_some()
            || is_blocked
    }
}

impl Configs {
    /// `first` are read before the others. `touched` is emptied once it has been taken in.
    pub async fn survey(
        &mut self,
        client: &Client,
        first: &BTreeSet<u32>,
        touched: &mut BTreeSet<u32>,
    ) -> Result<Survey, ApiError> {
        let mut survey = Survey::default();
        let guests = client.guests().await?;
        let (mut earlier, touched) = (std::mem::take(&mut self.0), std::mem::take(touched));
        for guest in guests {
            let id = guest.spot.id;
            if !guest.is_vm {
                survey.others.insert(id);
                continue;
            }
            let old = earlier.remove(&id);
            let is_same = |old: &Known| !old.is_due && !old.may_differ(&guest);
            let known = Known {
                is_due: touched.contains(&id) || !old.as_ref().is_some_and(is_same),
                read: old.as_ref().map_or_else(Instant::now, |old| old.read),
                vm: Vm::new(
                    guest.spot,
                    guest.is_running,
                    old.and_then(|old| old.vm.config),
                ),
                outline: guest.outline,
                uptime: guest.uptime,
            };
            self.0.insert(id, known);
        }
        let stale = (self.0.iter_mut()).filter(|(id, known)| {
            known.read.elapsed() > if first.contains(id) { ROUTINE } else { STALE }
        });
        if let Some((_, oldest)) = stale.min_by_key(|(_, known)| known.read) {
            oldest.is_due = true;
        }
        self.read_due(client, first).await?;
        self.0
            .values()
            .for_each(|known| survey.add(known.vm.clone()));
        Ok(survey)
    }

    async fn read_due(&mut self, client: &Client, first: &BTreeSet<u32>) -> Result<(), ApiError> {
        let due = self
            .0
            .values_mut()
            .filter(|known| known.is_due)
            .map(|known| {
                known.read = Instant::now();
                known.vm.spot.clone()
            });
        let mut due = Vec::from_iter(due);
        if due.is_empty() {
            return Ok(());
        }
        // Each call to a node that is gone would take half a minute to fail.
        let nodes = client.nodes().await?;
        due.retain(|spot| {
            !nodes
                .iter()
                .any(|node| node.name == spot.node && !node.is_online)
        });
        due.sort_by_key(|spot| !first.contains(&spot.id));
        let mut silent = BTreeSet::new();
        for batch in due.chunks(READS_AT_ONCE) {
            let reads = (batch.iter().filter(|spot| !silent.contains(&spot.node)))
                .map(|spot| async move { (spot, client.config(spot).await) });
            let reads = futures::stream::FuturesUnordered::from_iter(reads);
            for (spot, outcome) in reads.collect::<Vec<_>>().await {
                match outcome {
                    Ok(config) => self.take_in(spot.id, config),
                    Err(error) if error.cause == Cause::NoAnswer => drop(silent.insert(&spot.node)),
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }

    fn take_in(&mut self, id: u32, config: VmConfig) {
        if let Some(Known { vm, is_due, .. }) = self.0.get_mut(&id) {
            *vm = Vm::new(vm.spot.clone(), vm.is_running, Some(Arc::new(config)));
            *is_due = false;
        }
    }
}
