//! `serve` and the API server die in the middle of a storm.

use ironwake_lab::enter_namespace;
use serde_json::json;

use super::*;

const KILLS: u32 = 10;

#[test]
fn sigkill_again_and_again_loses_nothing_in_the_embedded_store() {
    if enter_namespace() {
        kill_again_and_again(site(Store::Embedded));
    }
}

#[test]
fn sigkill_again_and_again_loses_nothing_in_kubernetes() {
    if enter_namespace() {
        let mut site = site(Store::Kubernetes);
        // Each successor would wait for the Lease of the process before it.
        site.flags.push("--enable-leader-election=false".into());
        kill_again_and_again(site);
    }
}

fn kill_again_and_again(mut site: Site) {
    let (mut rack, mut random) = (rack(), fastrand::Rng::with_seed(seed()));
    let mut interrupted = 0;
    site.start_and_settle();
    for kill in 0..KILLS {
        rack.power_on(MACHINES / KILLS, Duration::ZERO);
        let secret = json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": format!("before-kill-{kill}")}, "stringData": {"a": "b"}});
        rack.wait_for_steps(random.u64(1..12));
        site.apply(&secret).success();
        site.kill();
        interrupted += u32::from(rack.under_way() > 0);
        site.start();
    }
    assert!(interrupted > KILLS / 2 && rack.retries() > 0);
    finish(rack, &mut site);
    for kill in 0..KILLS {
        site.run(&format!("get secret before-kill-{kill}"))
            .success();
    }
}

#[test]
fn the_api_server_restarts_and_its_watches_expire() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Kubernetes), rack());
    site.log_level = "debug";
    site.start_and_settle();
    rack.power_on(MACHINES / 2, SURGE);
    rack.wait_for_steps(fastrand::Rng::with_seed(seed()).u64(10..40));
    site.api.as_mut().unwrap().stop();
    rack.power_on(MACHINES / 4, SURGE);
    site.wait_for_log("cannot watch the store");
    site.wait_for_log("cannot answer a machine");
    site.api.as_mut().unwrap().restart();
    site.wait_for_log("the store can be watched again");

    // A changed CRD gets a new watch cache, which knows no resource version from before it.
    for kind in ["servers", "serverclasses", "environments"] {
        let crd = format!("{kind}.metal.sidero.dev");
        let patch = r#"{"spec": {"names": {"categories": ["changed"]}}}"#;
        let api = site.api.as_ref().unwrap();
        api.kubectl(["patch", "crd", &crd, "--type=merge", "-p", patch])
            .success();
    }
    rack.power_on(MACHINES / 8, SURGE);
    site.wait_for_log("has expired; listing again");
    rack.power_on(MACHINES / 8, SURGE);
    finish(rack, &mut site);
}
