use std::fs;
use std::os::unix::fs::symlink;

use ironwake_api::Kind;
use ironwake_lab::Scratch;
use serde_json::json;

use super::*;
use crate::{self as store, Precondition};

struct Site {
    folder: Scratch,
    store: Arc<dyn Store>,
}

fn key() -> Key {
    Kind::ServerSet.named("workers")
}

fn set(replicas: u32, class: &str) -> String {
    format!(
        "apiVersion: ironwake.dev/v1alpha1\nkind: ServerSet\nmetadata: {{name: workers}}\n\
         spec: {{replicas: {replicas}, serverClassRef: {{name: {class}}}, configSecretRef: {{name: a}}}}"
    )
}

impl Site {
    fn with(manifest: &str) -> Self {
        let folder = Scratch::new("follower");
        folder.write("set.yaml", manifest);
        let store = store::in_memory();
        Self { folder, store }
    }

    async fn start(&self) -> Result<Follower, Error> {
        Follower::start(self.store.clone(), vec![self.folder.path().to_owned()]).await
    }

    /// Replaces the file, as editors do, so that its stamp changes however coarse the clock is.
    fn save(&self, manifest: &str) {
        let draft = self.folder.write(".draft", manifest);
        fs::rename(draft, self.folder.join("set.yaml")).unwrap();
    }

    async fn stored(&self) -> Option<(u64, String)> {
        let spec = self.store.get(&key()).await.unwrap()?["spec"].take();
        let class = spec["serverClassRef"]["name"].as_str()?;
        Some((spec["replicas"].as_u64()?, class.to_owned()))
    }

    async fn scale(&self, replicas: u32) {
        let patch = json!({"spec": {"replicas": replicas}});
        self.store.patch(&key(), patch).await.unwrap();
    }
}

/// One look to notice a change, and one to see that it has settled.
async fn settle(follower: &mut Follower) -> Result<(), Error> {
    let mut previous = Stamps::new();
    follower.poll(&mut previous).await?;
    follower.poll(&mut previous).await
}

#[tokio::test]
async fn only_what_changed_in_the_files_is_applied_even_after_a_restart() {
    let site = Site::with(&set(3, "a"));
    let mut follower = site.start().await.unwrap();
    assert_eq!(site.stored().await, Some((3, "a".into())));

    site.scale(5).await;
    site.save(&set(3, "b"));
    settle(&mut follower).await.unwrap();
    assert_eq!(site.stored().await, Some((5, "b".into())));

    let before = site.store.get(&key()).await.unwrap();
    let mut follower = site.start().await.unwrap();
    assert_eq!(site.store.get(&key()).await.unwrap(), before);

    site.save(&set(4, "b"));
    settle(&mut follower).await.unwrap();
    assert_eq!(site.stored().await, Some((4, "b".into())));
}

#[tokio::test]
async fn someone_elses_apply_is_no_change_in_the_files() {
    let site = Site::with(&set(3, "a"));
    site.start().await.unwrap();
    let other = Scratch::new("follower");
    let manifests = crate::manifest::read(&[other.write("set.yaml", set(7, "a"))]);
    apply::apply(&*site.store, &manifests.objects, || ())
        .await
        .unwrap();
    site.start().await.unwrap();
    assert_eq!(site.stored().await, Some((7, "a".into())));
}

#[tokio::test]
async fn an_object_that_leaves_the_files_stays() {
    let site = Site::with(&set(3, "a"));
    let mut follower = site.start().await.unwrap();
    site.scale(5).await;
    fs::remove_file(site.folder.join("set.yaml")).unwrap();
    site.folder.write("empty.yaml", "");
    settle(&mut follower).await.unwrap();
    assert!(follower.wanted.is_empty());
    site.start().await.unwrap();
    assert_eq!(site.stored().await, Some((5, "a".into())));

    site.save(&set(3, "a"));
    settle(&mut follower).await.unwrap();
    assert_eq!(site.stored().await, Some((5, "a".into())));
}

#[tokio::test]
async fn a_deleted_object_returns_only_when_its_manifest_changes() {
    let site = Site::with(&set(3, "a"));
    let mut follower = site.start().await.unwrap();
    (site.store.delete(&key(), Precondition::default()).await).unwrap();
    site.save(&(set(3, "a") + " # a comment"));
    settle(&mut follower).await.unwrap();
    assert_eq!(site.stored().await, None);
    site.save(&set(2, "a"));
    settle(&mut follower).await.unwrap();
    assert_eq!(site.stored().await, Some((2, "a".into())));
}

#[tokio::test]
async fn one_bad_file_holds_back_all_until_it_is_fixed() {
    let site = Site::with(&set(3, "a"));
    let mut follower = site.start().await.unwrap();
    site.save(&set(1, "a"));
    let bad = site.folder.write("class.yaml", "a: 1\na: 2");
    let error = settle(&mut follower).await.unwrap_err().to_string();
    assert!(error.contains("class.yaml:2: error"), "{error}");
    assert!(matches!(site.start().await, Err(Error::Invalid(_))));
    // It is said once, not at every look.
    settle(&mut follower).await.unwrap();
    assert_eq!(site.stored().await, Some((3, "a".into())));

    fs::remove_file(bad).unwrap();
    settle(&mut follower).await.unwrap();
    assert_eq!(site.stored().await, Some((1, "a".into())));
}

#[tokio::test]
async fn a_file_that_is_still_changing_is_not_applied() {
    let site = Site::with(&set(3, "a"));
    let mut follower = site.start().await.unwrap();
    let mut previous = follower.handled.clone();
    for replicas in [1, 10] {
        site.save(&set(replicas, "a"));
        follower.poll(&mut previous).await.unwrap();
        assert_eq!(site.stored().await, Some((3, "a".into())));
    }
    follower.poll(&mut previous).await.unwrap();
    assert_eq!(site.stored().await, Some((10, "a".into())));
}

#[tokio::test]
async fn a_running_follower_sees_a_mounted_config_map_change() {
    let site = Site::with("");
    let publish = |version: &str, manifest: String| {
        fs::create_dir(site.folder.join(version)).unwrap();
        site.folder.write(&format!("{version}/map.yaml"), manifest);
        symlink(version, site.folder.join("..next")).unwrap();
        fs::rename(site.folder.join("..next"), site.folder.join("..data")).unwrap();
    };
    publish("..1", set(1, "a"));
    symlink("..data/map.yaml", site.folder.join("map.yaml")).unwrap();
    tokio::spawn(site.start().await.unwrap().run());
    publish("..2", set(2, "a"));
    let applied = async {
        while site.stored().await != Some((2, "a".into())) {
            tokio::time::sleep(POLL / 10).await;
        }
    };
    (tokio::time::timeout(Duration::from_secs(120), applied).await).unwrap();
}

#[tokio::test]
async fn no_part_of_a_file_that_is_written_slowly_changes_a_set() {
    let whole = "apiVersion: ironwake.dev/v1alpha1\nkind: ServerSet\nmetadata: {name: workers}\nspec:\n  \
        serverClassRef: {name: a}\n  configSecretRef: {name: a}\n  replicas: 12\n";
    for new in [whole.to_owned(), format!("# edited\n{whole}")] {
        let site = Site::with(whole);
        let mut follower = site.start().await.unwrap();
        site.scale(30).await;
        for length in 0..=new.len() {
            site.save(&new[..length]);
            drop(settle(&mut follower).await);
            assert_eq!(
                site.stored().await,
                Some((30, "a".into())),
                "{}",
                &new[..length]
            );
        }
    }
}

#[tokio::test]
async fn a_file_that_has_lost_its_last_lines_is_believed_in_the_end() {
    let short =
        set(3, "a").replace("metadata: {name: workers}\n", "") + "\nmetadata:\n  name: workers\n";
    let site = Site::with(&format!("{short}  labels: {{a: b}}\n"));
    let mut follower = site.start().await.unwrap();
    let has_label =
        async || site.store.get(&key()).await.unwrap().unwrap()["metadata"]["labels"]["a"] == "b";
    site.save(&short);
    for _ in 0..POLLS_IF_CUT_SHORT {
        assert!(has_label().await);
        settle(&mut follower).await.unwrap();
    }
    assert!(!has_label().await);
}
