//! The order of all classes, as it is for a server that matches every one of them.

use ironwake_api::Apply;

use super::Classes;

/// One class's place.
#[derive(Debug, PartialEq)]
pub struct Ranked<'a> {
    pub name: &'a str,
    pub apply: Apply,
    /// What gives it its rank, in words.
    pub rank: String,
    /// The classes that extend it, and so apply after it whatever their rank.
    pub children: Vec<&'a str>,
    /// The classes of its rank. The one that a server is allocated through wins, and if that is
    /// neither, the two must agree.
    pub ties: Vec<&'a str>,
    /// What its patches do, without their values.
    pub outline: Vec<String>,
}

impl Classes {
    /// The later wins.
    pub fn in_order(&self) -> Vec<Ranked<'_>> {
        let order = super::stack::order(self, (0..self.all.len()).collect(), None);
        let place = |position: usize| {
            let class = &self.all[position];
            let others = || self.all.iter().filter(|other| other.name() != class.name());
            let is_kin = |other: &str| {
                self.inherits(other, class.name()) || self.inherits(class.name(), other)
            };
            let is_tie = |other: &&super::classes::Class| {
                other.conditions.rank == class.conditions.rank
                    && !is_kin(other.name())
                    && self.changes_config(other)
            };
            Ranked {
                name: class.name(),
                apply: class.apply,
                rank: class.conditions.rank.to_string(),
                children: others()
                    .filter(|it| it.lineage.contains(&position))
                    .map(|it| it.name())
                    .collect(),
                ties: others()
                    .filter(|_| self.changes_config(class))
                    .filter(is_tie)
                    .map(|it| it.name())
                    .collect(),
                outline: class
                    .layer
                    .steps
                    .iter()
                    .flat_map(|step| step.patch.outline())
                    .collect(),
            }
        };
        order.into_iter().map(|entry| place(entry.class)).collect()
    }
}
