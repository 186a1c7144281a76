//! Two replicas on the Kubernetes store, whose leader freezes in the middle of its work and wakes later.

use ironwake_lab::Process;
use rustix::process::Signal;

use super::*;

const LEADING: &str = "leading, as";
const DEPOSED: &str = "no longer the leader";

/// `leader` is frozen until `standby` leads, and then wakes with what it had meant to do.
fn swap(leader: &mut Process, standby: &Process) {
    let terms = standby.log().matches(LEADING).count();
    leader.signal(Signal::STOP);
    wait_until("the standby leads", PATIENCE, || {
        standby.log().matches(LEADING).count() > terms
    });
    leader.signal(Signal::CONT);
    wait_until("the old leader knows", PATIENCE, || {
        leader.log().contains(DEPOSED)
    });
}

#[test]
fn a_change_of_leader_repeats_no_bootstrap_and_no_reboot() {
    if !enter_namespace() {
        return;
    }
    let mut site = Site::on_kubernetes();
    let mut first = site.serve.take().unwrap();
    let mut machines = [101, 102, 103].map(|number| site.accept(number));
    let mut second = site.start_serve("second.log", &["--data-dir=second", "--http-port=8082"]);
    site.use_static_addresses();
    site.spec["controlPlane"]["replicas"] = json!(3);
    site.spec["workers"] = json!([]);
    site.apply();

    let [founder, others @ ..] = &mut machines;
    site.install(founder);
    swap(&mut first, &second);
    for machine in others {
        site.install(machine);
    }
    site.wait().success();
    let changes = site.changes();
    assert!(
        changes.len() == 1 && changes[0].ends_with(" Bootstrap"),
        "{changes:?}"
    );

    site.spec["strategicPatches"] = json!(["machine: {env: {GRPC_GO_LOG_SEVERITY_LEVEL: info}}"]);
    site.apply();
    let mut changes = Vec::new();
    wait_until("the first node has its change", PATIENCE, || {
        changes.extend(site.changes());
        !changes.is_empty()
    });
    swap(&mut second, &first);
    site.wait().success();
    changes.extend(site.changes());
    changes.retain(|call| call.ends_with(" Reboot"));
    changes.sort();
    assert_eq!(changes, each(&[11, 12, 13], &["Reboot"]));
}
