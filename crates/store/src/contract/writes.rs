//! Versions, conflicts, status and finalizers.

use futures::future::join_all;
use ironwake_api::Kind;
use serde_json::{Value, json};

use super::{Subject, assert_fails, hostname};
use crate::{Error, Precondition, meta_text};

fn version(object: &Value) -> u64 {
    meta_text(object, "resourceVersion").parse().unwrap()
}

/// Makes a patch depend on the version of `seen`.
fn only_at(seen: &Value, mut patch: Value) -> Value {
    patch["metadata"]["resourceVersion"] = seen["metadata"]["resourceVersion"].clone();
    patch
}

pub async fn a_created_object_is_stamped_and_found(it: &Subject) {
    let key = it.key(Kind::Server, "a");
    let exported = json!({
        "apiVersion": "metal.sidero.dev/v1alpha1",
        "metadata": {"namespace": "ignored", "uid": "old", "resourceVersion": "7", "generation": 9},
        "spec": {"hostname": "a", "noSuchField": 1},
        "status": {"isClean": true},
    });
    let created = it.store.create(&key, exported).await.unwrap();
    let metadata = &created["metadata"];
    assert_eq!(
        created,
        json!({
            "apiVersion": "metal.sidero.dev/v1alpha2",
            "kind": "Server",
            "metadata": {
                "name": key.name,
                "generation": 1,
                "uid": metadata["uid"],
                "resourceVersion": metadata["resourceVersion"],
                "creationTimestamp": metadata["creationTimestamp"],
            },
            "spec": {"hostname": "a"},
        })
    );
    assert!(ironwake_api::Uuid::parse(meta_text(&created, "uid")).is_some());
    assert_eq!(it.get(&key).await.as_ref(), Some(&created));
    let listed = it.store.list(Kind::Server).await.unwrap();
    assert!(listed.contains(&created));
    assert_fails!(it.store.create(&key, hostname("b")), AlreadyExists);
}

pub async fn an_absent_object_is_not_found(it: &Subject) {
    // Names come from machines too, and must not reach into a URL.
    for name in ["absent", "../servers", "a b", "A", "?watch=1", ""] {
        let key = Kind::Server.named(name);
        assert_eq!(it.get(&key).await, None, "{name}");
        assert_fails!(it.store.patch(&key, hostname("a")), NotFound);
        assert_fails!(it.store.patch_status(&key, json!({})), NotFound);
        assert_fails!(it.store.delete(&key, Precondition::default()), NotFound);
        if name != "absent" {
            assert_fails!(it.store.create(&key, hostname("a")), Invalid);
        }
    }
    assert_eq!(it.get(&Kind::Secret.key("nowhere", "absent")).await, None);
    assert_eq!(
        it.get(&Kind::ServerSet.key("nowhere", "absent")).await,
        None
    );
}

pub async fn only_a_change_advances_the_version(it: &Subject) {
    let (key, created) = it.create_server("a").await;
    let same = it.store.patch(&key, hostname("first")).await.unwrap();
    assert_eq!(same, created);

    let label = json!({"metadata": {"labels": {"rack": "1"}}});
    let labelled = it.store.patch(&key, label).await.unwrap();
    assert!(version(&labelled) > version(&created));
    assert_eq!(labelled["metadata"]["generation"], 1);

    let patch = json!({
        "metadata": {"labels": {"rack": null}},
        "spec": {"hostname": null, "accepted": true},
    });
    let changed = it.store.patch(&key, patch).await.unwrap();
    assert!(version(&changed) > version(&labelled));
    assert_eq!(changed["metadata"]["generation"], 2);
    assert_eq!(changed["metadata"].get("labels"), None);
    assert_eq!(changed["spec"], json!({"accepted": true}));
}

pub async fn a_stale_version_conflicts(it: &Subject) {
    let (key, old) = it.create_server("a").await;
    let swap = || only_at(&old, hostname("second"));
    let new = it.store.patch(&key, swap()).await.unwrap();
    assert_fails!(it.store.patch(&key, swap()), Conflict);
    let status = only_at(&old, json!({"status": {"ready": true}}));
    assert_fails!(it.store.patch_status(&key, status), Conflict);
    let lost = only_at(&Value::Null, hostname("blind"));
    assert_fails!(it.store.patch(&key, lost), Invalid);
    assert_eq!(it.get(&key).await.as_ref(), Some(&new));

    // Nor does a version fit the next object of that name.
    (it.store.delete(&key, Precondition::default()).await).unwrap();
    let (_, again) = it.create_server("a").await;
    assert!(version(&again) > version(&new));
    assert_ne!(again["metadata"]["uid"], new["metadata"]["uid"]);
    assert_fails!(it.store.patch(&key, swap()), Conflict);
}

pub async fn racing_writers_lose_no_update(it: &Subject) {
    let key = it.key(Kind::ServerClass, "a");
    let priority = |number: i64| json!({"spec": {"priority": number}});
    it.store.create(&key, priority(0)).await.unwrap();
    let increment = || async {
        loop {
            let seen = it.get(&key).await.unwrap();
            let next = priority(seen["spec"]["priority"].as_i64().unwrap() + 1);
            match it.store.patch(&key, only_at(&seen, next)).await {
                Err(Error::Conflict(_)) => {}
                outcome => break outcome.unwrap(),
            }
        }
    };
    join_all((0..10).map(|_| increment())).await;
    assert_eq!(it.get(&key).await.unwrap()["spec"]["priority"], 10);
}

pub async fn one_of_racing_creators_wins(it: &Subject) {
    let key = it.key(Kind::ServerBinding, "a");
    let racers = (0..10).map(|racer| it.store.create(&key, hostname(&racer.to_string())));
    let mut outcomes = join_all(racers).await;
    outcomes.retain(|outcome| !matches!(outcome, Err(Error::AlreadyExists(_))));
    assert_eq!(outcomes.len(), 1, "{outcomes:?}");
    assert_eq!(it.get(&key).await, Some(outcomes.remove(0).unwrap()));
}

pub async fn status_is_apart_from_spec(it: &Subject) {
    let (key, created) = it.create_server("a").await;
    let both = |text: &str| {
        json!({
            "metadata": {"labels": {"by": text}},
            "spec": {"hostname": text},
            "status": {"message": text},
        })
    };
    let first = it.store.patch_status(&key, both("status")).await.unwrap();
    assert!(version(&first) > version(&created));
    assert_eq!(first["status"], json!({"message": "status"}));
    assert_eq!(first["spec"], created["spec"]);
    assert_eq!(first["metadata"].get("labels"), None);
    assert_eq!(first["metadata"]["generation"], 1);
    let repeat = it.store.patch_status(&key, both("status")).await.unwrap();
    assert_eq!(repeat, first);

    let second = it.store.patch(&key, both("spec")).await.unwrap();
    assert_eq!(second["status"], first["status"]);
    assert_eq!(second["spec"]["hostname"], "spec");

    let erase = json!({"status": null});
    let erased = it.store.patch_status(&key, erase).await.unwrap();
    assert_eq!(erased.get("status"), None);
}

pub async fn finalizers_hold_a_deletion(it: &Subject) {
    let (key, _) = it.create_server("a").await;
    let set = |names: &[&str]| {
        let patch = json!({"metadata": {"finalizers": names}});
        it.store.patch(&key, patch)
    };
    let delete = || it.store.delete(&key, Precondition::default());
    set(&["example.com/a", "example.com/b"]).await.unwrap();
    delete().await.unwrap();
    let marked = it.get(&key).await.unwrap();
    assert!(marked["metadata"]["deletionTimestamp"].is_string());
    assert_eq!(marked["metadata"]["generation"], 2);

    delete().await.unwrap();
    let undo = json!({"metadata": {"deletionTimestamp": null}});
    it.store.patch(&key, undo).await.unwrap();
    assert_fails!(set(&["example.com/a", "example.com/c"]), Invalid);
    assert_fails!(it.store.create(&key, hostname("b")), AlreadyExists);
    assert_eq!(it.get(&key).await, Some(marked));

    set(&["example.com/b"]).await.unwrap();
    assert!(it.get(&key).await.is_some());
    let last = set(&[]).await.unwrap();
    assert!(crate::is_finalized(&last), "{last}");
    assert_eq!(it.get(&key).await, None);
}

pub async fn a_deletion_keeps_its_preconditions(it: &Subject) {
    let (key, old) = it.create_server("a").await;
    let new = it.store.patch(&key, hostname("second")).await.unwrap();
    let delete = |uid: &str, seen: &Value| {
        let only_if = Precondition {
            uid: Some(uid.to_owned()),
            resource_version: Some(version(seen).to_string()),
        };
        it.store.delete(&key, only_if)
    };
    let uid = meta_text(&new, "uid");
    assert_fails!(delete("another", &new), Conflict);
    assert_fails!(delete(uid, &old), Conflict);
    delete(uid, &new).await.unwrap();
    assert_eq!(it.get(&key).await, None);
}

pub async fn identity_cannot_be_patched(it: &Subject) {
    let (key, created) = it.create_server("a").await;
    for patch in [
        json!({"metadata": {"name": "other"}}),
        json!({"metadata": {"uid": "other"}}),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        json!({"metadata": null}),
        json!({"kind": "ServerClass"}),
        json!([]),
    ] {
        assert_fails!(it.store.patch(&key, patch), Invalid);
    }
    let ignored =
        json!({"metadata": {"generation": 9, "creationTimestamp": "2020-01-01T00:00:00Z"}});
    assert_eq!(it.store.patch(&key, ignored).await.unwrap(), created);
}

pub async fn a_free_form_value_is_kept(it: &Subject) {
    let key = it.key(Kind::ServerClass, "a");
    let class = |inner: Value| {
        let value = json!({
            "empty": [{}, [], "", 0, false, null],
            "inner": inner,
            "numbers": [1.5, -1, i64::MAX],
            "text": "é <&> \u{2028}\n",
        });
        json!({"spec": {"configPatches": [{"op": "add", "path": "/a", "value": value}]}})
    };
    // As text, since the order of keys shows in a rendered config.
    let spec = |object: Value| object["spec"].to_string();
    let given = || class(json!({"z": null, "a": 2.0}));
    let created = it.store.create(&key, given()).await.unwrap();
    assert_eq!(spec(created), spec(class(json!({"a": 2, "z": null}))));
    // In a patch, a null field is absent even within a list.
    let patched = it.store.patch(&key, given()).await.unwrap();
    assert_eq!(spec(patched), spec(class(json!({"a": 2}))));
}

pub async fn namespaces_keep_objects_apart(it: &Subject) {
    let name = it.key(Kind::ServerSet, "a").name;
    let keys = ["default", "ironwake-system"].map(|space| Kind::ServerSet.key(space, &name));
    let spec = json!({"serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
    let mut created = Vec::new();
    for key in &keys {
        created.push(it.store.create(key, json!({"spec": spec})).await.unwrap());
    }
    assert_eq!(created[1]["metadata"]["namespace"], "ironwake-system");
    assert_eq!(created[1]["spec"].get("replicas"), None);
    let listed = it.store.list(Kind::ServerSet).await.unwrap();
    assert!(created.iter().all(|set| listed.contains(set)));
    (it.store.delete(&keys[0], Precondition::default()).await).unwrap();
    assert_eq!(it.get(&keys[1]).await, created.pop());
}

pub async fn a_secret_is_folded_and_never_quoted(it: &Subject) {
    let key = it.key(Kind::Secret, "a");
    let secret = json!({"data": {"a": "YQ==", "b": "YQ=="}, "stringData": {"b": "hunter2"}});
    let created = it.store.create(&key, secret).await.unwrap();
    assert_eq!(created["data"], json!({"a": "YQ==", "b": "aHVudGVyMg=="}));
    assert_eq!(created["type"], "Opaque");
    assert_eq!(created.get("stringData"), None);

    let seal = json!({"immutable": true, "data": {"a": null}});
    let sealed = it.store.patch(&key, seal).await.unwrap();
    assert_eq!(sealed["data"], json!({"b": "aHVudGVyMg=="}));
    for patch in [
        json!({"data": {"c": "hunter2!"}}),
        json!({"data": {"c": ["hunter2"]}}),
        json!({"stringData": {"c": "hunter2"}}),
        json!({"type": "example.com/other"}),
    ] {
        let error = it.store.patch(&key, patch).await.unwrap_err();
        assert!(matches!(error, Error::Invalid(..)), "{error}");
        let text = error.to_string();
        assert!(
            !text.contains("hunter2") && !text.contains("aHVud"),
            "{text}"
        );
    }
    assert_eq!(it.get(&key).await, Some(sealed));
}

pub async fn an_oversized_object_is_refused(it: &Subject) {
    let (key, created) = it.create_server("a").await;
    for bytes in [1800 << 10, 2500 << 10, 4 << 20] {
        assert_fails!(it.store.patch(&key, hostname(&"x".repeat(bytes))), Invalid);
    }
    let deep = (0..120).fold(json!(1), |inner, _| json!([inner]));
    let patch = json!({"spec": {"configPatches": [{"op": "add", "path": "/a", "value": deep}]}});
    assert_fails!(it.store.patch(&key, patch), Invalid);
    assert_eq!(it.get(&key).await, Some(created));
}
