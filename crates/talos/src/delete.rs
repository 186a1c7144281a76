//! `$patch: delete`: finding it in a patch, and carrying it out.

use ironwake_yaml::{Content, Node, Scalar};

use super::field::{Place, merge_key};
use super::shape::Kind;
use super::write::Log;
use super::{Error, Shown, tree};

/// A field, a map key or a list item to delete.
#[derive(Clone)]
pub struct Deletion {
    path: Vec<String>,
    /// If `path` is a list: the key and the text by which to find the item.
    item: Option<(String, String)>,
    line: usize,
}

pub fn is_marked(node: &Node) -> bool {
    tree::find_text(node, &["$patch"]) == Some("delete")
}

/// Takes the deletions out of a document, and returns what is left to merge.
pub fn split(root: &Node) -> Result<(Vec<Deletion>, Node), Error> {
    let mut deletions = Vec::new();
    let rest = take(root, &mut Vec::new(), &mut deletions)?;
    Ok((deletions, rest.unwrap_or_else(tree::empty_map)))
}

/// Returns `None` if nothing but deletions was there, so that such a parent is not created.
fn take(
    node: &Node,
    path: &mut Vec<String>,
    found: &mut Vec<Deletion>,
) -> Result<Option<Node>, Error> {
    let deletion = |at: &Node, path: &[String], item| Deletion {
        path: path.to_vec(),
        item,
        line: at.line(),
    };
    let rest: Node = match &node.content {
        _ if is_marked(node) => {
            found.push(deletion(node, path, None));
            return Ok(None);
        }
        _ if !holds_mark(node) => return Ok(Some(node.clone())),
        Content::List(items) => {
            let (marked, kept): (Vec<_>, Vec<_>) = items.iter().partition(|it| is_marked(it));
            if let Some(item) = kept.iter().find(|item| holds_mark(item)) {
                return Err(Error::new(format!(
                    "`$patch: delete` does not work inside an item of {}; delete the whole item \
                     and add it again",
                    path.join(".")
                ))
                .on_line(item.line()));
            }
            for item in marked {
                found.push(deletion(item, path, Some(first_key(item)?)));
            }
            kept.into_iter().cloned().collect()
        }
        _ => {
            let mut kept = Vec::new();
            for mut entry in node.entries().iter().cloned() {
                path.push(entry.key.text().to_owned());
                if let Some(value) = take(&entry.value, path, found)? {
                    entry.value = value;
                    kept.push(entry);
                }
                path.pop();
            }
            kept.into_iter().collect()
        }
    };
    let is_left = tree::children(&rest).next().is_some();
    Ok(is_left.then(|| tree::in_place_of(node, rest)))
}

fn holds_mark(node: &Node) -> bool {
    is_marked(node) || tree::children(node).any(holds_mark)
}

fn first_key(item: &Node) -> Result<(String, String), Error> {
    let entry = item.entries().iter().find(|it| it.key.text() != "$patch");
    let key = entry.and_then(|it| Some((it.key.text(), it.value.scalar()?.text())));
    let (key, text) = key.ok_or_else(|| {
        Error::new("an item to delete must start with a key that holds text, such as `name: x`")
            .on_line(item.line())
    })?;
    Ok((key.to_owned(), text.to_owned()))
}

impl Deletion {
    pub fn apply(&self, place: &Place<'_>, root: &Node, log: &mut Log) -> Result<Node, Error> {
        let changed = self.below(place, root, &self.path, log);
        changed.map_err(|error| error.on_line(self.line))
    }

    fn below(
        &self,
        place: &Place<'_>,
        node: &Node,
        path: &[String],
        log: &mut Log,
    ) -> Result<Node, Error> {
        let Some((key, rest)) = path.split_first() else {
            return self.item_of(place, node, log);
        };
        if !tree::is_map(node) {
            return Err(place.error("is not a map, so it has no key to delete"));
        }
        if place.shape.whole && !place.shape.has_open_keys() {
            return Err(place.error("can only be deleted as a whole"));
        }
        let (child, old) = (place.key(key), node.get(key));
        if rest.is_empty() && self.item.is_none() {
            if old.is_none() && place.shape.has_open_keys() {
                return Err(child.error("does not exist, so it cannot be deleted"));
            }
            log.set(&child, old, None);
            return Ok(tree::with_key(node, key, None));
        }
        match tree::find(node, &[key]) {
            Some(old) => {
                let new = self.below(&child, old, rest, log)?;
                Ok(tree::with_key(node, key, Some(new)))
            }
            None if child.shape.implied => {
                self.below(&child, &tree::empty_map(), rest, log)?;
                Ok(node.clone())
            }
            None => Err(child.error("is not set, so nothing in it can be deleted")),
        }
    }

    fn item_of(&self, place: &Place<'_>, list: &Node, log: &mut Log) -> Result<Node, Error> {
        let (Some((key, text)), true) = (&self.item, tree::is_list(list)) else {
            return Err(place.error("is not a list, so it has no item to delete"));
        };
        let kind = &place.shape.item().child(key).kind;
        if !matches!(
            kind,
            Kind::Text | Kind::Word | Kind::Duration | Kind::Unknown
        ) {
            return Err(place.error(&format!(
                "has no items that Talos can find by `{key}`; start with a field that holds \
                 text, or use a JSON patch"
            )));
        }
        let is_match = |item: &Node| {
            let spelled =
                tree::find(item, &[key]).map_or(Some(""), |it| it.scalar().map(Scalar::text));
            tree::is_map(item) && spelled == Some(text)
        };
        let Some(index) = list.items().iter().position(is_match) else {
            let wanted = Shown::new(&place.key(key), &tree::text(text));
            return Err(place.error(&format!("has no item with `{key}: {wanted}` to delete")));
        };
        Ok(remove_item(place, list, index, log))
    }
}

/// `index` must be within the list.
pub fn remove_item(place: &Place<'_>, list: &Node, index: usize, log: &mut Log) -> Node {
    let mut items = list.items().to_vec();
    let item = items.remove(index);
    if merge_key(place.shape, &item).is_some() {
        log.set(&place.item(index, &item), Some(&item), None);
    } else {
        log.remove_unnamed(place, index, &item);
    }
    items.into_iter().collect()
}
