//! Every ServerClass, compiled once, and the questions that need no base config.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use ironwake_api::BmcCredentials;
use ironwake_api::{
    ANY_CLASS, Apply, DiskId, DiskRule, LabelSelector, Labels, Qualifiers, Server, ServerClass,
    is_csi_volume,
};

use super::conditions::{Conditions, Subject};
use super::layer::{Layer, Source};
use super::memo::HardwareMemo;
use super::mismatch::Mismatch;
use super::{Problem, disk_rule, labels, lineage};

/// Which servers a class with no `apply` applies to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClassPatches {
    /// All that it matches.
    #[default]
    Matched,
    /// Those allocated through it, as in Sidero.
    Selected,
}

impl FromStr for ClassPatches {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "matched" => Ok(Self::Matched),
            "selected" => Ok(Self::Selected),
            _ => Err(format!("{text:?} is neither matched nor selected")),
        }
    }
}

impl fmt::Display for ClassPatches {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Matched => "matched",
            Self::Selected => "selected",
        })
    }
}

#[derive(Debug)]
pub(super) struct Class {
    labels: Labels,
    pub conditions: Conditions,
    pub apply: Apply,
    pub layer: Layer,
    pub bmc_credentials: Option<BmcCredentials>,
    /// Positions in [`Classes::all`]: ancestors in the order in which they apply, then the class.
    pub lineage: Vec<usize>,
    /// The class's own, not its ancestors'.
    pub problems: Vec<Problem>,
}

impl Class {
    fn new(all: &[&ServerClass], position: usize, policy: ClassPatches) -> Self {
        let object = all[position];
        let conditions = match object.name() {
            ANY_CLASS => Conditions::new(position, &object.spec, &Qualifiers::default()),
            _ => Conditions::new(position, &object.spec, &object.spec.qualifiers),
        };
        let layer = Layer::new(Source::Class(object.name().to_owned()), &object.spec.layer);
        let (lineage, mut problems) = lineage::trace(all, position);
        problems.extend(conditions.problems.iter().chain(&layer.problems).cloned());
        Self {
            labels: object.metadata.labels.clone(),
            conditions,
            apply: object.spec.apply.unwrap_or(match policy {
                ClassPatches::Matched => Apply::WhenMatched,
                ClassPatches::Selected => Apply::WhenSelected,
            }),
            layer,
            bmc_credentials: object.spec.bmc_credentials.clone(),
            lineage,
            problems,
        }
    }

    pub fn name(&self) -> &str {
        self.layer.source.name()
    }

    /// Conditions are not inherited, and so neither are their faults.
    pub fn inheritable_problems(&self) -> impl Iterator<Item = &Problem> {
        (self.problems.iter()).filter(|problem| !self.conditions.problems.contains(problem))
    }
}

/// How one class stands to one server.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Matches(Apply),
    Differs(Mismatch),
    /// The conditions that can be read hold, and this one cannot be read.
    Undecided(Problem),
}

#[derive(Debug)]
pub struct Classes {
    /// Sorted by name.
    pub(super) all: Vec<Class>,
    memo: HardwareMemo,
}

impl Classes {
    pub fn new(classes: &BTreeMap<String, Arc<ServerClass>>, policy: ClassPatches) -> Self {
        let mut any = ServerClass::default();
        any.metadata.name = ANY_CLASS.to_owned();
        let mut objects: Vec<&ServerClass> = classes.values().map(Arc::as_ref).collect();
        if !classes.contains_key(ANY_CLASS) {
            objects.push(&any);
        }
        objects.sort_by_key(|class| class.name());
        let compile = |position| Class::new(&objects, position, policy);
        Self {
            all: (0..objects.len()).map(compile).collect(),
            memo: HardwareMemo::default(),
        }
    }

    /// The server, to be shown to the conditions of these classes and no others.
    pub(super) fn subject<'a>(&self, server: &'a Server) -> Subject<'a> {
        let all = self.all.iter().map(|class| &class.conditions);
        Subject::new(server, all, &self.memo)
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        (self.all.binary_search_by(|class| class.name().cmp(name))).ok()
    }

    /// The class's ancestors in the order in which they apply, then the class.
    pub(super) fn lineage<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = &'a Class> {
        class.lineage.iter().map(|position| &self.all[*position])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(Class::name)
    }

    /// Whether `name` is `ancestor` or extends it, directly or not.
    pub fn inherits(&self, name: &str, ancestor: &str) -> bool {
        (self.position(name))
            .is_some_and(|at| (self.lineage(&self.all[at])).any(|from| from.name() == ancestor))
    }

    /// Whether the class adds to configs, and only to those of servers allocated through it.
    pub fn applies_only_when_selected(&self, name: &str) -> bool {
        (self.position(name).map(|at| &self.all[at]))
            .is_some_and(|class| class.apply == Apply::WhenSelected && self.changes_config(class))
    }

    /// Whether the class or an ancestor has patches or a disk rule.
    pub(super) fn changes_config(&self, class: &Class) -> bool {
        (self.lineage(class)).any(|from| from.layer.spec.changes_config())
    }

    /// The sorted names of the classes whose conditions hold, accepted or cordoned as the server
    /// may be.
    pub fn matching(&self, server: &Server) -> Vec<String> {
        (self.matching_positions(server).iter())
            .map(|at| self.all[*at].name().to_owned())
            .collect()
    }

    /// The same, as positions in [`Self::names`].
    pub fn matching_positions(&self, server: &Server) -> Box<[usize]> {
        let subject = self.subject(server);
        (0..self.all.len())
            .filter(|at| self.all[*at].conditions.hold(&subject))
            .collect()
    }

    pub fn first_matching<'a>(&self, names: &'a [String], server: &Server) -> Option<&'a str> {
        let subject = self.subject(server);
        let holds = |at: usize| self.all[at].conditions.hold(&subject);
        (names.iter().map(String::as_str)).find(|name| self.position(name).is_some_and(holds))
    }

    /// Like [`Self::matching`], with every class and a reason.
    pub fn verdicts(&self, server: &Server) -> Vec<(&str, Verdict)> {
        let subject = self.subject(server);
        let verdict = |class: &Class| {
            let conditions = &class.conditions;
            match (
                conditions.first_mismatch(&subject),
                conditions.problems.first(),
            ) {
                (Some(mismatch), _) => Verdict::Differs(mismatch),
                (None, Some(problem)) => Verdict::Undecided(problem.clone()),
                (None, None) => Verdict::Matches(class.apply),
            }
        };
        (self.all.iter().map(|class| (class.name(), verdict(class)))).collect()
    }

    /// What keeps a class from being used: its own faults, and those that it inherits.
    pub fn problems(&self, name: &str) -> Vec<String> {
        let Some(class) = self.position(name).map(|position| &self.all[position]) else {
            return Vec::new();
        };
        let mut found: Vec<String> = class.problems.iter().map(Problem::to_string).collect();
        for parent in self.lineage(class).filter(|parent| parent.name() != name) {
            let inherited = parent.inheritable_problems();
            found.extend(inherited.map(|fault| format!("extends {}: {fault}", parent.name())));
        }
        found
    }

    /// A parent that is missing from a class which may match. It may be the one that protects a disk.
    pub fn lost_parent(&self, server: &Server) -> Option<String> {
        let is_of_extends = |problem: &&Problem| problem.field.starts_with("spec.extends");
        self.all
            .iter()
            .flat_map(|it| &it.problems)
            .find(is_of_extends)?;
        self.all.iter().find_map(|class| {
            let (child, problem) = (self.lineage(class))
                .find_map(|one| Some((one.name(), one.problems.iter().find(is_of_extends)?)))?;
            let may_match = class.conditions.may_hold(&self.subject(server));
            may_match.then(|| format!("ServerClass {child} must be corrected first: {problem}"))
        })
    }

    /// A class's own faults, each with its field.
    pub fn own_problems(&self, name: &str) -> &[Problem] {
        (self.position(name)).map_or(&[], |position| &self.all[position].problems)
    }

    /// The classes whose own labels match, narrowest first.
    pub fn selected_by(&self, selector: &LabelSelector) -> Vec<String> {
        let (requirements, problems) = labels::compile(selector, "");
        if !problems.is_empty() {
            return Vec::new();
        }
        let mut found: Vec<&Class> = (self.all.iter())
            .filter(|class| {
                requirements
                    .iter()
                    .all(|needed| needed.holds(&class.labels))
            })
            .collect();
        found.sort_by_key(|class| Reverse(class.conditions.rank));
        found.iter().map(|class| class.name().to_owned()).collect()
    }

    /// The disks that a `protect` rule matches. The rules are those of the Server, of every class
    /// whose conditions hold or cannot be read, and of the classes that those extend. A volume of
    /// Proxmox's CSI driver belongs to a workload, and needs no rule.
    pub fn protected_disks(&self, server: &Server) -> Vec<DiskId> {
        let rules = self.protect_rules(server, None);
        (server.disks().iter())
            .filter(|disk| {
                is_csi_volume(disk) || rules.iter().any(|rule| disk_rule::matches(rule, disk))
            })
            .map(DiskId::of)
            .collect()
    }

    /// The selected class counts also when the server has stopped matching it.
    pub(super) fn protect_rules<'a>(
        &'a self,
        server: &'a Server,
        selected: Option<&str>,
    ) -> Vec<&'a DiskRule> {
        let subject = self.subject(server);
        let rules_of =
            |class: &'a Class| (self.lineage(class)).flat_map(|from| &from.layer.spec.wipe.protect);
        (self.all.iter())
            .filter(|class| rules_of(class).next().is_some())
            .filter(|class| Some(class.name()) == selected || class.conditions.may_hold(&subject))
            .flat_map(rules_of)
            .chain(&server.spec.layer.wipe.protect)
            .collect()
    }
}

/// Whether a rule matches any disk of these servers, if the disks of any are known.
pub fn matches_a_disk<'a>(
    rule: &DiskRule,
    servers: impl Iterator<Item = &'a Server>,
) -> Option<bool> {
    let mut disks = servers.flat_map(Server::disks).peekable();
    disks.peek()?;
    Some(disks.any(|disk| disk_rule::matches(rule, disk)))
}

/// What is wrong with a Server's own patches and rules.
pub fn server_problems(server: &Server) -> Vec<Problem> {
    Layer::new(Source::Server, &server.spec.layer).problems
}
