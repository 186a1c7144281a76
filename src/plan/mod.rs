//! Decisions with reasons. Nothing here does I/O, reads a clock or waits.

pub mod config;
