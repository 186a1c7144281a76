//! Whether the cluster lets this user do all that the role in `deploy/rbac.yaml` does.

use futures::{StreamExt, TryStreamExt, stream};
use ironwake_api::Kind;
use ironwake_store::{self as store, Kubernetes, Right};
use ironwake_text::list;
use ironwake_yaml as yaml;
use serde_json::Value;

use super::finding::{Check, Finding};

const ROLE: &str = include_str!("../../deploy/rbac.yaml");
const AT_ONCE: usize = 8;
/// A narrower role may grant these in the namespace of `serve` alone.
const IN_OWN_NAMESPACE: [&str; 2] = ["leases", "secrets"];

pub async fn check(cluster: &Kubernetes, namespace: &str) -> Vec<Finding> {
    let needed = needed(&Kind::Secret.key(namespace, "").namespace);
    let ask =
        async |right: &Right| Ok::<_, store::Error>((right.clone(), cluster.allows(right).await?));
    let answers = stream::iter(&needed).map(ask).buffered(AT_ONCE);
    match answers.try_collect::<Vec<_>>().await {
        Ok(answers) => {
            let user = cluster.user().await;
            judge(&answers, user.as_deref().unwrap_or("this user"))
        }
        Err(error) => {
            vec![Check::Rbac.error(&error.to_string(), "ask the cluster's administrator")]
        }
    }
}

fn needed(namespace: &str) -> Vec<Right> {
    let documents = yaml::parse(ROLE).unwrap_or_default();
    let documents: Vec<Value> = documents
        .iter()
        .filter_map(|node| node.to_json().ok())
        .collect();
    let rules = documents.iter().filter_map(|one| one["rules"].as_array());
    let mut rights = Vec::new();
    for rule in rules.flatten() {
        let words = |field: &str| match rule[field].as_array() {
            Some(words) => words.iter().filter_map(Value::as_str).collect(),
            None => vec![""],
        };
        for group in words("apiGroups") {
            for resource in words("resources") {
                let namespace = if IN_OWN_NAMESPACE.contains(&resource) {
                    namespace
                } else {
                    ""
                };
                for name in words("resourceNames") {
                    rights.extend(words("verbs").into_iter().map(|verb| Right {
                        verb: verb.to_owned(),
                        group: group.to_owned(),
                        resource: resource.to_owned(),
                        name: name.to_owned(),
                        namespace: namespace.to_owned(),
                    }));
                }
            }
        }
    }
    rights
}

fn judge(answers: &[(Right, bool)], user: &str) -> Vec<Finding> {
    let lacking = answers.iter().filter(|(_, is_allowed)| !is_allowed);
    let lacking = Vec::from_iter(lacking.map(|(right, _)| right));
    let fix =
        "apply this release's deploy/rbac.yaml, and bind its ClusterRole `ironwake` to that user";
    vec![match lacking.as_slice() {
        [] => Check::Rbac.ok(format!(
            "{user} has all {} rights that `serve` needs",
            answers.len()
        )),
        rights => Check::Rbac.fail(format!("{user} may not {}", describe(rights)), fix),
    }]
}

/// Such as `create/patch secrets in the namespace default, patch servers/status`.
fn describe(rights: &[&Right]) -> String {
    let on_one_resource = |rights: &[&Right]| {
        let mut verbs = Vec::from_iter(rights.iter().map(|right| right.verb.as_str()));
        verbs.sort_unstable();
        verbs.dedup();
        let place = match rights.first()?.namespace.as_str() {
            "" => String::new(),
            namespace => format!(" in the namespace {namespace}"),
        };
        Some(format!(
            "{} {}{place}",
            verbs.join("/"),
            rights.first()?.resource
        ))
    };
    list((rights.chunk_by(|a, b| a.resource == b.resource)).filter_map(on_one_resource))
}

#[cfg(test)]
mod tests {
    use super::super::finding::Status::{Fail, Ok};
    use super::*;

    fn without(is_withheld: impl Fn(&Right) -> bool) -> Finding {
        let answer = |right: Right| (right.clone(), !is_withheld(&right));
        judge(
            &Vec::from_iter(needed("own").into_iter().map(answer)),
            "alice",
        )
        .remove(0)
    }

    #[test]
    fn the_rights_are_those_of_the_role() {
        without(|_| false).assert_is(Ok, "alice has all");
        without(|right| right.resource == "leases").assert_is(
            Fail,
            "alice may not create/get/update leases in the namespace own",
        );
        without(|right| right.resource == "servers/status").assert_is(Fail, "patch servers/status");
        without(|right| right.resource == "proxmoxpools").assert_is(Fail, "proxmoxpools");
    }
}
