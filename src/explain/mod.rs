//! Works out what one server gets and why, for `render`, `explain`, `check` and the dashboard.

pub mod preview;
pub mod report;
pub mod sources;
pub mod subject;

pub use report::Report;
