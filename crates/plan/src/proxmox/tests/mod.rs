//! Scenarios of one site, as pools, claims, Servers and the VMs that a survey shows.

mod growing;
mod shrinking;
mod vms;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironwake_api::*;
use ironwake_fleet::Fleet;
use ironwake_talos::Config;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::demand::{self, Offer, Share};
use super::members::{self, Standing};
use super::pool::{self, Circumstances, Plan, VmOperation, Write};
use super::privileges::Grants;
use super::{Survey, Vm, disposal, report, spread, template};
use crate::config::Classes;
use crate::{Host, Policy, World};

#[derive(Default)]
struct PoolSnapshot {
    objects: BTreeMap<Key, Value>,
    /// Each with whether it runs.
    vms: BTreeMap<u32, (VmConfig, bool)>,
    free: BTreeSet<u32>,
    base_fault: Option<&'static str>,
}

fn uuid(id: u32) -> Uuid {
    Uuid::parse(&format!("7c1d0a52-93be-4f6e-8a41-{id:012}")).unwrap()
}

fn entry(id: u32) -> OwnedVm {
    OwnedVm {
        id,
        uuid: uuid(id),
        since: Timestamp::UNIX_EPOCH,
        is_intent: false,
        secret_digest: String::new(),
    }
}

fn server(id: u32) -> Key {
    Kind::Server.named(&uuid(id).to_string())
}

impl PoolSnapshot {
    /// With the pool `a` of at most 5, and the class `any`.
    fn new() -> Self {
        let mut snapshot = Self::default();
        snapshot.edit(&Kind::ServerClass.named("any"), json!({}));
        snapshot.add_pool("a", json!({}));
        snapshot
    }

    fn edit(&mut self, key: &Key, patch: Value) {
        let metadata =
            json!({"name": key.name, "namespace": key.namespace, "uid": key.to_string()});
        let object = self
            .objects
            .entry(key.clone())
            .or_insert(json!({"metadata": metadata}));
        json_patch::merge(object, &patch);
    }

    fn add_pool(&mut self, name: &str, more: Value) {
        let key = Kind::ProxmoxPool.named(name);
        let disks = json!([{"storage": "lvm", "size": "32Gi"}]);
        self.edit(
            &key,
            json!({
                "metadata": {"annotations": {POOL_ID_ANNOTATION: "ours"}},
                "spec": {"siteRef": {"name": "pve"}, "max": 5, "disks": disks},
            }),
        );
        self.edit(&key, json!({"spec": more}));
    }

    fn add_set(&mut self, name: &str, replicas: u32, class: &str) {
        self.edit(&Kind::ServerSet.key("", name), json!({
            "metadata": {},
            "spec": {"replicas": replicas, "serverClassRef": {"name": class}, "configSecretRef": {"name": "b"}},
        }));
    }

    /// A stopped VM of the pool that has been wiped and is on the list of VMs.
    fn add_idle(&mut self, pool: &str, id: u32) {
        let (key, host, mut config, mut owned_vms) = self.with(|world, _| {
            let pool = &world.fleet.proxmox_pools[pool];
            let host = template::predict(world, pool, "pve", id);
            (
                pool.key(),
                host,
                template::parameters(pool, &entry(id), &super::vm_secret::new([7; 16])),
                pool.owned_vms().unwrap(),
            )
        });
        let notes = config
            .get("description")
            .replace("registered=0", "registered=1");
        config.0.insert("description".into(), notes);
        config
            .0
            .insert("scsi0".into(), format!("lvm:vm-{id}-disk-0,serial=disk0"));
        self.vms.insert(id, (config, false));
        (owned_vms.site, owned_vms.vms) = ("pve".into(), [owned_vms.vms, vec![entry(id)]].concat());
        self.edit(
            &key,
            json!({"metadata": {"annotations": {OWNED_VMS_ANNOTATION: json!(owned_vms).to_string()}}}),
        );
        let mut spec = json!(host.server.spec);
        spec["hardware"]["system"]["uuid"] = json!(uuid(id).to_string());
        let record = Record {
            uid: server(id).to_string(),
            since: Timestamp::UNIX_EPOCH,
            ..host.record().clone()
        };
        self.edit(&server(id), json!({"spec": spec, "metadata": {
            "labels": host.server.metadata.labels,
            "annotations": {RECORD_ANNOTATION: json!(record).to_string(), "ironwake.dev/pool-labels": POOL_LABEL},
        }}));
    }

    fn set_record(&mut self, id: u32, patch: Value) {
        let slot = &mut self.objects.get_mut(&server(id)).unwrap()["metadata"]["annotations"]
            [RECORD_ANNOTATION];
        let mut record: Value = serde_json::from_str(slot.as_str().unwrap()).unwrap();
        json_patch::merge(&mut record, &patch);
        *slot = json!(record.to_string());
    }

    fn set_option(&mut self, id: u32, option: &str, value: &str) {
        self.vms
            .get_mut(&id)
            .unwrap()
            .0
            .0
            .insert(option.into(), value.into());
    }

    fn bind(&mut self, id: u32) {
        let replica = json!({"namespace": "default", "name": "gone", "index": id});
        self.edit(
            &Kind::ServerBinding.named(&server(id).name),
            json!({"spec": {"serverSetRef": replica}}),
        );
    }

    fn with<T>(&self, look: impl FnOnce(World, &Survey) -> T) -> T {
        let (mut fleet, mut survey) = (Fleet::default(), Survey::default());
        self.objects
            .iter()
            .for_each(|(key, object)| fleet.put(key, object));
        for (id, (config, runs)) in &self.vms {
            let spot = Spot {
                node: "pve1".into(),
                id: *id,
            };
            survey.add(Vm::new(spot, *runs, Some(Arc::new(config.clone()))));
        }
        survey.free.clone_from(&self.free);
        let classes = Classes::new(&fleet.classes, Default::default());
        let now = Timestamp::from_second(3600).unwrap();
        look(
            World {
                fleet: &fleet,
                classes: &classes,
                policy: &Policy::default(),
                now,
                stepped_back: None,
                deadline: None,
            },
            &survey,
        )
    }

    /// For each pool: its share, its plan, and the message of its status.
    fn plans(&self) -> Vec<(Share, Plan, String)> {
        let base = Config::parse(
            "{machine: {ca: {crt: Y3J0}, install: {disk: /dev/sda}}, cluster: {controlPlane: {endpoint: https://cp}}}",
        ).unwrap();
        self.with(|world, survey| {
            let members =
                |pool: &ProxmoxPool| members::of(world, pool, &pool.owned_vms().unwrap(), survey);
            let pools = Vec::from_iter(
                world
                    .fleet
                    .proxmox_pools
                    .values()
                    .map(|it| (it, members(it))),
            );
            let offers = Vec::from_iter(
                pools
                    .iter()
                    .map(|(it, members)| Offer::of(it, "pve", members, false)),
            );
            let shares = demand::shares(
                world,
                &crate::allocation::Roster::of(world),
                &offers,
                |_| self.base_fault.map_or(Ok(&base), Err),
            );
            let plan = |((pool, members), share): (&(&Arc<ProxmoxPool>, Vec<_>), Share)| {
                let plan = pool::plan(
                    world,
                    pool,
                    members,
                    &Circumstances {
                        waiting: share.waiting,
                        may_shrink: true,
                        runs_the_agent: &|_| false,
                        has_survived: &|_| false,
                    },
                );
                let account = report::Account {
                    share: &share,
                    growth: plan.growth,
                    kept: &plan.kept,
                    faults: Vec::new(),
                };
                let mut status = report::pool_status(world, pool, survey, members, account);
                (share, plan, status.conditions.remove(0).message)
            };
            pools.iter().zip(shares).map(plan).collect()
        })
    }

    fn growth(&self) -> Vec<usize> {
        let count = |operation: &VmOperation| {
            if let VmOperation::Create(count) = operation {
                *count
            } else {
                0
            }
        };
        self.plans()
            .iter()
            .map(|(_, plan, _)| plan.operations.iter().map(count).sum())
            .collect()
    }

    fn plan(&self) -> (Plan, String) {
        let (_, plan, message) = self.plans().remove(0);
        (plan, message)
    }

    fn retire(&mut self, id: u32) {
        let patch = self
            .with(|world, _| disposal::retirement(&Host::named(world, &server(id).name).unwrap()));
        self.edit(&server(id), patch);
    }
}

fn steps_towards_destruction(plan: &Plan) -> usize {
    let writes = plan
        .writes
        .iter()
        .filter(|it| !matches!(it, Write::Patch { .. }));
    writes.count()
        + plan
            .operations
            .iter()
            .filter(|it| matches!(it, VmOperation::Destroy(_)))
            .count()
}
