//! MetalMachines in Chromium and in kubectl, with two replicas.

use ironwake_lab::cluster_api::minimal_crd;
use ironwake_lab::{KubeApi, wait_until};
use serde_json::{Value, json};

use crate::PATIENCE;
use crate::browser::assert_readable;
use crate::machine::Machine;
use crate::site::{AS_REPLICA, SECRET, Site};
use crate::webdriver::Browser;

const CORE: &str = "cluster.x-k8s.io/v1beta2";

fn metadata(name: &str) -> Value {
    json!({"name": name, "labels": {"cluster.x-k8s.io/cluster-name": "main"}})
}

fn make_cluster(api: &KubeApi, site: &Site) {
    let crds = [("Cluster", "clusters"), ("Machine", "machines")];
    for (kind, plural) in crds {
        let crd = minimal_crd(kind, plural).to_string();
        api.install_crds(site.folder.write("crd.json", crd));
    }
    let cluster = json!({"apiVersion": CORE, "kind": "Cluster", "metadata": metadata("main")});
    api.apply(&cluster.to_string()).success();
    let status = json!({"status": {"initialization": {"infrastructureProvisioned": true}}});
    let patch = format!("patch cluster main --subresource=status --type=merge --patch={status}");
    api.kubectl(patch.split(' ')).success();
}

fn make_machine(api: &KubeApi, name: &str) {
    let spec = json!({"clusterName": "main", "bootstrap": {"dataSecretName": "base"}});
    let machine =
        json!({"apiVersion": CORE, "kind": "Machine", "metadata": metadata(name), "spec": spec});
    let mut metadata = metadata(name);
    metadata["ownerReferences"] =
        json!([{"apiVersion": CORE, "kind": "Machine", "name": name, "uid": name}]);
    let claim = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha3", "kind": "MetalMachine",
        "metadata": metadata, "spec": {"serverClassRef": {"name": "any"}, "hostname": "node-{index}",
        "strategicPatches": ["machine: {install: {disk: /dev/sdb}}"]}});
    for object in [machine, claim] {
        api.apply(&object.to_string()).success();
    }
}

#[test]
fn a_standby_shows_which_machine_has_the_server_and_why_the_other_waits() {
    let (api, [leader, standby]) = Site::replicas();
    make_cluster(&api, &leader);
    let _leading = leader.serve(AS_REPLICA);
    let machine = Machine::registered(&leader, 11, "Other");
    for number in [12, 13] {
        Machine::registered(&leader, number, "Other");
    }
    let _standing_by = standby.serve(AS_REPLICA);
    leader.run("accept rack-11 --yes").success();
    machine.wipe();
    make_machine(&api, "first");
    machine.install();
    make_machine(&api, "second");

    let browser = Browser::start();
    let shows = |pattern: &str| {
        browser.wait(&format!("/{pattern}/.test($('main').innerText)"));
        assert_readable(&browser, pattern);
    };
    browser.open(&standby.link());
    browser.open(&format!("{}/claims", standby.origin()));
    shows("second[^]*3 servers match: 2 are not accepted, one is in use[^]*Passed over[^]*first");
    browser.value("$('#MetalMachine_default_first .members a').click()");
    shows("MetalMachine[^]*first[^]*keeps-data");
    assert_eq!(browser.console(), [""; 0]);
    browser.open(&format!("{}{}", standby.origin(), machine.path("/release")));
    shows("Refused[^]*kubectl delete machines.cluster.x-k8s.io first -n default");

    let story = [
        "Claim: default/first",
        "Classes: bios,any,keeps-data",
        "Hostname: node-0",
        "Install Disk: /dev/sdb",
        "Install Disk Reason: MetalMachine default/first names it",
        "Mac: 52:54:00:00:00:0b",
        "Message: Talos has its config, and is installing",
    ];
    wait_until("the binding tells its node's story", PATIENCE, || {
        let described = api.kubectl(["describe", "serverbinding"]).success();
        assert!(!described.contains(SECRET));
        let described = Vec::from_iter(described.split_whitespace()).join(" ");
        story.iter().all(|line| described.contains(line))
    });
}
