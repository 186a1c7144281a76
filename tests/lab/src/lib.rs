//! Real parts for Ironwake's tests and demo to run against.
//!
//! Everything here is synchronous, and panics with a message that says what to do about it.
//! Whatever it starts or creates goes away on drop, and also when this process is killed.

pub mod cluster_api;
pub mod http;
mod inside;
mod kube;
mod machine;
mod namespace;
pub mod netboot;
mod port;
mod process;
pub mod proxmox;
pub mod recipe;
pub mod relay;
mod scratch;
mod serve;
mod skip;
mod tls;
mod tools;
mod wait;

pub use inside::{enter_namespace, ip};
pub use kube::KubeApi;
pub use machine::{Answer, FakeMachine, Talos, argument};
pub use namespace::Namespace;
pub use port::free_port;
pub use process::{Output, Process, run, run_with_stdin};
pub use scratch::Scratch;
pub use serve::{deaf, start_serve, write_boot_files, write_factory};
pub use skip::{skip, upstream_crds};
pub use tls::{TlsStream, with_tls};
pub use tools::{repository, tool};
pub use wait::{Outcome, wait_for_object, wait_until};
