//! What each method of the API does.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use flate2::write::GzEncoder;
use serde_json::json;
use tonic::Status;

use crate::message::{Message, message};
use crate::node::{self, Node, STATIC_PODS, State};
use crate::{Cluster, etcd, kubernetes};

pub type Replies = Result<Vec<Message>, Status>;

/// The version of an image that no registry has.
const MISSING: &str = ".99";
const CHANGES: [&str; 9] = [
    "ApplyConfiguration",
    "Reboot",
    "Reset",
    "Upgrade",
    "Bootstrap",
    "EtcdLeaveCluster",
    "EtcdRemoveMemberByID",
    "EtcdRecover",
    "LifecycleService/Upgrade",
];

/// The reply to a unary call.
pub fn one(item: Message) -> Replies {
    Ok(vec![message().with(1, item)])
}

pub fn pieces(bytes: &[u8]) -> Replies {
    Ok(bytes
        .chunks(1 << 20)
        .map(|piece| message().with(2, piece))
        .collect())
}

pub async fn answer(
    node: &Arc<Node>,
    cluster: &Arc<Cluster>,
    path: &str,
    requests: &[Message],
) -> Replies {
    let method = path
        .trim_start_matches("/machine.")
        .trim_start_matches("MachineService/");
    let request = requests.first().cloned().unwrap_or_default();
    let replies = match method {
        "/cosi.resource.State/List" => resources(node, cluster, &request.text(2)).await,
        "ServiceList" => {
            let etcd = etcd::service(node, cluster).await;
            one(message()
                .with(2, service("apid", "Running", true))
                .with(2, service("etcd", etcd.0, etcd.1)))
        }
        _ if method.starts_with("Etcd") || method == "Bootstrap" => {
            etcd::answer(node, cluster, method, requests).await
        }
        _ => machine(node, cluster, method, &request),
    }?;
    if CHANGES.contains(&method) {
        let staged = if method == CHANGES[0] && request.number(4) == 3 {
            " staged"
        } else {
            ""
        };
        cluster
            .changes
            .lock()
            .push(format!("{} {method}{staged}", node.machine.address));
    }
    Ok(replies)
}

fn service(id: &str, state: &str, is_healthy: bool) -> Message {
    message()
        .with(1, id)
        .with(2, state)
        .with(3, message().with(1, message().with(2, state)))
        .with(4, message().with_number(2, is_healthy.into()))
}

fn pull(image: &str) -> Result<(), Status> {
    (!image.ends_with(MISSING))
        .then_some(())
        .ok_or(Status::not_found(format!("{image}: not found")))
}

fn machine(node: &Arc<Node>, cluster: &Arc<Cluster>, method: &str, request: &Message) -> Replies {
    let mut state = node.state.lock();
    let has_lifecycle =
        node::tag(&state.running) >= "v1.13" && !node::tag(&state.running).starts_with("v1.9");
    match method {
        "Version" => return one(message().with(2, message().with(1, node::tag(&state.running)))),
        // The stream begins with an empty event.
        "Events" => return Ok(vec![message()]),
        "Read" if request.text(1).ends_with("boot_id") => {
            return pieces(format!("{}\n", state.boot_id).as_bytes());
        }
        "List" => {
            let root = request.text(1);
            let folder = root
                .strip_prefix("/var/lib")
                .and_then(|rest| fs::read_dir(format!("{}{rest}", node.folder.display())).ok());
            let entries = folder
                .ok_or(Status::not_found("no such file or directory"))?
                .flatten();
            return Ok(entries
                .map(|it| message().with(9, it.file_name().as_encoded_bytes()))
                .collect());
        }
        "Kubeconfig" if state.is_control_plane() => {
            return pieces(&packed(&kubernetes::kubeconfig(&state)));
        }
        "ApplyConfiguration" => return apply(node, cluster, &mut state, request),
        "Reboot" => node.reboot(cluster, |_| true),
        "Reset" if request.number(2) == 0 => node.reboot(cluster, |_| false),
        "Reset" if request.part(3).text(1) == "EPHEMERAL" => node.reboot(cluster, |node| {
            node.wipe_var();
            true
        }),
        "Reset" => node.reboot(cluster, |node| {
            node.wipe_var();
            false
        }),
        "ImagePull" => pull(&request.text(2))?,
        "Upgrade" => {
            pull(&request.text(1))?;
            state.installed = request.text(1);
            node.reboot(cluster, |_| true);
        }
        "ImageService/Pull" if has_lifecycle => {
            return pull(&request.text(3)).map(|()| vec![message().with(1, request.text(3))]);
        }
        "LifecycleService/Upgrade" if has_lifecycle => {
            state.installed = request.part(2).text(1);
            let progress = [message().with(1, "installing"), message().with_number(2, 0)];
            return Ok(progress.map(|it| message().with(1, it)).into());
        }
        _ => return Err(Status::unimplemented(method)),
    }
    one(message())
}

fn apply(
    node: &Arc<Node>,
    cluster: &Arc<Cluster>,
    state: &mut State,
    request: &Message,
) -> Replies {
    let text = request.text(1);
    let (config, _) =
        node::parse(&text).ok_or(Status::invalid_argument("the config cannot be read"))?;
    let differs = |field: &&str| config["machine"][field] != state.config["machine"][field];
    let needs_reboot = ["type", "token", "files", "env", "udev", "disks"]
        .iter()
        .any(differs);
    let mode = match (request.number(4), needs_reboot) {
        (2, true) => {
            return Err(Status::invalid_argument(format!(
                "this config change can't be applied in immediate mode\ndiff:\n{text}"
            )));
        }
        (1, true) => 0,
        (1, false) => 2,
        (mode, _) => mode,
    };
    match mode {
        2 => state.set_config(text),
        _ => state.staged = Some(text),
    }
    if mode == 0 {
        node.reboot(cluster, |_| true);
    }
    one(message().with_number(3, mode))
}

/// Talos leaves out the end of the archive.
fn packed(kubeconfig: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path("kubeconfig").expect("the name is short");
    header.set_size(kubeconfig.len() as u64);
    header.set_cksum();
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let written = packer.write_all(&[header.as_bytes(), kubeconfig.as_bytes()].concat());
    written
        .and_then(|()| packer.finish())
        .expect("memory can be written")
}

async fn resources(node: &Node, cluster: &Cluster, r#type: &str) -> Replies {
    let r#type = r#type.split('.').next().unwrap_or_default();
    let is_etcd_down = r#type == "MachineStatuses" && node.state.lock().is_control_plane();
    let is_etcd_down = is_etcd_down && !etcd::service(node, cluster).await.1;
    let state = node.state.lock();
    let (mut id, mut version, mut yaml) = ("", 1, String::new());
    let spec = match r#type {
        "SystemInformations" => message().with(5, &node.machine.uuid),
        "LinkStatuses" => message().with(5, node.machine.mac),
        "Nodenames" => message().with(1, &state.hostname),
        "MachineConfigs" => {
            id = "v1alpha1";
            message().with(1, &state.text)
        }
        "ExtensionStatuses" => match state
            .running
            .rsplit(['/', ':'])
            .nth(1)
            .filter(|it| it.len() == 64)
        {
            Some(schematic) => message().with(2, message().with(1, "schematic").with(2, schematic)),
            None => return Ok(Vec::new()),
        },
        "MachineStatuses" => {
            let unmet = [
                (is_etcd_down, "services", "etcd not running"),
                (!state.has_kubelet(), "services", "kubelet not healthy"),
                (
                    !state.is_registered,
                    "nodeReady",
                    "node status is not available yet",
                ),
            ];
            let unmet = unmet
                .into_iter()
                .filter(|it| it.0)
                .map(|(_, name, why)| message().with(1, name).with(2, why));
            let status = unmet.fold(message(), |all, it| all.with(2, it));
            message()
                .with_number(
                    1,
                    if state.is_control_plane() && state.etcd.is_none() {
                        1
                    } else {
                        4
                    },
                )
                .with(2, status)
        }
        "Manifests" => {
            let (labels, image) = (
                json!({"k8s-app": "kube-proxy"}),
                state.field("/cluster/proxy/image"),
            );
            let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "kube-proxy", "image": image}]}});
            yaml = ironwake_yaml::to_string(&json!([
                {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "system:proxy-lab"}},
                {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "kube-proxy", "namespace": "kube-system"},
                 "spec": {"selector": {"matchLabels": labels}, "template": pod}},
            ]));
            message()
        }
        _ => {
            let is_meant = |(section, _): &(&str, &str)| {
                r#type.eq_ignore_ascii_case(&format!("{section}Configs"))
            };
            version = state.pod_versions[STATIC_PODS
                .iter()
                .position(is_meant)
                .ok_or(Status::not_found(r#type))?];
            message()
        }
    };
    let metadata = message().with(3, id).with(4, version.to_string());
    one(message()
        .with(1, metadata)
        .with(2, message().with(1, spec).with(2, yaml)))
}
