//! The kubelet's node labels, wherever the config's generation keeps them.

use ironwake_yaml::Node;
use serde_json::json;

use super::{Config, Error, Patch, Write, tree};

const DOCUMENT: &str = "KubeletConfig";

impl Config {
    /// Talos 1.14 moved the kubelet and the install out of the main document.
    pub(super) fn has_kubelet_document(&self) -> bool {
        self.document(Some(DOCUMENT)).is_some()
    }

    /// Adds to the kubelet's `node-labels` argument, in place of any label with the same key.
    pub fn add_node_label(&mut self, key: &str, value: &str) -> Result<Vec<Write>, Error> {
        let kubelet = (self.document(Some(DOCUMENT))).or(self.in_main(&["machine", "kubelet"]));
        let old = kubelet.and_then(|it| tree::find(it, &["extraArgs", "node-labels"]));
        // From Talos 1.13 an argument may be a list.
        let arguments = old.into_iter().chain(old.map_or(&[][..], Node::items));
        let new = format!("{key}={value}");
        let mut labels: Vec<&str> = (arguments.filter_map(Node::scalar))
            .flat_map(|argument| argument.text().split(','))
            .filter(|label| !label.is_empty() && label.split('=').next() != Some(key))
            .collect();
        labels.push(&new);
        let arguments = json!({"node-labels": labels.join(",")});
        let patch = if self.has_kubelet_document() {
            json!({"apiVersion": "v1alpha1", "kind": DOCUMENT, "extraArgs": arguments})
        } else {
            json!({"machine": {"kubelet": {"extraArgs": arguments}}})
        };
        self.apply(&Patch::merging(&patch)?)
    }
}
