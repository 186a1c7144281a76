//! Ironwake under Cluster API's real controllers, the Talos providers and clusterctl.
//!
//! `make cluster-api` runs these. The machines are played, and their Talos is the stand-in.

mod life;
mod moving;
mod programs;
mod rack;

use ironwake_lab::{repository, wait_until};
use ironwake_nodes::VIP;
use serde_json::Value;

use crate::management::{Management, bound_server};
use crate::{PATIENCE, name_of, text};

const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";

/// Applies the shipped template as the cluster `main`.
fn create_cluster(management: &Management, control_planes: u8) {
    let template = repository().join("deploy/clusterctl/cluster-template.yaml");
    let line = format!(
        "generate cluster main --from {} --target-namespace default --kubernetes-version v1.34.3 \
         --control-plane-machine-count {control_planes} --worker-machine-count 1",
        template.display()
    );
    let mut clusterctl = programs::clusterctl(management, &line);
    clusterctl.envs([
        ("CONTROL_PLANE_ENDPOINT", VIP),
        ("CONTROL_PLANE_SERVERCLASS", "control-plane"),
        ("WORKER_SERVERCLASS", "workers"),
        ("TALOS_VERSION", "v1.13"),
    ]);
    let manifests = ironwake_lab::run(&mut clusterctl).success();
    wait_until("the webhooks answer", PATIENCE, || {
        management.api.apply(&manifests).into_result()
    });
}

/// Waits until these are all the Machines, each Running and none of `gone`. Gives them, control planes first.
#[track_caller]
fn wait_for_machines(
    management: &Management,
    sizes: [usize; 2],
    gone: &[Value],
) -> [Vec<Value>; 2] {
    wait_until(
        &format!("{sizes:?} Machines are Running"),
        2 * PATIENCE,
        || {
            let found =
                ["", "!"].map(|not| management.list(&format!("machines -l{not}{CONTROL_PLANE}")));
            let is_done = |machine: &Value| {
                machine["status"]["phase"] == "Running"
                    && machine["status"]["nodeRef"].is_object()
                    && gone.iter().all(|it| name_of(it) != name_of(machine))
            };
            (found.each_ref().map(Vec::len) == sizes && found.iter().flatten().all(is_done))
                .then_some(found)
                .ok_or_else(|| {
                    management
                        .kubectl("get clusters,taloscontrolplanes,machines,metalmachines,servers")
                })
        },
    )
}

#[track_caller]
fn wait_for_release(management: &Management, machine: &Value) {
    let server = format!("server/{}", bound_server(machine));
    management.wait_for(&server, |it| it["status"]["phase"] == "Available");
}

fn phases(management: &Management) -> Vec<String> {
    let phase = |server: &Value| text(&server["status"]["phase"]).to_owned();
    let mut phases = Vec::from_iter(management.list("servers").iter().map(phase));
    phases.sort();
    phases
}
