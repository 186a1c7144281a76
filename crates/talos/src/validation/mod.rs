//! Says what a Talos release would refuse in a config. The facts are in `rules/`, and
//! `docs/preflight.md` explains them.

mod cel;
mod judge;
mod names;
mod notation;
mod path;
mod rule;
mod structure;
mod syntax;
#[cfg(test)]
mod tests;
mod url;
mod values;

use std::fmt;
use std::ops::RangeInclusive;

use super::{Config, Field, Version};
use judge::Judge;
use notation::RULES;

/// More would only bury the first, and each is looked up among the layers' writes.
const MOST_FAULTS: usize = 20;

const FUTURE: Version = Version::new(u32::MAX - 1, 0);

/// One reason why Talos refuses a config. It names fields and never their values.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The field at fault, then the others that take part.
    pub fields: Vec<Field>,
    message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// How much of a config there is to judge.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// Patches without their base config. Only what is wrong on any base counts.
    Patches,
}

impl Version {
    /// Whether Ironwake has the rules of its series.
    pub fn is_known(self) -> bool {
        self.kubernetes_range().is_some()
    }

    /// The series of Kubernetes that this release of Talos supports.
    pub fn kubernetes_range(self) -> Option<RangeInclusive<Self>> {
        let found = (RULES.kubernetes.iter()).find(|(series, _)| *series == self.series());
        found.map(|(_, range)| range.clone())
    }
}

impl Config {
    /// What the release refuses. Without a version, it is what every known release refuses.
    pub fn faults(&self, version: Option<Version>, extent: Extent) -> Vec<Fault> {
        let documents = match self.as_talos_reads() {
            Ok(documents) => documents,
            Err(error) => {
                return vec![Fault {
                    fields: Vec::new(),
                    message: error.to_string(),
                }];
            }
        };
        let judge = |version: Version, is_exact| Judge {
            documents: &documents,
            version: Version {
                patch: version.patch.or(Some(u32::MAX)),
                ..version
            },
            is_exact,
            extent,
        };
        let known = || RULES.kubernetes.iter().map(|(series, _)| *series);
        let mut faults = match version {
            Some(version) => judge(version, version.is_known()).faults(),
            None => {
                let versions = [FUTURE].into_iter().chain(known().rev());
                let mut verdicts = versions.map(|series| judge(series, false).faults());
                let newest = verdicts.next().unwrap_or_default();
                let is_taken = newest.is_empty() || verdicts.any(|faults| faults.is_empty());
                if is_taken { Vec::new() } else { newest }
            }
        };
        faults.truncate(MOST_FAULTS);
        faults
    }
}
