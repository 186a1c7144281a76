//! One storm, with machines that pause as real ones do and take no time to boot or to wipe.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use ironwake_lab::{KubeApi, wait_until};
use ironwake_storm::{Claims, Goal, Options, PATIENCE, Rack, Site, Store, audit};

use super::client::{self, Client};
use crate::harness::{Bench, Memory, Sample, api_counters};

/// Every machine sends its first packet within this time.
const SURGE: Duration = Duration::from_secs(1);
/// A store that has not been written for this long has had the last write of the storm.
const QUIET: Duration = Duration::from_secs(3);
/// How long an idle server is watched for writes, and has to give back memory.
pub const IDLE: Duration = Duration::from_secs(12);

pub struct Run {
    /// In seconds from the first packet: to the last config, and to the last write.
    pub configured: f64,
    pub settled: f64,
    pub cpu: f64,
    /// Once it is idle.
    pub memory: Memory,
    /// Only an API server counts these.
    pub writes: Requests,
    pub idle_writes: u64,
}

impl Run {
    pub fn of(bench: &Bench, store: Store, machines: u32, claims: Claims) -> (Site, Self) {
        let mut site = Site::with_claims(&bench.binary, store, machines, claims);
        if claims == Claims::MetalMachines {
            client::install_cluster_api(&site);
        }
        // These machines stop at their configs. In a storm that outlasts the usual grace, the early
        // ones would be taken for installed, which is work that a short storm does not have.
        site.flags.push("--install-grace=24h".to_owned());
        site.start_and_settle();
        if claims == Claims::MetalMachines {
            Client::of(&site).create_metal_machines(machines);
            memory_at_rest(&mut site);
        }
        let server = site.process().id();
        let mut rack = Rack::new(Options {
            seed: 1,
            goal: Goal::Config,
            haste: 1,
            shelved_disks: 0,
        });
        let before = Requests::so_far(&site);
        let (start, mut accounts, mut settled) = (Instant::now(), Vec::new(), None);
        let sample = Sample::of(server, || {
            rack.power_on(machines, SURGE);
            accounts = rack.finish();
            settled = Some(last_write(&site, machines));
        });
        let at_rest = Requests::so_far(&site);
        sleep(IDLE);
        let (memory, after) = (Memory::of(server), Requests::so_far(&site));
        audit(&mut site, &accounts, Goal::Config);
        let configured = accounts.iter().map(|account| account.configured).max();
        let seconds = |end: Option<Instant>| (end.unwrap_or(start) - start).as_secs_f64();
        let run = Self {
            configured: seconds(configured),
            settled: seconds(settled.max(configured)),
            cpu: sample.cpu,
            memory,
            writes: after.since(&before),
            idle_writes: after.since(&at_rest).without_leases(),
        };
        (site, run)
    }
}

/// Status may lag behind a crowd, and the storm is not over until it has caught up.
fn last_write(site: &Site, machines: u32) -> Instant {
    let mark = || match site.api {
        Some(_) => (Requests::so_far(site).without_leases(), None),
        None => (0, Some(written(site))),
    };
    let (mut seen, mut since) = (mark(), Instant::now());
    while since.elapsed() < QUIET || !is_class_current(site, machines) {
        sleep(Duration::from_millis(if site.api.is_some() {
            700
        } else {
            100
        }));
        let now = mark();
        if now != seen {
            (seen, since) = (now, Instant::now());
        }
    }
    match mark() == seen {
        true => since,
        false => last_write(site, machines),
    }
}

fn written(site: &Site) -> SystemTime {
    let file = fs::metadata(site.data_dir.join("ironwake.redb"));
    file.and_then(|file| file.modified())
        .expect("there is no store")
}

fn is_class_current(site: &Site, machines: u32) -> bool {
    let class = site.run("get serverclass workers -o json").json();
    (class["status"]["serversInUse"].as_array()).is_some_and(|all| all.len() == machines as usize)
}

/// Once the controller has been through every Server.
pub fn memory_at_rest(site: &mut Site) -> Memory {
    let server = site.process().id();
    wait_until("serve leads", PATIENCE, || {
        let log = site.log();
        let since_start = log.rsplit(" ready\n").next().unwrap_or_default();
        site.api.is_none() || since_start.contains("leading, as")
    });
    wait_until("serve is at rest", PATIENCE, || {
        Sample::of(server, || sleep(QUIET)).cpu < QUIET.as_secs_f64() / 4.0
    });
    Memory::of(server)
}

/// What the API server has been asked, refusals included, by its own count.
#[derive(Clone, Copy, Default)]
pub struct Requests {
    pub servers: u64,
    pub server_patches: u64,
    pub server_statuses: u64,
    pub bindings: u64,
    pub binding_patches: u64,
    pub binding_statuses: u64,
    pub events: u64,
    pub leases: u64,
    /// Writes to classes, sets, Environments and Secrets.
    pub others: u64,
    pub reads: u64,
}

impl Requests {
    fn so_far(site: &Site) -> Self {
        site.api.as_ref().map(Self::of).unwrap_or_default()
    }

    fn of(api: &KubeApi) -> Self {
        let mut all = Self::default();
        for (labels, count) in api_counters(api) {
            let label = |name: &str| {
                let mut pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
                pairs
                    .find(|(key, _)| *key == name)
                    .map_or("", |(_, value)| value.trim_matches('"'))
            };
            let (resource, verb) = (label("resource"), label("verb"));
            let is_ours = resource.starts_with("server")
                || resource.starts_with("metal")
                || ["environments", "secrets", "events", "leases"].contains(&resource);
            *match (resource, label("subresource"), verb) {
                _ if !is_ours || verb == "WATCH" => continue,
                (_, _, "GET" | "LIST") => &mut all.reads,
                ("servers", "", "POST") => &mut all.servers,
                ("servers", "", _) => &mut all.server_patches,
                ("servers", ..) => &mut all.server_statuses,
                ("serverbindings", "", "POST") => &mut all.bindings,
                ("serverbindings", "", _) => &mut all.binding_patches,
                ("serverbindings", ..) => &mut all.binding_statuses,
                ("events", ..) => &mut all.events,
                ("leases", ..) => &mut all.leases,
                _ => &mut all.others,
            } += count;
        }
        all
    }

    fn since(&self, earlier: &Self) -> Self {
        Self {
            servers: self.servers - earlier.servers,
            server_patches: self.server_patches - earlier.server_patches,
            server_statuses: self.server_statuses - earlier.server_statuses,
            bindings: self.bindings - earlier.bindings,
            binding_patches: self.binding_patches - earlier.binding_patches,
            binding_statuses: self.binding_statuses - earlier.binding_statuses,
            events: self.events - earlier.events,
            leases: self.leases - earlier.leases,
            others: self.others - earlier.others,
            reads: self.reads - earlier.reads,
        }
    }

    fn without_leases(&self) -> u64 {
        (self.servers + self.server_patches + self.server_statuses)
            + (self.bindings + self.binding_patches + self.binding_statuses)
            + (self.events + self.others)
    }

    /// Of the writes.
    pub fn total(&self) -> u64 {
        self.without_leases() + self.leases
    }
}
