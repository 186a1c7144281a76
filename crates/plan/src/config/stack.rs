//! The order of one server's layers, and which of them only their names put in that order.
//!
//! Layers are known by position: the classes from 0, and then the Server itself.

use ironwake_api::{ANY_CLASS, Apply, LayerSpec, Server, is_default};

use super::RenderError;
use super::classes::{Class, Classes};
use super::layer::Source;

/// Why a class is among a server's layers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Selected,
    Matched,
    /// Only because another class extends it.
    Parent,
}

/// One class among a server's layers.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub class: String,
    pub role: Role,
    /// What gives the class its place, in words.
    pub rank: String,
    /// Whether the class or an ancestor has patches or a disk rule.
    pub changes_config: bool,
}

/// Indexes are into [`Classes::all`].
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub class: usize,
    /// The class whose rank gave this one its place: itself, or one that extends it.
    anchor: usize,
}

/// By rank, with the selected class last among its equals, and each class after those that it extends.
pub(super) fn order(
    classes: &Classes,
    mut anchors: Vec<usize>,
    selected: Option<usize>,
) -> Vec<Entry> {
    let all = &classes.all;
    anchors.sort_by_key(|at| (all[*at].conditions.rank, Some(*at) == selected, *at));
    let (mut is_placed, mut entries) = (vec![false; all.len()], Vec::new());
    for anchor in anchors {
        for &class in &all[anchor].lineage {
            if !std::mem::replace(&mut is_placed[class], true) {
                entries.push(Entry { class, anchor });
            }
        }
    }
    entries
}

pub(super) struct Stack<'a> {
    classes: &'a Classes,
    pub server: &'a Server,
    selected: Option<usize>,
    /// The classes that apply because they match, without the selected one.
    matched: Vec<usize>,
    /// Classes that would apply if a condition that cannot be read turned out to hold.
    undecided: Vec<usize>,
    entries: Vec<Entry>,
}

impl<'a> Stack<'a> {
    pub fn new(classes: &'a Classes, server: &'a Server, selected: Option<&str>) -> Self {
        Self::supposing(classes, server, selected, None)
    }

    /// As if the server matched the class `supposed` too.
    pub fn supposing(
        classes: &'a Classes,
        server: &'a Server,
        selected: Option<&str>,
        supposed: Option<&str>,
    ) -> Self {
        let subject = classes.subject(server);
        let selected = selected.and_then(|name| classes.position(name));
        let all = &classes.all;
        let is_empty = |class: &Class| class.lineage.len() == 1 && is_default(&class.layer.spec);
        let (matched, mut undecided): (Vec<usize>, Vec<usize>) = (0..all.len())
            .filter(|at| Some(*at) != selected && all[*at].apply == Apply::WhenMatched)
            .filter(|at| {
                let class = &all[*at];
                let is_idle = class.name() == ANY_CLASS && class.problems.is_empty();
                !(is_idle && is_empty(class))
                    && (supposed == Some(class.name()) || class.conditions.may_hold(&subject))
            })
            .partition(|at| all[*at].conditions.problems.is_empty());
        undecided.retain(|at| !is_empty(&all[*at]));

        let entries = order(
            classes,
            matched.iter().copied().chain(selected).collect(),
            selected,
        );
        Self {
            classes,
            server,
            selected,
            matched,
            undecided,
            entries,
        }
    }

    pub fn classes(&self) -> impl Iterator<Item = &'a Class> {
        (self.entries.iter()).map(|entry| &self.classes.all[entry.class])
    }

    /// Each layer's fields, by position.
    pub fn specs(&self) -> impl Iterator<Item = &'a LayerSpec> {
        (self.classes().map(|class| &class.layer.spec)).chain([&self.server.spec.layer])
    }

    pub fn source(&self, position: usize) -> Source {
        (self.classes().nth(position)).map_or(Source::Server, |class| class.layer.source.clone())
    }

    /// Class names in order, then `server` if it has patches or a rule.
    pub fn names(&self) -> Vec<String> {
        let own = self
            .server
            .spec
            .layer
            .changes_config()
            .then_some(Source::Server.name());
        (self
            .classes()
            .map(Class::name)
            .chain(own)
            .map(str::to_owned))
        .collect()
    }

    /// The first fault of a class that applies or might. Leaving such a class out would be a guess.
    pub fn check(&self) -> Result<(), RenderError> {
        let undecided = self.undecided.iter().filter_map(|at| {
            let class = &self.classes.all[*at];
            Some(class.conditions.problems.first()?.of(&class.layer.source))
        });
        let faulty = (self.classes())
            .filter_map(|class| Some(class.inheritable_problems().next()?.of(&class.layer.source)));
        undecided.chain(faulty).next().map_or(Ok(()), Err)
    }

    /// Whether nothing but class names puts the layer at `earlier` before the one at `later`.
    pub fn are_rivals(&self, earlier: usize, later: usize) -> bool {
        let (Some(earlier), Some(later)) = (self.entries.get(earlier), self.entries.get(later))
        else {
            return false;
        };
        let all = &self.classes.all;
        let tie = |left: usize, right: usize| {
            left != right
                && all[left].conditions.rank == all[right].conditions.rank
                && self.matched.contains(&left)
                && self.matched.contains(&right)
        };
        let lists_in_order = |class: usize| {
            (all[class].lineage.iter())
                .skip_while(|at| **at != earlier.class)
                .any(|at| *at == later.class)
        };
        // A parent stands in for the child that brought it, unless the other child orders both.
        !lists_in_order(later.class)
            && (tie(earlier.class, later.class)
                || (tie(earlier.anchor, later.anchor) && !lists_in_order(later.anchor)))
    }

    /// Of the layers that give one thing a value, in order, the first two rivals that disagree
    /// and that no later layer overrides.
    pub fn dispute<'v, T>(
        &self,
        given: &'v [(usize, T)],
        agree: impl Fn(&T, &T) -> bool,
    ) -> Option<[&'v (usize, T); 2]> {
        let mut standing = given.iter().enumerate().filter_map(|(index, entry)| {
            let mut later = given.iter().skip(index + 1);
            (later.all(|(position, _)| self.are_rivals(entry.0, *position))).then_some(entry)
        });
        let first = standing.next()?;
        Some([first, standing.find(|other| !agree(&first.1, &other.1))?])
    }
}

impl Classes {
    /// The classes among a server's layers, in the order in which they apply.
    pub fn placements(&self, server: &Server, selected: Option<&str>) -> Vec<Placement> {
        let stack = Stack::new(self, server, selected);
        let place = |entry: &Entry| {
            let (class, anchor) = (&self.all[entry.class], &self.all[entry.anchor]);
            Placement {
                class: class.name().to_owned(),
                role: match entry.class {
                    at if Some(at) == stack.selected => Role::Selected,
                    at if stack.matched.contains(&at) => Role::Matched,
                    _ => Role::Parent,
                },
                rank: if entry.class == entry.anchor {
                    class.conditions.rank.to_string()
                } else {
                    format!("before {}, which extends it", anchor.name())
                },
                changes_config: self.changes_config(class),
            }
        };
        stack.entries.iter().map(place).collect()
    }
}
