//! The files that machines boot: iPXE, the agent's kernel and initramfs, and Environments.

pub mod build;
mod files;
mod redact;

pub use files::BootFiles;
use redact::redact_urls;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
