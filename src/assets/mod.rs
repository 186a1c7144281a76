//! The files that machines boot: iPXE, the agent's kernel and initramfs, and Environments.

pub mod build;
mod downloads;
mod files;
mod redact;

pub use downloads::{Downloads, State};
pub use files::BootFiles;
pub use redact::redact_url;
use redact::redact_urls;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
