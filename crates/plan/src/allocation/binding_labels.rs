//! The labels by which the bindings of a set, or of a cluster, can be listed.
//!
//! The set's other labels are not copied, since Argo CD would then prune the bindings as its own.

use ironwake_api::{CLUSTER_LABEL, Labels, SERVER_SET_LABEL, ServerSet, is_label_word};
use serde_json::json;

use super::{Members, Step};

pub fn of(set: &ServerSet) -> Labels {
    let name = Some(&set.metadata.name).filter(|name| is_label_word(name));
    let labels = [
        (SERVER_SET_LABEL, name),
        (CLUSTER_LABEL, set.metadata.labels.get(CLUSTER_LABEL)),
    ];
    (labels.into_iter())
        .filter_map(|(key, value)| Some((key.to_owned(), value?.clone())))
        .collect()
}

/// For bindings that an adoption, a renaming or an earlier release has made.
pub fn missing(set: &ServerSet, members: &Members) -> Vec<Step> {
    let wanted = of(set);
    let bindings = members
        .owned
        .iter()
        .filter_map(|member| member.binding.as_ref());
    bindings
        .filter(|it| !it.metadata.is_deleting())
        .filter(|it| (wanted.iter()).any(|(key, value)| it.metadata.labels.get(key) != Some(value)))
        .map(|it| Step::Assign {
            server: it.name().to_owned(),
            patch: json!({"metadata": {"resourceVersion": it.metadata.resource_version, "labels": wanted}}),
        })
        .collect()
}
