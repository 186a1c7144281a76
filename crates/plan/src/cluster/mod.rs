//! A cluster's life after the install.
//!
//! A TalosCluster becomes base configs, an Environment and ServerSets (`children`), unless
//! `preflight` refuses it. The sets that name one talosconfig then share a `rollout`, whether or not
//! a TalosCluster made them. `state` is what must outlast a crash.

mod adoption;
pub mod bootstrap;
mod children;
mod guard;
mod members;
mod need;
mod node;
mod operation;
mod preflight;
pub mod preview;
pub mod removal;
pub mod rollout;
mod schematic;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod versions;

pub use adoption::{Found, addresses_to_adopt, adoption};
pub use children::{Children, rescaled};
pub use members::{Member, inputs, members, sets_of, talosconfig_of};
pub use need::{Comparison, Need, Release};
pub use node::{Etcd, EtcdMember, Node, Seen};
pub use operation::{Change, Operation, Step};
pub use preflight::{Accepted, accept, dropped_sets, has_nodes, own_sets, release_for};
pub use schematic::Schematic;
pub use state::{Founding, Kubernetes, State, state_secret};
pub use status::{Account, cluster_status, node_status, set_conditions};
pub use versions::tag;
