//! A class's conditions: whether they hold for a server, why not, and how narrow they are.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use super::expression::Test;
use super::labels::{self, AnyLabel, Requirement};
use super::{Problem, alternative};
use crate::api::{ClassSpec, Processor, Qualifiers, Server};

/// A server, with its inventory as JSON once a condition has asked for that.
pub struct Subject<'a> {
    server: &'a Server,
    inventory: OnceCell<Value>,
}

impl<'a> Subject<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self {
            server,
            inventory: OnceCell::new(),
        }
    }

    fn inventory(&self) -> &Value {
        (self.inventory).get_or_init(|| json!(self.server.spec.hardware))
    }
}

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

/// Where a class stands among the layers: the greater applies later. Fields compare in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    priority: i32,
    hardware_conditions: usize,
    alternatives: Reverse<usize>,
    label_requirements: usize,
}

impl fmt::Display for Rank {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use crate::text::count;
        write!(
            out,
            "priority {}, {}, {}, {}",
            self.priority,
            count(self.hardware_conditions, "hardware condition"),
            count(self.alternatives.0, "alternative"),
            count(self.label_requirements, "label requirement"),
        )
    }
}

#[derive(Debug)]
enum Condition {
    Label(Requirement),
    AnyLabel(AnyLabel),
    /// Parts of an inventory, of which one must be present.
    Alternatives(Vec<Value>),
    Expression(Test),
}

impl Condition {
    fn holds(&self, subject: &Subject) -> bool {
        let labels = &subject.server.metadata.labels;
        match self {
            Self::Label(requirement) => requirement.holds(labels),
            Self::AnyLabel(pairs) => pairs.holds(labels),
            Self::Alternatives(all) => {
                (all.iter()).any(|wanted| alternative::satisfies(subject.inventory(), wanted))
            }
            Self::Expression(test) => test.holds(subject.inventory()),
        }
    }

    fn mismatch(&self, subject: &Subject) -> Option<Mismatch> {
        let (labels, inventory) = (&subject.server.metadata.labels, subject.inventory());
        match self {
            _ if self.holds(subject) => None,
            Self::Label(requirement) => Some(requirement.mismatch(labels)),
            Self::AnyLabel(pairs) => Some(pairs.mismatch(labels)),
            Self::Expression(test) => Some(test.mismatch(inventory)),
            Self::Alternatives(all) => {
                let closest = (all.iter())
                    .min_by_key(|wanted| Reverse(alternative::closeness(inventory, wanted)))?;
                let mut mismatch = alternative::mismatch("hardware", inventory, closest)?;
                if all.len() > 1 {
                    mismatch.wanted += &format!(" (in the closest of {} alternatives)", all.len());
                }
                Some(mismatch)
            }
        }
    }
}

#[derive(Debug)]
pub struct Conditions {
    readable: Vec<Condition>,
    /// The conditions that cannot be read.
    pub problems: Vec<Problem>,
    pub rank: Rank,
}

impl Conditions {
    pub fn new(spec: &ClassSpec, qualifiers: &Qualifiers) -> Self {
        let (requirements, mut problems) = labels::compile(&spec.selector, "spec.selector");
        let mut readable: Vec<Condition> = requirements.into_iter().map(Condition::Label).collect();
        if !qualifiers.label_selectors.is_empty() {
            let pairs = AnyLabel::new(&qualifiers.label_selectors);
            readable.push(Condition::AnyLabel(pairs));
        }
        let mut rank = Rank {
            priority: spec.priority,
            hardware_conditions: qualifiers.expressions.len(),
            alternatives: Reverse(1),
            label_requirements: readable.len() + problems.len(),
        };
        for alternatives in alternative_lists(qualifiers) {
            let Some(broadest) = alternatives.iter().map(alternative::field_count).min() else {
                continue;
            };
            rank.hardware_conditions += broadest;
            rank.alternatives.0 = rank.alternatives.0.saturating_mul(alternatives.len());
            readable.push(Condition::Alternatives(alternatives));
        }
        for (index, expression) in qualifiers.expressions.iter().enumerate() {
            match Test::new(expression) {
                Ok(test) => readable.push(Condition::Expression(test)),
                Err(message) => problems.push(Problem::new(
                    format!("spec.qualifiers.expressions[{index}]"),
                    message,
                )),
            }
        }
        Self {
            readable,
            problems,
            rank,
        }
    }

    pub fn hold(&self, subject: &Subject) -> bool {
        self.problems.is_empty() && self.may_hold(subject)
    }

    /// Gives conditions that cannot be read the benefit of the doubt.
    pub fn may_hold(&self, subject: &Subject) -> bool {
        (self.readable.iter()).all(|condition| condition.holds(subject))
    }

    pub fn first_mismatch(&self, subject: &Subject) -> Option<Mismatch> {
        (self.readable.iter()).find_map(|condition| condition.mismatch(subject))
    }
}

/// Each spelling of alternatives, in the shape of an inventory.
fn alternative_lists(qualifiers: &Qualifiers) -> [Vec<Value>; 3] {
    let hardware = qualifiers.hardware.iter().map(|wanted| json!(wanted));
    let systems = (qualifiers.system_information.iter()).map(|system| json!({"system": system}));
    let processors = qualifiers.cpu.iter().map(|cpu| {
        let processor = Processor::from(cpu.clone());
        if processor == Processor::default() {
            return json!({});
        }
        json!({"compute": {"processors": [processor]}})
    });
    [hardware.collect(), systems.collect(), processors.collect()]
}
