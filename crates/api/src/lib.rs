//! The resources that users write, and the records that Ironwake keeps on them.
//!
//! Doc comments on spec and status fields become descriptions in the CRDs. Types are read
//! leniently and never written back whole: the store takes merge patches, so old spellings and
//! fields of later releases survive. With the feature `kube`, the module of that name has each kind
//! as a resource for kube-rs.

mod action;
mod binding;
mod class;
mod cluster_api;
mod common;
mod disk_rule;
mod disk_set;
mod environment;
mod hardware;
mod identity;
mod kind;
#[cfg(feature = "kube")]
pub mod kube;
mod names;
mod node;
mod object;
mod ownership;
mod problem;
mod provider;
mod proxmox;
mod quantity;
mod record;
mod record_format;
mod rules;
pub mod schema;
mod secret;
mod server;
mod set;
mod talos_cluster;
pub mod telemetry;
mod vm;

pub use action::*;
pub use binding::*;
pub use class::*;
pub use cluster_api::*;
pub use common::*;
pub use disk_rule::*;
pub use disk_set::{DiskLabel, DiskSet, is_placeholder_serial};
pub use environment::*;
pub use hardware::{entries_of, inventory_size, macs_of};
pub use identity::*;
pub use ironwake_text::{format_bytes, parse_quantity};
pub use ironwake_wire::{
    Disk, DiskId, DiskIndex, Hardware, Mac, Processor, Sensitive, System, Uuid, WipeMode,
    is_default,
};
pub use kind::{CLUSTER_API_VERSIONS, Key, Kind};
pub use names::{is_dns_word, is_label, is_label_word, is_qualified_name, is_subdomain};
pub use node::*;
pub use object::{Labels, Meta, Object, Resource, replacement};
pub use ownership::*;
pub use provider::*;
pub use proxmox::*;
pub use quantity::Quantity;
pub use record::*;
pub use record_format::{RECORD_ANNOTATION, RECORD_VERSION, RESTORED_ANNOTATION, fits_in_record};
pub use secret::Secret;
pub use server::*;
pub use set::*;
pub use talos_cluster::*;
pub use vm::*;
