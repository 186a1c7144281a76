//! More MetalMachines than servers, and a controller that is killed while it allocates.

use std::collections::BTreeMap;

use ironwake_lab::wait_until;
use serde_json::{Value, json};

use crate::cluster_api::{V1BETA2, any_class, bootstrap_secret};
use crate::management::{Management, bound_server, faults, server};
use crate::{PATIENCE, condition, name_of, server_name, text};

const SERVERS: usize = 150;
const CLAIMS: usize = 200;

#[test]
fn two_hundred_machines_race_for_150_servers() {
    let management = Management::new();
    V1BETA2.install(&management);
    management.create_clean(&Vec::from_iter((0..SERVERS).map(server)));
    // Until the kill one server is out of reach, so that the allocation is never complete by then.
    let last = format!("server/{}", server_name(SERVERS - 1));
    management.patch(&last, json!({"spec": {"cordoned": true}}));
    let machines = (0..CLAIMS).flat_map(|it| V1BETA2.machine(&format!("m{it}"), any_class()));
    let rest = V1BETA2.cluster().into_iter().chain([bootstrap_secret()]);
    management.create(&Vec::from_iter(machines.chain(rest)));
    let mut first = management.serve("");
    V1BETA2.provision_cluster(&management);
    // `wait_until` would sleep through the whole allocation.
    let start = std::time::Instant::now();
    while !first.log().contains("allocated server") {
        assert!(start.elapsed() < PATIENCE, "{}", first.log());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    first.kill();
    let made = management.list("serverbindings").len();
    assert!(
        (1..SERVERS).contains(&made),
        "{made} bindings when it was killed"
    );

    management.patch(&last, json!({"spec": {"cordoned": false}}));
    let second = management.serve("");
    let why = format!("{SERVERS} servers match: {SERVERS} are in use");
    let claims = wait_until("each has a server or a reason", PATIENCE, || {
        let claims = management.list("metalmachines");
        let ready = claims.iter().filter(|claim| V1BETA2.is_provisioned(claim));
        let waiting = (claims.iter()).filter(|claim| condition(claim, "Ready")["message"] == why);
        let counts = (ready.count(), waiting.count());
        (counts == (SERVERS, CLAIMS - SERVERS))
            .then_some(claims)
            .ok_or(format!("{counts:?}"))
    });
    let allocated = claims
        .iter()
        .filter(|claim| !bound_server(claim).is_empty());
    let by_claims = allocated.map(|claim| (name_of(claim).into(), bound_server(claim).into()));
    let bindings = allocations(&management);
    assert_eq!(bindings.len(), SERVERS, "a claim has two servers");
    assert_eq!(BTreeMap::from_iter(by_claims), bindings);

    // A reference to another claim's server, with the provider ID that a stale copy would have.
    let taken = &bindings["m0"];
    let stale = json!({"serverRef": {"name": taken}, "providerID": format!("sidero://{taken}")});
    management.create(&V1BETA2.machine("stale", stale));
    management.wait_for("metalmachine/stale", |it| {
        condition(it, "Ready")["reason"] == "ServerLost"
    });
    management.kubectl("delete metalmachine/stale --wait=false");
    management.wait_for("metalmachine/stale", Value::is_null);
    assert_eq!(allocations(&management), bindings);
    assert_eq!(
        management.get(&format!("server/{taken}"))["status"]["phase"],
        "Provisioning"
    );
    assert_eq!(faults(&second), [""; 0]);
}

/// The server of each claim, as the bindings have it.
fn allocations(management: &Management) -> BTreeMap<String, String> {
    let pair = |binding: &Value| {
        let claim = text(&binding["spec"]["metalMachineRef"]["name"]);
        (claim.to_owned(), name_of(binding).to_owned())
    };
    management.list("serverbindings").iter().map(pair).collect()
}
