//! The plans by themselves. `tests/clusters` has them with nodes that answer.

mod model;

use ironwake_api::{BOOTSTRAP_ANNOTATION, ClusterRelease, TalosCluster};
use ironwake_talos::Version;

use super::bootstrap::{self, Next};
use super::versions::check_talos_step;
use super::*;

/// Every later release must read this, and write it alike.
#[test]
fn the_first_format_of_the_state_opens_whole() {
    let text = r#"{"version":1,"secrets":"ab12","clusterName":"home","endpoint":"https://192.0.2.10:6443","contract":"v1.13","kubernetes":{"tags":["v1.35.3","v1.34.3","v1.34.3","v1.34.3","v1.34.3"],"moving":0,"hasOldManifests":true},"founding":{"is":"Begun","server":"a","install":"u:1"},"operations":[{"server":"a","mark":"u:7","change":"Upgrade","target":"r/i:v1.13.9","step":"Reboot","since":"2026-01-31T12:00:00Z","bootId":"b","isCordoned":true,"address":"192.0.2.11","member":18446744073709551615}],"adopted":["192.0.2.11"],"schematic":["c1","c2"],"lastSnapshot":"2026-01-31T06:00:00Z","hasCni":true}"#;
    let state = State::parse(text).unwrap();
    assert_eq!(state.to_text(), text);
    let carried = state.carried();
    assert_eq!(
        (carried.founding, carried.operations),
        (Founding::Unknown, Vec::new())
    );
    assert!(State::parse(&text.replace(r#""version":1"#, r#""version":2"#)).is_err());
}

#[test]
fn a_schematic_has_the_id_that_the_factory_gives_it() {
    let id = |extensions: &[&str]| {
        let extensions = extensions
            .iter()
            .map(|it| format!("siderolabs/{it}"))
            .collect();
        Schematic::of(&ClusterRelease {
            extensions,
            ..ClusterRelease::default()
        })
        .map(|it| it.id)
    };
    assert_eq!(
        id(&["qemu-guest-agent"]).unwrap(),
        "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515"
    );
    assert_eq!(id(&["b", "a", "b"]), id(&["a", "b"]));
    assert_eq!(id(&[]), None);
    let kernel_args = ["console=ttyS0,115200", "-selinux", "a: b\n- c"]
        .map(String::from)
        .into();
    let text = Schematic::of(&ClusterRelease {
        kernel_args,
        ..ClusterRelease::default()
    })
    .unwrap()
    .text;
    let read = ironwake_yaml::parse(&text).unwrap()[0].to_json().unwrap();
    assert_eq!(
        read,
        serde_json::json!({"customization": {"extraKernelArgs": ["console=ttyS0,115200", "-selinux", "a: b\n- c"]}})
    );
}

#[test]
fn talos_goes_up_by_two_minor_versions_and_back_by_one() {
    let step = |from, to| check_talos_step(Version::new(1, from), Version::new(1, to));
    for (from, to) in [(11, 13), (13, 13), (13, 12), (8, 9), (8, 10)] {
        assert_eq!(step(from, to), Ok(()), "{from} to {to}");
    }
    assert!(
        step(10, 13)
            .unwrap_err()
            .ends_with("pass through v1.11, v1.12")
    );
    assert!(step(7, 9).unwrap_err().ends_with("pass through v1.8"));
    assert!(step(14, 12).unwrap_err().ends_with("pass through v1.13"));
}

#[test]
fn a_kubernetes_upgrade_that_is_reverted_goes_back_in_the_reverse_order() {
    let (old, new) = ("v1.34.3", "v1.35.0");
    let mut kubernetes = Kubernetes::at(old);
    let mut step = |target, is_settled| {
        kubernetes.check_step(target).unwrap();
        kubernetes.step(target, is_settled);
        kubernetes.tags.iter().filter(|it| *it == new).count()
    };
    assert_eq!(
        [
            step(new, false),
            step(new, true),
            step(new, false),
            step(new, true),
            step(new, true)
        ],
        [0, 1, 1, 2, 3]
    );
    assert_eq!(
        [
            step(old, false),
            step(old, false),
            step(old, true),
            step(old, true)
        ],
        [2, 2, 1, 0]
    );
    assert_eq!([(); 6].map(|()| step(new, true)), [1, 2, 3, 4, 5, 5]);
    assert!(kubernetes.check_step(old).is_err());
}

fn control_plane(name: &str, has_data: Option<bool>) -> Node {
    let etcd = has_data.map(|has_data| Etcd {
        has_data,
        ..Etcd::default()
    });
    Node {
        server: name.to_owned(),
        mark: String::new(),
        install: "first".to_owned(),
        name: name.to_owned(),
        address: None,
        is_control_plane: true,
        is_installed: true,
        seen: Ok(Seen {
            etcd,
            ..Seen::default()
        }),
        need: Need::Nothing,
        removal: None,
    }
}

#[test]
fn only_a_new_cluster_whose_nodes_are_all_empty_is_bootstrapped_unasked() {
    let mut cluster = TalosCluster::default();
    cluster.metadata.uid = "new".to_owned();
    let due = |uid: &str| Founding::Due {
        uid: uid.to_owned(),
    };
    let begun = |server: &str| Founding::Begun {
        server: server.to_owned(),
        install: "first".to_owned(),
    };
    let next = |cluster: &TalosCluster, founding: Founding, second| {
        bootstrap::next(
            cluster,
            &founding,
            &[control_plane("a", Some(false)), control_plane("b", second)],
        )
    };
    assert_eq!(
        next(&cluster, due("new"), Some(false)),
        Next::Record(begun("a"))
    );
    assert_eq!(
        next(&cluster, begun("b"), Some(false)),
        Next::Call("b".to_owned())
    );
    assert_eq!(
        next(&cluster, begun("a"), Some(true)),
        Next::Record(Founding::Done)
    );
    assert!(matches!(next(&cluster, due("new"), None), Next::Wait(_)));
    assert!(matches!(next(&cluster, begun("a"), None), Next::Wait(_)));
    for founding in [
        due("restored"),
        begun("released"),
        Founding::Unknown,
        Founding::Done,
    ] {
        let Next::Ask(question) = next(&cluster, founding.clone(), Some(false)) else {
            panic!("{founding:?}");
        };
        let mut answered = cluster.clone();
        let word = question.rsplit('"').nth(1).unwrap().to_owned();
        answered
            .metadata
            .annotations
            .insert(BOOTSTRAP_ANNOTATION.to_owned(), word);
        assert_eq!(
            next(&answered, founding, Some(false)),
            Next::Record(begun("a"))
        );
        assert!(matches!(
            next(&answered, begun("gone"), Some(false)),
            Next::Ask(_)
        ));
    }
}

#[test]
fn a_second_kubernetes_upgrade_waits_for_the_first_and_begins_with_the_api_server() {
    let mut kubernetes = Kubernetes {
        moving: Some(4),
        ..Kubernetes::at("v1.35.0")
    };
    kubernetes.step("v1.36.0", false);
    assert_eq!(kubernetes.tags, ["v1.35.0"; 5]);
    kubernetes.step("v1.36.0", true);
    assert_eq!(kubernetes.tags[..2], ["v1.36.0", "v1.35.0"]);
}
