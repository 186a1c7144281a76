//! The List of `-o json` and `-o yaml`, written an item at a time.

use ironwake_yaml as yaml;
use serde::Serialize;
use serde_json::json;

use super::packed::PackedObject;
use crate::timeline::BootSummary;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<'a> {
    api_version: &'static str,
    kind: &'static str,
    items: Vec<&'a PackedObject>,
    #[serde(skip_serializing_if = "<[BootSummary]>::is_empty")]
    unregistered: &'a [BootSummary],
}

impl<'a> List<'a> {
    pub fn new(
        items: impl Iterator<Item = &'a PackedObject>,
        unregistered: &'a [BootSummary],
    ) -> Self {
        Self {
            api_version: "v1",
            kind: "List",
            items: items.collect(),
            unregistered,
        }
    }

    /// Without the unregistered machines, so that it can be applied again.
    pub fn to_yaml(&self) -> String {
        let (first, others) = self.items.split_at(self.items.len().min(1));
        let start = json!({"apiVersion": self.api_version, "kind": self.kind, "items": first});
        let mut text = yaml::to_string(&start);
        for item in others {
            let alone = yaml::to_string(&json!({"items": [item]}));
            text.extend(alone.split_inclusive('\n').skip(1));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::super::packed::ObjectPacker;
    use super::*;
    use ironwake_api::Kind;

    #[test]
    fn it_reads_as_if_it_had_been_written_whole() {
        let items = [
            json!({"metadata": {"name": "a"}, "spec": {"patch": "one\n  two\n\n"}}),
            json!({"spec": {"ratio": 0.1, "size": u64::MAX, "none": [], "patch": "last\n\n"}}),
            json!({}),
        ];
        let (mut packer, key) = (ObjectPacker::new(false), Kind::ServerClass.named("a"));
        let packed = items.clone().map(|item| packer.keep(&key, item));
        for count in 0..=items.len() {
            let whole = json!({"apiVersion": "v1", "kind": "List", "items": items[..count]});
            let list = List::new(packed[..count].iter(), &[]);
            assert_eq!(list.to_yaml(), yaml::to_string(&whole));
            assert_eq!(
                serde_json::to_string_pretty(&list).unwrap(),
                format!("{whole:#}")
            );
        }
    }
}
