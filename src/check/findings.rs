//! Collects problems, finds their lines, and says once what many servers share.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{Key, Kind};
use ironwake_plan::config::{Origin, Source};
use ironwake_store::manifest::{Diagnostic, Severity};
use ironwake_text::list;

use crate::explain::sources::Sources;

/// How many further servers a message names.
const MAX_NAMES: usize = 3;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shared {
    severity: Severity,
    /// The class and field at fault. Without one, it is reported at the first server.
    at: Option<(Key, String)>,
    text: String,
}

pub struct Findings<'a> {
    sources: &'a Sources,
    found: Vec<Diagnostic>,
    shared: BTreeMap<Shared, BTreeSet<&'a str>>,
}

impl<'a> Findings<'a> {
    /// Starts with what reading the objects has shown.
    pub fn new(sources: &'a Sources) -> Self {
        let mut findings = Self {
            sources,
            found: Vec::new(),
            shared: BTreeMap::new(),
        };
        let files = sources.manifests();
        findings
            .found
            .extend(files.iter().flat_map(|files| files.diagnostics.clone()));
        for (key, why) in &sources.fleet.malformed {
            // What the files' reader refused, it has reported.
            if files.is_none_or(|files| files.find(key).is_some()) {
                findings.add(Severity::Error, key, "", format!("cannot be read: {why}"));
            }
        }
        if files.is_some_and(|files| files.objects.is_empty() && !files.has_errors()) {
            findings.general(Severity::Error, "the files hold none of Ironwake's objects");
        }
        findings
    }

    pub fn add(&mut self, severity: Severity, object: &Key, field: &str, message: String) {
        let manifest = self
            .sources
            .manifests()
            .and_then(|files| files.find(object));
        self.found.push(Diagnostic {
            severity,
            place: manifest.map(|manifest| manifest.locate(field)),
            object: Some(object.clone()),
            field: field.to_owned(),
            message,
        });
    }

    pub fn general(&mut self, severity: Severity, message: &str) {
        self.found.push(Diagnostic {
            severity,
            place: None,
            object: None,
            field: String::new(),
            message: message.to_owned(),
        });
    }

    /// `text` continues a sentence that starts with the server's name.
    pub fn of_server(
        &mut self,
        severity: Severity,
        server: &'a str,
        at: Option<&Origin>,
        text: String,
    ) {
        let at = at.and_then(|at| {
            let object = match &at.source {
                Source::Class(name) => Kind::ServerClass.named(name),
                Source::Server => Kind::Server.named(server),
                Source::Claim(claim) => claim.clone(),
                Source::Base | Source::Assignment | Source::Ironwake => return None,
            };
            Some((object, at.field.clone()))
        });
        self.shared
            .entry(Shared { severity, at, text })
            .or_default()
            .insert(server);
    }

    /// In the order of the files.
    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        for (Shared { severity, at, text }, servers) in std::mem::take(&mut self.shared) {
            let mut names = servers.iter();
            let Some(first) = names.next() else { continue };
            let (object, field) = at.unwrap_or_else(|| (Kind::Server.named(first), String::new()));
            let mut message = match object.kind {
                Kind::Server => format!("it {text}"),
                _ => format!("Server {first} {text}"),
            };
            if servers.len() > 1 {
                message += &format!(
                    "; the same goes for {}",
                    list(names.by_ref().take(MAX_NAMES))
                );
            }
            if names.len() > 0 {
                message += &format!(" and {} more", names.len());
            }
            self.add(severity, &object, &field, message);
        }
        (self.found).sort_by(|left, right| {
            let [left, right] = [left, right].map(|found| (&found.place, &found.object));
            (left.0.is_none(), left).cmp(&(right.0.is_none(), right))
        });
        self.found
    }
}
