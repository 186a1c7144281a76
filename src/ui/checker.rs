//! What `ironwake check` finds, kept between refreshes of the Classes page.
//!
//! It renders every server's config, so it runs only while someone looks, and seldom for a large fleet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::cache::Cache;
use crate::check::{self, Outcome};
use crate::explain::sources::Sources;

/// Secrets are not watched, so an outcome ages even if the index stays the same.
const FRESH: Duration = Duration::from_secs(10);
/// It takes at most one part in this many of a core.
const REST: u32 = 10;
/// After this the page is shown without it.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Checker {
    latest: Mutex<Option<Run>>,
}

#[derive(Clone)]
struct Run {
    began: Instant,
    /// The index's clock when it began.
    tick: u64,
    /// With the time that it took.
    result: watch::Receiver<Option<(Arc<Outcome>, Duration)>>,
    earlier: Option<Arc<Outcome>>,
}

impl Checker {
    /// The latest outcome, and whether the objects are still as it found them.
    pub async fn check(&self, cache: &Arc<Cache>) -> (Option<Arc<Outcome>>, bool) {
        let tick = *cache.index().changes().borrow();
        let mut run = self.current_run(cache, tick);
        drop(tokio::time::timeout(PATIENCE, run.result.wait_for(Option::is_some)).await);
        let result = run.result.borrow().clone();
        match result {
            Some((outcome, _)) => (Some(outcome), run.tick == tick),
            None => (run.earlier, false),
        }
    }

    fn current_run(&self, cache: &Arc<Cache>, tick: u64) -> Run {
        let mut latest = self.latest.lock();
        let result = latest.as_ref().and_then(|run| run.result.borrow().clone());
        let stands = |run: &&Run| {
            let age = run.began.elapsed();
            (result.as_ref())
                .is_none_or(|(_, took)| age < *took * REST || (run.tick == tick && age < FRESH))
        };
        if let Some(run) = latest.as_ref().filter(stands) {
            return run.clone();
        }
        let (began, (sender, receiver)) = (Instant::now(), watch::channel(None));
        let (cache, runtime) = (cache.clone(), Handle::current());
        tokio::task::spawn_blocking(move || {
            let outcome = runtime.block_on(async {
                check::run(
                    &Sources::of_index(cache.index().clone(), &cache.policy).await,
                    false,
                )
                .await
            });
            sender.send_replace(Some((Arc::new(outcome), began.elapsed())));
        });
        let earlier = result.map(|(outcome, _)| outcome);
        latest
            .insert(Run {
                began,
                tick,
                result: receiver,
                earlier,
            })
            .clone()
    }
}
