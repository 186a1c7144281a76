use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;

use ironwake_store as store;
use jiff::Timestamp;

use super::Purpose::{Link, Session};
use super::*;

const HOUR: i64 = 3600;

/// A store and a wall clock, which its processes share.
struct Site {
    store: Arc<dyn Store>,
    wall: Arc<AtomicI64>,
    _brake: mpsc::Sender<()>,
}

impl Site {
    fn new() -> Self {
        // Paused time would leap whenever the store's thread is at work, but not while a task blocks.
        let (brake, held) = mpsc::channel();
        tokio::task::spawn_blocking(move || held.recv());
        Self {
            _brake: brake,
            store: store::in_memory(),
            wall: Arc::new(AtomicI64::new(1_800_000_000)),
        }
    }

    fn start(&self) -> Sessions {
        let wall = self.wall.clone();
        let clock = Box::new(move || Timestamp::from_second(wall.load(SeqCst)).unwrap());
        let token = Token::new(b"0123456789abcdef").unwrap();
        Sessions::new(token, self.store.clone(), "default", clock)
    }

    fn step(&self, seconds: i64) {
        self.wall.fetch_add(seconds, SeqCst);
    }

    async fn pass(&self, seconds: i64) {
        self.step(seconds);
        tokio::time::advance(Duration::from_secs(seconds.unsigned_abs())).await;
    }

    /// Makes the ledger unusable, and gives the patch that mends it.
    async fn break_ledger(&self) -> serde_json::Value {
        let key = Kind::Secret.key("default", SECRET_NAME);
        let whole = self.store.get(&key).await.unwrap().unwrap();
        let patch = json!({"data": {SECRET_ENTRY: ""}});
        self.store.patch(&key, patch).await.unwrap();
        json!({"data": whole["data"]})
    }
}

async fn admits(sessions: &Sessions, session: &str) -> bool {
    sessions.is_open(session, false).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn signing_out_ends_that_session_alone_on_every_replica_and_for_good() {
    let site = Site::new();
    let (one, other) = (site.start(), site.start());
    let (ended, kept) = tokio::join!(one.open(Session), other.open(Session));
    let (ended, kept) = (ended.unwrap(), kept.unwrap());
    assert!(admits(&other, &ended).await);
    other.end(&ended).await.unwrap();
    for replica in [one, other, site.start()] {
        assert!(!admits(&replica, &ended).await && admits(&replica, &kept).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_link_signs_in_once_on_any_replica_and_soon() {
    let site = Site::new();
    let (one, other) = (site.start(), site.start());
    let (used, late) = (one.open(Link).await.unwrap(), one.open(Link).await.unwrap());
    let session = one.open(Session).await.unwrap();
    assert!(!admits(&one, &used).await && !one.redeem(&session).await.unwrap());
    site.pass(LINK_SECONDS - 1).await;
    assert!(other.redeem(&used).await.unwrap());
    assert!(!other.redeem(&used).await.unwrap() && !one.redeem(&used).await.unwrap());
    site.pass(1).await;
    assert!(!other.redeem(&late).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_session_that_has_run_out_stays_over_when_the_clock_steps_back() {
    let site = Site::new();
    let sessions = site.start();
    let session = sessions.open(Session).await.unwrap();
    site.pass(SESSION_SECONDS - 1).await;
    assert!(admits(&sessions, &session).await);
    site.step(1);
    assert!(!admits(&sessions, &session).await);
    site.step(-10);
    assert!(!admits(&sessions, &session).await && !admits(&site.start(), &session).await);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_loses_time_unseen_prolongs_no_session() {
    let site = Site::new();
    let sessions = site.start();
    let session = sessions.open(Session).await.unwrap();
    site.pass(SESSION_SECONDS).await;
    site.step(-5 * HOUR);
    assert!(!admits(&sessions, &session).await && !admits(&site.start(), &session).await);
}

#[tokio::test(start_paused = true)]
async fn a_process_that_starts_after_a_step_back_ends_the_sessions_and_opens_new_ones() {
    let site = Site::new();
    let before = site.start();
    let session = before.open(Session).await.unwrap();
    let opened = before.now();
    site.step(11 * HOUR);
    let noted = async {
        while !before.read().await.unwrap().0.is_from_the_future(opened) {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = before.keep() => {}
        () = noted => {}
    }
    site.step(-5 * HOUR);
    let after = site.start();
    assert!(!admits(&after, &session).await);
    let fresh = after.open(Session).await.unwrap();
    assert!(admits(&site.start(), &fresh).await);
}

#[tokio::test(start_paused = true)]
async fn without_the_ledger_open_pages_go_on_and_signing_in_and_out_catch_up() {
    let site = Site::new();
    let (one, other) = (site.start(), site.start());
    let watching = one.open(Session).await.unwrap();
    let unused = one.open(Session).await.unwrap();
    assert!(admits(&one, &watching).await);
    let mend = site.break_ledger().await;
    assert!(one.is_open(&watching, true).await.unwrap());
    one.is_open(&watching, false).await.unwrap_err();
    one.is_open(&unused, true).await.unwrap_err();

    let link = one.open(Link).await.unwrap();
    assert!(one.redeem(&link).await.unwrap() && !one.redeem(&link).await.unwrap());
    let own = one.open(Session).await.unwrap();
    assert!(admits(&one, &own).await);
    other.end(&watching).await.unwrap_err();
    assert!(!admits(&other, &watching).await);

    site.store.patch(&one.key, mend).await.unwrap();
    other.refresh().await.unwrap();
    assert!(!admits(&one, &watching).await);
    assert!(admits(&one, &own).await && admits(&other, &unused).await);
}
