//! Ironwake's agent: the PID 1 that reports a machine's hardware and carries out orders.
//!
//! This library is shared by the programs of this workspace and is not a stable interface.

pub mod bmc;
mod bytes;
pub mod cmdline;
pub mod console;
pub mod disks;
pub mod drivers;
pub mod http;
pub mod init;
pub mod inventory;
mod job;
pub mod kexec;
pub mod machine;
pub mod net;
pub mod program;
pub mod session;
pub mod settings;
mod sys;
mod sysfs;
#[cfg(test)]
mod testing;
pub mod tpm;
pub mod wipe;

/// A number for jitter and transaction ids, not for keys. Unlike the kernel's generator, this never
/// waits for entropy early in a boot.
fn random() -> u32 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(std::time::Instant::now()) as u32
}
