//! Turns the text of one file into manifests and diagnostics.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironwake_api::schema::{self, Problem};
use ironwake_api::{Kind, Uuid};
use ironwake_text::list;
use ironwake_yaml::{self as yaml, Content, Node};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::ClusterApiObject;
use super::identify::{Identity, identify};
use super::origin::{Origin, text};
use super::{Diagnostic, Manifest, Manifests, Place, Severity, secrets};

/// A file with more broken documents than this is probably not YAML at all.
const MAX_SYNTAX_ERRORS: usize = 20;

pub const ENCRYPTED: &str =
    "it is encrypted with SOPS; decrypt it first, as in `sops -d FILE | ironwake apply -f -`";
const OF_CLUSTER_API: [&str; 4] = [
    "MetalMachineTemplate",
    "MachineDeployment",
    "TalosConfigTemplate",
    "TalosControlPlane",
];

pub fn read(file: PathBuf, bytes: &[u8], manifests: &mut Manifests) {
    let first = manifests.diagnostics.len();
    let mut reader = Reader {
        file: file.into(),
        manifests,
        holds_ours: false,
        foreign: Vec::new(),
        strays: Vec::new(),
    };
    match yaml::decode(bytes) {
        // Files that were joined together bring their byte order marks along.
        Ok(text) => reader.file(&text.replace("\n\u{feff}", "\n")),
        Err(error) => reader.syntax_error(0, error),
    }
    reader.report_skipped();
    manifests.diagnostics[first..].sort_by(|a, b| a.place.cmp(&b.place));
}

struct Reader<'a> {
    file: Arc<Path>,
    manifests: &'a mut Manifests,
    holds_ours: bool,
    /// Objects of other kinds.
    foreign: Vec<Origin>,
    /// Documents with no kind.
    strays: Vec<Origin>,
}

impl Reader<'_> {
    fn file(&mut self, text: &str) {
        let mut lines_before = 0;
        for part in json_values(text).unwrap_or_else(|| vec![text]) {
            self.text(lines_before, part);
            lines_before += part.matches('\n').count();
        }
    }

    /// After a syntax error it goes on with the next document.
    fn text(&mut self, mut lines_before: usize, mut text: &str) {
        for _ in 0..MAX_SYNTAX_ERRORS {
            let error = match yaml::parse(text) {
                Ok(documents) => return self.documents(lines_before, documents),
                Err(error) => error,
            };
            let (before, rest) = around_document(text, error.line);
            self.documents(lines_before, yaml::parse(before).unwrap_or_default());
            self.syntax_error(lines_before, error);
            if rest.is_empty() || text.len() > yaml::MAX_BYTES {
                return;
            }
            lines_before += text[..text.len() - rest.len()].matches('\n').count();
            text = rest;
        }
    }

    fn syntax_error(&mut self, lines_before: usize, error: yaml::Error) {
        let place = Place {
            file: self.file.to_path_buf(),
            line: lines_before + error.line,
        };
        self.say(Diagnostic::at(Severity::Error, place, error.message));
    }

    fn say(&mut self, diagnostic: Diagnostic) {
        self.manifests.diagnostics.push(diagnostic);
    }

    fn documents(&mut self, lines_before: usize, documents: Vec<Node>) {
        for node in documents {
            let origin = Origin {
                file: self.file.clone(),
                lines_before,
                node,
            };
            self.document(origin, None);
        }
    }

    fn document(&mut self, origin: Origin, listed_as: Option<Kind>) {
        let identity = match (origin.text("kind"), listed_as) {
            (None, Some(kind)) => Identity::Ours(kind),
            (kind, _) => identify(origin.text("apiVersion"), kind),
        };
        match identity {
            Identity::Ours(kind) => self.object(origin, kind, listed_as.is_some()),
            Identity::List(kind) => match origin.node.get("items") {
                Some(items) if items.is_null() || matches!(items.content, Content::List(_)) => {
                    self.items(&origin, items, kind);
                }
                _ => self.say(origin.error(None, Problem::new("items", "must be a list"))),
            },
            Identity::Mistyped(message) => {
                self.holds_ours = true;
                self.say(origin.error(None, Problem::new("kind", message)));
            }
            Identity::Foreign => {
                if origin
                    .text("kind")
                    .is_some_and(|kind| OF_CLUSTER_API.contains(&kind))
                    && let Ok(object) = origin.node.to_json()
                {
                    let origin = origin.clone();
                    self.manifests
                        .of_cluster_api
                        .push(ClusterApiObject { object, origin });
                }
                self.foreign.push(origin);
            }
            // What `jq .items` leaves of a List.
            Identity::NoManifest if (origin.node.items().iter()).any(has_api_version) => {
                self.items(&origin, &origin.node, None);
            }
            Identity::NoManifest => self.strays.push(origin),
        }
    }

    fn items(&mut self, list: &Origin, items: &Node, kind: Option<Kind>) {
        for item in items.items() {
            let mut origin = list.clone();
            origin.node = item.clone();
            self.document(origin, kind);
        }
    }

    fn object(&mut self, origin: Origin, kind: Kind, is_in_typed_list: bool) {
        self.holds_ours = true;
        let mut object = match origin.node.to_json() {
            Ok(object) => object,
            Err(error) => return self.syntax_error(origin.lines_before, error),
        };
        lower_case_uuid(kind, &mut object);
        let metadata = &object["metadata"];
        let namespace = match metadata["namespace"].as_str() {
            None | Some("") => self.manifests.namespace.as_str(),
            Some(named) => named,
        };
        let key = (metadata["name"].as_str()).map(|name| kind.key(namespace, name));

        if object["sops"].is_object() {
            return self.say(origin.error(key.as_ref(), Problem::new("sops", ENCRYPTED)));
        }
        let mut problems = admit(kind, &mut object);
        if origin.node.get("apiVersion").is_none() && !is_in_typed_list {
            let message = format!("is required; write {}", kind.api_version());
            problems.push(Problem::new("apiVersion", message));
        }
        match (key, problems.first()) {
            (Some(key), None) => {
                if kind.is_namespaced() {
                    object["metadata"]["namespace"] = key.namespace.as_str().into();
                }
                self.manifests.add(Manifest {
                    key,
                    object,
                    origin,
                });
            }
            (key, first) => {
                let refused = key.clone().zip(first.map(Problem::to_string));
                self.manifests.refused.extend(refused);
                for problem in problems {
                    self.say(origin.error(key.as_ref(), problem));
                }
            }
        }
    }

    fn report_skipped(mut self) {
        if let Some(first) = self.foreign.first() {
            let kinds: BTreeSet<String> = (self.foreign.iter())
                .map(|origin| {
                    let [kind, version] = ["kind", "apiVersion"].map(|key| origin.text(key));
                    format!(
                        "{} ({})",
                        kind.unwrap_or_default(),
                        version.unwrap_or("no apiVersion")
                    )
                })
                .collect();
            let has_template = kinds
                .iter()
                .any(|it| it.starts_with("MetalMachineTemplate"));
            let aside = if has_template {
                "; `ironwake check` still checks the templates"
            } else {
                ""
            };
            let message = format!(
                "skipped kinds that Ironwake does not keep: {}{aside}",
                list(kinds)
            );
            self.say(Diagnostic::at(Severity::Note, first.locate(""), message));
        }
        // A stray `---` cuts an object in two, and its first half may be valid and mean much more.
        let (broken, unrelated): (Vec<Origin>, Vec<Origin>) = (std::mem::take(&mut self.strays))
            .into_iter()
            .partition(|stray| self.holds_ours || is_shaped_like_an_object(&stray.node));
        for stray in broken {
            let message = "this document has no kind; give it apiVersion and kind, \
                           or remove the `---` before it if it belongs to the object above";
            self.say(Diagnostic::at(Severity::Error, stray.locate(""), message));
        }
        if let Some(first) = unrelated.first() {
            let message = "skipped: this is not a manifest, since it has no kind";
            self.say(Diagnostic::at(Severity::Note, first.locate(""), message));
        }
    }
}

fn has_api_version(node: &Node) -> bool {
    text(node, "apiVersion").is_some()
}

fn is_shaped_like_an_object(node: &Node) -> bool {
    let name = node.get("metadata").and_then(|found| text(found, "name"));
    name.is_some() && (has_api_version(node) || node.get("spec").is_some())
}

/// Cuts up a text that is one JSON value after another, as `jq` writes and kubectl reads.
fn json_values(text: &str) -> Option<Vec<&str>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(value) = values.next() {
        let part = text.get(start..values.byte_offset())?;
        if value.is_err() || !part.trim_start().starts_with('{') {
            return None;
        }
        parts.push(part);
        start += part.len();
    }
    Some(parts)
}

/// The text before the document that holds `line`, and the text after it.
fn around_document(text: &str, line: usize) -> (&str, &str) {
    let (mut start, mut offset) = (0, 0);
    for (number, content) in (1..).zip(text.split_inclusive('\n')) {
        let after_dashes = content.strip_prefix("---");
        if after_dashes.is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        {
            // An unclosed quote or bracket is noticed only at the marker that ends its document.
            if number >= line && offset > 0 {
                return (&text[..start], &text[offset..]);
            }
            start = offset;
        }
        offset += content.len();
    }
    (&text[..start], "")
}

/// `dmidecode` and BMCs show UUIDs in upper case, and Kubernetes takes no such name.
fn lower_case_uuid(kind: Kind, object: &mut Value) {
    if let Kind::Server | Kind::ServerBinding = kind
        && let Some(Value::String(name)) = object.pointer_mut("/metadata/name")
        && Uuid::parse(name).is_some()
    {
        name.make_ascii_lowercase();
    }
}

fn admit(kind: Kind, object: &mut Value) -> Vec<Problem> {
    let mut problems = secrets::take_placeholders(kind, object);
    let found = schema::admit_strictly(kind, object).err().into_iter();
    // Status is never applied, and a later release may have written it.
    let (of_status, others): (Vec<Problem>, Vec<Problem>) =
        (found.flatten()).partition(|problem| problem.path.split('.').next() == Some("status"));
    problems.extend(others);
    if !of_status.is_empty()
        && schema::admit(kind, object).is_err()
        && let Some(object) = object.as_object_mut()
    {
        object.shift_remove("status");
    }
    problems
}
