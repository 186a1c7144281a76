//! A patch, parsed and checked once so that it can be applied many times.

use std::fmt;

use ironwake_yaml::{self as yaml, Entry, Node};
use serde_json::Value;

use super::delete::{self, Deletion};
use super::document::Document;
use super::json::Operation;
use super::write::collect_leaves;
use super::{Error, tree, typed};

#[derive(Clone)]
pub enum Patch {
    Json(Vec<Operation>),
    Strategic(Vec<Step>),
}

/// What a strategic patch does to the document with the identity of `document`.
#[derive(Clone)]
pub struct Step {
    pub(super) document: Document,
    pub(super) action: Action,
}

#[derive(Clone)]
pub enum Action {
    Merge,
    DeleteFields(Vec<Deletion>),
    DeleteDocument,
}

impl Patch {
    /// A list is a JSON patch, and maps are a strategic patch. Either may be YAML or JSON.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let documents = yaml::parse(text)?;
        let operations = match documents.first() {
            None => &[],
            Some(first) if tree::is_list(first) => first.items(),
            Some(_) => return strategic(&documents).map(Self::Strategic),
        };
        let operations = operations.iter().map(Operation::parse);
        operations.collect::<Result<_, _>>().map(Self::Json)
    }

    /// One entry of `configPatches`.
    pub fn operation(op: &str, path: &str, value: Option<&Value>) -> Result<Self, Error> {
        let value = value.map(Node::from);
        let operation = Operation::new(op, path, None, value.as_ref())?;
        Ok(Self::Json(vec![operation]))
    }

    /// What it does to which fields, without their values.
    pub fn outline(&self) -> Vec<String> {
        let steps = match self {
            Self::Json(operations) => return operations.iter().map(Operation::outline).collect(),
            Self::Strategic(steps) => steps,
        };
        let of_step = |step: &Step| {
            let (document, mut leaves) = (&step.document, Vec::new());
            match &step.action {
                Action::Merge => collect_leaves(&document.place(), &document.fields(), &mut leaves),
                Action::DeleteFields(_) => {
                    return vec![format!("delete fields of {}", document.identity)];
                }
                Action::DeleteDocument => return vec![format!("delete {}", document.identity)],
            }
            Vec::from_iter(leaves.iter().map(|(field, _)| format!("set {field}")))
        };
        steps.iter().flat_map(of_step).collect()
    }

    /// A strategic patch of one document.
    pub(super) fn merging(document: &Value) -> Result<Self, Error> {
        strategic(&[document.into()]).map(Self::Strategic)
    }
}

fn strategic(roots: &[Node]) -> Result<Vec<Step>, Error> {
    let mut steps = Vec::new();
    for root in roots {
        steps.extend(steps_of(root)?);
    }
    if steps.is_empty() {
        return Err(Error::new(
            "the patch is empty; give it a `machine` or `cluster` section, or a `kind`",
        ));
    }
    // The main document's deletions come first, wherever they stand.
    steps.sort_by_key(|it| !it.document.is_main() || matches!(it.action, Action::Merge));
    Ok(steps)
}

fn steps_of(root: &Node) -> Result<Vec<Step>, Error> {
    let mut document = Document::new(root.clone())?;
    let refuse = |problem| Err(Error::new(problem).on_line(root.line()));
    if document.is_main() && root.get("op").is_some() && root.get("path").is_some() {
        return refuse("a JSON patch is a list; start each operation with `- `");
    }
    let mut actions = Vec::new();
    if delete::is_marked(root) {
        if document.is_main() {
            return refuse("the main document cannot be deleted; to delete another, name its kind");
        }
        actions.push(Action::DeleteDocument);
    } else {
        let (deletions, rest) = delete::split(root)?;
        document.root = typed::read(&document.place(), &rest)?;
        let is_field = |entry: &Entry| entry.key.text() != "version" || !document.is_main();
        let has_fields = document.fields().entries().iter().any(is_field);
        let merges = has_fields || (deletions.is_empty() && !document.is_main());
        actions.extend((!deletions.is_empty()).then_some(Action::DeleteFields(deletions)));
        actions.extend(merges.then_some(Action::Merge));
    }
    let step = |action| Step {
        document: document.clone(),
        action,
    };
    Ok(actions.into_iter().map(step).collect())
}

/// Shows no content, which may be secret.
impl fmt::Debug for Patch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Json(_) => "Patch::Json(..)",
            Self::Strategic(_) => "Patch::Strategic(..)",
        })
    }
}
