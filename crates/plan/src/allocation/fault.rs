//! Why a claim is not as it should be.

use crate::config::Problem;

/// Why a claim cannot give a node what it should.
#[derive(Clone, Debug)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

impl Fault {
    pub fn invalid(problems: impl IntoIterator<Item = Problem>) -> Self {
        let texts = Vec::from_iter(problems.into_iter().map(|problem| problem.to_string()));
        Self {
            reason: "InvalidSpec",
            message: texts.join("; "),
        }
    }

    pub fn exhausted(problem: Problem) -> Self {
        Self {
            reason: "Exhausted",
            message: problem.to_string(),
        }
    }
}
