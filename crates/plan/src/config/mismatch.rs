//! Why a server does not meet a condition of a class.

use std::fmt;

use serde::Serialize;

/// A condition that does not hold, with both values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mismatch {
    pub condition: String,
    pub wanted: String,
    pub actual: String,
}

impl Mismatch {
    pub(super) const NOT_REPORTED: &str = "not reported";

    pub(super) fn one_of(values: &[String]) -> String {
        let quoted: Vec<String> = values.iter().map(|value| format!("{value:?}")).collect();
        quoted.join(" or ")
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            condition,
            wanted,
            actual,
        } = self;
        write!(out, "{condition} is {actual}, and the class wants {wanted}")
    }
}
