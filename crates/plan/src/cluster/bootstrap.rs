//! Starts etcd once. Talos checks only its own disk, so a second bootstrap would found a second
//! cluster.

use ironwake_api::{BOOTSTRAP_ANNOTATION, TalosCluster};

use super::{Founding, Node};
use crate::digest;

#[derive(Debug, PartialEq)]
pub enum Next {
    Nothing,
    /// Store this. Before [`Founding::Begun`], make sure that the cluster's endpoint is silent.
    Record(Founding),
    /// Bootstrap this Server, unless that has succeeded in its present boot.
    Call(String),
    Wait(String),
    /// Only an operator can tell whether the cluster exists.
    Ask(String),
}

pub fn next(cluster: &TalosCluster, founding: &Founding, nodes: &[Node]) -> Next {
    let all = Vec::from_iter(nodes.iter().filter(|it| it.is_control_plane));
    if all
        .iter()
        .any(|it| it.etcd().is_some_and(|etcd| etcd.has_data))
    {
        return match founding {
            Founding::Done => Next::Nothing,
            _ => Next::Record(Founding::Done),
        };
    }
    let first = all
        .iter()
        .find(|it| it.is_installed && it.removal.is_none());
    let unseen = all.iter().find(|it| it.etcd().is_none());
    let first = match (first, unseen) {
        (Some(first), None) => first,
        _ if *founding == Founding::Done => return Next::Nothing,
        (_, Some(node)) => return Next::Wait(format!("etcd starts once {} has booted", node.name)),
        (None, None) => {
            return Next::Wait("etcd starts once a control-plane node is installed".to_owned());
        }
    };
    // It is stale once any control-plane node is another, and so consents to one bootstrap.
    let installs = Vec::from_iter(all.iter().map(|it| &it.install));
    let word = digest::short(
        format!("{} {founding:?} {installs:?}", cluster.metadata.uid),
        4,
    );
    let is_chosen = |server: &String, install: &String| {
        all.iter()
            .any(|it| (&it.server, &it.install) == (server, install) && it.removal.is_none())
    };
    let may_begin = match founding {
        _ if cluster.spec.paused => return Next::Nothing,
        Founding::Begun { server, install } if is_chosen(server, install) => {
            return Next::Call(server.clone());
        }
        Founding::Due { uid } if *uid == cluster.metadata.uid => true,
        _ => cluster.metadata.annotation(BOOTSTRAP_ANNOTATION) == Some(&word),
    };
    match may_begin {
        true => Next::Record(Founding::Begun {
            server: first.server.clone(),
            install: first.install.clone(),
        }),
        false => Next::Ask(format!(
            "no control-plane node has etcd's data, and the cluster may have been founded before; \
             run `ironwake etcd recover {} FILE`, or to start with an empty etcd, give the cluster \
             the annotation {BOOTSTRAP_ANNOTATION}: \"{word}\"",
            cluster.name()
        )),
    }
}
