//! What happens at the limits on registrations, and at the size of a ServerClass.

use ironwake_lab::{enter_namespace, wait_until};
use ironwake_storm::{Identity, PATIENCE};
use ironwake_wire::Registration;
use serde_json::{Value, json};

use super::*;

fn with_inventory_of(machine: Identity, bytes: usize) -> Registration {
    let mut report = stranger::registration(machine);
    report.hardware.chassis.asset_tag = "x".repeat(bytes);
    report
}

/// Registers strangers until one is refused. Gives how many got in, and the refusal.
fn flood(strangers: &mut impl Iterator<Item = Identity>, bytes: usize) -> (usize, String) {
    let mut answers = strangers.map(|it| stranger::register(it, &with_inventory_of(it, bytes)));
    let mut admitted = 0;
    loop {
        match answers.next().unwrap() {
            (200, _) => admitted += 1,
            (status, refusal) => return (admitted, format!("{status} {refusal}")),
        }
    }
}

#[test]
fn a_flood_of_registrations_is_refused_and_known_machines_go_on() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Embedded), rack());
    let limits = "--max-unaccepted-servers=10 --max-servers=60 --max-inventory-size=1Mi";
    site.flags = limits.split(' ').map(str::to_owned).collect();
    site.start_and_settle();
    let declared = (0..MACHINES).map(|number| {
        json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Server",
            "metadata": {"name": Identity(number).uuid()}, "spec": {"accepted": true}})
    });
    site.apply(&declared.collect()).success();

    let mut strangers = (1000..1100).map(Identity);
    let (admitted, refusal) = flood(&mut strangers, 300_000);
    assert_eq!(admitted, 3);
    assert!(
        refusal.starts_with("503") && refusal.contains("--max-inventory-size"),
        "{refusal}"
    );
    let (admitted, refusal) = flood(&mut strangers, 0);
    assert_eq!(admitted, 7);
    assert!(refusal.contains("--max-unaccepted-servers"), "{refusal}");
    site.wait_for_log("registrations are being refused");

    // Being known is no way round the limit on bytes.
    let small = Identity(1005);
    let (_, refusal) = stranger::register(small, &with_inventory_of(small, 300_000));
    assert!(refusal.contains("--max-inventory-size"), "{refusal}");
    assert_eq!(
        stranger::register(small, &with_inventory_of(small, 0)).0,
        200
    );

    // Where every machine is accepted, it is the number of all Servers that counts.
    site.flags[0] = "--auto-accept-servers".into();
    site.start();
    let (admitted, refusal) = flood(&mut strangers, 8_000);
    assert_eq!(admitted, 10);
    assert!(refusal.contains("--max-servers"), "{refusal}");

    rack.power_on(MACHINES, SURGE);
    finish(rack, &mut site);
    assert_eq!(site.list("servers").len(), 60);
}

#[test]
fn a_class_with_more_members_than_an_object_holds_keeps_working() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Kubernetes), rack());
    let api = site.api.as_ref().unwrap();
    // Patches that fill most of the class stand in for the first 38,000 members.
    let patch = format!("machine:\n  env: {{A: b}}\n#{}", "x".repeat(753_000));
    for (name, spec) in [
        ("plain", json!({})),
        (
            "full",
            json!({"apply": "WhenSelected", "strategicPatches": [patch]}),
        ),
    ] {
        let class = json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass",
            "metadata": {"name": name}, "spec": spec});
        api.kubectl_with_stdin(["create", "-f", "-"], &class.to_string())
            .success();
    }
    let list = |members: u32| {
        let names = Value::from_iter((0..members).map(|number| Identity(number).uuid()));
        let patch = json!({"status": {"serversInUse": names}}).to_string();
        let line =
            "patch serverclass plain --subresource=status --type=merge --patch-file=/dev/stdin";
        api.kubectl_with_stdin(line.split(' '), &patch)
    };
    list(38_649).success();
    assert!(list(40_400).failure().contains("too large"));

    site.start_and_settle();
    rack.power_on(MACHINES, SURGE);
    finish(rack, &mut site);
    wait_until("the class says that its list is cut", PATIENCE, || {
        let status = site.run("get serverclass full -o json").json()["status"].take();
        let listed = status["serversInUse"].as_array().map_or(0, Vec::len);
        let cut =
            format!("0 available and {MACHINES} in use; one object has room to list {listed} ");
        let said = status["conditions"][1]["message"]
            .as_str()
            .unwrap_or_default();
        (listed > 0 && said.starts_with(&cut))
            .then_some(())
            .ok_or(status.clone())
    });
}
