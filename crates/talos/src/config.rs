//! A whole machine config, and how a patch finds its documents.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ironwake_yaml::{self as yaml, Node};

use super::document::{self, Document};
use super::json::{self, Operation};
use super::merge::merge;
use super::patch::{Action, Step};
use super::references::SecretValues;
use super::write::{Log, collect_leaves};
use super::{Error, Field, Patch, Shown, Write, redact, tree, typed};

/// Copies share their values, so they are cheap.
#[derive(Clone, Debug)]
pub struct Config {
    /// The main document, if there is one, comes first.
    documents: Vec<Document>,
    stage: Stage,
    /// What `$(secret.…)` may name in patches to this config. A base config has those of its own
    /// Secret's namespace.
    secret_values: Arc<SecretValues>,
}

/// What last happened to the first document. Talos keeps a config as text for JSON patches and in
/// its types for strategic ones, and each change of form leaves traces.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Parsed,
    /// Its types are unchecked, since a later JSON patch may still put them right.
    JsonPatched,
    Merged,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut documents = Vec::new();
        let mut seen = HashSet::new();
        for root in yaml::parse(text)? {
            let mut document = Document::new(root)?;
            document.root = typed::read(&document.place(), &document.root)?;
            if !seen.insert(document.identity.clone()) {
                let message = format!("{} occurs twice; keep only one", document.identity);
                return Err(Error::new(message).on_line(document.root.line()));
            }
            documents.push(document);
        }
        if documents.is_empty() {
            return Err(Error::new(
                "the config is empty; `talosctl gen config` writes one",
            ));
        }
        documents.sort_by_key(|document| !document.is_main());
        document::check_names(&documents)?;
        Ok(Self {
            documents,
            stage: Stage::Parsed,
            secret_values: Arc::default(),
        })
    }

    pub fn with_secret_values(self, secret_values: Arc<SecretValues>) -> Self {
        Self {
            secret_values,
            ..self
        }
    }

    pub fn secret_values(&self) -> &Arc<SecretValues> {
        &self.secret_values
    }

    /// A copy for someone who has the base config, and need not be allowed to read other Secrets.
    pub fn without_referenced_secrets(&self) -> Self {
        let mut copy = self.clone();
        for document in &mut copy.documents {
            document.root = redact::without_referenced_secrets(&document.root);
        }
        copy
    }

    /// The text for Talos, secrets included.
    pub fn to_yaml(&self) -> String {
        let texts = self.documents.iter().map(|it| self.written(it).to_yaml());
        texts.collect::<Vec<_>>().join("---\n")
    }

    /// The same documents, as JSON.
    pub fn to_json(&self) -> Vec<serde_json::Value> {
        self.documents
            .iter()
            .map(|it| redact::as_json(&self.written(it)))
            .collect()
    }

    /// A copy that is fit to print, and not to boot.
    pub fn redacted(&self) -> Self {
        let mut copy = self.clone();
        for document in &mut copy.documents {
            document.root = redact::redacted(&document.root, false);
        }
        copy
    }

    /// Every scalar and list that is set, named as a [`Write`] names them.
    pub fn fields(&self) -> BTreeMap<Field, Shown> {
        let mut leaves = Vec::new();
        for document in &self.documents {
            let root = typed::without_empty_fields(document.identity.shape(), &document.fields());
            collect_leaves(&document.place(), &root, &mut leaves);
        }
        leaves.into_iter().collect()
    }

    /// Returns what the patch wrote. A patch that fails changes nothing.
    pub fn apply(&mut self, patch: &Patch) -> Result<Vec<Write>, Error> {
        let (mut patched, mut log) = (self.clone(), Log::default());
        match patch {
            Patch::Json(operations) => patched.apply_json(operations, &mut log)?,
            Patch::Strategic(steps) => patched.apply_strategic(steps, &mut log)?,
        }
        *self = patched;
        Ok(log.0)
    }

    /// The root of the first document of a kind, or of the main one.
    pub(super) fn document(&self, kind: Option<&str>) -> Option<&Node> {
        let found = self.documents.iter().find(|it| it.identity.kind() == kind);
        found.map(|document| &document.root)
    }

    pub(super) fn documents_of(&self, kind: &str) -> impl Iterator<Item = &Node> {
        let found = (self.documents.iter()).filter(move |it| it.identity.kind() == Some(kind));
        found.map(|document| &document.root)
    }

    pub(super) fn all_documents(&self) -> &[Document] {
        &self.documents
    }

    pub(super) fn has_extra_documents(&self) -> bool {
        self.documents.iter().any(|document| !document.is_main())
    }

    /// Unlike a patch, it leaves the other documents exactly as they are written.
    pub(super) fn add_if_absent(&mut self, root: Node) -> Result<(), Error> {
        let document = Document::new(root)?;
        if (self.documents.iter()).all(|it| it.identity != document.identity) {
            self.documents.push(document);
        }
        Ok(())
    }

    pub(super) fn in_main(&self, path: &[&str]) -> Option<&Node> {
        tree::find(self.document(None)?, path)
    }

    /// The documents of [`Self::to_yaml`], with a main one first even if that is empty.
    pub(super) fn as_talos_reads(&self) -> Result<Vec<Document>, Error> {
        let mut documents = self.documents.clone();
        if let Some(first) = documents.first_mut() {
            first.root = match self.stage {
                Stage::JsonPatched => typed::read(&first.place(), &first.root)?,
                Stage::Parsed | Stage::Merged => self.written(first),
            };
        }
        if !documents.first().is_some_and(Document::is_main) {
            documents.insert(0, Document::new(tree::empty_map())?);
        }
        Ok(documents)
    }

    fn written(&self, document: &Document) -> Node {
        if self.stage == Stage::Merged && document.is_main() {
            typed::without_empty_fields(document.identity.shape(), &document.root)
        } else {
            document.root.clone()
        }
    }

    fn apply_json(&mut self, operations: &[Operation], log: &mut Log) -> Result<(), Error> {
        let target = match self.documents.as_slice() {
            _ if operations.is_empty() => return Ok(()),
            [first, rest @ ..] if first.is_main() || rest.is_empty() => first,
            _ => {
                return Err(Error::new(
                    "a JSON patch applies to the main document, and this config has none",
                ));
            }
        };
        let mut root = self.written(target);
        if self.stage == Stage::Merged {
            root = typed::with_standing_fields(target.identity.shape(), &root);
        }
        let root = json::apply(operations, &target.place(), &root, log)?;
        self.documents[0] = Document::new(root).map_err(|error| error.on_line(0))?;
        self.stage = Stage::JsonPatched;
        Ok(())
    }

    fn apply_strategic(&mut self, steps: &[Step], log: &mut Log) -> Result<(), Error> {
        if let (Stage::JsonPatched, Some(first)) = (self.stage, self.documents.first_mut()) {
            first.root = typed::read(&first.place(), &first.root).map_err(|error| {
                Error::new(format!("after an earlier JSON patch, {}", error.on_line(0)))
            })?;
        }
        self.stage = Stage::Merged;
        for step in steps {
            self.take_step(step, log)?;
        }
        document::check_names(&self.documents)
    }

    fn take_step(&mut self, step: &Step, log: &mut Log) -> Result<(), Error> {
        let (given, place) = (&step.document, step.document.place());
        let index = (self.documents.iter()).position(|it| it.identity == given.identity);
        match (&step.action, index) {
            (Action::Merge, Some(index)) => {
                let root = &mut self.documents[index].root;
                if let Some(merged) = merge(&place, Some(root), &given.fields(), log) {
                    *root = merged;
                }
            }
            (Action::Merge, None) => {
                merge(&place, None, &given.fields(), log);
                let end = self.documents.len();
                let index = if given.is_main() { 0 } else { end };
                self.documents.insert(index, given.clone());
            }
            (Action::DeleteFields(deletions), Some(index)) => {
                let root = &mut self.documents[index].root;
                for deletion in deletions {
                    *root = deletion.apply(&place, root, log)?;
                }
            }
            (Action::DeleteFields(_), None) => {}
            (Action::DeleteDocument, index) => {
                let old = index.map(|index| self.documents.remove(index).fields());
                log.set(&place, old.as_ref(), None);
            }
        }
        Ok(())
    }
}
