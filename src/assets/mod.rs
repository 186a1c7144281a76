//! The files that machines boot: iPXE, the agent's kernel and initramfs, and Environments.

pub mod build;
pub mod bundle;
mod cmdline;
mod downloads;
mod file_cache;
mod files;
mod sealed;

pub use cmdline::read_cmdline;
pub use downloads::http::client as http_client;
pub use downloads::{Availability, Downloads, Progress as Transferred, Pulse, Reach, State};
pub use file_cache::{Edition, FileCache};
pub use files::BootFiles;
pub use sealed::file_behind;
#[cfg(test)]
pub use sealed::seal;

/// Within the data folder.
pub const DOWNLOADS_FOLDER: &str = "downloads";
