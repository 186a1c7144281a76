//! Watches, and the index that is built on them.

use std::collections::BTreeMap;

use futures::StreamExt;
use futures::stream::BoxStream;
use ironwake_api::{Key, Kind, Mac};
use serde_json::{Value, json};

use super::{PATIENCE, Subject, assert_fails, eventually, hostname};
use crate::{Change, Error, Index, Precondition, Store, key_of};

/// What a watcher knows of one case's Servers.
pub struct View {
    changes: BoxStream<'static, Result<Change, Error>>,
    prefix: String,
    objects: BTreeMap<Key, Value>,
}

impl View {
    /// Takes the list that a watch must start with.
    pub async fn start(store: &dyn Store, prefix: &str) -> Self {
        let mut view = Self {
            changes: store.watch(Kind::Server),
            prefix: prefix.to_owned(),
            objects: BTreeMap::new(),
        };
        let first = view.next().await;
        assert!(matches!(first, Ok(Change::Listed(_))), "{first:?}");
        view
    }

    pub async fn next(&mut self) -> Result<Change, Error> {
        let next = tokio::time::timeout(PATIENCE, self.changes.next()).await;
        let change = next.expect("the watch is silent").expect("it has ended")?;
        let entry = |object: &Value| (key_of(Kind::Server, object), object.clone());
        match &change {
            Change::Listed(all) => {
                self.objects = all.clone().objects().map(|it| entry(&it)).collect()
            }
            Change::Put(object) => self.objects.extend([entry(object)]),
            Change::Deleted(object) => drop(self.objects.remove(&entry(object).0)),
        }
        (self.objects).retain(|key, _| key.name.starts_with(&self.prefix));
        Ok(change)
    }

    /// Follows until it knows exactly these objects, which are in the order of their names.
    pub async fn reach(&mut self, wanted: &[&Value]) {
        let follow = async {
            while !self.objects.values().eq(wanted.iter().copied()) {
                drop(self.next().await);
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, follow).await;
        assert!(outcome.is_ok(), "{:?} is not {wanted:?}", self.objects);
    }
}

pub async fn a_watch_lists_and_then_follows(it: &Subject) {
    let (a, first) = it.create_server("a").await;
    let mut view = View::start(&*it.store, &it.prefix).await;
    assert_eq!(Vec::from_iter(view.objects.values()), [&first]);

    let (b, second) = it.create_server("b").await;
    view.reach(&[&first, &second]).await;
    let status = json!({"status": {"ready": true}});
    let first = it.store.patch_status(&a, status).await.unwrap();
    view.reach(&[&first, &second]).await;
    it.store.delete(&b, Precondition::default()).await.unwrap();
    view.reach(&[&first]).await;

    let finalizers = |names: Value| json!({"metadata": {"finalizers": names}});
    let hold = finalizers(json!(["example.com/a"]));
    it.store.patch(&a, hold).await.unwrap();
    it.store.delete(&a, Precondition::default()).await.unwrap();
    view.reach(&[&it.get(&a).await.unwrap()]).await;
    it.store.patch(&a, finalizers(Value::Null)).await.unwrap();
    view.reach(&[]).await;
}

pub fn indexed_hostname(index: &Index, key: &Key) -> Option<String> {
    let fleet = index.fleet();
    Some(fleet.servers.get(&key.name)?.spec.hostname.clone())
}

pub async fn the_index_reads_its_own_writes(it: &Subject) {
    let index = Index::start(it.store.clone());
    index.synced().await;
    let key = it.key(Kind::Server, "a");
    // Each round races with the watch's news of the one before.
    for _ in 0..10 {
        index.create(&key, hostname("a")).await.unwrap();
        assert_eq!(indexed_hostname(&index, &key).unwrap(), "a");
        let seen = index.patch(&key, hostname("b")).await.unwrap();
        assert_eq!(indexed_hostname(&index, &key).unwrap(), "b");

        it.store.patch(&key, hostname("c")).await.unwrap();
        assert_fails!(index.patch(&key, seen), Conflict);
        assert_eq!(indexed_hostname(&index, &key).unwrap(), "c");

        index.delete(&key, Precondition::default()).await.unwrap();
        assert_eq!(indexed_hostname(&index, &key), None);
    }
}

pub async fn the_index_learns_of_other_writers(it: &Subject) {
    let (key, _) = it.create_server("a").await;
    let index = Index::start(it.store.clone());
    index.synced().await;
    assert_eq!(indexed_hostname(&index, &key).unwrap(), "first");

    let changes = index.changes();
    let mac = Mac::parse("52:54:00:ab:cd:01").unwrap();
    let has_mac = || index.fleet().servers_with_mac(mac).count() == 1;
    let network = json!({"interfaces": [{"mac": "52-54-00-AB-CD-01"}]});
    let patch = json!({"spec": {"hardware": {"network": network}}});
    it.store.patch(&key, patch).await.unwrap();
    eventually("the index has the MAC", has_mac).await;
    assert!(changes.has_changed().unwrap());

    (it.store.delete(&key, Precondition::default()).await).unwrap();
    eventually("the MAC has gone", || !has_mac()).await;
    assert_eq!(indexed_hostname(&index, &key), None);
}
