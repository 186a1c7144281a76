//! What the embedded store promises about its file.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use futures::StreamExt;
use futures::future::join_all;
use ironwake_api::{Key, Kind};
use ironwake_lab::{Process, Scratch, repository, wait_until};
use serde_json::{Value, json};

use super::engine::BACKLOG;
use super::{Embedded, EmbeddedClient, file, serve};
use crate::{Change, Store, meta_text};

const FILE: &str = "ironwake.redb";
/// Set for the copy of the test program that is to be killed.
const VICTIM_FOLDER: &str = "IRONWAKE_TEST_VICTIM_FOLDER";
const WRITERS: usize = 8;

fn class(writer: usize) -> Key {
    Kind::ServerClass.named(&writer.to_string())
}

/// Both fields tell the number, so that half a write would show.
fn numbered(number: i64) -> Value {
    json!({"spec": {"priority": number, "strategicPatches": [number.to_string().repeat(2000)]}})
}

/// Counts up in one object, and says so after each write that the store acknowledged.
async fn count_up(store: &Embedded, writer: usize) {
    let key = class(writer);
    let mut object = match store.get(&key).await.unwrap() {
        Some(object) => object,
        None => store.create(&key, numbered(0)).await.unwrap(),
    };
    loop {
        let number = object["spec"]["priority"].as_i64().unwrap();
        println!("\nstored [{writer}, {number}]");
        object = store.patch(&key, numbered(number + 1)).await.unwrap();
    }
}

fn acknowledged(log: &str) -> Vec<(usize, i64)> {
    let lines = log.lines().filter_map(|line| line.strip_prefix("stored "));
    (lines.filter_map(|line| serde_json::from_str(line).ok())).collect()
}

#[tokio::test]
async fn sigkill_loses_no_acknowledged_write() {
    if let Some(folder) = env::var_os(VICTIM_FOLDER) {
        let store = serve(Path::new(&folder)).await.unwrap();
        join_all((0..WRITERS).map(|writer| count_up(&store, writer))).await;
    }
    let folder = Scratch::new("sigkill");
    let data = folder.join("data");
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["sigkill_loses_no_acknowledged_write", "--nocapture"]);
    command.env(VICTIM_FOLDER, &data);
    for round in 0..20 {
        let mut victim = Process::spawn("the writer", &command, folder.join(format!("{round}")));
        wait_until("it has written", Duration::from_secs(120), || {
            victim.assert_running();
            acknowledged(&victim.log()).len() > WRITERS + round * 7
        });
        victim.kill();

        // A command reads past the dead server's socket, and leaves the recovery to the next one.
        let store = EmbeddedClient::new(&data);
        for (writer, number) in acknowledged(&victim.log()) {
            let object = store.get(&class(writer)).await.unwrap().unwrap();
            let found = object["spec"]["priority"].as_i64().unwrap();
            assert!(found >= number, "round {round}: {found} after {number}");
            assert_eq!(object["spec"], numbered(found)["spec"]);
        }
    }
}

/// A data folder with the file that the first release wrote. Never write that file anew.
fn format_1() -> Scratch {
    let folder = Scratch::new("format");
    let file = repository().join("tests/manifests/data/store-v1.redb");
    fs::copy(file, folder.join(FILE)).unwrap();
    folder
}

async fn everything(store: &dyn Store) -> Result<Value, String> {
    let mut objects = Vec::new();
    for kind in ironwake_api::schema::KINDS {
        objects.extend(store.list(kind).await.map_err(|error| error.to_string())?);
    }
    Ok(objects.into())
}

fn format_1_objects() -> Value {
    let text = include_str!("../../../../tests/manifests/data/store-v1.json");
    serde_json::from_str::<Value>(text).unwrap()["items"].take()
}

#[tokio::test]
async fn a_file_of_format_1_opens_and_takes_writes() {
    let folder = format_1();
    let store = serve(folder.path()).await.unwrap();
    let objects = everything(&*store).await.unwrap();
    assert_eq!(objects, format_1_objects());
    let fleet = crate::snapshot(&*store).await.unwrap();
    assert_eq!(fleet.malformed, [].into());

    let version = |object: &Value| meta_text(object, "resourceVersion").parse::<u64>().unwrap();
    let created = store.create(&class(0), numbered(0)).await.unwrap();
    let newest = objects.as_array().unwrap().iter().map(version).max();
    // The file's last write was a deletion, whose version must not be given out again.
    assert_eq!(version(&created), newest.unwrap() + 3);
}

/// The refusal of both `serve` and a command, which must leave the file as it is.
async fn refusal(folder: &Scratch) -> String {
    let before = fs::read(folder.join(FILE)).unwrap();
    let refusal = serve(folder.path()).await.err().unwrap().to_string();
    let client = EmbeddedClient::new(folder.path());
    let error = client.create(&class(0), numbered(0)).await.unwrap_err();
    assert_eq!(error.to_string(), refusal);
    assert!(fs::read(folder.join(FILE)).unwrap() == before);
    refusal
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let folder = format_1();
    let database = redb::Database::open(folder.join(FILE)).unwrap();
    let transaction = database.begin_write().unwrap();
    (transaction
        .open_table(file::META)
        .unwrap()
        .insert("format", 2))
    .unwrap();
    transaction.commit().unwrap();
    drop(database);
    let refusal = refusal(&folder).await;
    assert!(refusal.contains("upgrade Ironwake"), "{refusal}");
}

#[tokio::test]
async fn a_damaged_file_is_refused_untouched() {
    let folder = format_1();
    let whole = fs::read(folder.join(FILE)).unwrap();
    // Still JSON, so that only a checksum can tell.
    let mut altered = whole.clone();
    for start in (0..whole.len()).filter(|start| whole[*start..].starts_with(b"/dev/sda")) {
        altered[start + 7] = b'b';
    }
    for bytes in [&[][..], b"not a store", &whole[..whole.len() / 4], &altered] {
        folder.write(FILE, bytes);
        let refusal = refusal(&folder).await;
        assert!(refusal.contains("restore it from a backup"), "{refusal}");
    }
}

#[tokio::test]
async fn a_folder_has_one_server_and_is_closed_to_others() {
    let folder = Scratch::new("store");
    // Longer than a socket's address may be.
    let data = folder.join("d".repeat(120));
    assert_eq!(everything(&EmbeddedClient::new(&data)).await, Ok(json!([])));
    assert!(!data.exists(), "a read made the folder");

    let _first = serve(&data).await.unwrap();
    let refusal = serve(&data).await.err().unwrap().to_string();
    assert!(refusal.contains("another `ironwake serve`"), "{refusal}");
    for name in [".", FILE, "ironwake.sock"] {
        let mode = data.join(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
}

#[tokio::test]
async fn an_idle_command_lets_a_server_start_and_then_uses_it() {
    let folder = Scratch::new("store");
    let command = EmbeddedClient::new(folder.path());
    command.create(&class(0), numbered(0)).await.unwrap();
    let server = serve(folder.path()).await.unwrap();
    let patched = command.patch(&class(0), numbered(1)).await.unwrap();
    assert_eq!(server.get(&class(0)).await.unwrap(), Some(patched));
}

#[tokio::test]
async fn a_watcher_that_falls_behind_lists_again() {
    let store = Embedded::holding(&[]).unwrap();
    let mut changes = store.watch(Kind::ServerClass);
    changes.next().await.unwrap().unwrap();
    for number in 0..=BACKLOG {
        store.create(&class(number), json!({})).await.unwrap();
    }
    match changes.next().await.unwrap().unwrap() {
        Change::Listed(objects) => assert_eq!(objects.len(), BACKLOG + 1),
        other => panic!("{other:?}"),
    }
}
