//! Kubernetes label selectors.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use ironwake_api::is_label;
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

    fn parse(term: &str) -> Option<Self> {
        let one = |value: &str| vec![value.trim().to_owned()];
        let (key, test) = if let Some((start, rest)) = term.split_once('(') {
            let values = rest.strip_suffix(')')?.split(',').flat_map(one).collect();
            match start.trim().rsplit_once(' ')? {
                (key, "in") => (key, Test::In(values)),
                (key, "notin") => (key, Test::NotIn(values)),
                _ => return None,
            }
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Test::NotIn(one(value)))
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, Test::In(one(value)))
        } else if let Some(key) = term.strip_prefix('!') {
            (key, Test::DoesNotExist)
        } else {
            (term, Test::Exists)
        };
        let key = key.trim().to_owned();
        let is_valid = match &test {
            Test::In(values) | Test::NotIn(values) => values.iter().all(|it| is_label(&key, it)),
            Test::Exists | Test::DoesNotExist => is_label(&key, ""),
        };
        is_valid.then_some(Self { key, test })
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

/// A selector as kubectl's `-l` takes it, such as `rack=a,role in (db,web),!spare`.
#[derive(Clone, Debug)]
pub struct Selector(Arc<[Requirement]>);

impl Selector {
    pub fn holds(&self, labels: &Labels) -> bool {
        self.0.iter().all(|it| it.holds(labels))
    }
}

impl FromStr for Selector {
    type Err = String;

    /// An empty one is refused, since an unset shell variable must not select every server.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_list = false;
        let terms = text.split(|c| {
            is_in_list = c == '(' || (is_in_list && c != ')');
            c == ',' && !is_in_list
        });
        let parse = |term: &str| {
            Requirement::parse(term.trim()).ok_or_else(|| format!("{term:?} is not KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY"))
        };
        terms.map(parse).collect::<Result<_, _>>().map(Self)
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_reads_as_kubectls() {
        let labels = Labels::from([
            ("rack".into(), "a".into()),
            ("example.com/role".into(), "db".into()),
        ]);
        for (text, holds) in [
            ("rack=a", true),
            ("rack == a, example.com/role", true),
            ("rack!=a", false),
            ("zone!=a,!zone", true),
            ("rack in (b, a),rack notin (c)", true),
            ("rack in (b)", false),
            ("!rack", false),
        ] {
            assert_eq!(
                text.parse::<Selector>().unwrap().holds(&labels),
                holds,
                "{text}"
            );
        }
        for text in [
            "",
            "rack=a,",
            "rack in a",
            "rack in (a",
            "rack=a b",
            "=a",
            "rack>1",
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
