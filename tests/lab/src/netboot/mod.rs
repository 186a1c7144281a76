//! The netboot lab: QEMU guests and `ironwake serve` on a private network.
//!
//! ```text
//! site namespace                              server namespace
//!   br0 10.77.0.1, dnsmasq ──── veth ────       eth0 10.77.0.2, ironwake serve
//!   a tap for each guest, ipmi_sim              loopback: kube-apiserver, health
//! ```
//!
//! Neither namespace has a link to the host's network.

mod accelerator;
mod bmc;
mod boot_files;
mod disk;
mod guest;
mod lab;
mod machine;
mod network;
mod operator;
mod progress;
mod serve;
mod tpm;

pub use accelerator::{Accelerator, NO_TIMER_CHECK};
pub use boot_files::{assets, installer};
pub use disk::{Contents, DiskImage};
pub use guest::{Guest, TALOS_ARGS, netboots_before};
pub(crate) use guest::{QemuOption, assert_no_fatal_line, drive, qemu, uefi};
pub use lab::{Lab, Store};
pub use machine::{Firmware, Machine};
pub use network::Network;
pub use operator::{base_config, condition};
pub use progress::Progress;
pub use serve::ironwake;
pub use tpm::Tpm;
