//! The record of what a patch wrote.

use std::collections::BTreeMap;

use ironwake_yaml::Node;
use serde::Serialize;

use super::field::{Place, merge_key};
use super::redact::HIDDEN;
use super::{Field, Shown, tree};

/// One scalar or one list that a patch set or removed, even if it had that value already.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Write {
    pub field: Field,
    pub old: Option<Shown>,
    /// `None` for a removal.
    pub new: Option<Shown>,
    /// `new` holds items that were added to a list, which keeps its old ones.
    pub appends: bool,
}

impl Write {
    /// Whether one of the two loses what it asked for, whichever comes last.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        if self.field == other.field {
            return self.appends != other.appends || (!self.appends && self.new != other.new);
        }
        let shuts_out = |outer: &Self, inner: &Self| {
            outer.overrides(inner) && (outer.new.is_some() || inner.new.is_some())
        };
        shuts_out(self, other) || shuts_out(other, self)
    }

    /// Whether it set or removed `field`, or something within it.
    pub fn touches(&self, field: &Field) -> bool {
        let length = |list: &Option<Shown>| list.as_ref().map_or(0, |it| it.value().items().len());
        let added = length(&self.old)..length(&self.old) + length(&self.new);
        let index = || {
            let rest = field.as_str().strip_prefix(self.field.as_str())?;
            rest.strip_prefix('[')?.split_once(']')?.0.parse().ok()
        };
        field.contains(&self.field)
            || (self.field.contains(field)
                && (!self.appends || index().is_none_or(|index| added.contains(&index))))
    }

    /// Whether it puts a Secret's value where statuses and messages would show it.
    pub fn exposes_secret(&self) -> bool {
        let is_published = self.install_part().is_some() || self.names_installer();
        self.field.as_str().contains(HIDDEN)
            || (is_published
                && self
                    .new
                    .as_ref()
                    .is_some_and(|it| tree::has_secret(it.value())))
    }

    /// Whether nothing is left of an earlier write.
    pub fn overrides(&self, earlier: &Self) -> bool {
        // What an empty map displaces has writes of its own.
        let only_makes_room = self.new.as_ref().is_some_and(Shown::is_empty_map);
        !self.appends
            && (self.field == earlier.field
                || (self.field.contains(&earlier.field) && !only_makes_room))
    }
}

#[derive(Default)]
pub struct Log(pub Vec<Write>);

impl Log {
    /// Records that a value took the place of another, leaf by leaf.
    pub fn set(&mut self, place: &Place<'_>, old: Option<&Node>, new: Option<&Node>) {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (value, leaves) in [(old, &mut before), (new, &mut after)] {
            if let Some(value) = value {
                collect_leaves(place, value, leaves);
            }
        }
        let mut before: BTreeMap<Field, Shown> = before.into_iter().collect();
        let mut written = Vec::new();
        for (field, new) in after {
            written.push((before.remove(&field), field, Some(new)));
        }
        if written.is_empty() {
            // Whatever another patch puts here would be removed too, so the place itself counts.
            let field = place.field();
            written.push((before.remove(&field), field, None));
        }
        before.retain(|_, old| !old.is_empty_map());
        let removed = (before.into_iter()).map(|(field, old)| (Some(old), field, None));
        self.0
            .extend(removed.chain(written).map(|(old, field, new)| Write {
                field,
                old,
                new,
                appends: false,
            }));
    }

    /// Records the removal of an item that has no key, as one write.
    pub fn remove_unnamed(&mut self, list: &Place<'_>, index: usize, item: &Node) {
        let place = list.item(index, item);
        self.0.push(Write {
            field: place.field(),
            old: Some(Shown::new(&place, item)),
            new: None,
            appends: false,
        });
    }

    pub fn append(&mut self, list: &Place<'_>, old: Option<&Node>, added: &Node) {
        let old = old.filter(|old| !old.items().is_empty());
        self.0.push(Write {
            field: list.field(),
            old: old.map(|old| Shown::new(list, old)),
            new: Some(Shown::new(list, added)),
            appends: true,
        });
    }
}

/// Maps and the items that merge by key are taken apart. Any other list is one leaf.
pub fn collect_leaves(place: &Place<'_>, node: &Node, leaves: &mut Vec<(Field, Shown)>) {
    let has_key = |item| merge_key(place.shape, item).is_some();
    if !node.entries().is_empty() {
        for entry in node.entries() {
            collect_leaves(&place.key(entry.key.text()), &entry.value, leaves);
        }
    } else if node.items().iter().any(has_key) {
        for (index, item) in node.items().iter().enumerate() {
            collect_leaves(&place.item(index, item), item, leaves);
        }
    } else if !node.is_null() {
        leaves.push((place.field(), Shown::new(place, node)));
    }
}

impl Shown {
    fn is_empty_map(&self) -> bool {
        tree::is_empty_map(self.value())
    }
}
