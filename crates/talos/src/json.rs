//! JSON patches, as Talos applies them. `docs/patches.md` lists where that is not RFC 6902.

use ironwake_yaml::{self as yaml, Content, Node};

use super::delete::remove_item;
use super::field::{Place, merge_key};
use super::resolve::resolve;
use super::write::Log;
use super::{Error, tree};

/// What one patch may copy, since a few dozen copies of a value into itself would fill any memory.
const MAX_COPIED_BYTES: usize = 16 << 20;
/// What a value counts for beside its text.
const BYTES_PER_VALUE: usize = 64;

#[derive(Clone)]
pub struct Operation {
    name: String,
    action: Action,
    path: Pointer,
    line: usize,
}

#[derive(Clone)]
enum Action {
    Add(Node),
    Replace(Node),
    Remove,
    Test(Node),
    Copy(Pointer),
    Move(Pointer),
}

/// What happens at the end of a path.
#[derive(Clone, Copy)]
enum Edit<'a> {
    Add(&'a Node),
    Replace(&'a Node),
    Remove,
}

#[derive(Clone)]
struct Pointer {
    text: String,
    /// The first is what comes before the first slash.
    tokens: Vec<String>,
}

impl Pointer {
    fn parse(text: &str) -> Result<Self, Error> {
        if !text.is_empty() && !text.contains('/') {
            return Err(Error::new(format!(
                "the path `{text}` has no slash; write it like /machine/install/disk"
            )));
        }
        let unescape = |token: &str| token.replace("~1", "/").replace("~0", "~");
        Ok(Self {
            text: text.to_owned(),
            tokens: text.split('/').map(unescape).collect(),
        })
    }

    /// Talos ignores what comes before the first slash. In `machine/type` it was meant to count.
    fn steps(&self, root: &Node) -> &[String] {
        match self.tokens.split_first() {
            Some((first, rest)) if first.is_empty() || root.get(first).is_none() => rest,
            _ => &self.tokens,
        }
    }
}

impl Operation {
    pub fn parse(node: &Node) -> Result<Self, Error> {
        let member = |key| tree::find(node, &[key]).and_then(Node::scalar);
        let parsed = match (member("op"), member("path")) {
            (Some(name), Some(path)) => {
                let from = member("from").map(|from| from.text());
                Self::new(name.text(), path.text(), from, node.get("value"))
            }
            _ => Err(Error::new(
                "a list is a JSON patch, and each of its items needs an `op` and a `path`",
            )),
        };
        let line = node.line();
        (parsed.map(|operation| Self { line, ..operation })).map_err(|error| error.on_line(line))
    }

    pub fn new(
        name: &str,
        path: &str,
        from: Option<&str>,
        value: Option<&Node>,
    ) -> Result<Self, Error> {
        let value = || value.map_or_else(|| Ok(tree::null()), resolve);
        let missing = || {
            Error::new(format!(
                "`{name}` needs `from`, which only a patch file has"
            ))
        };
        let from = || Pointer::parse(from.ok_or_else(missing)?);
        let action = match name {
            "add" => Action::Add(value()?),
            "replace" => Action::Replace(value()?),
            "remove" => Action::Remove,
            "test" => Action::Test(value()?),
            "copy" => Action::Copy(from()?),
            "move" => Action::Move(from()?),
            _ => {
                return Err(Error::new(format!(
                    "`{name}` is not one of add, replace, remove, test, copy and move"
                )));
            }
        };
        Ok(Self {
            name: name.to_owned(),
            action,
            path: Pointer::parse(path)?,
            line: 0,
        })
    }

    pub fn outline(&self) -> String {
        format!("{} {}", self.name, self.path.text)
    }

    pub fn path(&self) -> &str {
        &self.path.text
    }

    pub fn value(&self) -> Option<&Node> {
        match &self.action {
            Action::Add(value) | Action::Replace(value) | Action::Test(value) => Some(value),
            Action::Remove | Action::Copy(_) | Action::Move(_) => None,
        }
    }

    pub fn value_mut(&mut self) -> Option<&mut Node> {
        match &mut self.action {
            Action::Add(value) | Action::Replace(value) | Action::Test(value) => Some(value),
            Action::Remove | Action::Copy(_) | Action::Move(_) => None,
        }
    }

    fn apply(
        &self,
        place: &Place<'_>,
        root: &Node,
        allowance: &mut usize,
        log: &mut Log,
    ) -> Result<Node, Error> {
        let path = self.path.steps(root);
        let mut change = |root: &Node, path: &[String], how: Edit<'_>| {
            if let Edit::Add(value) | Edit::Replace(value) = how
                && path.len() + depth(value) > yaml::MAX_DEPTH
            {
                return Err(Error::new("the result would be nested too deeply"));
            }
            edit(place, root, path, how, log)
        };
        match &self.action {
            Action::Add(value) => change(root, path, Edit::Add(value)),
            Action::Replace(value) => change(root, path, Edit::Replace(value)),
            Action::Remove => change(root, path, Edit::Remove),
            Action::Test(value) if tree::same(&look_up(place, root, path)?, value) => {
                Ok(root.clone())
            }
            Action::Test(_) => Err(Error::new("the config has a different value there")),
            Action::Copy(from) => {
                let value = look_up(place, root, from.steps(root))?;
                *allowance = (allowance.checked_sub(weight(&value)))
                    .ok_or_else(|| Error::new("the patch copies more than 16 MiB"))?;
                change(root, path, Edit::Add(&value))
            }
            Action::Move(from) => {
                let value = look_up(place, root, from.steps(root))?;
                let without = change(root, from.steps(root), Edit::Remove)?;
                change(&without, path, Edit::Add(&value))
            }
        }
    }
}

pub fn apply(
    operations: &[Operation],
    place: &Place<'_>,
    root: &Node,
    log: &mut Log,
) -> Result<Node, Error> {
    let mut allowance = MAX_COPIED_BYTES;
    operations.iter().try_fold(root.clone(), |root, it| {
        it.apply(place, &root, &mut allowance, log)
            .map_err(|error| {
                Error::new(format!("{} {}: {error}", it.name, it.path.text)).on_line(it.line)
            })
    })
}

/// A missing key reads as null, if its parent exists.
fn look_up(place: &Place<'_>, node: &Node, path: &[String]) -> Result<Node, Error> {
    let Some((token, rest)) = path.split_first() else {
        return Ok(node.clone());
    };
    match &node.content {
        Content::Map(_) => {
            let child = node.get(token).cloned().unwrap_or_else(tree::null);
            look_up(&place.key(token), &child, rest)
        }
        Content::List(items) => {
            let index = index(place, token, items.len(), items.len())?;
            look_up(&place.item(index, &items[index]), &items[index], rest)
        }
        Content::Scalar(_) => Err(no_parent(place, node)),
    }
}

fn edit(
    place: &Place<'_>,
    node: &Node,
    path: &[String],
    how: Edit<'_>,
    log: &mut Log,
) -> Result<Node, Error> {
    let Some((token, rest)) = path.split_first() else {
        let Edit::Replace(value) = how else {
            return Err(Error::new("only `replace` works on the whole config"));
        };
        log.set(place, Some(node), Some(value));
        return Ok(value.clone());
    };
    match &node.content {
        Content::Map(_) => {
            let (child, old) = (place.key(token), node.get(token));
            if !rest.is_empty() {
                let new = edit(&child, old.unwrap_or(&tree::null()), rest, how, log)?;
                return Ok(tree::with_key(node, token, Some(new)));
            }
            let new = match how {
                Edit::Add(value) | Edit::Replace(value) => Some(value),
                Edit::Remove if old.is_some() => None,
                Edit::Remove => return Err(child.error("does not exist")),
            };
            log.set(&child, old, new);
            Ok(tree::with_key(node, token, new.cloned()))
        }
        Content::List(items) => {
            if let (Edit::Add(value), []) = (how, rest) {
                return insert(place, node, token, value, log);
            }
            let index = index(place, token, items.len(), items.len())?;
            if let (Edit::Remove, []) = (how, rest) {
                return Ok(remove_item(place, node, index, log));
            }
            let mut changed = items.to_vec();
            let item = &items[index];
            changed[index] = edit(&place.item(index, item), item, rest, how, log)?;
            Ok(changed.into_iter().collect())
        }
        Content::Scalar(_) => Err(no_parent(place, node)),
    }
}

fn insert(
    place: &Place<'_>,
    list: &Node,
    token: &str,
    item: &Node,
    log: &mut Log,
) -> Result<Node, Error> {
    let mut items = list.items().to_vec();
    let index = match token {
        "-" => items.len(),
        _ => index(place, token, items.len(), items.len() + 1)?,
    };
    items.insert(index, item.clone());
    if merge_key(place.shape, item).is_some() {
        log.set(&place.item(index, item), None, Some(item));
    } else {
        log.append(place, Some(list), &std::iter::once(item.clone()).collect());
    }
    Ok(items.into_iter().collect())
}

/// An index below `end`. A negative one counts back from there.
fn index(list: &Place<'_>, token: &str, length: usize, end: usize) -> Result<usize, Error> {
    let Ok(index) = token.parse::<isize>() else {
        return Err(list.error(&format!("is a list, and `{token}` is not an index of it")));
    };
    let index = usize::try_from(index)
        .ok()
        .or(end.checked_add_signed(index));
    index.filter(|index| *index < end).ok_or_else(|| {
        let items = ironwake_text::count(length, "item");
        list.error(&format!("has {items}, so index {token} is out of range"))
    })
}

fn no_parent(place: &Place<'_>, node: &Node) -> Error {
    place.error(if node.is_null() {
        "does not exist; add it first, or use a strategic patch, which creates parents"
    } else {
        "is neither a map nor a list"
    })
}

fn depth(node: &Node) -> usize {
    let below = tree::children(node).map(depth).max().unwrap_or(0);
    below + usize::from(node.scalar().is_none())
}

fn weight(node: &Node) -> usize {
    let keys = node.entries().iter().map(|entry| &entry.key);
    let text: usize = keys.chain(node.scalar()).map(|it| it.text().len()).sum();
    BYTES_PER_VALUE + text + tree::children(node).map(weight).sum::<usize>()
}
