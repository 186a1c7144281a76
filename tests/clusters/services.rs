//! The Image Factory and an S3 bucket, each played by a mock.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, RawQuery};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use bytes::Bytes;
use parking_lot::Mutex;

use super::*;

const SCHEMATIC: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

type Objects = Arc<Mutex<BTreeMap<String, Bytes>>>;

/// The schematic that is posted is kept among the bucket's objects.
fn mock(objects: &Objects) -> Router {
    let [posted, stored, deleted, listed] = [(); 4].map(|()| objects.clone());
    let object = put(
        async move |Path(name): Path<String>, RawQuery(query): RawQuery, body: Bytes| {
            assert_says(
                &query.unwrap(),
                &["X-Amz-Credential=the-id%2F", "X-Amz-Signature="],
            );
            stored.lock().insert(name, body);
        },
    );
    let listing = async move || {
        let entry = |name| {
            format!(
                "<Contents><Key>{name}</Key><LastModified>2026-01-01T00:00:00Z</LastModified><Size>1</Size></Contents>"
            )
        };
        let entries = String::from_iter(listed.lock().keys().map(entry));
        format!(
            r#"<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{entries}</ListBucketResult>"#
        )
    };
    let schematics = post(async move |body: Bytes| {
        posted.lock().insert("schematic".to_owned(), body);
        Json(json!({"id": SCHEMATIC}))
    });
    Router::new()
        .route("/schematics", schematics)
        .route("/backups/", get(listing))
        .route(
            "/backups/{*name}",
            object.delete(async move |Path(name): Path<String>| drop(deleted.lock().remove(&name))),
        )
        .layer(DefaultBodyLimit::disable())
}

#[test]
fn the_factory_gets_the_schematic_and_the_bucket_keeps_the_newest_snapshots() {
    if !enter_namespace() {
        return;
    }
    let (objects, runtime) = (Objects::default(), tokio::runtime::Runtime::new().unwrap());
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:9000"))
        .unwrap();
    runtime.spawn(axum::serve(listener, mock(&objects)).into_future());
    let mut site = Site::embedded();
    site.found_by_hand(&Generated::new("home", "v1.13.9", &[]), 1, 0);
    site.roll_out();

    site.spec["talos"] = json!({"version": "v1.13.9", "kernelArgs": ["console=ttyS0"], "factory": "http://127.0.0.1:9001"});
    site.apply();
    assert_says(
        &site.wait().failure(),
        &["the Image Factory at http://127.0.0.1:9001/schematics does not take the schematic"],
    );
    site.spec["talos"]["factory"] = json!("http://127.0.0.1:9000");
    assert_eq!(
        site.roll_out(),
        each(
            &[11],
            &["LifecycleService/Upgrade", "Reboot", "ApplyConfiguration"]
        )
    );
    assert_eq!(
        objects.lock()["schematic"],
        "customization:\n    extraKernelArgs:\n        - console=ttyS0\n"
    );
    assert_says(
        &site.nodes.config(site::address(11)),
        &[&format!(
            "127.0.0.1:9000/metal-installer/{SCHEMATIC}:v1.13.9"
        )],
    );

    let bucket = json!({"endpoint": "http://127.0.0.1:9000", "bucket": "backups", "prefix": "etcd/", "credentialsSecretRef": {"name": "s3"}});
    let keys = json!({"AWS_ACCESS_KEY_ID": "the-id", "AWS_SECRET_ACCESS_KEY": "the-key"});
    site.apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3"}, "stringData": keys}));
    site.spec["etcdBackup"] = json!({"interval": "1s", "keep": 1, "s3": bucket});
    site.spec["etcdBackup"]["s3"]["bucket"] = json!("missing");
    site.apply();
    site.wait_for_status(
        "talosclusters home",
        "bucket missing: HTTP status client error (404",
    );
    assert!(!site.get("talosclusters home").to_string().contains("X-Amz"));
    let old = "etcd/default.home-20200101T000000Z.db";
    objects.lock().insert(old.to_owned(), Bytes::new());
    site.spec["etcdBackup"]["s3"] = bucket;
    site.apply();
    wait_until("the old snapshot is removed", PATIENCE, || {
        !objects.lock().contains_key(old)
    });
    let kept = objects.lock().clone();
    let (name, snapshot) = kept.first_key_value().unwrap();
    assert!(
        name.starts_with("etcd/default.home-") && kept.contains_key("schematic"),
        "{name}"
    );
    site.folder.write("from-the-bucket.db", snapshot);
    assert_says(
        &site.run("etcd recover home from-the-bucket.db").failure(),
        &["give --yes"],
    );
}
