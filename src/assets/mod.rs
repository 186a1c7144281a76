//! The files that machines boot: iPXE, the agent's kernel and initramfs, and Environments.

pub mod build;
pub mod bundle;
mod downloads;
mod files;
mod platform;
mod redact;

pub use downloads::{Availability, Downloads, Progress as Transferred, State};
pub use files::BootFiles;
pub use platform::Platform;
pub use redact::{redact_url, redact_urls};

/// Within the data folder.
pub const DOWNLOADS_FOLDER: &str = "downloads";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
