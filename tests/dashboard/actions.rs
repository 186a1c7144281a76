//! What was confirmed is what happens.

use ironwake_lab::http::{Service, ok, status};
use ironwake_lab::{KubeApi, repository, wait_until};
use serde_json::json;

use crate::PATIENCE;
use crate::machine::Machine;
use crate::site::{Site, object};

#[test]
fn a_confirmation_is_void_once_the_disks_or_their_fates_have_changed() {
    let site = Site::new();
    let _serve = site.serve("");
    let mut machine = Machine::registered(&site, 1, "Other");
    let accept = machine.path("/accept");
    let question = site.request(&accept, &[]);
    let text = question.text();
    assert!(
        text.contains("DATA Holds data Protected") && text.contains("SYS Holds data To be wiped"),
        "{text}"
    );
    assert_eq!(site.post(&accept, "").status, 409);

    machine.fake.report["hardware"]["storage"]["devices"][1]["serialNumber"] = json!("SWAPPED");
    machine.register();
    let again = site.post(&accept, &question.form());
    assert_eq!(again.status, 409);
    assert!(
        again.text().contains("Nothing was done")
            && again.text().contains("SWAPPED Holds data To be wiped")
    );

    let rule = json!({"wipe": {"protect": [{"serial": "SWAPPED"}]}});
    site.apply(&object("ServerClass", "keeps-more", rule));
    let last = site.post(&accept, &again.form());
    assert!(last.status == 409 && last.text().contains("SWAPPED Holds data Protected"));
    assert_eq!(machine.server()["spec"]["accepted"], false);

    assert_eq!(site.post(&accept, &last.form()).status, 303);
    assert_eq!(machine.server()["spec"]["accepted"], true);
}

#[test]
fn a_node_is_not_wiped_for_a_config_that_talos_would_refuse() {
    let site = Site::new();
    let _serve = site.serve("");
    let machine = Machine::registered(&site, 1, "Blank");
    machine.provision();
    let patches = json!({"strategicPatches": ["machine: {time: {srvers: [a]}, install: {image: installer:v1.13.9}}"]});
    site.apply(&object("ServerClass", "misspelt", patches));

    let reprovision = machine.path("/reprovision");
    let answer = site.post(&reprovision, &site.request(&reprovision, &[]).form());
    assert_eq!(answer.status, 409);
    assert!(
        answer
            .text()
            .contains("of class misspelt: machine.time.srvers")
    );
    assert_eq!(machine.server()["status"]["phase"], "Provisioning");
}

#[test]
fn a_node_is_reprovisioned_and_released_and_no_answer_counts_twice() {
    let site = Site::new();
    let _serve = site.serve("");
    let machine = Machine::registered(&site, 1, "Blank");
    let (reprovision, release) = (machine.path("/reprovision"), machine.path("/release"));
    assert!(
        site.request(&release, &[])
            .text()
            .contains("is not accepted")
    );
    machine.provision();

    let question = site.request(&reprovision, &[]);
    assert_eq!(site.post(&release, &question.form()).status, 409);
    let done = site.post(&reprovision, &question.form());
    assert_eq!(done.header("location"), machine.path("?done=reprovision"));
    machine.wait_for_phase("Wiping");

    // Nothing but the cycle tells the second order from the first.
    let question = site.request(&reprovision, &[]);
    assert_eq!(site.post(&reprovision, &question.form()).status, 303);
    assert_eq!(site.post(&reprovision, &question.form()).status, 409);
    assert_eq!(site.get("serverset nodes")["spec"]["replicas"], 1);

    let question = site.wait_for(
        &release,
        "ServerSet default/nodes will have one member fewer",
    );
    assert_eq!(site.post(&release, &question.form()).status, 303);
    assert_eq!(site.get("serverset nodes")["spec"]["replicas"], 0);
}

#[test]
fn a_control_plane_node_has_its_address_and_name_and_a_warning_before_its_wipe() {
    let site = Site::new();
    let _serve = site.serve("");
    let base = "version: v1alpha1\nmachine:\n  type: controlplane\n  ca: {crt: Y3J0, key: a2V5}\n  \
        install: {disk: /dev/sda}\ncluster:\n  controlPlane: {endpoint: https://192.0.2.99:6443}\n";
    let network = json!({"addresses": ["192.0.2.11"], "prefix": 24, "gateway": "192.0.2.1", "nameservers": ["192.0.2.1"]});
    site.apply(&json!([
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cp"}, "stringData": {"value": base}},
        object("ServerSet", "cp", json!({
            "replicas": 1, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "cp"},
            "hostname": "cp-{index}", "network": network,
        })),
    ]));
    let machine = Machine::registered(&site, 1, "Blank");
    assert_eq!(site.confirm(&machine.path("/accept")).status, 303);
    machine.wipe();
    site.wait_for("/?q=192.0.2.11", "cp-0 Acme 52:54:00:00:00:01 Provisioning");
    site.wait_for(&machine.path(""), "192.0.2.11");
    site.wait_for(&machine.path("/release"), "is a control-plane node");
}

#[test]
fn talos_is_wiped_only_by_the_action_that_says_so() {
    let site = Site::new();
    let _serve = site.serve("");
    let [held, wiped] = [1, 2].map(|number| Machine::registered(&site, number, "Talos"));
    assert_eq!(site.confirm(&held.path("/accept")).status, 303);
    held.poll();
    site.wait_for(
        "/",
        "Needs attention 1 rack-1 Held Talos is installed on /dev/sdb",
    );
    assert_eq!(site.confirm(&held.path("/adopt")).status, 303);
    held.wait_for_phase("Provisioned");

    site.wait_for(
        &wiped.path("/accept-and-wipe"),
        "SYS Holds Talos To be wiped",
    );
    assert_eq!(site.confirm(&wiped.path("/accept-and-wipe")).status, 303);
    let order = wiped.wipe();
    assert_eq!(order["unlessTalos"], false);
    assert_eq!(order["disks"].as_array().unwrap().len(), 1);
    assert_eq!(order["disks"][0]["serial"], "SYS");
}

#[test]
fn a_standby_with_the_least_rights_acts_and_asks_before_it_cuts_power() {
    let api = KubeApi::start();
    api.install_crds(repository().join("crds"));
    let role = std::fs::read_to_string(repository().join("deploy/rbac.yaml"));
    api.apply(&role.unwrap()).success();
    let kubeconfig = api.kubeconfig_for_service_account("ironwake-system", "ironwake");
    let [leader, standby] = [(); 2].map(|()| Site {
        store: vec![format!("--kubeconfig={}", kubeconfig.display())],
        ..Site::new()
    });
    let flags = "--namespace ironwake-system --leader-lease-duration 10m";
    let _leading = leader.serve(flags);
    let machine = Machine::registered(&leader, 1, "Talos");
    let _standing_by = standby.serve(flags);

    let mut is_on = false;
    let bmc = Service::start(move |request| {
        is_on = (is_on || request.line == "POST /poweron") && request.line != "POST /poweroff";
        match request.line.as_str() {
            "GET /status" => ok(&json!({"PoweredOn": is_on})),
            _ => status(200),
        }
    });
    standby.wait_for("/", "rack-1");
    assert_eq!(standby.confirm(&machine.path("/adopt")).status, 303);
    assert_eq!(standby.post(&machine.path("/power-on"), "").status, 409);
    let patch = json!({"spec": {"managementApi": {"endpoint": bmc.address}}}).to_string();
    api.kubectl([
        "patch",
        "server",
        &machine.fake.uuid,
        "--type=merge",
        "-p",
        &patch,
    ])
    .success();

    assert_eq!(standby.post(&machine.path("/power-on"), "").status, 303);
    for deed in ["/power-off", "/restart", "/netboot"] {
        assert_eq!(standby.post(&machine.path(deed), "").status, 409);
    }
    assert_eq!(bmc.writes(), ["POST /poweron"]);
    assert_eq!(standby.confirm(&machine.path("/power-off")).status, 303);
    assert_eq!(bmc.writes(), ["POST /poweron", "POST /poweroff"]);

    assert_eq!(standby.post(&machine.path("/cordon"), "").status, 303);
    assert_eq!(standby.confirm(&machine.path("/wipe")).status, 303);
    standby.wait_for(&machine.path(""), "rack-1 Wiping Cordoned");
    standby.wait_for(&machine.path(""), "machine.nodeLabels");
    wait_until("there is an event", PATIENCE, || {
        let events = api.kubectl(["get", "events", "-A"]).success();
        events.contains("power-off was asked for on the dashboard")
    });

    // Behind one name, a link and a cookie reach any replica.
    assert_eq!(leader.own_token(), standby.own_token());
    let link = leader.link().replace(&leader.origin(), "");
    let host = ["-H", "Host: localhost"];
    let cookie = standby.ask(&link, &host).cookie();
    assert_eq!(leader.ask(&link, &host).status, 401);
    let signed_in = [&host[..], &["-b", &cookie]].concat();
    let statuses = || [&leader, &standby].map(|site| site.ask("/", &signed_in).status);
    assert_eq!(statuses(), [200; 2]);
    let form = ["-H", "Origin: http://localhost", "-d", ""];
    assert_eq!(
        leader
            .ask("/sign-out", &[&signed_in[..], &form].concat())
            .status,
        303
    );
    assert_eq!(statuses(), [401; 2]);
}
