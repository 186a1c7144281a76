//! The strategic merge, on values that `typed::read` has checked.

use std::collections::HashMap;

use ironwake_yaml::{Content, Meaning, Node, Scalar};

use super::duration::nanoseconds;
use super::field::{Place, merge_key};
use super::shape::is_zero;
use super::shape::{Kind, Shape};
use super::tree;
use super::write::Log;

/// The value that `new` makes of `old`, or `None` where it changes nothing.
pub fn merge(place: &Place<'_>, old: Option<&Node>, new: &Node, log: &mut Log) -> Option<Node> {
    let old = old.filter(|old| !old.is_null());
    let shape = place.shape;
    let replaces = match &new.content {
        _ if new.is_null() => return None,
        Content::Scalar(scalar) if is_unset(shape, old, scalar) => return None,
        Content::Scalar(_) => true,
        Content::List(_) => {
            let is_argument = matches!(shape.kind, Kind::Argument);
            shape.whole || is_argument || !old.is_none_or(tree::is_list)
        }
        Content::Map(entries) if entries.is_empty() && shape.has_open_keys() => {
            !old.is_some_and(tree::is_map)
        }
        Content::Map(_) => shape.whole || !old.is_none_or(tree::is_map),
    };
    if replaces || (old.is_none() && tree::is_empty_map(new)) {
        log.set(place, old, Some(new));
        Some(new.clone())
    } else if tree::is_list(new) {
        Some(merge_lists(place, old, new, log))
    } else {
        // Talos takes a new parent as written. Merging it all the same records its fields.
        let merged = merge_maps(place, old.unwrap_or(&tree::empty_map()), new, log);
        Some(if old.is_some() { merged } else { new.clone() })
    }
}

/// Talos cannot tell an empty value from one that was not given.
fn is_unset(shape: &Shape, old: Option<&Node>, new: &Scalar) -> bool {
    if !matches!(shape.kind, Kind::Any | Kind::Unknown) {
        return !shape.whole && is_zero(shape, new);
    }
    // Without a known type, the old value gives it.
    match (
        old.and_then(Node::scalar).map(Scalar::meaning),
        new.meaning(),
    ) {
        (Some(Meaning::Text(_)), Meaning::Text(""))
        | (Some(Meaning::Integer(_)), Meaning::Integer(0))
        | (Some(Meaning::Float(_)), Meaning::Float(0.0)) => true,
        (Some(Meaning::Text(old)), Meaning::Text(new)) if !shape.is_known() => {
            nanoseconds(old).is_some() && nanoseconds(new) == Some(0)
        }
        _ => false,
    }
}

fn merge_maps(place: &Place<'_>, old: &Node, new: &Node, log: &mut Log) -> Node {
    let mut entries = old.entries().to_vec();
    let keys = old.entries().iter().map(|entry| entry.key.text());
    let positions: HashMap<&str, usize> = keys.zip(0..).collect();
    for entry in new.entries() {
        let child = place.key(entry.key.text());
        if let Some(&index) = positions.get(entry.key.text()) {
            let slot = &mut entries[index].value;
            if let Some(merged) = merge(&child, Some(slot), &entry.value, log) {
                *slot = merged;
            }
            continue;
        }
        let mut added = entry.clone();
        match merge(&child, None, &entry.value, log) {
            Some(merged) => added.value = merged,
            // A new key is data, even without a value.
            None if place.shape.has_open_keys() => log.set(&child, None, Some(&entry.value)),
            None => continue,
        }
        entries.push(added);
    }
    entries.into_iter().collect()
}

fn merge_lists(place: &Place<'_>, old: Option<&Node>, new: &Node, log: &mut Log) -> Node {
    let mut items = old.map_or(&[][..], Node::items).to_vec();
    let mut appended = Vec::new();
    for item in new.items() {
        let key = merge_key(place.shape, item);
        // Two items without their list's only key both have its zero value, and so match.
        if key.is_none() && place.shape.keys.len() != 1 {
            appended.push(item.clone());
            items.push(item.clone());
            continue;
        }
        let is_match = |old: &Node| match key {
            Some((key, value)) => old.get(key).is_some_and(|it| same_key(it, value)),
            None => merge_key(place.shape, old).is_none(),
        };
        let index = items.iter().position(is_match).unwrap_or(items.len());
        // The old item names the place, since the new one may not have all of its keys.
        let named = items.get(index).unwrap_or(item);
        if let Some(merged) = merge(&place.item(index, named), items.get(index), item, log) {
            match items.get_mut(index) {
                Some(slot) => *slot = merged,
                None => items.push(merged),
            }
        }
    }
    if !appended.is_empty() {
        log.append(place, old, &appended.into_iter().collect());
    }
    items.into_iter().collect()
}

/// In a `deviceSelector`, an empty field is the same as none.
fn same_key(left: &Node, right: &Node) -> bool {
    let given = |selector: &Node| -> Node {
        let entries = selector.entries().iter();
        let set = entries.filter(|it| tree::find_text(selector, &[it.key.text()]).is_some());
        set.cloned().collect()
    };
    if tree::is_map(left) && tree::is_map(right) {
        tree::same(&given(left), &given(right))
    } else {
        tree::same(left, right)
    }
}
