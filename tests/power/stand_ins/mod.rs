//! BMCs of our own, for what no simulator does. Their threads end with the test binary.

pub mod http;
pub mod ipmi;
mod rmcp;
