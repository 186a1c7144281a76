//! Scenarios of one site, as pools, claims, Servers and the VMs that a survey shows.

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

#[test]
fn a_pool_grows_by_the_waiting_claims_less_its_unbound_vms_up_to_max() {
    let mut snapshot = PoolSnapshot::new();
    assert_eq!(snapshot.growth(), [0]);
    snapshot.add_set("one", 2, "any");
    snapshot.add_set("two", 1, "any");
    assert_eq!(snapshot.growth(), [3]);
    snapshot.add_idle("a", 900);
    snapshot.set_record(900, json!({"state": {"is": "Discovered"}}));
    assert_eq!(snapshot.growth(), [2]);
    snapshot.add_set("two", 1_000_000, "any");
    assert_eq!(snapshot.growth(), [4]);
    snapshot.base_fault = Some("the Secret does not exist");
    assert_eq!(snapshot.growth(), [0]);
    snapshot.add_pool("a", json!({"min": 2}));
    assert_eq!(snapshot.growth(), [1]);
}

#[test]
fn metal_machines_count_once_cluster_api_has_done_its_part() {
    let mut snapshot = PoolSnapshot::new();
    let labels = json!({"cluster.x-k8s.io/cluster-name": "main"});
    snapshot.edit(
        &Kind::Cluster.key("", "main"),
        json!({"status": {"infrastructureReady": true}}),
    );
    for (name, data) in [("x", Some("b")), ("y", Some("b")), ("z", None)] {
        snapshot.edit(
            &Kind::Machine.key("", name),
            json!({"spec": {"bootstrap": {"dataSecretName": data}}}),
        );
        let owner =
            json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "name": name});
        let finalizers = ["metalmachine.infrastructure.cluster.x-k8s.io"];
        snapshot.edit(&Kind::MetalMachine.key("", name), json!({
            "metadata": {"labels": labels, "ownerReferences": [owner], "finalizers": finalizers},
            "spec": {"serverClassRef": {"name": "any"}},
        }));
    }
    snapshot.add_set("one", 1, "any");
    assert_eq!(snapshot.growth(), [3]);
}

#[test]
fn a_claim_counts_for_one_pool_and_first_for_one_that_has_a_vm_for_it() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_pool("b", json!({}));
    snapshot.add_set("one", 3, "any");
    assert_eq!(snapshot.growth(), [3, 0]);
    snapshot.add_idle("b", 900);
    snapshot.set_record(900, json!({"state": {"is": "Discovered"}}));
    assert_eq!(snapshot.growth(), [2, 0]);
    snapshot.add_pool("a", json!({"max": 1}));
    assert_eq!(snapshot.growth(), [1, 1]);
}

#[test]
fn the_template_says_which_classes_a_vm_would_match() {
    let mut snapshot = PoolSnapshot::new();
    let big =
        json!({"memory": "64Gi", "firmware": "OVMF", "nodes": ["pve2"], "labels": {"size": "big"}});
    snapshot.add_pool("b", big);
    snapshot.add_set("one", 1, "c");
    let memory = json!([{"field": "memory.totalSize", "operator": "Gte", "values": ["32Gi"]}]);
    let labels = |labels: Value| json!({"selector": {"matchLabels": labels}});
    for (class, growth) in [
        (json!({"qualifiers": {"expressions": memory}}), [0, 1]),
        (
            json!({"qualifiers": {"hardware": [{"firmware": "uefi"}]}}),
            [0, 1],
        ),
        (
            labels(json!({"size": "big", "topology.kubernetes.io/zone": "pve2"})),
            [0, 1],
        ),
        (
            labels(json!({POOL_LABEL: "a", "ironwake.dev/vendor": "qemu"})),
            [1, 0],
        ),
        (labels(json!({"ironwake.dev/machine": "physical"})), [0, 0]),
    ] {
        let key = Kind::ServerClass.named("c");
        snapshot.objects.remove(&key);
        snapshot.edit(&key, json!({"spec": class}));
        assert_eq!(snapshot.growth(), growth, "{class}");
    }
}

#[test]
fn no_vm_is_made_that_would_fail_preflight() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.edit(
        &Kind::ServerClass.named("c"),
        json!({"spec": {"installDisk": {"serial": "os"}}}),
    );
    snapshot.add_set("one", 2, "c");
    let (plan, message) = snapshot.plan();
    assert_eq!(plan.operations, []);
    assert!(
        message.starts_with("no VM is made for ServerSet default/one, since a new one"),
        "{message}"
    );
    snapshot.add_pool(
        "a",
        json!({"disks": [{"storage": "lvm", "size": "32Gi", "serial": "os"}]}),
    );
    assert_eq!(snapshot.growth(), [2]);
}

#[test]
fn a_vm_that_turns_out_not_to_match_stays_and_is_reported() {
    let mut snapshot = PoolSnapshot::new();
    let class = json!({"spec": {"selector": {"matchLabels": {"ironwake.dev/vendor": "qemu"}}}});
    snapshot.edit(&Kind::ServerClass.named("c"), class);
    snapshot.add_set("one", 1, "c");
    snapshot.add_idle("a", 900);
    snapshot.edit(
        &server(900),
        json!({"metadata": {"labels": {"ironwake.dev/vendor": "other"}}}),
    );
    let (plan, message) = snapshot.plan();
    assert_eq!((plan.writes, plan.operations), (vec![], vec![]));
    assert!(message.contains("do not take it"), "{message}");
}

#[test]
fn a_released_vm_above_min_is_cordoned_then_destroyed_then_forgotten() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_pool("a", json!({"min": 1}));
    snapshot.add_idle("a", 900);
    snapshot.add_idle("a", 901);
    snapshot.set_option(901, "scsi1", "lvm:vm-9999-pvc-1,wwn=0x5056432d49443031");
    let (plan, _) = snapshot.plan();
    assert_eq!(
        (plan.writes, plan.operations),
        (vec![Write::Retire(server(901).name)], vec![])
    );
    snapshot.retire(901);
    assert_eq!(
        snapshot.plan().0.operations,
        [VmOperation::Destroy(entry(901))]
    );
    snapshot.vms.remove(&901);
    let (plan, message) = snapshot.plan();
    assert_eq!(plan.writes, [], "a listing may only be hiding it");
    assert!(message.contains("hidden from the token"), "{message}");
    snapshot.free.insert(901);
    assert!(
        matches!(&snapshot.plan().0.writes[..], [Write::Delete(it)] if it.key() == server(901))
    );
}

#[test]
fn a_binding_that_comes_after_the_cordon_ends_the_retirement() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_idle("a", 900);
    snapshot.retire(900);
    snapshot.bind(900);
    let (plan, _) = snapshot.plan();
    assert_eq!(plan.operations, []);
    assert!(
        matches!(&plan.writes[..], [Write::Patch { patch, .. }] if patch["spec"] == json!({"cordoned": null}))
    );
}

#[test]
fn any_doubt_keeps_a_vm_also_when_its_pool_is_deleted() {
    type Doubt = fn(&mut PoolSnapshot);
    let doubts: [(&str, Doubt); 19] = [
        ("restored", |it| it.set_record(900, json!({"agent": null}))),
        ("bound", |it| it.bind(900)),
        ("held", |it| {
            it.set_record(
                900,
                json!({"state": {"is": "Held", "because": "LeftBehind"}}),
            )
        }),
        ("adopted", |it| {
            it.set_record(
                900,
                json!({"state": {"is": "Provisioned", "evidence": "Assumed"}}),
            )
        }),
        ("a void record", |it| {
            it.set_record(900, json!({"uid": "another"}))
        }),
        ("an old record", |it| {
            it.edit(&server(900), json!({"status": {"recordRevision": 99}}))
        }),
        ("a later format", |it| {
            it.set_record(900, json!({"version": 99}))
        }),
        ("no Server", |it| drop(it.objects.remove(&server(900)))),
        ("a malformed binding", |it| {
            it.edit(
                &Kind::ServerBinding.named(&server(900).name),
                json!({"spec": 1}),
            )
        }),
        ("a malformed class", |it| {
            it.edit(&Kind::ServerClass.named("c"), json!({"spec": 1}))
        }),
        ("a protected disk", |it| {
            it.edit(
                &server(900),
                json!({"spec": {"wipe": {"protect": [{"serial": "disk0"}]}}}),
            )
        }),
        ("running with no agent", |it| {
            it.vms.get_mut(&900).unwrap().1 = true
        }),
        ("locked", |it| it.set_option(900, "lock", "backup")),
        ("protection", |it| it.set_option(900, "protection", "1")),
        ("an added disk", |it| {
            it.set_option(900, "scsi1", "lvm:vm-900-disk-1")
        }),
        ("a detached volume", |it| {
            it.set_option(900, "unused0", "lvm:vm-900-pvc-1")
        }),
        ("no deed", |it| {
            it.set_option(900, "description", "mine now")
        }),
        ("a twin", |it| {
            drop(it.vms.insert(901, it.vms[&900].clone()))
        }),
        ("another installation's", |it| {
            let id = json!({"metadata": {"annotations": {POOL_ID_ANNOTATION: "theirs"}}});
            it.edit(&Kind::ProxmoxPool.named("a"), id);
        }),
    ];
    for (name, doubt) in doubts {
        for is_retired in [false, true] {
            let mut snapshot = PoolSnapshot::new();
            snapshot.add_idle("a", 900);
            let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-31T12:00:00Z"}});
            snapshot.edit(&Kind::ProxmoxPool.named("a"), deleted);
            if is_retired {
                snapshot.retire(900);
            }
            assert_eq!(steps_towards_destruction(&snapshot.plan().0), 1);
            doubt(&mut snapshot);
            assert_eq!(
                steps_towards_destruction(&snapshot.plan().0),
                0,
                "{name}, {is_retired}"
            );
        }
    }
}

#[test]
fn a_reused_id_leaves_the_roll_and_a_deed_brings_back_what_an_old_roll_lacks() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_idle("a", 900);
    let key = Kind::ProxmoxPool.named("a");
    let old = snapshot.objects[&key].clone();
    snapshot.add_idle("a", 901);
    snapshot.objects.insert(key, old);
    snapshot.set_option(900, "smbios1", &format!("uuid={}", uuid(1)));
    let standings = snapshot.with(|world, survey| {
        let pool = &world.fleet.proxmox_pools["a"];
        let members = members::of(world, pool, &pool.owned_vms().unwrap(), survey);
        Vec::from_iter(members.into_iter().map(|it| (it.entry.id, it.standing)))
    });
    assert_eq!(standings, [(900, Standing::Gone), (901, Standing::Idle)]);
}

#[test]
fn a_server_is_accepted_once_and_only_after_its_deed_says_so() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_pool("a", json!({"min": 1, "labels": {"old": "1"}}));
    snapshot.add_idle("a", 900);
    let fresh = json!({"metadata": {"annotations": null}, "spec": {"accepted": false}});
    snapshot.edit(&server(900), fresh);
    let notes = snapshot.vms[&900].0.get("description").to_owned();
    snapshot.set_option(
        900,
        "description",
        &notes.replace("registered=1", "registered=0"),
    );
    let (plan, _) = snapshot.plan();
    assert_eq!(
        (plan.writes, plan.operations),
        (vec![], vec![VmOperation::Confirm(entry(900))])
    );
    snapshot.set_option(900, "description", &notes);
    snapshot.set_option(900, "net0", "virtio=BC:24:11:00:00:99");
    assert_eq!(
        snapshot.plan().0.writes,
        [],
        "another machine has registered under its UUID"
    );
    snapshot.set_option(900, "net0", "virtio=BC:24:11:00:00:00");
    let write = |snapshot: &mut PoolSnapshot| {
        let Some(Write::Patch { patch, .. }) = snapshot.plan().0.writes.pop() else {
            panic!()
        };
        snapshot.edit(&server(900), patch);
        snapshot.objects[&server(900)].clone()
    };
    assert_eq!(write(&mut snapshot)["spec"]["accepted"], true);
    snapshot.edit(&server(900), json!({"spec": {"accepted": false}}));
    snapshot.add_pool("a", json!({"labels": {"old": null, "new": "2"}}));
    let found = write(&mut snapshot);
    let labels = &found["metadata"]["labels"];
    assert_eq!(
        json!([found["spec"]["accepted"], labels["old"], labels["new"]]),
        json!([false, null, "2"])
    );
}

#[test]
fn a_bound_vm_takes_its_hostname() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_idle("a", 900);
    snapshot.bind(900);
    snapshot.edit(
        &Kind::ServerBinding.named(&server(900).name),
        json!({"spec": {"hostname": "cp-1"}}),
    );
    assert_eq!(
        snapshot.plan().0.operations,
        [VmOperation::Rename(entry(900), "cp-1".into())]
    );
    snapshot.set_option(900, "name", "cp-1");
    assert_eq!(snapshot.plan().0.operations, []);
}

#[test]
fn vms_are_spread_over_the_allowed_nodes_and_avoid_the_csi_drivers_id() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_pool("a", json!({"nodes": ["pve1", "pve2", "pve3", "offline"]}));
    snapshot.add_idle("a", 9998);
    snapshot.with(|world, survey| {
        let online = [("pve1", 9), ("pve2", 1), ("pve3", 2), ("pve4", 9)]
            .map(|(it, free)| (it.to_owned(), free));
        let nodes = |shunned: &str| {
            let pool = &world.fleet.proxmox_pools["a"];
            spread::nodes(
                pool,
                survey,
                online.clone().into(),
                &[shunned.to_owned()].into(),
                3,
            )
            .unwrap()
        };
        assert_eq!(nodes(""), ["pve3", "pve2", "pve1"]);
        assert_eq!(nodes("pve3"), ["pve2", "pve1", "pve2"]);
        assert_eq!(
            spread::ids(world.fleet, survey, 9997..=10_000, 5),
            [9997, 10_000]
        );
    });
}

/// Deeds store it, and a VM whose marker has another is replaced.
#[test]
fn the_fingerprint_of_a_template_never_changes_and_follows_the_hardware_alone() {
    let mut snapshot = PoolSnapshot::new();
    let mut after = |edit: Value| {
        snapshot.add_pool("a", edit);
        snapshot.with(|world, _| template::fingerprint(&world.fleet.proxmox_pools["a"].spec))
    };
    let first = after(json!({}));
    assert_eq!(first, "05e84575e226");
    assert_eq!(
        after(json!({"max": 9, "memory": "4096Mi", "tags": ["a"]})),
        first
    );
    assert_ne!(after(json!({"vlan": 7})), first);
}

#[test]
fn a_missing_privilege_is_named_with_its_path() {
    let grants = |paths: Value| Grants(serde_json::from_value(paths).unwrap());
    let spec = PoolSnapshot::new().with(|world, _| world.fleet.proxmox_pools["a"].spec.clone());
    let weak = grants(json!({
        "/": {"Datastore.AllocateSpace": true, "SDN.Use": false},
        "/vms/100": {"VM.Audit": true, "VM.PowerMgmt": true},
    }));
    assert_eq!(weak.lacks_for_power(), None);
    assert!(
        weak.lacks_for_boot_order()
            .unwrap()
            .contains("VM.Config.Disk")
    );
    let lack = weak.lacks_for_pool(&spec).unwrap();
    assert!(
        lack.contains("VM.Config.Options on /vms, and SDN.Use on /sdn/zones/localnetwork/vmbr0"),
        "{lack}"
    );
    let tagged = ironwake_api::PoolSpec {
        vlan: Some(7),
        ..spec.clone()
    };
    for (propagates, is_missed) in [(false, true), (true, false)] {
        let on_bridge = grants(json!({"/sdn/zones/localnetwork/vmbr0": {"SDN.Use": propagates}}));
        let lack = on_bridge.lacks_for_pool(&tagged).unwrap();
        assert_eq!(
            lack.contains("SDN.Use on /sdn/zones/localnetwork/vmbr0/7"),
            is_missed,
            "{lack}"
        );
    }
    let replaced = grants(
        json!({"/": {"Datastore.AllocateSpace": true}, "/storage": {"Datastore.Audit": true}}),
    );
    assert!(
        replaced
            .lacks_for_pool(&spec)
            .unwrap()
            .contains("AllocateSpace on /storage/lvm")
    );
}
