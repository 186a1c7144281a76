//! The embedded store and a real API server refuse the same objects, and store the rest alike.

use std::collections::HashSet;

use ironwake_api::{Key, Kind, schema};
use ironwake_fleet::Fleet;
use serde_json::{Value, json};

use super::Subject;
use crate::request::SYSTEM_FIELDS;
use crate::{self as store, Error};

struct Comparison {
    cluster: Subject,
    embedded: Subject,
    tried: usize,
    refused: usize,
    differences: Vec<String>,
}

impl Comparison {
    async fn new(case: &str) -> Self {
        Self {
            cluster: Subject::kubernetes(case).await,
            embedded: Subject::new(case, store::in_memory()),
            tried: 0,
            refused: 0,
            differences: Vec::new(),
        }
    }

    /// Says whether the API server took the object.
    async fn try_on_both(&mut self, kind: Kind, object: Value) -> bool {
        self.tried += 1;
        let key = self.cluster.key(kind, &self.tried.to_string());
        let theirs = outcome(&self.cluster, &key, &object).await;
        let ours = outcome(&self.embedded, &key, &object).await;
        if ours.as_ref().ok() != theirs.as_ref().ok() {
            let [theirs, ours] = [&theirs, &ours].map(|it| json!(it));
            (self.differences).push(format!("{kind} {object}\n  API: {theirs}\n  ours: {ours}"));
        }
        // What a store holds must also be readable, or the object is lost to the controller.
        let mut fleet = Fleet::default();
        theirs.iter().for_each(|stored| fleet.put(&key, stored));
        let unreadable = fleet.malformed.values();
        (self.differences).extend(unreadable.map(|why| format!("{kind} {object}\n  {why}")));
        self.refused += usize::from(theirs.is_err());
        theirs.is_ok()
    }

    fn finish(self) {
        assert!(
            self.differences.is_empty(),
            "{}",
            self.differences.join("\n")
        );
        println!("{} objects, {} refused", self.tried, self.refused);
        assert!(0 < self.refused && self.refused < self.tried);
    }
}

/// What is stored, apart from the fields that each store makes up, or why nothing is.
async fn outcome(it: &Subject, key: &Key, object: &Value) -> Result<Value, String> {
    let mut stored = it.store.create(key, object.clone()).await;
    if let (Ok(_), Some(status)) = (&stored, object.get("status")) {
        stored = it.store.patch_status(key, json!({"status": status})).await;
    }
    match stored {
        Ok(mut stored) => {
            let metadata = stored["metadata"].as_object_mut().unwrap();
            metadata.retain(|field, _| !SYSTEM_FIELDS.contains(&field.as_str()));
            Ok(stored)
        }
        Err(Error::Invalid(_, why)) => Err(why),
        Err(other) => panic!("{object}: {other}"),
    }
}

/// The least that a schema takes.
fn smallest(schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => {
            let required = schema["required"].as_array().into_iter().flatten();
            let mut object: Value = (required.filter_map(Value::as_str))
                .map(|name| (name, smallest(&schema["properties"][name])))
                .collect();
            // What the rules over several fields ask for.
            if object.get("configSecretRef").is_some() {
                object["serverClassRef"] = json!({"name": "any"});
            } else if object.get("field").is_some() {
                object["values"] = json!(["a"]);
            } else if object.get("tokenSecretRef").is_some() {
                object["endpoint"] = json!("https://a");
            } else if object.get("siteRef").is_some() {
                object["disks"] = json!([{"storage": "a", "size": "1Gi"}]);
            } else if object.get("storage").is_some() {
                object["size"] = json!("1Gi");
            } else if object.get("first").is_some() {
                object = json!({"first": 200, "last": 300});
            }
            object
        }
        Some("array") => json!([]),
        Some("integer") => json!(1),
        _ => json!("a"),
    }
}

/// Values that are as small as they can be but for one place, where anything may stand. A schema
/// that has been `seen` in another place gives none.
fn specimens(schema: &Value, seen: &mut HashSet<String>) -> Vec<Value> {
    let mut shape = schema.clone();
    shape.as_object_mut().unwrap().shift_remove("description");
    if !seen.insert(shape.to_string()) {
        return Vec::new();
    }
    let mut found = json!([null, true, 1, "", "a", [], {}, [null], {"unknown": 1}]);
    let found = found.as_array_mut().unwrap();
    if schema["format"] == "date-time" {
        // The API server takes a list for any text that has a format. We do not copy that fault.
        found.retain(|value| !value.is_array());
    }
    let with = |name: &str, value: Value| {
        let mut object = smallest(schema);
        object[name] = value;
        object
    };
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let values = specimens(field, seen).into_iter();
        found.extend(values.chain([Value::Null]).map(|value| with(name, value)));
    }
    if let Some(entry) = schema.get("additionalProperties") {
        found.extend([Value::Null, json!(1), smallest(entry)].map(|value| with("a", value)));
    }
    if let Some(item) = schema.get("items") {
        found.extend(specimens(item, seen).into_iter().map(|item| json!([item])));
    }
    let edges = match schema["type"].as_str() {
        _ if schema["format"] == "date-time" => json!([
            "2026-01-31T12:00:00Z",
            "2026-01-31T12:00:00.5+01:00",
            "2026-01-31 12:00:00Z",
            "2026-02-31T12:00:00Z",
            "2026-01-31T12:00:60Z",
            "2026-01-31T12:00:00+01",
            "2026-01-31T12:00:00Z[UTC]",
            "2026-01-31",
        ]),
        Some("integer") | None => json!([
            -1,
            0,
            2.0,
            1.5,
            256,
            1_u64 << 31,
            1_u64 << 32,
            i64::MAX,
            u64::MAX,
            1e30,
            "1",
            "64Gi",
            "1.5 TB",
            "5 apples",
            "1GB\n",
        ]),
        _ => schema.get("enum").cloned().unwrap_or(json!([])),
    };
    found.extend(edges.as_array().unwrap().iter().cloned());
    std::mem::take(found)
}

#[tokio::test]
async fn on_every_shape_of_field() {
    let mut comparison = Comparison::new("fields").await;
    let mut seen = HashSet::new();
    for (kind, crd) in Kind::CUSTOM
        .into_iter()
        .chain(Kind::OPTIONAL)
        .zip(schema::crds())
    {
        let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        for part in ["spec", "status"] {
            for value in specimens(&root["properties"][part], &mut seen) {
                let mut object = smallest(root);
                object[part] = value;
                comparison.try_on_both(kind, object).await;
            }
        }
    }
    comparison.finish();
}

#[tokio::test]
async fn on_rules_over_several_fields() {
    let mut comparison = Comparison::new("rules").await;
    for operator in [
        "In",
        "NotIn",
        "Glob",
        "Gte",
        "Lte",
        "Exists",
        "DoesNotExist",
    ] {
        for values in [Value::Null, json!([]), json!(["1"]), json!(["1", "2"])] {
            let rule = json!([{"field": "a", "key": "a", "operator": operator, "values": values}]);
            let class = json!({"spec": {"qualifiers": {"expressions": rule}}});
            comparison.try_on_both(Kind::ServerClass, class).await;
            let set = json!({"spec": {
                "configSecretRef": {"name": "base"},
                "serverClassSelector": {"matchExpressions": rule},
            }});
            comparison.try_on_both(Kind::ServerSet, set).await;
        }
    }
    for (class, selector, is_valid) in [
        (json!({"name": "a"}), Value::Null, true),
        (Value::Null, json!({}), true),
        (json!({"name": "a"}), json!({}), false),
        (json!({"name": ""}), Value::Null, false),
        (Value::Null, Value::Null, false),
    ] {
        let set = json!({"spec": {
            "configSecretRef": {"name": "base"},
            "serverClassRef": class,
            "serverClassSelector": selector,
        }});
        let was_taken = comparison.try_on_both(Kind::ServerSet, set).await;
        assert_eq!(was_taken, is_valid, "{class} {selector}");
    }
    comparison.finish();
}

#[tokio::test]
async fn on_metadata_and_secrets() {
    let mut comparison = Comparison::new("metadata").await;
    let (longest, too_long) = ("a".repeat(63), "a".repeat(64));
    let words = [
        "", "a", "A_b.c", "-a", "a b", "é", "a.io/b", "A.io/b", "a/b/c", "/a", ".", "..a",
    ];
    for word in words.into_iter().chain([&*longest, &*too_long]) {
        for metadata in [
            json!({"labels": {word: "a"}}),
            json!({"labels": {"a": word}}),
            json!({"annotations": {word: "a"}}),
            json!({"finalizers": [word]}),
        ] {
            for kind in [Kind::Server, Kind::Secret] {
                let object = json!({"metadata": metadata});
                comparison.try_on_both(kind, object).await;
            }
        }
        for secret in [json!({"data": {word: ""}}), json!({"data": {"a": word}})] {
            comparison.try_on_both(Kind::Secret, secret).await;
        }
    }
    let owner = |uid: &str| json!({"apiVersion": "v1", "kind": "Secret", "name": "a", "uid": uid});
    for metadata in [
        json!({"labels": {"a": 1}}),
        json!({"labels": {"a": null}, "annotations": {}, "finalizers": []}),
        json!({"annotations": {"a": "a".repeat(256 << 10)}}),
        json!({"ownerReferences": [owner("a")]}),
        json!({"ownerReferences": [owner("")]}),
        json!({"ownerReferences": [{"name": "a"}]}),
        json!({"unknown": 1}),
    ] {
        let object = json!({"metadata": metadata});
        comparison.try_on_both(Kind::Server, object).await;
    }
    for secret in [
        json!({"data": {"a": "YQ"}}),
        json!({"data": {"a": "YW\nJj"}}),
        json!({"data": {"a": null}}),
        json!({"stringData": {"a": null}}),
        json!({"stringData": {"a": 1}}),
        json!({"stringData": {"a": "a".repeat((1 << 20) + 1)}}),
        json!({"type": ""}),
        json!({"immutable": "yes"}),
    ] {
        comparison.try_on_both(Kind::Secret, secret).await;
    }
    comparison.finish();
}
