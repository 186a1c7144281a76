//! The files that machines boot: iPXE, the agent's kernel and initramfs, and Environments.

pub mod build;
pub mod bundle;
mod cmdline;
mod downloads;
mod files;
mod sealed;
mod shelf;

pub use cmdline::read_cmdline;
pub use downloads::{Availability, Downloads, Progress as Transferred, Reach, State};
pub use files::BootFiles;
pub use sealed::file_behind;
#[cfg(test)]
pub use sealed::seal;
pub use shelf::{Edition, Shelf};

/// Within the data folder.
pub const DOWNLOADS_FOLDER: &str = "downloads";
