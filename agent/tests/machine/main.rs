//! The agent's library on image files, judged by the real `wipefs`, `blkid`, `ipmi_sim` and
//! `ipmitool`.

// Clippy does not count a test's helpers as test code.
#![allow(clippy::unwrap_used)]

mod bmc;
mod image;
mod look;
mod orders;
mod session;
mod signatures;
mod tpm;
