//! What makes an object valid: the CRDs, and the same checks for where there is no API server.
//!
//! The Rust types are the one source. [`structural`] turns them into the schemas of the CRDs, and
//! [`node`] enforces those very schemas, so Kubernetes, the embedded store and `check` agree.

mod crd;
mod metadata;
mod node;
mod secret;
mod structural;

use std::sync::OnceLock;

use ironwake_text::suggest;
use serde_json::Value;

use super::Kind;
pub use crate::kind::served_versions;
pub use crate::names::{is_label, is_subdomain};
pub use crate::problem::Problem;
pub use crate::rules::{HOSTNAME_FORM, is_hostname_pattern};
pub use crd::{Column, columns, crds, short_name};
use node::{Findings, Node};

/// Every kind that a manifest may hold.
pub const KINDS: [Kind; 9] = [
    Kind::Server,
    Kind::ServerClass,
    Kind::Environment,
    Kind::ServerBinding,
    Kind::ServerSet,
    Kind::ProxmoxSite,
    Kind::ProxmoxPool,
    Kind::TalosCluster,
    Kind::Secret,
];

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
