//! Turns what went wrong with a request into the cause and the fix.

use std::error::Error as _;

use ironwake_api::{Key, Kind};
use ironwake_text::one_line;
use ironwake_text::redact_urls;
use kube::core::Status;
use tokio::time::error::Elapsed;

use super::REQUEST_LIMIT;
use crate::Error;

pub const INSTALL_CRDS: &str = "ironwake crds | kubectl apply -f -";

pub enum Fault {
    Refused(Box<Status>),
    Unreachable(String),
    TimedOut,
    NotKubernetes,
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            // The error of a credential plugin holds its output.
            kube::Error::Auth(_) => {
                Self::Unreachable("the credentials could not be obtained".into())
            }
            other => {
                let causes = std::iter::successors(other.source(), |cause| (*cause).source());
                Self::Unreachable(causes.last().unwrap_or(&other).to_string())
            }
        }
    }
}

impl From<Elapsed> for Fault {
    fn from(_: Elapsed) -> Self {
        Self::TimedOut
    }
}

impl Fault {
    /// The API server no longer has the resource version that was asked for.
    pub fn is_expired(&self) -> bool {
        matches!(self, Self::Refused(status) if status.code == 410)
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused(status) if status.code == 404)
    }

    pub fn for_object(self, key: &Key, address: &str) -> Error {
        let Self::Refused(status) = &self else {
            return self.in_general(address);
        };
        let (about, name) = (status.details.as_ref()).map_or(("", ""), |details| {
            (details.kind.as_str(), details.name.as_str())
        });
        let key = key.clone();
        match status.code {
            404 if about == "namespaces" => Error::Unavailable(format!(
                "cannot store {key}, because its namespace does not exist; \
                 run `kubectl create namespace {name}`"
            )),
            // Without a name, it is the kind that was not found. That must not pass for absence.
            404 if !name.is_empty() || key.kind == Kind::Secret && status.is_not_found() => {
                Error::NotFound(key)
            }
            409 if status.is_already_exists() => Error::AlreadyExists(key),
            409 => Error::Conflict(key),
            400 | 422 => Error::Invalid(key, redact_urls(&problems(status))),
            413 | 500 if is_too_large(status) => {
                Error::Invalid(key, "it is larger than the API server stores".into())
            }
            _ => self.for_kind(key.kind, address),
        }
    }

    pub fn for_kind(self, kind: Kind, address: &str) -> Error {
        if !self.is_not_found() || kind == Kind::Secret {
            return self.in_general(address);
        }
        Error::Unavailable(format!(
            "the cluster at {address} does not serve {kind} {}; install the CRDs with `{INSTALL_CRDS}`",
            kind.api_version()
        ))
    }

    pub fn in_general(self, address: &str) -> Error {
        let server = format!("the Kubernetes API server at {address}");
        Error::Unavailable(match self {
            Self::Refused(status) => {
                let message: String = one_line(&status.message).chars().take(500).collect();
                match status.code {
                    401 => format!(
                        "{server} does not accept the credentials; renew the kubeconfig or the token"
                    ),
                    403 if message.contains(" cannot ") => format!(
                        "{server} refused: {message}; grant that with RBAC, as deploy/rbac.yaml \
                         does for `serve`"
                    ),
                    403 => format!("{server} refused: {message}"),
                    code => {
                        format!("{server} answered {code}: {message}; check its health and log")
                    }
                }
            }
            Self::Unreachable(cause) => format!(
                "cannot reach {server}: {cause}; check that it runs and that kubectl reaches it from here"
            ),
            Self::TimedOut => format!(
                "{server} did not answer within {} seconds; check its health and the network",
                REQUEST_LIMIT.as_secs()
            ),
            Self::NotKubernetes => format!(
                "what answers at {address} is not a Kubernetes API server; check the address and any proxy"
            ),
        })
    }
}

/// etcd and its client each have a limit, which the API server reports as its own failure.
fn is_too_large(status: &Status) -> bool {
    let signs = ["request is too large", "larger than max"];
    status.code == 413 || signs.iter().any(|sign| status.message.contains(sign))
}

fn problems(status: &Status) -> String {
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let problems: Vec<String> = causes
        .map(|cause| match cause.field.as_str() {
            // This cause quotes the whole patched object, secrets and all.
            "patch" => "a field has the wrong type, or a Secret's data is not base64".to_owned(),
            "" | "<nil>" => cause.message.clone(),
            field => format!("{field}: {}", cause.message),
        })
        .collect();
    match problems.is_empty() {
        true => one_line(&status.message),
        false => one_line(&problems.join("; ")),
    }
}
