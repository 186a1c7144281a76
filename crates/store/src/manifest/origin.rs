//! Leads from a field of an object back to its line in a file.

use std::path::Path;
use std::sync::Arc;

use ironwake_api::Key;
use ironwake_api::schema::Problem;
use ironwake_yaml::{Node, Step};

use super::{Diagnostic, Place, Severity};

/// Where an object was written.
#[derive(Clone)]
pub struct Origin {
    pub file: Arc<Path>,
    /// Lines of the file before the text that `node` was parsed from.
    pub lines_before: usize,
    pub node: Node,
}

impl Origin {
    pub fn locate(&self, field: &str) -> Place {
        self.place(self.node.line_of(&steps(&self.node, field)))
    }

    fn place(&self, line: usize) -> Place {
        Place {
            file: self.file.to_path_buf(),
            line: self.lines_before + line,
        }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        text(&self.node, key)
    }

    pub fn error(&self, object: Option<&Key>, problem: Problem) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            place: Some(self.locate(&problem.path)),
            object: object.cloned(),
            field: problem.path,
            message: problem.message,
        }
    }
}

pub fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    let scalar = node.get(key)?.scalar()?;
    (!scalar.is_null()).then(|| scalar.text())
}

/// Follows the tree rather than splitting at dots, since a label's key has dots of its own.
fn steps(mut node: &Node, mut field: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    while let Some((step, child, rest)) = next_step(node, field) {
        steps.push(step);
        (node, field) = (child, rest.strip_prefix('.').unwrap_or(rest));
    }
    steps
}

fn next_step<'n, 'f>(node: &'n Node, field: &'f str) -> Option<(Step, &'n Node, &'f str)> {
    if let Some(rest) = field.strip_prefix('[') {
        let (index, rest) = rest.split_once(']')?;
        let index = index.parse().ok()?;
        return Some((Step::Index(index), node.items().get(index)?, rest));
    }
    let (entry, rest) = (node.entries().iter())
        .filter_map(|entry| Some((entry, field.strip_prefix(entry.key.text())?)))
        .filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
        .min_by_key(|(_, rest)| rest.len())?;
    Some((Step::Key(entry.key.text().to_owned()), &entry.value, rest))
}
