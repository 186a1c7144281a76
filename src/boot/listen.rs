//! Binds ports.
