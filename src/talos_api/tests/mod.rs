//! The whole client against the stand-in. Node 1 is the one that is to leave.

mod authorities;
mod stand_in;

use std::process::Command;
use std::sync::LazyLock;

use ironwake_lab::{Scratch, run, tool};
use tokio::net::TcpListener;

use super::*;
use stand_in::{Cluster, address, mac, uuid};

/// What `talosctl gen config` writes.
struct Generated {
    control_plane: Config,
    worker: Config,
    talosconfig: String,
}

static GENERATED: LazyLock<Generated> = LazyLock::new(|| {
    let folder = Scratch::new("talos-api");
    let mut command = Command::new(tool("talosctl"));
    command.args(["gen", "config", "demo", "https://127.0.0.11:6443"]);
    // An older contract spares the search for an RSA key, and has the same Talos CA.
    command.args(["--talos-version=v1.6", "--output"]);
    run(command.arg(folder.path())).success();
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    Generated {
        control_plane: Config::parse(&read("controlplane.yaml")).unwrap(),
        worker: Config::parse(&read("worker.yaml")).unwrap(),
        talosconfig: read("talosconfig"),
    }
});

async fn cluster(size: u8) -> Cluster {
    Cluster::start(&GENERATED.control_plane, size).await
}

fn departure(peers: &[u8]) -> Departure {
    Departure {
        address: address(1),
        uuid: Some(uuid(1).swapped()),
        macs: vec![mac(1)],
        peers: peers.iter().copied().map(address).collect(),
    }
}

async fn leave_with(base: &Config, cluster: &Cluster, peers: &[u8]) -> Result<(), LeaveError> {
    let api = TalosApi {
        port: cluster.port,
        // A busy machine must not fail a test.
        patience: Duration::from_secs(120),
    };
    api.leave(base, &departure(peers)).await
}

async fn leave(cluster: &Cluster, peers: &[u8]) -> Result<(), LeaveError> {
    leave_with(&GENERATED.control_plane, cluster, peers).await
}

fn changes(cluster: &Cluster) -> Vec<String> {
    let change = |(node, method): &(u8, String)| format!("{node} {method}");
    cluster.state().changes.iter().map(change).collect()
}

#[track_caller]
fn assert_unknown(outcome: Result<(), LeaveError>, part: &str) {
    let fits = matches!(&outcome, Err(LeaveError::Unknown(why)) if why.contains(part));
    assert!(fits, "{outcome:?} is not Unknown with {part:?}");
}

#[tokio::test]
async fn a_follower_leaves_once_however_often_it_is_asked() {
    let cluster = cluster(3).await;
    for _ in 0..2 {
        assert_eq!(leave(&cluster, &[2, 3]).await, Ok(()));
        assert_eq!(cluster.member_ids(), [2, 3]);
        assert_eq!(changes(&cluster), ["1 EtcdLeaveCluster"]);
    }
    assert_eq!(cluster.state().administered, [1]);
}

#[tokio::test]
async fn a_leader_forfeits_first_and_leaves_even_if_that_fails() {
    for refused in ["", "EtcdForfeitLeadership"] {
        let cluster = cluster(3).await;
        cluster.state().leader = 1;
        cluster.state().refused = refused;
        assert_eq!(leave(&cluster, &[2, 3]).await, Ok(()));
        let expected = ["1 EtcdForfeitLeadership", "1 EtcdLeaveCluster"];
        assert_eq!(changes(&cluster), expected);
    }
}

#[tokio::test]
async fn a_dead_peer_hinders_neither_leaving_nor_a_repeat_while_a_quorum_stays() {
    let cluster = cluster(4).await;
    cluster.state().down.push(2);
    for _ in 0..2 {
        assert_eq!(leave(&cluster, &[2, 3, 4]).await, Ok(()));
        assert_eq!(cluster.member_ids(), [2, 3, 4]);
    }
}

#[tokio::test]
async fn nothing_changes_if_the_quorum_or_the_last_member_would_go() {
    let cluster = cluster(3).await;
    cluster.state().stopped.push(2);
    let why = "etcd would be left with 1 of 2 voting members healthy, and no quorum; \
               etcd does not run at 127.0.0.12";
    let refusal = |why: &str| Err(LeaveError::Unsafe(why.to_owned()));
    assert_eq!(leave(&cluster, &[2, 3]).await, refusal(why));
    cluster.state().stopped.push(3);
    cluster.state().members.truncate(1);
    let why = "it is etcd's last voting member";
    assert_eq!(leave(&cluster, &[2, 3]).await, refusal(why));
    assert!(changes(&cluster).is_empty());
}

#[tokio::test]
async fn another_machine_at_the_address_is_left_alone() {
    let cluster = cluster(4).await;
    cluster.state().alias = Some((1, 4));
    let why = format!("may be another machine: its UUID is {}", uuid(4));
    assert_unknown(leave(&cluster, &[2, 3]).await, &why);
    cluster.state().has_no_smbios = true;
    assert_unknown(leave(&cluster, &[2, 3]).await, "it has other MACs");
    assert!(changes(&cluster).is_empty());
    cluster.state().alias = None;
    assert_eq!(leave(&cluster, &[2, 3]).await, Ok(()));
}

#[tokio::test]
async fn a_member_of_another_name_and_url_leaves_but_not_while_it_is_stopped() {
    let cluster = cluster(3).await;
    cluster.state().members[0].hostname = "former".to_owned();
    cluster.state().members[0].peer_urls = vec!["https://127.0.2.1:2380".to_owned()];
    cluster.state().stopped.push(1);
    let why = "it may be member 0000000000000001 (former)";
    assert_unknown(leave(&cluster, &[2, 3]).await, why);
    assert!(changes(&cluster).is_empty());
    cluster.state().stopped.clear();
    assert_eq!(leave(&cluster, &[2, 3]).await, Ok(()));
    assert_eq!(cluster.member_ids(), [2, 3]);
}

#[tokio::test]
async fn a_member_that_lost_its_data_is_known_by_the_address_that_it_advertises() {
    let cluster = cluster(3).await;
    cluster.state().members[0].hostname = "former".to_owned();
    cluster.state().members[0].peer_urls = vec!["https://127.0.1.1:2380".to_owned()];
    cluster.state().stopped.push(1);
    cluster.state().without_data.push(1);
    assert_unknown(leave(&cluster, &[2, 3]).await, "it may be member");
    cluster.state().refused = "List";
    assert_unknown(leave(&cluster, &[2, 3]).await, "List fails at 127.0.0.11");
}

#[tokio::test]
async fn a_node_that_was_removed_through_a_peer_has_left() {
    let cluster = cluster(3).await;
    cluster.state().members.remove(0);
    cluster.state().stopped.push(1);
    assert_eq!(leave(&cluster, &[2, 3]).await, Ok(()));
    assert!(changes(&cluster).is_empty());
}

#[tokio::test]
async fn a_node_is_not_its_own_peer() {
    let cluster = cluster(2).await;
    cluster.state().alias = Some((2, 1));
    cluster.state().stopped.push(1);
    let why = "the peer at 127.0.0.12 is the same machine";
    assert_unknown(leave(&cluster, &[2]).await, why);
}

#[tokio::test]
async fn the_peers_have_the_last_word() {
    let cluster = cluster(3).await;
    cluster.state().idle = "EtcdLeaveCluster";
    assert_unknown(leave(&cluster, &[2, 3]).await, "its peers still list");
    cluster.state().idle = "";
    cluster.state().refused = "EtcdLeaveCluster";
    let why = "EtcdLeaveCluster fails at 127.0.0.11: refused";
    assert_unknown(leave(&cluster, &[2, 3]).await, why);
    cluster.state().refused = "";
    cluster.state().interrupted = "EtcdLeaveCluster";
    assert_eq!(leave(&cluster, &[2, 3]).await, Ok(()));
}

#[tokio::test]
async fn a_node_that_hangs_up_is_unknown_though_no_peer_lists_it() {
    let cluster = cluster(3).await;
    cluster.state().members.remove(0);
    cluster.state().down.push(1);
    let why = "Talos at 127.0.0.11 cannot be reached";
    assert_unknown(leave(&cluster, &[2, 3]).await, why);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_says_nothing_is_given_up() {
    let listener = TcpListener::bind((address(1), 0)).await.unwrap();
    let api = TalosApi {
        port: listener.local_addr().unwrap().port(),
        ..TalosApi::default()
    };
    let outcome = api.leave(&GENERATED.control_plane, &departure(&[2])).await;
    assert_unknown(outcome, "cannot be reached: no answer in 4s");
}

/// The stand-in speaks through the client's own messages, so this shows that they are Talos's.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn talosctl_understands_the_stand_in() {
    let cluster = cluster(3).await;
    cluster.state().leader = 1;
    cluster.state().members[1].is_learner = true;
    let folder = Scratch::new("talosconfig");
    let talosconfig = folder.write("talosconfig", &GENERATED.talosconfig);
    let talosctl = |arguments: &str| {
        let mut command = Command::new(tool("talosctl"));
        command.env_clear().env("HOME", folder.path());
        command.arg("--talosconfig").arg(&talosconfig);
        command.arg(format!("--endpoints={}:{}", address(1), cluster.port));
        command.arg(format!("--nodes={}", address(1)));
        let output = run(command.args(arguments.split(' '))).success();
        Vec::from_iter(output.split_whitespace()).join(" ")
    };
    let shows = |arguments: &str, part: &str| {
        let output = talosctl(arguments);
        assert!(output.contains(part), "{arguments}: {output}");
    };
    let second = "0000000000000002 cp2 https://127.0.0.12:2380 true";
    shows("etcd members", second);
    shows("list /var/lib/etcd", "member");
    talosctl("etcd forfeit-leadership");
    shows("etcd status", "0000000000000001 0 B");
    shows("etcd status", "%) 0000000000000002");
    talosctl("etcd leave");
    assert_eq!(cluster.member_ids(), [2, 3]);
    assert_eq!(leave(&cluster, &[2, 3]).await, Ok(()));
}
