//! BMCs of our own, for what no simulator does. Their threads end with the test binary.

pub mod ipmi;
mod rmcp;

pub use ironwake_lab::http;
