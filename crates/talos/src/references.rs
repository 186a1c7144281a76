//! References such as `$(server.name)` within the strings of a patch.
//!
//! They are replaced after the patch is parsed, and never in a key, so no value can change the
//! structure of a config.

use std::collections::BTreeMap;

use ironwake_wire::Sensitive;
use ironwake_yaml::{Content, Node, Scalar};

use super::patch::Action;
use super::redact::HIDDEN;
use super::{Config, Error, Patch, tree};

/// Fields whose text another program parses, so that a value could add to its structure.
const PARSED_AGAIN: [&str; 4] = ["content", "contents", "manifest", "extraKernelArgs"];

/// The text entries of Secrets, by the Secret's name and then by key.
pub type SecretValues = BTreeMap<String, BTreeMap<String, Sensitive>>;

/// One `$(NAME)`.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub name: &'a str,
    /// It is part of a file, a manifest or a kernel argument.
    pub is_in_parsed_text: bool,
}

pub enum Replacement {
    Text(String),
    Secret(Sensitive),
}

/// Gives `None` for a reference that stays as it is written.
pub type Resolver<'r, E> = &'r mut dyn FnMut(Reference) -> Result<Option<Replacement>, E>;

/// The names within each `$(…)` of a text.
fn references_in(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.split("$(").skip(1);
    starts.filter_map(|rest| Some(rest.split_once(')')?.0))
}

/// Replaces in one pass, so a value that looks like a reference stays text.
pub fn replace_references<E>(
    text: &str,
    mut value_of: impl FnMut(&str) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let mut pieces = text.split("$(");
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let found = match piece.split_once(')') {
            Some((name, rest)) => value_of(name)?.map(|value| value + rest),
            None => None,
        };
        replaced += &found.unwrap_or_else(|| format!("$({piece}"));
    }
    Ok(replaced)
}

impl Patch {
    /// Each name that stands in a value. `is_known` tells those that may stand nowhere else.
    pub fn references(&self, is_known: fn(&str) -> bool) -> Result<Vec<String>, Error> {
        let (mut fixed, mut values) = (Vec::new(), Vec::new());
        match self {
            Self::Json(operations) => {
                for operation in operations {
                    fixed.push(operation.path());
                    values.extend(operation.value());
                }
            }
            Self::Strategic(steps) => {
                for root in steps.iter().map(|step| &step.document.root) {
                    let identity = ["apiVersion", "kind", "name"].into_iter();
                    fixed.extend(identity.filter_map(|key| tree::find_text(root, &[key])));
                    values.push(root);
                }
            }
        }
        let mut names = Vec::new();
        while let Some(node) = values.pop() {
            fixed.extend(node.entries().iter().map(|entry| entry.key.text()));
            values.extend(tree::children(node));
            let text = node.scalar().map_or("", Scalar::text);
            names.extend(references_in(text).map(str::to_owned));
        }
        match fixed
            .into_iter()
            .flat_map(references_in)
            .find(|name| is_known(name))
        {
            Some(name) => Err(Error::new(format!(
                "$({name}) can stand only in a value, and not in a key, a path, or the kind or \
                 name of a document"
            ))),
            None => Ok(names),
        }
    }

    /// A copy in which `resolve` has replaced the references.
    pub fn resolved<E>(&self, resolve: Resolver<E>) -> Result<Self, E> {
        let mut patch = self.clone();
        match &mut patch {
            Self::Json(operations) => {
                for operation in operations {
                    let is_parsed = operation
                        .path()
                        .split('/')
                        .any(|key| PARSED_AGAIN.contains(&key));
                    if let Some(value) = operation.value_mut() {
                        *value = resolved(value, is_parsed, resolve)?;
                    }
                }
            }
            Self::Strategic(steps) => {
                for step in steps
                    .iter_mut()
                    .filter(|it| matches!(it.action, Action::Merge))
                {
                    step.document.root = resolved(&step.document.root, false, resolve)?;
                }
            }
        }
        Ok(patch)
    }
}

fn resolved<E>(node: &Node, is_parsed: bool, resolve: Resolver<E>) -> Result<Node, E> {
    let new = match &node.content {
        Content::Scalar(scalar) if scalar.text().contains("$(") => {
            let is_in_parsed_text = is_parsed || scalar.text().contains('\n');
            let mut is_secret = false;
            let text = replace_references(scalar.text(), |name| {
                Ok(resolve(Reference {
                    name,
                    is_in_parsed_text,
                })?
                .map(|value| match value {
                    Replacement::Text(text) => text,
                    Replacement::Secret(text) => {
                        is_secret = true;
                        text.expose().to_owned()
                    }
                }))
            })?;
            match is_secret {
                true => Scalar::secret(&text).into(),
                false => tree::text(&text),
            }
        }
        Content::Scalar(_) => return Ok(node.clone()),
        Content::List(items) => (items.iter().map(|item| resolved(item, is_parsed, resolve)))
            .collect::<Result<_, E>>()?,
        Content::Map(entries) => (entries.iter().cloned())
            .map(|mut entry| {
                let is_parsed = is_parsed || PARSED_AGAIN.contains(&entry.key.text());
                entry.value = resolved(&entry.value, is_parsed, resolve)?;
                Ok(entry)
            })
            .collect::<Result<_, E>>()?,
    };
    Ok(tree::in_place_of(node, new))
}

impl Config {
    /// A text from elsewhere, without the values that this config's references could have taken.
    pub fn hide_referenced_secrets(&self, text: &str) -> String {
        let values = self.secret_values().values().flat_map(BTreeMap::values);
        let lines = values
            .flat_map(|it| it.expose().lines())
            .filter(|line| !line.trim().is_empty());
        lines.fold(text.to_owned(), |text, line| text.replace(line, HIDDEN))
    }
}
