//! Manifests as people save them: read from files with every problem located, and applied to a
//! store as `kubectl apply` would.

mod apply;
mod diagnostic;
mod document;
mod files;
mod follower;
mod identify;
mod merge;
mod origin;
mod secrets;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use ironwake_api::Key;
use ironwake_fleet::Fleet;
use serde_json::Value;

pub use apply::{Outcome, apply, apply_order, dry_run};
pub use diagnostic::{Diagnostic, Place, Severity};
pub use files::{load as load_file, name as file_name};
pub use follower::Follower;
use origin::Origin;
pub use secrets::LAST_APPLIED;
pub use secrets::hide_secrets;

/// One valid object from a file.
#[derive(Clone)]
pub struct Manifest {
    pub key: Key,
    /// As a store would hold it: in the stored version, with defaults, and with a Secret's
    /// `stringData` in `data`. Status and the metadata that a store adds are kept if given.
    pub object: Value,
    origin: Origin,
}

impl Manifest {
    /// Where a field such as `spec.configPatches[0]` is written, or else its nearest parent.
    pub fn locate(&self, field: &str) -> Place {
        self.origin.locate(field)
    }
}

/// Shows no content, which may be secret.
impl fmt::Debug for Manifest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at {}", self.key, self.locate(""))
    }
}

/// A MetalMachineTemplate, or an object that says which base config its machines get.
#[derive(Clone)]
pub struct ClusterApiObject {
    pub object: Value,
    origin: Origin,
}

impl ClusterApiObject {
    pub fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    pub fn locate(&self, field: &str) -> Place {
        self.origin.locate(field)
    }
}

impl fmt::Debug for ClusterApiObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at {}", self.kind(), self.locate(""))
    }
}

#[derive(Debug, Default)]
pub struct Manifests {
    /// The valid objects in the order read, each once.
    pub objects: Vec<Manifest>,
    pub diagnostics: Vec<Diagnostic>,
    /// Cluster API's objects that bear on a machine's config. They are only checked, and never applied.
    pub of_cluster_api: Vec<ClusterApiObject>,
    positions: BTreeMap<Key, usize>,
    /// Objects that were given and are not valid, each with its first problem.
    refused: BTreeMap<Key, String>,
    /// For objects that name none. Empty means `default`.
    namespace: String,
}

impl Manifests {
    pub fn has_errors(&self) -> bool {
        (self.diagnostics.iter()).any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// For a reader that writes nothing, to which an encrypted object is no fault.
    pub fn pass_over_encrypted(&mut self) {
        for found in self
            .diagnostics
            .iter_mut()
            .filter(|it| it.message == document::ENCRYPTED)
        {
            found.severity = Severity::Note;
            "skipped: it is encrypted with SOPS".clone_into(&mut found.message);
        }
    }

    /// An object that is not valid is `malformed` there, so that it is not taken for absent.
    pub fn fleet(&self) -> Fleet {
        let mut fleet = Fleet::default();
        fleet.malformed.clone_from(&self.refused);
        for manifest in &self.objects {
            fleet.put(&manifest.key, &manifest.object);
        }
        fleet
    }

    pub fn find(&self, key: &Key) -> Option<&Manifest> {
        self.objects.get(*self.positions.get(key)?)
    }

    fn add(&mut self, manifest: Manifest) {
        let Some(earlier) = self.find(&manifest.key) else {
            (self.positions).insert(manifest.key.clone(), self.objects.len());
            self.objects.push(manifest);
            return;
        };
        if merge::wanted(earlier) != merge::wanted(&manifest) {
            let message = format!(
                "is also given at {}, with other content; keep one of them",
                earlier.locate("")
            );
            self.diagnostics.push(Diagnostic {
                object: Some(manifest.key.clone()),
                ..Diagnostic::at(Severity::Error, manifest.locate(""), message)
            });
        }
    }
}

/// Reads files, folders and `-` for standard input. It never stops at a problem.
pub fn read(paths: &[PathBuf]) -> Manifests {
    read_in("", paths)
}

/// As [`read`], with a namespace for the objects that name none.
pub fn read_in(namespace: &str, paths: &[PathBuf]) -> Manifests {
    let mut manifests = Manifests {
        namespace: namespace.to_owned(),
        ..Manifests::default()
    };
    for found in files::find(paths) {
        match found.and_then(|file| Ok((files::load(&file)?, file))) {
            Ok((bytes, file)) => document::read(files::name(&file), &bytes, &mut manifests),
            Err(unreadable) => manifests.diagnostics.push(unreadable.into()),
        }
    }
    manifests
}
