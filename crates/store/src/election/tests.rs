//! Elections on a paused clock. tests/replicas has them on a real API server.

use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::memory::Link;
use super::*;

const DURATION: Duration = Duration::from_secs(15);
const BEAT: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Cluster {
    leases: Link,
    /// Who acted, and when.
    acts: Arc<Mutex<Vec<(&'static str, Instant)>>>,
}

struct Replica {
    link: Arc<Link>,
    election: Election,
    task: JoinHandle<()>,
}

impl Cluster {
    async fn start(&self, name: &'static str, duration: Duration) -> Replica {
        let link = self.leases.another();
        let election = Election {
            leases: link.clone(),
            identity: name.to_owned(),
            duration,
        };
        let (running, acts) = (election.clone(), self.acts.clone());
        let act = move |_| {
            let acts = acts.clone();
            async move {
                loop {
                    acts.lock().push((name, Instant::now()));
                    sleep(BEAT).await;
                }
            }
        };
        let task = tokio::spawn(async move { running.run(act, std::future::pending).await });
        Replica {
            link,
            election,
            task,
        }
    }

    /// A leader `a` and a standby `b`.
    async fn pair(&self) -> [Replica; 2] {
        let first = self.start("a", DURATION).await;
        sleep(BEAT).await;
        let second = self.start("b", DURATION).await;
        sleep(DURATION * 4).await;
        [first, second]
    }

    fn leaders(&self) -> Vec<&'static str> {
        let mut names = Vec::from_iter(self.acts.lock().iter().map(|(name, _)| *name));
        names.dedup();
        names
    }

    /// The longest time in which nobody acted.
    fn gap(&self) -> Duration {
        let acts = self.acts.lock();
        let gaps = acts.windows(2).map(|pair| pair[1].1 - pair[0].1);
        gaps.max().unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn of_replicas_that_start_together_one_leads_without_a_break() {
    let cluster = Cluster::default();
    for name in ["a", "b", "c"] {
        cluster.start(name, DURATION).await;
    }
    sleep(DURATION * 20).await;
    assert_eq!(cluster.leaders().len(), 1);
    assert_eq!(cluster.gap(), BEAT);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_well_before_the_next_starts() {
    let cluster = Cluster::default();
    let [first, second] = cluster.pair().await;
    first.link.is_cut.store(true, SeqCst);
    sleep(DURATION * 2).await;
    first.link.is_cut.store(false, SeqCst);
    sleep(DURATION * 2).await;
    assert_eq!(cluster.leaders(), ["a", "b"]);
    assert!(cluster.gap() >= DURATION / 3, "{:?}", cluster.gap());

    second.task.abort();
    sleep(DURATION * 2).await;
    assert_eq!(cluster.leaders(), ["a", "b", "a"]);
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_is_not_answered_extends_nothing() {
    let cluster = Cluster::default();
    let [first, _second] = cluster.pair().await;
    first.link.is_deaf.store(true, SeqCst);
    let cut = Instant::now();
    sleep(DURATION * 2).await;
    let (_, last) = *cluster.acts.lock().last().unwrap();
    assert!(last <= cut + DURATION * 2 / 3);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_resigns_is_followed_at_once() {
    let cluster = Cluster::default();
    let [first, second] = cluster.pair().await;
    second.election.resign().await;
    sleep(DURATION).await;
    assert_eq!(cluster.leaders(), ["a"]);

    first.task.abort();
    first.task.await.unwrap_err();
    first.election.resign().await;
    sleep(DURATION / 5).await;
    assert_eq!(cluster.leaders(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_lease_does_not_make_two_leaders() {
    let cluster = Cluster::default();
    let [first, _second] = cluster.pair().await;
    first.link.is_cut.store(true, SeqCst);
    cluster.leases.stored.lock().clear();
    sleep(DURATION * 2).await;
    assert_eq!(cluster.leaders(), ["a", "b"]);
    assert!(cluster.gap() >= DURATION / 3, "{:?}", cluster.gap());
}

#[tokio::test(start_paused = true)]
async fn the_holders_duration_counts() {
    let cluster = Cluster::default();
    cluster.start("slow", DURATION * 10).await;
    sleep(BEAT).await;
    cluster.start("hasty", DURATION / 5).await;
    sleep(DURATION * 20).await;
    assert_eq!(cluster.leaders(), ["slow"]);
}

#[tokio::test(start_paused = true)]
async fn work_that_is_ready_takes_no_step_after_the_term() {
    let (_extend, term) = Term::until(Instant::now() + BEAT);
    assert_eq!(term.confine(async { 1 }).await, Some(1));
    tokio::time::advance(BEAT).await;
    assert_eq!(term.confine(async { 2 }).await, None);
}
