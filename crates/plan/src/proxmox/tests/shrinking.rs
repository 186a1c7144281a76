//! When a pool gives up a VM, and what keeps one.

use super::*;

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
