//! Talos machine configs.
