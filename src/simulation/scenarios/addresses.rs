//! No two nodes have one address or one name, and none loses its own.

use ironwake_api::{Condition, Secret};
use ironwake_plan::lifecycle::telemetry::Sender;
use serde_json::Value;

use super::super::cluster_api::claim_key;
use super::super::operator::BASE;
use super::*;

fn network(addresses: &str) -> Value {
    json!({"addresses": [addresses], "prefix": 24, "gateway": "10.0.0.1", "nameservers": ["10.0.0.2"]})
}

fn static_machine(addresses: &str) -> Value {
    json!({"serverClassRef": {"name": "any"}, "network": network(addresses), "hostname": "n-{index}"})
}

impl Sim {
    /// Machines 1 to `count`, clean, and a set that has these addresses and no replicas yet.
    pub async fn with_range(count: u8, addresses: &str) -> Self {
        let mut sim = Self::with_cluster(count).await;
        sim.edit_set(json!({"network": network(addresses), "hostname": "n-{index}"}))
            .await;
        sim.run(2).await;
        sim
    }

    pub async fn grow_to(&mut self, replicas: u32) {
        self.scale(replicas).await;
        self.run(40).await;
    }

    async fn edit_set(&self, spec: Value) {
        self.patch(&set_key(), json!({"spec": spec})).await;
    }

    async fn use_control_plane_config(&self, secret: &str, cluster: &str) {
        let config = BASE
            .replace("worker", "controlplane")
            .replace("Y3J0", &format!("{}, key: a2V5", &cluster[..4]))
            + &format!("  clusterName: {cluster}\n");
        let key = Kind::Secret.key("", secret);
        drop(self.store.delete(&key, Default::default()).await);
        self.create(&key, Secret::manifest(&key, &[("value", &config)]))
            .await;
    }

    /// What the binding says.
    pub async fn given(&self, number: u8) -> Option<String> {
        let given = self.binding(number).await?.spec.assignment?;
        Some(format!("{} {}", given.address, given.hostname))
    }

    /// The `machine.network` that Talos fetched.
    fn fetched_network(&self, number: u8) -> Value {
        let config: Value = serde_saphyr::from_str(&self.machine(number).config).unwrap();
        config["machine"]["network"].clone()
    }

    fn fetched_address(&self, number: u8) -> Value {
        self.fetched_network(number)["interfaces"][0]["addresses"][0].take()
    }

    async fn assigned(&self) -> Condition {
        find(&self.set().await.status.conditions, "Assigned").unwrap()
    }
}

#[tokio::test]
async fn a_node_gets_its_address_on_the_nic_that_booted_and_reports_from_there() {
    let mut sim = Sim::with_range(0, "10.0.0.0/24").await;
    let mut machine = Machine::new(1);
    machine.macs.push("02:00:00:00:00:07".into());
    sim.add_available(machine).await;
    sim.use_control_plane_config("base", "main").await;
    sim.edit_set(json!({"vip": "10.0.0.3"})).await;
    sim.run(6).await;
    sim.grow_to(1).await;
    let nic = json!({
        "deviceSelector": {"hardwareAddr": "52:54:00:00:00:01"},
        "dhcp": false,
        "addresses": ["10.0.0.4/24"],
        "routes": [{"network": "0.0.0.0/0", "gateway": "10.0.0.1"}],
        "vip": {"ip": "10.0.0.3"},
    });
    assert_eq!(
        sim.fetched_network(1),
        json!({"hostname": "n-0", "interfaces": [nic], "nameservers": ["10.0.0.2"]})
    );
    assert!(sim.assigned().await.holds());
    assert_eq!(sim.server(1).await.status.addresses[0].address, "10.0.0.4");
    let fleet = ironwake_store::snapshot(&*sim.store).await.unwrap();
    let sender = |address: &str| Sender::Direct(address.parse().unwrap()).server(&fleet);
    assert_eq!(sender("10.0.0.4"), Some(&*sim.machine(1).name));
    assert_eq!([sender("10.0.0.3"), sender("192.0.2.1")], [None, None]);
}

#[tokio::test]
async fn a_crash_at_any_write_and_a_stale_index_give_no_address_twice() {
    for write in 1..=8 {
        let mut sim = Sim::with_range(4, "10.0.0.11-10.0.0.14").await;
        sim.freeze(&[Kind::ServerBinding]);
        sim.crash_at_write(write);
        sim.scale(2).await;
        for name in ["a", "b"] {
            sim.create_machine(name, static_machine("10.0.0.8/29"))
                .await;
        }
        sim.run(15).await;
        // A power action that the crash swallowed is tried again.
        sim.skip(120);
        sim.run(15).await;
        let mut addresses = Vec::from_iter((1..=4).map(|it| sim.fetched_address(it).to_string()));
        let mut names =
            Vec::from_iter((1..=4).map(|it| sim.fetched_network(it)["hostname"].to_string()));
        for all in [&mut addresses, &mut names] {
            all.sort();
            all.dedup();
            assert!(
                all.len() == 4 && !all.contains(&"null".into()),
                "write {write}: {all:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_late_write_of_an_earlier_leader_does_not_double_an_address() {
    let mut sim = Sim::with_range(2, "10.0.0.11-10.0.0.12").await;
    sim.grow_to(1).await;
    let mut late = sim.export(&sim.binding_key(1)).await.unwrap();
    let record = ironwake_api::Record::stored(&sim.server(2).await).unwrap();
    late["metadata"] = json!({"annotations": {ironwake_api::REVISION_ANNOTATION: record.stamp()}});
    late["spec"]["serverSetRef"]["index"] = json!(1);
    sim.create(&sim.binding_key(2), late).await;

    // The machine asks before the controller has noticed.
    sim.reboot(2);
    let mut machine = sim.machine(2);
    for _ in 0..4 {
        super::super::let_tasks_run().await;
        machine.step(sim.service()).await;
    }
    assert!(
        matches!(machine.runs, Runs::Agent(..)) && machine.loaded.is_none(),
        "{:?}",
        machine.runs
    );

    sim.grow_to(2).await;
    assert_eq!(sim.given(1).await.unwrap(), "10.0.0.11 n-0");
    assert_eq!(sim.given(2).await.unwrap(), "10.0.0.12 n-1");
    assert_eq!(sim.fetched_address(2), "10.0.0.12/24");
}

#[tokio::test]
async fn a_released_node_keeps_its_address_until_it_is_wiped() {
    let mut sim = Sim::with_range(2, "10.0.0.11").await;
    sim.grow_to(1).await;
    sim.with_machine(1, |machine| machine.can_netboot = false);
    sim.ask(1, Action::Release).await;
    sim.run(10).await;
    sim.grow_to(1).await;
    sim.wait_minutes(65).await;
    assert_eq!(sim.phase(1).await, Phase::Held);
    assert_eq!((sim.binding(1).await, sim.binding(2).await), (None, None));
    let waiting = sim.allocation().await;
    assert_eq!(waiting.reason, "Exhausted");
    assert!(waiting.message.contains("every address is in use"));

    sim.with_machine(1, |machine| machine.can_netboot = true);
    sim.edit(1, json!({"cordoned": true})).await;
    sim.ask(1, Action::Wipe).await;
    sim.run(80).await;
    assert_eq!(sim.given(2).await.unwrap(), "10.0.0.11 n-0");
}

#[tokio::test]
async fn a_node_keeps_its_address_when_it_is_held_restored_and_reprovisioned() {
    let mut sim = Sim::with_range(3, "10.0.0.11-10.0.0.19").await;
    sim.grow_to(1).await;
    sim.delete(&sim.binding_key(1)).await;
    sim.grow_to(2).await;
    assert_eq!(sim.given(2).await.unwrap(), "10.0.0.12 n-1");
    sim.ask(1, Action::Adopt).await;
    sim.run(5).await;
    assert_eq!(sim.given(1).await.unwrap(), "10.0.0.11 n-0");

    let objects = sim.back_up().await;
    sim.lose_store().await;
    for (key, object) in &objects {
        sim.restore(key, object).await;
    }
    sim.run(10).await;
    sim.with_machine(2, |machine| machine.config.clear());
    sim.ask(2, Action::Reprovision).await;
    sim.run(60).await;
    assert_eq!(sim.fetched_address(2), "10.0.0.12/24");
    assert_eq!(sim.fetched_network(2)["hostname"], "n-1");
}

#[tokio::test]
async fn an_edit_renumbers_no_member_and_is_reported() {
    let mut sim = Sim::with_range(2, "10.0.0.11").await;
    sim.grow_to(1).await;
    let mut moved = network("10.0.0.21-10.0.0.29");
    sim.edit_set(json!({"network": moved, "hostname": "m-{index}"}))
        .await;
    sim.grow_to(2).await;
    assert_eq!(sim.given(1).await.unwrap(), "10.0.0.11 n-0");
    assert_eq!(sim.given(2).await.unwrap(), "10.0.0.21 m-1");
    assert!(sim.assigned().await.message.contains("keeps 10.0.0.11"));

    moved["gateway"] = json!("10.0.0.254");
    sim.edit_set(json!({"network": moved})).await;
    sim.run(3).await;
    assert_eq!(sim.assigned().await.reason, "Outdated");
    sim.ask(1, Action::Reprovision).await;
    sim.run(60).await;
    assert_eq!(sim.fetched_address(1), "10.0.0.11/24");
    let route =
        |number| sim.fetched_network(number)["interfaces"][0]["routes"][0]["gateway"].take();
    assert_eq!([route(1), route(2)], ["10.0.0.254", "10.0.0.1"]);
}

#[tokio::test]
async fn a_member_from_before_the_network_waits_for_an_address_and_never_gets_dhcp() {
    let mut sim = Sim::with_nodes(1).await;
    sim.edit_set(json!({"network": network("10.0.0.1")})).await;
    sim.run(3).await;
    assert!(sim.assigned().await.message.contains("has no address"));
    sim.with_machine(1, |machine| machine.config.clear());
    sim.ask(1, Action::Reprovision).await;
    sim.run(60).await;
    assert_eq!(sim.machine(1).config, "");
    assert_eq!(sim.assigned().await.reason, "Exhausted");
    sim.edit_set(json!({"network": network("10.0.0.11")})).await;
    sim.run(10).await;
    assert_eq!(sim.fetched_address(1), "10.0.0.11/24");
}

#[tokio::test]
async fn a_faulty_claim_says_why_and_takes_no_server() {
    let cases = [
        (
            json!({"vip": "10.0.0.10"}),
            "spec.vip: only control-plane nodes",
        ),
        (
            json!({"network": network("10.0.0.11-19")}),
            "spec.network.addresses[0]",
        ),
        (
            json!({"configPatches": [{"op": "remove", "path": "/no/such"}]}),
            "spec.configPatches[0]",
        ),
    ];
    for (mut spec, said) in cases {
        let mut sim = Sim::with_cluster(1).await;
        sim.edit_set(spec.clone()).await;
        spec["serverClassRef"] = json!({"name": "any"});
        sim.create_machine("a", spec).await;
        sim.grow_to(1).await;
        for found in [
            sim.allocation().await,
            sim.claim_condition("a", "Ready").await,
        ] {
            assert!(
                found.reason == "InvalidSpec" && found.message.contains(said),
                "{found:?}"
            );
        }
        assert_eq!(sim.binding(1).await, None);
    }
}

#[tokio::test]
async fn a_vip_is_no_nodes_address_and_belongs_to_one_cluster() {
    let mut sim = Sim::with_range(3, "10.0.0.10-10.0.0.19").await;
    sim.use_control_plane_config("base", "main").await;
    sim.use_control_plane_config("other", "other").await;
    let other = Kind::ServerSet.key("", "other");
    let spec = json!({
        "replicas": 0, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "other"},
        "vip": "10.0.0.10",
    });
    sim.create(&other, json!({"spec": spec})).await;
    sim.edit_set(json!({"vip": "10.0.0.12"})).await;
    sim.run(6).await;
    sim.grow_to(2).await;
    assert_eq!(sim.given(1).await.unwrap(), "10.0.0.11 n-0");
    assert_eq!(sim.given(2).await.unwrap(), "10.0.0.13 n-1");
    for (vip, said) in [
        ("10.0.0.11", "the address of server"),
        ("10.0.0.12", "another cluster"),
    ] {
        sim.patch(&other, json!({"spec": {"replicas": 1, "vip": vip}}))
            .await;
        sim.run(3).await;
        let status = sim.export(&other).await.unwrap()["status"].to_string();
        assert!(
            status.contains(said) && sim.binding(3).await.is_none(),
            "{status}"
        );
    }
    sim.patch(&other, json!({"spec": {"vip": "10.0.0.10"}}))
        .await;
    sim.run(40).await;
    let nic = sim.fetched_network(3)["interfaces"][0].take();
    assert_eq!(
        (&nic["dhcp"], &nic["vip"]["ip"]),
        (&json!(true), &json!("10.0.0.10"))
    );
}

#[tokio::test]
async fn metal_machines_take_the_lowest_free_name_and_show_their_address_at_once() {
    let mut sim = Sim::with_cluster(3).await;
    (1..=3).for_each(|number| sim.with_machine(number, |machine| machine.talos = Talos::Kexecs));
    for name in ["a", "b"] {
        sim.create_machine(name, static_machine("10.0.0.11-10.0.0.19"))
            .await;
    }
    sim.run(40).await;
    let addresses = sim.claim("b").await.status.addresses;
    assert_eq!(
        Vec::from_iter(addresses.iter().map(|it| &it.address)),
        ["10.0.0.12"]
    );
    assert!(sim.claim_condition("b", "Assigned").await.holds());
    sim.delete(&claim_key("a")).await;
    sim.run(40).await;
    sim.create_machine("c", static_machine("10.0.0.11-10.0.0.19"))
        .await;
    sim.run(10).await;
    assert_eq!(sim.given(1).await.unwrap(), "10.0.0.11 n-0");
    assert_eq!(sim.given(2).await.unwrap(), "10.0.0.12 n-1");
}

#[tokio::test]
async fn any_number_of_replicas_on_any_prefix_costs_little() {
    let mut sim = Sim::with_cluster(1).await;
    let network = json!({"addresses": ["fd00::/8"], "prefix": 8, "gateway": "fd00::1", "nameservers": ["fd00::1"]});
    sim.edit_set(json!({"network": network, "hostname": "n-{index}", "replicas": i32::MAX}))
        .await;
    sim.run(2).await;
    assert_eq!(sim.given(1).await.unwrap(), "fd00::2 n-0");
}
