//! What makes an object valid: the CRDs, and the same checks for where there is no API server.
//!
//! The Rust types are the one source. [`structural`] turns them into the schemas of the CRDs, and
//! [`node`] enforces those very schemas, so Kubernetes, the embedded store and `check` agree.

mod crd;
mod metadata;
mod node;
pub(super) mod rules;
mod secret;
mod structural;

use std::fmt;
use std::sync::OnceLock;

use ironwake_text::suggest;
use serde_json::Value;

use super::Kind;
pub use crd::{Column, columns, crds, served_versions, short_name};
pub use metadata::is_label;
use node::{Findings, Node};
pub use rules::{HOSTNAME_FORM, is_hostname_pattern};

/// Every kind that a manifest may hold.
pub const KINDS: [Kind; 8] = [
    Kind::Server,
    Kind::ServerClass,
    Kind::Environment,
    Kind::ServerBinding,
    Kind::ServerSet,
    Kind::ProxmoxSite,
    Kind::ProxmoxPool,
    Kind::Secret,
];

/// One reason why an object is refused. It never quotes a Secret's value or a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Such as `spec.configPatches[0].op`. Empty for the object as a whole.
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn new(path: impl ToString, message: impl Into<String>) -> Self {
        Self {
            path: path.to_string(),
            message: message.into(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => out.write_str(&self.message),
            path => write!(out, "{path}: {}", self.message),
        }
    }
}

/// Does to a whole object what the API server does: drops unknown fields and nulls, fills in
/// defaults, converts it to the stored version, and validates it.
pub fn admit(kind: Kind, object: &mut Value) -> Result<(), Vec<Problem>> {
    verdict(examine(kind, object).problems)
}

/// As [`admit`], but an unknown field is a problem too, as it is to `kubectl`.
pub fn admit_strictly(kind: Kind, object: &mut Value) -> Result<(), Vec<Problem>> {
    let Findings { unknown, problems } = examine(kind, object);
    verdict([unknown, problems].concat())
}

fn verdict(problems: Vec<Problem>) -> Result<(), Vec<Problem>> {
    if problems.is_empty() {
        Ok(())
    } else {
        Err(problems)
    }
}

fn examine(kind: Kind, object: &mut Value) -> Findings {
    let mut findings = Findings::default();
    metadata::prepare(kind, object, &mut findings.problems);
    if kind == Kind::Secret {
        secret::prepare(object);
    }
    compiled(kind).admit(object, &mut findings);
    metadata::validate(kind, object, &mut findings.problems);
    if kind == Kind::Secret {
        secret::admit(object, &mut findings.problems);
    }
    findings
}

/// Compiled at first use, so that a short command pays only for the kinds that it meets.
fn compiled(kind: Kind) -> &'static Node {
    static NODES: [OnceLock<Node>; Kind::Machine as usize + 1] = [const { OnceLock::new() }; _];
    NODES[kind as usize].get_or_init(|| {
        let mut schema = structural::schema(kind);
        // A CRD may not describe metadata: the API server knows it by heart.
        schema["properties"]["metadata"] = metadata::schema();
        Node::compile(&schema)
    })
}
