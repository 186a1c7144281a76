//! What `$(server.…)`, `$(node.…)` and `$(secret.…)` stand for. `docs/values.md` lists them.

use std::sync::Arc;

use ironwake_api::{Sensitive, Server};
use ironwake_talos::{Patch, Reference, Replacement, SecretValues};
use serde::Serialize;
use serde_json::{Value, json};

use super::expression::absent_value;
use super::{Member, Origin, RenderError, Source};

/// A reference, parsed.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    Hardware(&'a str),
    Label(&'a str),
    Annotation(&'a str),
    Server,
    Index,
    Hostname,
    Address,
    BootMac,
    /// The Secret's name ends at the first dot, since keys such as `tls.crt` have dots.
    Secret(&'a str, &'a str),
}

/// A value that a patch has taken, and where from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UsedValue {
    pub reference: String,
    /// `None` for a Secret's.
    pub value: Option<String>,
    pub from: String,
    pub layer: Source,
}

/// Why a reference has no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Lack {
    /// There is no claim or no base config to say.
    Unknown,
    NoSecret(Box<str>),
    /// The cause and the cure.
    Missing(Box<str>),
}

impl<'a> Name<'a> {
    /// `None` for whatever is not Ironwake's, such as a variable in an inline manifest.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(3, '.');
        Some(match (parts.next()?, parts.next()?, parts.next()) {
            ("server", "name", None) => Self::Server,
            ("server", "hardware", Some(path)) => Self::Hardware(path),
            ("server", "labels", Some(key)) => Self::Label(key),
            ("server", "annotations", Some(key)) => Self::Annotation(key),
            ("node", "index", None) => Self::Index,
            ("node", "hostname", None) => Self::Hostname,
            ("node", "address", None) => Self::Address,
            ("node", "bootMAC", None) => Self::BootMac,
            ("secret", name, Some(key)) => Self::Secret(name, key),
            _ => return None,
        })
    }

    /// What is wrong with it on every server.
    pub fn problem(self) -> Option<String> {
        let Self::Hardware(path) = self else {
            return None;
        };
        absent_value(&field_of(path)).err()
    }

    /// `None` if it is no `server` reference. The error has the cause and the cure.
    pub fn on_server(self, server: &Server) -> Option<Result<String, String>> {
        let meta = &server.metadata;
        let given = |value: Option<&String>, what: &str, key: &str| {
            let value = value.filter(|text| !text.is_empty()).cloned();
            value.ok_or_else(|| format!("give the Server the {what} {key}"))
        };
        Some(match self {
            Self::Server => Ok(meta.name.clone()),
            Self::Label(key) => given(meta.labels.get(key), "label", key),
            Self::Annotation(key) => given(meta.annotations.get(key), "annotation", key),
            Self::Hardware(path) => of_hardware(server, path),
            _ => return None,
        })
    }

    fn origin(self) -> String {
        match self {
            Self::Hardware(_) => "the Server's inventory".to_owned(),
            Self::Label(key) => format!("the Server's label {key}"),
            Self::Annotation(key) => format!("the Server's annotation {key}"),
            Self::Server => "the Server's name".to_owned(),
            Self::Index => "its place in its set".to_owned(),
            Self::Hostname => "its claim's hostname".to_owned(),
            Self::Address => "its claim's network".to_owned(),
            Self::BootMac => "the NIC that it netboots from".to_owned(),
            Self::Secret(name, key) => format!("the key {key} of the Secret {name}"),
        }
    }
}

/// An item of a list is named by `.0` or `[0]`.
fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[', ']']).filter(|step| !step.is_empty())
}

fn field_of(path: &str) -> String {
    Vec::from_iter(steps(path).filter(|step| step.parse::<usize>().is_err())).join(".")
}

fn of_hardware(server: &Server, path: &str) -> Result<String, String> {
    let (inventory, absent) = (json!(server.spec.hardware), absent_value(&field_of(path))?);
    let mut found = &inventory;
    for step in steps(path) {
        found = match step.parse::<usize>() {
            Ok(position) => &found[position],
            Err(_) if found.is_array() => {
                return Err(format!(
                    "name an item of the list by its position, as in .0.{step}"
                ));
            }
            Err(_) => &found[step],
        };
    }
    let lack = || "its inventory has none; netboot it, or use a label".to_owned();
    match found {
        Value::Null => absent.map(str::to_owned).ok_or_else(lack),
        Value::String(text) if text.trim().is_empty() => Err(lack()),
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Array(_) => Err("name an item of the list by its position, as in .0".to_owned()),
        other => Ok(other.to_string()),
    }
}

/// What the references in one server's patches stand for.
pub struct Values<'a> {
    pub server: &'a Server,
    pub member: Member<'a>,
    /// `None` without a base config.
    pub secrets: Option<Arc<SecretValues>>,
}

impl Values<'_> {
    /// Adds each value that the patch takes to `used`.
    pub fn resolve(
        &self,
        patch: &Patch,
        at: &Origin,
        used: &mut Vec<UsedValue>,
    ) -> Result<Patch, RenderError> {
        patch.resolved(&mut |reference| {
            let Some(name) = Name::parse(reference.name) else {
                return Ok(None);
            };
            let written = format!("$({})", reference.name);
            let replacement = self
                .of(name, reference)
                .map_err(|lack| RenderError::NoValue {
                    at: at.clone(),
                    reference: written.as_str().into(),
                    lack,
                })?;
            let entry = UsedValue {
                reference: written,
                value: match &replacement {
                    Replacement::Text(text) => Some(text.clone()),
                    Replacement::Secret(_) => None,
                },
                from: name.origin(),
                layer: at.source.clone(),
            };
            used.extend(Some(entry).filter(|entry| !used.contains(entry)));
            Ok(Some(replacement))
        })
    }

    fn of(&self, name: Name, reference: Reference) -> Result<Replacement, Lack> {
        let missing = |cure: &str| Lack::Missing(cure.into());
        if let Some(found) = name.on_server(self.server) {
            let text = found.map_err(|cure| missing(&cure))?;
            let is_harmless = |c: char| c.is_ascii_alphanumeric() || "._-:/+@".contains(c);
            if matches!(name, Name::Hardware(_))
                && reference.is_in_parsed_text
                && !text.chars().all(is_harmless)
            {
                return Err(missing(
                    "within a file, a manifest or a kernel argument, a machine's own text may have \
                     only letters, digits and ._-:/+@; use a label",
                ));
            }
            return Ok(Replacement::Text(text));
        }
        let Member {
            claim,
            assignment,
            nic,
            index,
        } = self.member;
        let assigned = |text: Option<&String>, cure| {
            text.filter(|it| !it.is_empty())
                .cloned()
                .ok_or_else(|| missing(cure))
        };
        let text = match name {
            Name::Secret(name, key) => return self.of_secret(name, key).map(Replacement::Secret),
            _ if claim.is_none() => Err(Lack::Unknown),
            Name::Index => (index.map(|it| it.to_string()))
                .ok_or_else(|| missing("only the members of a ServerSet have an index")),
            Name::Hostname => assigned(
                assignment.map(|it| &it.hostname),
                "give its claim a hostname",
            ),
            Name::Address => assigned(assignment.map(|it| &it.address), "give its claim a network"),
            _ => (nic.map(|mac| mac.to_string()))
                .ok_or_else(|| missing("netboot it, so that its NIC is known")),
        };
        text.map(Replacement::Text)
    }

    fn of_secret(&self, name: &str, key: &str) -> Result<Sensitive, Lack> {
        let entries = self.secrets.as_ref().ok_or(Lack::Unknown)?.get(name);
        let entries = entries.ok_or_else(|| Lack::NoSecret(name.into()))?;
        let text = entries.get(key).map_or("", Sensitive::expose);
        // `echo` and editors end a password in a line break. A certificate keeps its own.
        match text.trim_end_matches(['\r', '\n']) {
            "" => Err(Lack::Missing(
                format!("give the Secret {name} a text under the key {key}").into(),
            )),
            line if !line.contains('\n') => Ok(Sensitive::new(line)),
            _ => Ok(Sensitive::new(text)),
        }
    }
}

impl std::fmt::Display for Lack {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unknown => out.write_str("only a claim with a base config can give it"),
            Self::NoSecret(name) => {
                write!(out, "create the Secret {name} in its claim's namespace")
            }
            Self::Missing(cure) => out.write_str(cure),
        }
    }
}
