//! A class's conditions: whether they hold for a server, why not, and how narrow they are.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::fmt;

use ironwake_api::{ClassSpec, Processor, Qualifiers, Server};
use serde_json::{Value, json};

use super::expression::Test;
use super::labels::{self, AnyLabel, Requirement};
use super::memo::{Fitting, HardwareMemo};
use super::mismatch::Mismatch;
use super::{Problem, alternative};

/// A server, with its inventory as JSON once a condition has asked for that.
pub struct Subject<'a> {
    server: &'a Server,
    inventory: OnceCell<Value>,
    fitting: Fitting,
}

impl<'a> Subject<'a> {
    /// `all` are the conditions of every class, and `memo` belongs to those.
    pub fn new<'c>(
        server: &'a Server,
        all: impl Iterator<Item = &'c Conditions>,
        memo: &HardwareMemo,
    ) -> Self {
        let mut subject = Self {
            server,
            inventory: OnceCell::new(),
            fitting: Fitting::default(),
        };
        subject.fitting = memo.get_or_find(&server.spec.hardware, || {
            all.filter(|conditions| !conditions.of_hardware.is_empty())
                .filter(|conditions| conditions.of_hardware.iter().all(|it| it.holds(&subject)))
                .map(|conditions| conditions.position)
                .collect()
        });
        subject
    }

    fn inventory(&self) -> &Value {
        (self.inventory).get_or_init(|| json!(self.server.spec.hardware))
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
        use ironwake_text::count;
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
    /// Of its class, among all.
    position: usize,
    of_labels: Vec<Condition>,
    of_hardware: Vec<Condition>,
    /// The conditions that cannot be read.
    pub problems: Vec<Problem>,
    pub rank: Rank,
}

impl Conditions {
    pub fn new(position: usize, spec: &ClassSpec, qualifiers: &Qualifiers) -> Self {
        let (requirements, mut problems) = labels::compile(&spec.selector, "spec.selector");
        let mut of_labels = Vec::from_iter(requirements.into_iter().map(Condition::Label));
        if !qualifiers.label_selectors.is_empty() {
            let pairs = AnyLabel::new(&qualifiers.label_selectors);
            of_labels.push(Condition::AnyLabel(pairs));
        }
        let mut rank = Rank {
            priority: spec.priority,
            hardware_conditions: qualifiers.expressions.len(),
            alternatives: Reverse(1),
            label_requirements: of_labels.len() + problems.len(),
        };
        let mut of_hardware = Vec::new();
        for alternatives in alternative_lists(qualifiers) {
            let Some(broadest) = alternatives.iter().map(alternative::field_count).min() else {
                continue;
            };
            rank.hardware_conditions += broadest;
            rank.alternatives.0 = rank.alternatives.0.saturating_mul(alternatives.len());
            of_hardware.push(Condition::Alternatives(alternatives));
        }
        for (index, expression) in qualifiers.expressions.iter().enumerate() {
            match Test::new(expression) {
                Ok(test) => of_hardware.push(Condition::Expression(test)),
                Err(message) => problems.push(Problem::new(
                    format!("spec.qualifiers.expressions[{index}]"),
                    message,
                )),
            }
        }
        Self {
            position,
            of_labels,
            of_hardware,
            problems,
            rank,
        }
    }

    pub fn hold(&self, subject: &Subject) -> bool {
        self.problems.is_empty() && self.may_hold(subject)
    }

    /// Gives conditions that cannot be read the benefit of the doubt.
    pub fn may_hold(&self, subject: &Subject) -> bool {
        (self.of_hardware.is_empty() || subject.fitting.binary_search(&self.position).is_ok())
            && (self.of_labels.iter()).all(|condition| condition.holds(subject))
    }

    pub fn first_mismatch(&self, subject: &Subject) -> Option<Mismatch> {
        (self.of_labels.iter().chain(&self.of_hardware))
            .find_map(|condition| condition.mismatch(subject))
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
