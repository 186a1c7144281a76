//! Kubernetes label selectors.

use std::collections::BTreeMap;

use ironwake_api::{LabelRequirement, LabelSelector, Labels};
use ironwake_text::list;

use super::Problem;
use super::mismatch::Mismatch;

/// One demand on one label.
#[derive(Debug)]
pub struct Requirement {
    key: String,
    test: Test,
}

#[derive(Debug)]
enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
}

impl Requirement {
    fn new(written: &LabelRequirement) -> Result<Self, String> {
        let operator = written.operator.as_str();
        let test = match (operator, written.values.is_empty()) {
            ("In", false) => Test::In(written.values.clone()),
            ("NotIn", false) => Test::NotIn(written.values.clone()),
            ("Exists", true) => Test::Exists,
            ("DoesNotExist", true) => Test::DoesNotExist,
            ("In" | "NotIn", true) => return Err(format!("{operator} needs `values`")),
            ("Exists" | "DoesNotExist", false) => {
                return Err(format!("{operator} takes no `values`"));
            }
            _ => {
                return Err(format!(
                    "the operator {operator:?} is not one of In, NotIn, Exists and DoesNotExist"
                ));
            }
        };
        Ok(Self {
            key: written.key.clone(),
            test,
        })
    }

    pub fn holds(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let is_among = |values: &[String]| values.iter().any(|one| Some(one) == value);
        match &self.test {
            Test::In(values) => is_among(values),
            Test::NotIn(values) => !is_among(values),
            Test::Exists => value.is_some(),
            Test::DoesNotExist => value.is_none(),
        }
    }

    pub fn mismatch(&self, labels: &Labels) -> Mismatch {
        Mismatch {
            condition: format!("label {}", self.key),
            wanted: match &self.test {
                Test::In(values) => Mismatch::one_of(values),
                Test::NotIn(values) => format!("anything but {}", Mismatch::one_of(values)),
                Test::Exists => "any value".to_owned(),
                Test::DoesNotExist => "it unset".to_owned(),
            },
            actual: (labels.get(&self.key))
                .map_or_else(|| "not set".to_owned(), |value| format!("{value:?}")),
        }
    }
}

/// The requirements of the selector at `field` that can be read, and the faults of the rest.
pub fn compile(selector: &LabelSelector, field: &str) -> (Vec<Requirement>, Vec<Problem>) {
    let mut requirements: Vec<Requirement> = (selector.match_labels.iter())
        .map(|(key, value)| Requirement {
            key: key.clone(),
            test: Test::In(vec![value.clone()]),
        })
        .collect();
    let mut problems = Vec::new();
    for (index, written) in selector.match_expressions.iter().enumerate() {
        match Requirement::new(written) {
            Ok(requirement) => requirements.push(requirement),
            Err(message) => problems.push(Problem::new(
                format!("{field}.matchExpressions[{index}]"),
                message,
            )),
        }
    }
    (requirements, problems)
}

/// What is wrong with the selector at `field`. A selector with a fault selects nothing.
pub fn selector_problems(selector: &LabelSelector, field: &str) -> Vec<Problem> {
    compile(selector, field).1
}

/// Sidero's `qualifiers.labelSelectors`, which holds if any pair is on the server.
#[derive(Debug)]
pub struct AnyLabel(Vec<(String, String)>);

impl AnyLabel {
    pub fn new(maps: &[BTreeMap<String, String>]) -> Self {
        Self(maps.iter().flat_map(BTreeMap::clone).collect())
    }

    pub fn holds(&self, labels: &Labels) -> bool {
        (self.0.iter()).any(|(key, value)| labels.get(key) == Some(value))
    }

    pub fn mismatch(&self, labels: &Labels) -> Mismatch {
        let pair = |key: &str, value: &str| format!("{key}={value}");
        Mismatch {
            condition: "the set of labels".to_owned(),
            wanted: format!(
                "one of [{}]",
                list(self.0.iter().map(|(key, value)| pair(key, value)))
            ),
            actual: format!(
                "[{}]",
                list(labels.iter().map(|(key, value)| pair(key, value)))
            ),
        }
    }
}
