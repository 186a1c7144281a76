//! Power drivers.
