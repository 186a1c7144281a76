//! Works out what one server gets and why, for `render`, `explain`, `check` and the dashboard.

pub mod given_bases;
pub mod preview;
pub mod report;
pub mod sources;
pub mod subject;
pub mod templates;

pub use given_bases::GivenBases;
pub use report::Report;
