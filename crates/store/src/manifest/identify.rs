//! Tells our objects from other people's, and a slip in `kind` or `apiVersion` from either.

use ironwake_api::Kind;
use ironwake_api::schema::KINDS;
use ironwake_text::list;
use ironwake_text::suggest;

#[derive(Debug, PartialEq)]
pub enum Identity {
    /// Its `apiVersion` may still be wrong; admission says so.
    Ours(Kind),
    /// Its items are objects, of this kind unless they name one.
    List(Option<Kind>),
    /// Meant as one of ours. The text says what is wrong with `kind`.
    Mistyped(String),
    Foreign,
    NoManifest,
}

pub fn identify(api_version: Option<&str>, kind: Option<&str>) -> Identity {
    let group = api_version.and_then(|text| Some(text.split_once('/')?.0));
    let group = group.unwrap_or_default();
    // Our other groups, Cluster API's and the core group, have other projects' kinds too.
    let is_own_group = group == "sidero.dev"
        || suggest(group, [Kind::Server.group(), Kind::ServerSet.group()]).is_some();

    let Some(name) = kind else {
        if is_own_group {
            return Identity::Mistyped("is required".to_owned());
        }
        return Identity::NoManifest;
    };
    if name == "List" {
        return Identity::List(None);
    }
    let item = name.strip_suffix("List");
    let meant = suggest(item.unwrap_or(name), KINDS.map(Kind::name)).and_then(named);
    let is_plausible = |kind: &Kind| match kind {
        Kind::ServerClass | Kind::ServerBinding | Kind::ServerSet if name == kind.name() => true,
        Kind::Secret => group.is_empty() || is_own_group,
        _ if group.is_empty() => name.eq_ignore_ascii_case(kind.name()),
        _ => is_own_group || suggest(group, [kind.group()]).is_some(),
    };
    match meant.filter(is_plausible) {
        Some(kind) if name == kind.name() => Identity::Ours(kind),
        Some(kind) if item == Some(kind.name()) => Identity::List(Some(kind)),
        Some(kind) => Identity::Mistyped(format!("{name:?} is unknown; did you mean \"{kind}\"?")),
        None if is_own_group => Identity::Mistyped(format!(
            "{name:?} is unknown; the kinds are {}",
            list(KINDS)
        )),
        None => Identity::Foreign,
    }
}

fn named(name: &str) -> Option<Kind> {
    KINDS.into_iter().find(|kind| kind.name() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_api_version_does_not_disown_an_object() {
        for (api_version, kind) in [
            (Some("metal.sidero.dev/v1alpha9"), Kind::Server),
            (Some("metal.sidero.io/v1alpha2"), Kind::Server),
            (Some("sidero.dev/v1alpha2"), Kind::Environment),
            (Some("metal.sidero.dev"), Kind::Server),
            (Some("ironwake.dev/v1alpha1"), Kind::Server),
            (Some("v1"), Kind::Server),
            (Some("apps/v1"), Kind::ServerSet),
            (None, Kind::Secret),
        ] {
            let identity = identify(api_version, Some(kind.name()));
            assert_eq!(identity, Identity::Ours(kind), "{api_version:?}");
        }
    }

    #[test]
    fn a_slip_in_the_kind_is_named() {
        for (api_version, kind, hint) in [
            (
                "metal.sidero.dev/v1alpha2",
                "ServerClas",
                "mean \"ServerClass\"",
            ),
            ("metal.sidero.dev/v1alpha2", "server", "mean \"Server\""),
            ("metal.sidero.dev/v1alpha2", "Machine", "the kinds are"),
            (
                "infrastructure.cluster.x-k8s.io/v1alpha3",
                "ServerBindings",
                "mean",
            ),
            ("v1", "secret", "mean \"Secret\""),
        ] {
            match identify(Some(api_version), Some(kind)) {
                Identity::Mistyped(message) => assert!(message.contains(hint), "{message}"),
                other => panic!("{kind} is {other:?}"),
            }
        }
    }

    #[test]
    fn other_projects_keep_their_kinds() {
        for (api_version, kind) in [
            ("policy.linkerd.io/v1beta3", "Server"),
            ("v1", "Service"),
            ("v1", "ServiceList"),
            ("v1", "ConfigMap"),
            ("v1alpha1", "HostnameConfig"),
            ("bitnami.com/v1alpha1", "SealedSecret"),
            ("secretsmanager.aws.upbound.io/v1beta1", "Secret"),
            ("infrastructure.cluster.x-k8s.io/v1alpha3", "MetalCluster"),
        ] {
            let identity = identify(Some(api_version), Some(kind));
            assert_eq!(identity, Identity::Foreign, "{kind}");
        }
    }
}
