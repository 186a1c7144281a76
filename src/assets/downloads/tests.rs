use ironwake_text::hex;
use ring::digest::{SHA512, digest};
use tempfile::{TempDir, tempdir};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

const KERNEL: &str = "0123456789";
const WHOLE: &str = "200 OK\r\ncontent-length: 10\r\n\r\n0123456789";
const TORN: &str = "200 OK\r\ncontent-length: 10\r\n\r\n0123";
const TORN_WITH_TAG: &str = "200 OK\r\netag: \"v1\"\r\ncontent-length: 10\r\n\r\n0123";
const REST: &str = "206 Partial\r\ncontent-range: bytes 4-9/10\r\ncontent-length: 6\r\n\r\n456789";

/// Gives each answer once, in order, and then stops listening.
struct Origin {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Origin {
    async fn start(answers: &[&str]) -> Self {
        #[expect(deprecated, reason = "the provider that `main` installs")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/vmlinuz", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let answers: Vec<_> = answers.iter().map(|a| format!("HTTP/1.1 {a}")).collect();
        let log = requests.clone();
        tokio::spawn(async move {
            for answer in answers {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let mut request = String::new();
                while stream.read_line(&mut request).await.unwrap() > "\r\n".len() {}
                log.lock().push(request);
                stream.write_all(answer.as_bytes()).await.unwrap();
            }
        });
        Self { url, requests }
    }

    fn request(&self, number: usize) -> String {
        self.requests.lock()[number].clone()
    }
}

fn unchecked(url: &str) -> Asset {
    Asset {
        url: url.to_owned(),
        sha512: String::new(),
    }
}

fn checked(url: &str) -> Asset {
    Asset {
        url: url.to_owned(),
        sha512: hex(digest(&SHA512, KERNEL.as_bytes()).as_ref()).to_uppercase(),
    }
}

fn local(content: &str) -> (TempDir, PathBuf, String) {
    let dir = tempdir().unwrap();
    let path = dir.path().join("my kernel");
    fs::write(&path, content).unwrap();
    let url = format!("file://{}/my%20kernel", dir.path().display());
    (dir, path, url)
}

async fn until<T>(downloads: &Downloads, asset: &Asset, pick: impl Fn(State) -> Option<T>) -> T {
    downloads.want(asset);
    let end = std::time::Instant::now() + Duration::from_secs(120);
    loop {
        let state = downloads.state(asset);
        if let Some(found) = pick(state.clone()) {
            return found;
        }
        assert!(std::time::Instant::now() < end, "still {state:?}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

async fn content(downloads: &Downloads, asset: &Asset) -> String {
    let read = |state| match state {
        State::Ready { path, .. } => Some(fs::read_to_string(path).unwrap()),
        _ => None,
    };
    until(downloads, asset, read).await
}

async fn failure(downloads: &Downloads, asset: &Asset) -> String {
    let reason = |state| match state {
        State::Failed(reason) => Some(reason),
        State::Ready { .. } => panic!("{} is ready", asset.url),
        _ => None,
    };
    until(downloads, asset, reason).await
}

fn downloads_in(dir: impl Into<PathBuf>) -> Downloads {
    let reach = Reach {
        allowed: vec![std::env::temp_dir()],
        ..Reach::default()
    };
    Downloads::new(dir, reach)
}

fn folder() -> (TempDir, Downloads) {
    let dir = tempdir().unwrap();
    let downloads = downloads_in(dir.path());
    (dir, downloads)
}

fn count(dir: &TempDir) -> usize {
    fs::read_dir(dir).unwrap().count()
}

#[tokio::test]
async fn a_download_outlives_a_restart_and_its_origin() {
    for asset in [checked, unchecked] {
        let asset = asset(&Origin::start(&[WHOLE]).await.url);
        let (dir, downloads) = folder();
        assert_eq!(downloads.state(&asset), State::Idle);
        assert_eq!(content(&downloads, &asset).await, KERNEL);
        assert_eq!(content(&downloads_in(dir.path()), &asset).await, KERNEL);
        assert_eq!(count(&dir), 1);
    }
}

#[tokio::test]
async fn a_damaged_or_deleted_copy_is_fetched_again() {
    let asset = checked(&Origin::start(&[WHOLE; 3]).await.url);
    let (dir, downloads) = folder();
    let path = dir.path().join(fetch::file_name(&asset));
    content(&downloads, &asset).await;
    fs::remove_file(&path).unwrap();
    assert_eq!(content(&downloads, &asset).await, KERNEL);
    fs::write(&path, "rotten").unwrap();
    assert_eq!(content(&downloads_in(dir.path()), &asset).await, KERNEL);
}

#[tokio::test]
async fn a_bad_answer_is_not_kept_and_the_next_try_succeeds() {
    let try_out = async |answer, asset: fn(&str) -> Asset, reason: &str| {
        let asset = asset(&Origin::start(&[answer, WHOLE]).await.url);
        let (dir, downloads) = folder();
        let failure = failure(&downloads, &asset).await;
        assert!(failure.contains(reason), "{failure}");
        assert_eq!(count(&dir), 0);
        assert_eq!(content(&downloads, &asset).await, KERNEL);
    };
    let page = "200 OK\r\ncontent-type: Text/HTML; charset=utf-8\r\n\r\nlog in";
    tokio::join!(
        try_out("404 Not Found\r\n\r\ngone", unchecked, "404 Not Found"),
        try_out(page, unchecked, "a web page"),
        try_out("200 OK\r\n\r\n", unchecked, "empty"),
        try_out(REST, unchecked, "another part"),
        try_out("200 OK\r\n\r\nother", checked, "its SHA-512 is e25ac384"),
    );
}

#[tokio::test]
async fn a_torn_download_goes_on_only_if_a_change_would_show() {
    let second_request = async |answers: &[&str], asset: fn(&str) -> Asset| {
        let origin = Origin::start(answers).await;
        let (_dir, downloads) = folder();
        assert_eq!(content(&downloads, &asset(&origin.url)).await, KERNEL);
        let request = origin.request(1);
        ["\nrange: bytes=4-", "\nif-range: \"v1\""].map(|line| request.contains(line))
    };
    let too_long = "416 Range Not Satisfiable\r\ncontent-length: 0\r\n\r\n";
    let refusing = [TORN, too_long, WHOLE];
    let seen = tokio::join!(
        second_request(&[TORN, REST], checked),
        second_request(&[TORN_WITH_TAG, REST], unchecked),
        second_request(&[TORN_WITH_TAG, WHOLE], unchecked),
        second_request(&[TORN, WHOLE], unchecked),
        second_request(&refusing, checked),
    );
    let (range, both, neither) = ([true, false], [true; 2], [false; 2]);
    assert_eq!(seen, (range, both, both, neither, range));
}

#[tokio::test]
async fn credentials_reach_their_origin_and_nothing_else() {
    let mirror = Origin::start(&[TORN]).await;
    let redirect = format!("302 Found\r\nlocation: {}?key=secret\r\n\r\n", mirror.url);
    let origin = Origin::start(&[&redirect]).await;
    let asset = checked(&(origin.url.replace("//", "//me:secret@") + "?signature=secret"));
    let (_dir, downloads) = folder();
    let reason = failure(&downloads, &asset).await;
    assert!(reason.starts_with(&format!("cannot fetch {}: ", origin.url)));
    assert!(!reason.contains("secret"), "{reason}");
    assert!(origin.request(0).contains("Basic bWU6c2VjcmV0"));
    let passed_on = mirror.request(0);
    assert!(!passed_on.contains("Basic") && !passed_on.contains("signature"));
}

#[tokio::test]
async fn a_local_file_is_copied_at_each_start_while_it_exists() {
    let (_source, path, url) = local("old");
    let (dir, asset) = (tempdir().unwrap(), unchecked(&url));
    let start = || downloads_in(dir.path().join("new folder"));
    assert_eq!(content(&start(), &asset).await, "old");
    fs::write(&path, "new").unwrap();
    assert_eq!(content(&start(), &asset).await, "new");
    fs::remove_file(&path).unwrap();
    assert_eq!(content(&start(), &asset).await, "new");
}

#[tokio::test]
async fn the_copy_of_a_file_that_is_out_of_reach_is_not_served() {
    for asset in [checked, unchecked] {
        let (_source, path, url) = local(KERNEL);
        let ((dir, downloads), asset) = (folder(), asset(&url));
        content(&downloads, &asset).await;
        for _ in ["with its source", "without"] {
            let narrow = Downloads::new(dir.path(), Reach::default());
            assert!(failure(&narrow, &asset).await.contains("--allow-files"));
            narrow.availability(&asset).await.unwrap_err();
            drop(fs::remove_file(&path));
        }
    }
}

#[tokio::test]
async fn a_copy_whose_source_was_never_judged_is_not_served() {
    let (_source, link, url) = local("");
    fs::remove_file(link).unwrap();
    let (dir, downloads) = folder();
    let identity = format!("{:?}", (&url, None::<String>));
    let name = hex(digest(&ring::digest::SHA256, identity.as_bytes()).as_ref());
    fs::write(dir.path().join(name), "what the link led to").unwrap();
    let failure = failure(&downloads, &unchecked(&url)).await;
    assert!(failure.contains("No such file"), "{failure}");
}

#[tokio::test]
async fn a_wrong_asset_is_told_what_is_wrong() {
    let (source, _, url) = local("other");
    let short = Asset {
        sha512: "abc".to_owned(),
        ..unchecked(&url)
    };
    let source = format!("file://{}", source.path().display());
    let (dir, downloads) = folder();
    for (asset, reason) in [
        (unchecked(""), "the URL must be"),
        (unchecked("vmlinuz"), "the URL must be"),
        (unchecked("ftp://me:secret@127.0.0.1/a"), "the URL must be"),
        (unchecked("file://srv/vmlinuz"), "the URL must be"),
        (unchecked(&source), "not a regular file"),
        (unchecked(&format!("{source}/none")), "No such file"),
        (short, "128 hexadecimal digits"),
        (checked(&url), "not the Environment's sha512"),
    ] {
        let failure = failure(&downloads, &asset).await;
        assert!(failure.contains(reason), "{failure}");
        assert!(!failure.contains("secret"), "{failure}");
    }
    assert!(!dir.path().join(fetch::file_name(&checked(&url))).exists());
}

#[tokio::test]
async fn only_downloads_that_have_long_been_unused_are_deleted() {
    let (_source, _, url) = local(KERNEL);
    let (kept, dropped) = (checked(&url), unchecked(&url));
    let (dir, downloads) = folder();
    content(&downloads, &kept).await;
    content(&downloads, &dropped).await;
    fs::write(dir.path().join("notes"), "the operator's").unwrap();

    downloads.retain([&kept]);
    assert_eq!((downloads.state(&dropped), count(&dir)), (State::Idle, 3));
    let later = SystemTime::now() + 2 * GRACE;
    let used = [fetch::file_name(&kept)];
    downloads.collect(&used, later).unwrap();
    assert!(!dir.path().join(fetch::file_name(&dropped)).exists());
    downloads.collect(&[], later + GRACE / 2).unwrap();
    assert_eq!(count(&dir), 2);
}

#[test]
fn a_files_name_is_the_same_in_every_release() {
    let name = fetch::file_name(&unchecked("https://origin/kernel"));
    assert_eq!(
        name,
        "56e870c7dc67d6a515144294a65d485bad5e0fd7b07d721478c78a8d7e459a58"
    );
}

#[test]
fn pauses_double_up_to_a_limit() {
    let seconds = |error| [0, 1, 5, 7, u32::MAX].map(|failures| pause(failures, &error).as_secs());
    assert_eq!(seconds(FetchError::Empty), [1, 2, 32, 60, 60]);
    let actual = String::new();
    assert_eq!(
        seconds(FetchError::Mismatch { actual }),
        [1, 2, 32, 128, 3600]
    );
}
