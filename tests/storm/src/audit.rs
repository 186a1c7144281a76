//! Holds the machines' own accounts against the store.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_lab::wait_until;
use serde_json::Value;

use crate::{Account, Goal, PATIENCE, Site};

/// Panics unless every machine was provisioned once, for a claim that has no other in its place.
///
/// An acknowledged write that is lost shows as a second registration, wipe or replica, or as a record
/// that lacks what its machine was told.
pub fn audit(site: &mut Site, accounts: &[Account], goal: Goal) {
    accounts.iter().for_each(check_account);
    let phase = match goal {
        Goal::Config => "Provisioning",
        Goal::Installed => "Provisioned",
    };
    let [servers, bindings] = ["servers", "serverbindings"].map(|kind| {
        wait_until(&format!("all {kind} are {phase}"), PATIENCE, || {
            let objects = by_name(site.list(kind));
            let has_phase = |name: &String| {
                (objects.get(name)).is_some_and(|object| object["status"]["phase"] == phase)
            };
            let mut names = accounts.iter().map(|account| account.identity.uuid());
            match names.find(|name| !has_phase(name)) {
                None => Ok(objects),
                Some(name) => Err(format!("{name}: {:?}", objects.get(&name))),
            }
        })
    });
    for account in accounts {
        let name = account.identity.uuid();
        check_objects(account, &servers[&name], &bindings[&name], goal);
    }
    let mut indexes: BTreeMap<String, Vec<u64>> = BTreeMap::new();
    for spec in bindings.values().map(|binding| &binding["spec"]) {
        let replica = &spec["serverSetRef"];
        let claim = format!("{} {}", replica["name"], spec["metalMachineRef"]["name"]);
        indexes
            .entry(claim)
            .or_default()
            .push(replica["index"].as_u64().unwrap_or(0));
    }
    assert_eq!(bindings.len(), accounts.len());
    for mut indexes in indexes.into_values() {
        indexes.sort_unstable();
        assert!(
            indexes.iter().copied().eq(0..indexes.len() as u64),
            "a replica has two servers or none"
        );
    }
    let addresses = bindings
        .values()
        .filter_map(|it| it["spec"]["assignment"]["address"].as_str());
    assert_eq!(
        BTreeSet::from_iter(addresses.clone()).len(),
        addresses.count(),
        "two servers have one address"
    );
    site.process().assert_running();
    let log = site.log();
    assert_eq!(log.lines().find(|line| line.contains("panicked")), None);
}

fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    objects.into_iter().map(|it| (name(&it), it)).collect()
}

fn check_account(account: &Account) {
    let machine = account.identity;
    assert_eq!(account.registrations, [machine.uuid()], "{account:#?}");
    let wiped = account.wipes.iter().flat_map(|order| &order.disks);
    let wiped = Vec::from_iter(wiped.map(|disk| disk.serial.clone()));
    assert_eq!(wiped, [machine.system_disk()], "{account:#?}");
    assert!(account.wipes[0].unless_talos, "{account:#?}");
    for own in [
        format!("metal.sidero.dev/uuid={}", machine.uuid()),
        format!("MODEL: {}", machine.model()),
        "disk: /dev/nvme0n1".to_owned(),
    ] {
        assert!(account.config.contains(&own), "no {own} in {account:#?}");
    }
}

fn check_objects(account: &Account, server: &Value, binding: &Value, goal: Goal) {
    let annotation = |object: &Value, name: &str| {
        let text = object["metadata"]["annotations"][name].as_str();
        serde_json::from_str::<Value>(text.unwrap_or_else(|| panic!("no {name} in {object:#}")))
            .unwrap()
    };
    let record = annotation(server, "ironwake.dev/record");
    assert_eq!(record["wipes"], 1, "{record}");
    assert_eq!(record["claim"]["bindingUid"], binding["metadata"]["uid"]);
    assert_eq!(
        record["installDisk"]["serial"],
        account.identity.system_disk()
    );
    assert_eq!(
        annotation(binding, "ironwake.dev/delivered")["installDisk"],
        "/dev/nvme0n1"
    );
    if goal == Goal::Installed {
        assert_eq!(record["state"]["evidence"], "Reported", "{record}");
        assert_eq!(
            binding["spec"]["hostname"],
            format!("node-{}", account.identity.0)
        );
    }
}
