//! Runs a real etcd for each control-plane node, as Talos would, and answers the calls about it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_lab::{Process, run, tool};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tonic::Status;

use crate::message::{Message, message};
use crate::methods::{Replies, one, pieces};
use crate::node::Node;
use crate::{Cluster, TICK, kubernetes};

/// The API server's way to whichever member runs.
pub const RELAY: &str = "127.0.0.1:2379";
const HEALTH: Duration = Duration::from_secs(2);

fn data(node: &Node) -> PathBuf {
    node.folder.join("etcd")
}

fn has_data(node: &Node) -> bool {
    data(node).exists()
}

fn peer_url(node: &Node) -> String {
    format!("http://{}:2380", node.machine.address)
}

fn id(value: &Value) -> u64 {
    value
        .as_str()
        .and_then(|it| it.parse().ok())
        .unwrap_or_default()
}

async fn post(node: &Node, cluster: &Cluster, path: &str, body: Value) -> Result<String, Status> {
    let request = cluster
        .http
        .post(format!("http://{}:2379/v3/{path}", node.machine.address))
        .json(&body);
    let exchange = async { request.send().await?.error_for_status()?.text().await };
    exchange
        .await
        .map_err(|error| Status::unknown(format!("etcd: {error}")))
}

async fn ask(node: &Node, cluster: &Cluster, path: &str, body: Value) -> Result<Value, Status> {
    Ok(
        serde_json::from_str(&post(node, cluster, path, body).await?)
            .expect("etcd answers in JSON"),
    )
}

async fn members(node: &Node, cluster: &Cluster) -> Result<Vec<Value>, Status> {
    let list = ask(node, cluster, "cluster/member/list", json!({})).await?;
    Ok(list["members"].as_array().cloned().unwrap_or_default())
}

/// The state of Talos's service, and whether a read that needs the quorum succeeds.
pub async fn service(node: &Node, cluster: &Cluster) -> (&'static str, bool) {
    let (runs, has_left) = {
        let state = node.state.lock();
        (state.etcd.is_some(), state.has_left_etcd)
    };
    let read = timeout(
        HEALTH,
        post(node, cluster, "kv/range", json!({"key": "aGVhbHRo"})),
    );
    match runs {
        true => ("Running", matches!(read.await, Ok(Ok(_)))),
        false => (if has_left { "Finished" } else { "Preparing" }, false),
    }
}

fn start(node: &Node, initial: &str, is_new: bool) {
    let (mut state, client) = (
        node.state.lock(),
        format!("http://{}:2379", node.machine.address),
    );
    let mut etcd = Command::new(tool("etcd"));
    etcd.args(["--name", &state.hostname, "--unsafe-no-fsync", "--data-dir"])
        .arg(data(node));
    etcd.args([
        "--listen-client-urls",
        &client,
        "--advertise-client-urls",
        &client,
    ]);
    etcd.args([
        "--listen-peer-urls",
        &peer_url(node),
        "--initial-advertise-peer-urls",
        &peer_url(node),
    ]);
    etcd.args([
        "--initial-cluster",
        initial,
        "--initial-cluster-state",
        if is_new { "new" } else { "existing" },
    ]);
    if state.is_up() && state.etcd.is_none() {
        fs::create_dir_all(data(node).join("member")).expect("cannot make a folder");
        state.etcd = Some(Process::spawn("etcd", &etcd, node.folder.join("etcd.log")));
    }
}

fn alone(node: &Node) -> String {
    format!("{}={}", node.state.lock().hostname, peer_url(node))
}

async fn healthy(cluster: &Cluster) -> Option<Arc<Node>> {
    for node in cluster.all() {
        if service(&node, cluster).await.1 {
            return Some(node);
        }
    }
    None
}

async fn is_gone(id: &Value, cluster: &Cluster) -> bool {
    let Some(peer) = healthy(cluster).await else {
        return false;
    };
    (members(&peer, cluster).await).is_ok_and(|all| all.iter().all(|it| it["ID"] != *id))
}

/// A node with data starts etcd from that. One without joins as a learner, and is then promoted.
pub async fn keep_members(cluster: Arc<Cluster>) {
    loop {
        sleep(TICK).await;
        for node in cluster.all() {
            let is_due = {
                let state = node.state.lock();
                state.is_up()
                    && state.is_control_plane()
                    && state.etcd.is_none()
                    && !state.has_left_etcd
            };
            if is_due && has_data(&node) {
                start(&node, &alone(&node), false);
            } else if let Some(peer) = if is_due {
                healthy(&cluster).await
            } else {
                None
            } {
                drop(join(&node, &peer, &cluster).await);
            }
        }
    }
}

async fn join(node: &Node, peer: &Node, cluster: &Cluster) -> Result<(), Status> {
    let added = ask(
        peer,
        cluster,
        "cluster/member/add",
        json!({"peerURLs": [peer_url(node)], "isLearner": true}),
    )
    .await?;
    let entry = |member: &Value| match member["name"].as_str() {
        Some(name) => format!(
            "{name}={}",
            member["peerURLs"][0].as_str().unwrap_or_default()
        ),
        None => alone(node),
    };
    start(
        node,
        &Vec::from_iter(added["members"].as_array().into_iter().flatten().map(entry)).join(","),
        false,
    );
    let promotion = json!({"ID": added["member"]["ID"]});
    while post(peer, cluster, "cluster/member/promote", promotion.clone())
        .await
        .is_err()
        && node.state.lock().is_up()
    {
        sleep(TICK).await;
    }
    Ok(())
}

pub async fn relay(cluster: Arc<Cluster>) {
    let listener = TcpListener::bind(RELAY).await.expect("the port is free");
    while let Ok((mut client, _)) = listener.accept().await {
        let cluster = cluster.clone();
        tokio::spawn(async move {
            let mut server = TcpStream::connect((healthy(&cluster).await?.machine.address, 2379))
                .await
                .ok()?;
            client
                .set_nodelay(true)
                .and_then(|()| server.set_nodelay(true))
                .ok()?;
            tokio::io::copy_bidirectional(&mut client, &mut server)
                .await
                .ok()
        });
    }
}

pub async fn answer(node: &Node, cluster: &Cluster, method: &str, requests: &[Message]) -> Replies {
    let (request, upload) = (
        requests.first().cloned().unwrap_or_default(),
        node.folder.join("snapshot"),
    );
    if !node.state.lock().is_control_plane() {
        return Err(Status::unimplemented(
            "it is only available on control plane nodes",
        ));
    }
    let status = async || ask(node, cluster, "maintenance/status", json!({})).await;
    match method {
        "Bootstrap" if has_data(node) => {
            return Err(Status::already_exists("etcd data directory is not empty"));
        }
        "Bootstrap" => {
            if request.number(1) == 1 {
                let mut restore = Command::new(tool("etcdutl"));
                restore
                    .args(["snapshot", "restore"])
                    .arg(upload)
                    .arg("--data-dir")
                    .arg(data(node));
                restore.args([
                    "--initial-cluster",
                    &alone(node),
                    "--initial-advertise-peer-urls",
                    &peer_url(node),
                ]);
                run(restore
                    .arg("--name")
                    .arg(node.state.lock().hostname.clone()))
                .into_result()
                .map_err(Status::unknown)?;
            }
            start(node, &alone(node), true);
            kubernetes::start_apiserver(node, cluster);
        }
        "EtcdRecover" => {
            let bytes = Vec::from_iter(requests.iter().flat_map(|piece| piece.part(2).0));
            fs::write(upload, bytes).expect("cannot write a file");
        }
        "EtcdSnapshot" => {
            let text = post(node, cluster, "maintenance/snapshot", json!({})).await?;
            let blob = |line: &str| {
                BASE64
                    .decode(serde_json::from_str::<Value>(line).ok()?["result"]["blob"].as_str()?)
                    .ok()
            };
            return pieces(&Vec::from_iter(text.lines().filter_map(blob).flatten()));
        }
        "EtcdStatus" => {
            let status = status().await?;
            let own = message().with_number(10, id(&status["header"]["member_id"]));
            return one(message().with(2, own.with_number(4, id(&status["leader"]))));
        }
        "EtcdMemberList" => {
            let entry = |member: &Value| {
                (message().with_number(2, id(&member["ID"])))
                    .with(3, member["name"].as_str().unwrap_or_default())
                    .with(4, member["peerURLs"][0].as_str().unwrap_or_default())
                    .with_number(6, (member["isLearner"] == true).into())
            };
            return one(members(node, cluster)
                .await?
                .iter()
                .fold(message(), |all, it| all.with(3, entry(it))));
        }
        "EtcdForfeitLeadership" => {
            let status = status().await?;
            let own = &status["header"]["member_id"];
            let others = members(node, cluster).await?;
            if let Some(next) = others
                .iter()
                .find(|it| it["ID"] != *own && status["leader"] == *own)
            {
                post(
                    node,
                    cluster,
                    "maintenance/transfer-leadership",
                    json!({"targetID": next["ID"]}),
                )
                .await?;
            }
        }
        "EtcdLeaveCluster" => {
            let own = status().await?["header"]["member_id"].take();
            let removed = post(node, cluster, "cluster/member/remove", json!({"ID": own})).await;
            // An etcd that removes itself may stop before it answers.
            if removed.is_err() && !is_gone(&own, cluster).await {
                removed?;
            }
            let mut state = node.state.lock();
            (state.etcd, state.has_left_etcd) = (None, true);
            fs::remove_dir_all(data(node)).expect("cannot remove a folder");
        }
        "EtcdRemoveMemberByID" => {
            post(
                node,
                cluster,
                "cluster/member/remove",
                json!({"ID": request.number(1).to_string()}),
            )
            .await?;
        }
        _ => return Err(Status::unimplemented(method)),
    }
    one(message())
}
