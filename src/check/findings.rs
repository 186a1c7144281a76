//! Collects problems, finds their lines, and says once what many servers share.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{CLUSTER_LABEL, Key, Kind};
use ironwake_plan::config::{Origin, Source};
use ironwake_store::manifest::Place;
use ironwake_store::manifest::{Diagnostic, Severity};
use ironwake_text::list;

use super::Outcome;
use crate::explain::sources::Sources;
use crate::explain::templates;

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
    /// The conflicts that are reported at the other class, by class.
    rivals: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Findings<'a> {
    /// Starts with what reading the objects has shown.
    pub fn new(sources: &'a Sources) -> Self {
        let mut findings = Self {
            sources,
            found: Vec::new(),
            shared: BTreeMap::new(),
            rivals: BTreeMap::new(),
        };
        let files = sources.manifests();
        findings
            .found
            .extend(files.iter().flat_map(|files| files.diagnostics.clone()));
        for (key, why) in &sources.fleet.malformed {
            // What the files' reader refused, it has reported.
            if files.is_none_or(|files| files.find(key).is_some())
                || key.kind == Kind::MetalMachineTemplate
            {
                findings.add(Severity::Error, key, "", format!("cannot be read: {why}"));
            }
        }
        let is_unread = |it: &Diagnostic| it.severity == Severity::Error || it.object.is_some();
        if sources.fleet.machine_templates.is_empty()
            && files
                .is_some_and(|it| it.objects.is_empty() && !it.diagnostics.iter().any(is_unread))
        {
            findings.general(Severity::Error, "the files hold none of Ironwake's objects");
        }
        findings
    }

    pub fn add(&mut self, severity: Severity, object: &Key, field: &str, message: String) {
        let (files, is_template) = (
            self.sources.manifests(),
            object.kind == Kind::MetalMachineTemplate,
        );
        let field = match field.strip_prefix("spec") {
            Some(rest) if is_template => format!("spec.template.spec{rest}"),
            _ => field.to_owned(),
        };
        let place = files.and_then(|files| match is_template {
            true => templates::in_files(files)
                .find(|it| it.0 == *object)
                .map(|it| it.1.locate(&field)),
            false => (files.find(object).map(|it| it.locate(&field)))
                .or_else(|| Some(files.find(&self.cluster_of(object)?)?.locate(""))),
        });
        self.found.push(Diagnostic {
            severity,
            place,
            object: Some(object.clone()),
            field,
            message,
        });
    }

    /// The sets of a TalosCluster are in no file, so their faults are shown at the cluster.
    fn cluster_of(&self, set: &Key) -> Option<Key> {
        let fleet = &self.sources.fleet;
        let name = fleet.sets.get(set)?.metadata.labels.get(CLUSTER_LABEL)?;
        Some(Kind::TalosCluster.key(&set.namespace, name))
    }

    /// An error in an object of another project.
    pub fn in_file(&mut self, place: Place, field: &str, message: String) {
        self.found.push(Diagnostic {
            severity: Severity::Error,
            place: Some(place),
            object: None,
            field: field.to_owned(),
            message,
        });
    }

    pub fn of_rival(&mut self, class: &str, text: String) {
        self.rivals
            .entry(class.to_owned())
            .or_default()
            .insert(text);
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

    pub fn into_outcome(mut self) -> Outcome {
        let faulty = self
            .shared
            .iter()
            .filter(|(it, _)| it.severity == Severity::Error);
        let unfit_servers = faulty
            .flat_map(|it| it.1)
            .map(|name| (*name).to_owned())
            .collect();
        let rivals = std::mem::take(&mut self.rivals).into_iter();
        let mut class_errors =
            BTreeMap::from_iter(rivals.map(|(class, texts)| (class, Vec::from_iter(texts))));
        let diagnostics = self.into_diagnostics();
        for found in diagnostics
            .iter()
            .filter(|it| it.severity == Severity::Error)
        {
            if let Some(class) = found
                .object
                .as_ref()
                .filter(|it| it.kind == Kind::ServerClass)
            {
                let texts = class_errors.entry(class.name.clone()).or_default();
                texts.push(
                    format!("{}: {}", found.field, found.message)
                        .trim_start_matches(": ")
                        .to_owned(),
                );
            }
        }
        Outcome {
            diagnostics,
            class_errors,
            unfit_servers,
        }
    }

    /// In the order of the files.
    fn into_diagnostics(mut self) -> Vec<Diagnostic> {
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
