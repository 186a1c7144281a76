//! Watches and the index outlive the server that they follow.

use std::fs;

use ironwake_api::Kind;
use ironwake_lab::{KubeApi, Scratch, repository};

use super::watches::{View, indexed_hostname};
use super::{Subject, assert_fails, embedded, eventually, hostname};
use crate::{Index, Location, Precondition, connect, open_for_serving};

/// Changes, deletes and creates an object straight after `restart`, before a watch can be back.
async fn watchers_catch_up(it: &Subject, restart: impl AsyncFnOnce()) {
    let (changed, _) = it.create_server("a").await;
    let (deleted, _) = it.create_server("b").await;
    let mut view = View::start(&*it.store, &it.prefix).await;
    let index = Index::start(it.store.clone());
    index.synced().await;
    // An event shows that the watch is past its list, and has a connection to lose.
    it.store.patch(&changed, hostname("second")).await.unwrap();
    view.next().await.unwrap();

    restart().await;
    let first = it.store.patch(&changed, hostname("third")).await.unwrap();
    (it.store.delete(&deleted, Precondition::default()).await).unwrap();
    let (created, second) = it.create_server("c").await;
    view.reach(&[&first, &second]).await;
    eventually("the index has caught up", || {
        [&changed, &deleted, &created].map(|key| indexed_hostname(&index, key))
            == [Some("third".into()), None, Some("first".into())]
    })
    .await;

    let first = it.store.patch(&changed, hostname("fourth")).await.unwrap();
    view.reach(&[&first, &second]).await;
}

#[tokio::test]
async fn watchers_catch_up_after_serve_restarts() {
    let mut it = Subject::socket("restart").await;
    let (location, mut server) = (embedded(it._folder.as_ref().unwrap()), it._server.take());
    watchers_catch_up(&it, async || {
        server = None;
        server = Some(open_for_serving(&location).await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn watchers_catch_up_after_the_api_server_restarts() {
    let mut api = KubeApi::start();
    let location = Location::Kubeconfig(api.kubeconfig().to_owned());
    let refusal = open_for_serving(&location).await.err().unwrap().to_string();
    assert!(refusal.contains("ironwake crds | kubectl"), "{refusal}");
    // A missing CRD must not pass for a missing object.
    let it = Subject::new("restart", connect(&location).await.unwrap());
    assert_fails!(it.store.get(&Kind::Server.named("a")), Unavailable);

    api.install_crds(repository().join("crds"));
    // This server has no class, and its list of no heads has a form of its own.
    let heads = it.store.heads(Kind::ServerClass).await.unwrap();
    assert!(heads.unwrap_or_default().is_empty());
    watchers_catch_up(&it, async || api.restart()).await;
}

#[tokio::test]
async fn the_index_goes_back_with_a_store_that_is_restored() {
    let folder = Scratch::new("store");
    let (location, file) = (embedded(&folder), folder.join("data/ironwake.redb"));
    let keys = ["changed", "deleted", "created"].map(|name| Kind::Server.named(name));
    let server = open_for_serving(&location).await.unwrap();
    for key in &keys[..2] {
        server.create(key, hostname("old")).await.unwrap();
    }
    drop(server);
    fs::copy(&file, folder.join("backup")).unwrap();

    let server = open_for_serving(&location).await.unwrap();
    let index = Index::start(connect(&location).await.unwrap());
    let known = || keys.each_ref().map(|key| indexed_hostname(&index, key));
    index.synced().await;
    server.patch(&keys[0], hostname("new")).await.unwrap();
    (server.delete(&keys[1], Precondition::default()).await).unwrap();
    server.create(&keys[2], hostname("new")).await.unwrap();
    let [old, new] = ["old", "new"].map(|name| Some(name.to_owned()));
    eventually("the index is new", || {
        known() == [new.clone(), None, new.clone()]
    })
    .await;

    drop(server);
    fs::rename(folder.join("backup"), &file).unwrap();
    eventually("the index is old", || {
        known() == [old.clone(), old.clone(), None]
    })
    .await;
}
