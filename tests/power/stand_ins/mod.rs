//! BMCs of our own, for what no simulator does. Their threads end with the test binary.

pub mod ipmi;
pub mod redfish;
mod rmcp;

pub use ironwake_lab::http;
