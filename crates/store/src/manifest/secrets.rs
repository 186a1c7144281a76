//! Where objects hold secrets, and what stands in for one that is not shown.

use ironwake_api::Kind;
use ironwake_api::schema::Problem;
use serde_json::Value;

const PLACEHOLDER: &str = "<hidden>";

/// Replaces a Secret's values and a Server's BMC password.
pub fn hide_secrets(kind: Kind, object: &mut Value) {
    visit(kind, object, |_, value| *value = PLACEHOLDER.into());
    // kubectl keeps a copy of the whole manifest there.
    if let Kind::Secret | Kind::Server = kind
        && let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations")
    {
        annotations.shift_remove(LAST_APPLIED);
    }
}

/// Keeps the output of `ironwake get` from overwriting a secret with its placeholder.
pub fn take_placeholders(kind: Kind, object: &mut Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    visit(kind, object, |path, value| {
        if value == PLACEHOLDER {
            let message = "was hidden by `ironwake get`; get the object again with --show-secrets";
            problems.push(Problem::new(path, message));
            *value = "".into();
        }
    });
    problems
}

fn visit(kind: Kind, object: &mut Value, mut found: impl FnMut(String, &mut Value)) {
    match kind {
        Kind::Server => {
            if let Some(password) = object.pointer_mut("/spec/bmc/pass") {
                found("spec.bmc.pass".to_owned(), password);
            }
        }
        Kind::Secret => {
            for field in ["data", "stringData"] {
                let entries = object.get_mut(field).and_then(Value::as_object_mut);
                for (key, value) in entries.into_iter().flatten() {
                    found(format!("{field}.{key}"), value);
                }
            }
        }
        _ => {}
    }
}

/// kubectl's own annotation, so that the two commands can take turns.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
