//! Keeps a checked copy of each Environment's kernel and initramfs.
//!
//! A file has its final name only once it is whole and matches its checksum, so a copy from an
//! earlier run serves while the origin is down.

mod error;
mod fetch;
pub mod http;
mod progress;
mod reach;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use ironwake_api::Asset;
use ironwake_text::{one_line, with_causes};
use ironwake_text::{redact_url, redact_urls};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

use error::FetchError;
use fetch::Fetch;
pub(super) use fetch::is_download;
pub use progress::Progress;
pub use reach::Reach;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// How long an unused file stays, so that an edit which is taken back costs no download.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Nobody has asked for it.
    Idle,
    Fetching(Progress),
    Ready {
        path: PathBuf,
        /// In hexadecimal.
        sha512: String,
    },
    /// Why the last attempt failed, free of credentials. It stays until more of the file arrives.
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Downloaded,
    AtOrigin,
}

#[derive(Clone)]
pub struct Downloads {
    dir: PathBuf,
    reach: Arc<Reach>,
    /// By file name.
    jobs: Arc<Mutex<HashMap<String, Job>>>,
    ready: Arc<Notify>,
}

struct Job {
    state: watch::Receiver<State>,
    pulse: Arc<Mutex<Pulse>>,
    task: JoinHandle<()>,
}

/// What a download has lately done, which changes too often for a status.
#[derive(Clone, Debug)]
pub struct Pulse {
    /// When bytes last came, or an attempt ended.
    pub last_sign: Instant,
    pub bytes: u64,
    pub failures: usize,
    pub last_failure: String,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Downloads {
    /// The folder is made when it is first needed.
    pub fn new(dir: impl Into<PathBuf>, reach: Reach) -> Self {
        Self {
            dir: dir.into(),
            reach: Arc::new(reach),
            jobs: Arc::default(),
            ready: Arc::default(),
        }
    }

    /// Starts to fetch the asset, unless that is under way or done. Cheap enough for every request.
    pub fn want(&self, asset: &Asset) {
        let name = fetch::file_name(asset);
        let mut jobs = self.jobs();
        let stands = |job: &Job| match &*job.state.borrow() {
            State::Ready { path, .. } => path.exists(),
            _ => true,
        };
        if jobs.get(&name).is_some_and(stands) {
            return;
        }
        let (sender, state) = watch::channel(State::Fetching(Progress::Starting));

        let pulse = Arc::new(Mutex::new(Pulse {
            last_sign: Instant::now(),
            bytes: 0,
            failures: 0,
            last_failure: String::new(),
        }));
        let (ready, beat) = (self.ready.clone(), pulse.clone());
        let publish = move |new: State, bytes: u64| {
            let mut pulse = beat.lock();
            (pulse.last_sign, pulse.bytes) = (Instant::now(), bytes);
            if let State::Failed(why) = &new {
                (pulse.failures, pulse.last_failure) = (pulse.failures + 1, why.clone());
            }
            let is_ready = matches!(new, State::Ready { .. });
            sender.send_replace(new);
            if is_ready {
                ready.notify_waiters();
            }
        };
        let (path, reach) = (self.path_of(asset), self.reach.clone());
        let task = tokio::spawn(obtain(asset.clone(), path, reach, publish));
        jobs.insert(name, Job { state, pulse, task });
    }

    /// Looks for the file here and then at its origin, without fetching it. The error is as in
    /// [`State::Failed`].
    pub async fn availability(&self, asset: &Asset) -> Result<Availability, String> {
        let fetch = Fetch::new(asset, self.path_of(asset), self.reach.clone());
        let probe = async { fetch?.probe().await };
        probe.await.map_err(|error| explain(asset, &error))
    }

    /// Where the file is once it is whole.
    pub fn path_of(&self, asset: &Asset) -> PathBuf {
        self.dir.join(fetch::file_name(asset))
    }

    pub fn state(&self, asset: &Asset) -> State {
        let jobs = self.jobs();
        let job = jobs.get(&fetch::file_name(asset));
        job.map_or(State::Idle, |job| job.state.borrow().clone())
    }

    pub fn pulse(&self, asset: &Asset) -> Option<Pulse> {
        Some(
            self.jobs()
                .get(&fetch::file_name(asset))?
                .pulse
                .lock()
                .clone(),
        )
    }

    /// Ends when any file has become ready since this call.
    pub fn next_ready(&self) -> impl Future<Output = ()> {
        self.ready.notified()
    }

    /// How many attempts have failed. It is the largest number if no more will be made.
    pub fn failures(&self, asset: &Asset) -> usize {
        match self.jobs().get(&fetch::file_name(asset)) {
            Some(job)
                if job.task.is_finished() && matches!(*job.state.borrow(), State::Failed(_)) =>
            {
                usize::MAX
            }
            Some(job) => job.pulse.lock().failures,
            None => 0,
        }
    }

    /// Stops fetching every other asset, and deletes the files that no call has named for a day.
    pub fn retain<'a>(&self, used: impl IntoIterator<Item = &'a Asset>) {
        let names: Vec<String> = used.into_iter().map(fetch::file_name).collect();
        self.jobs().retain(|name, _| names.contains(name));
        match self.collect(&names, SystemTime::now()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(folder = %self.dir.display(), %error, "cannot remove old downloads");
            }
            _ => {}
        }
    }

    /// A file's access time is when it was last in use. Its modification time is for HTTP.
    fn collect(&self, used: &[String], now: SystemTime) -> io::Result<()> {
        for entry in fs::read_dir(&self.dir)? {
            let path = entry?.path();
            let Some(name) = fetch::name_of(&path) else {
                continue;
            };
            if used.iter().any(|used| used == name) {
                fs::File::open(&path)?.set_times(fs::FileTimes::new().set_accessed(now))?;
            } else if path.metadata()?.accessed()? + GRACE < now {
                fs::remove_file(&path)?;
            }
        }
        Ok(())
    }

    fn jobs(&self) -> MutexGuard<'_, HashMap<String, Job>> {
        self.jobs.lock()
    }
}

/// Tries until the file is there, or until only an edit of the Environment can help.
async fn obtain(
    asset: Asset,
    path: PathBuf,
    reach: Arc<Reach>,
    publish: impl Fn(State, u64) + Sync,
) {
    let url = redact_url(&asset.url);
    let fail = |error: &FetchError| {
        let reason = explain(&asset, error);
        tracing::warn!("{reason}");
        publish(State::Failed(reason), 0);
    };
    let mut fetch = match Fetch::new(&asset, path.clone(), reach) {
        Ok(fetch) => fetch,
        Err(error) => return fail(&error),
    };
    let mut failures = 0;
    let mut was_wrong = false;
    let sha512 = loop {
        // The same wrong file will most likely come again, and that is the news to show.
        let report = |done, total| {
            if !was_wrong {
                publish(State::Fetching(Progress::new(done, total)), done);
            }
        };
        let error = match fetch.attempt(&report).await {
            Ok(sha512) => break sha512,
            Err(error) => error,
        };
        was_wrong = matches!(error, FetchError::Mismatch { .. });
        fail(&error);
        tokio::time::sleep(pause(failures, &error)).await;
        failures += 1;
    };
    tracing::info!(%url, "boot file is ready");
    publish(State::Ready { path, sha512 }, 0);
}

fn explain(asset: &Asset, error: &FetchError) -> String {
    let cause = one_line(&redact_urls(&with_causes(error)));
    format!("cannot fetch {}: {cause}", redact_url(&asset.url))
}

fn pause(earlier_failures: u32, error: &FetchError) -> Duration {
    let longest = Duration::from_secs(match error {
        // Each such attempt costs the whole file.
        FetchError::Mismatch { .. } => 60 * 60,
        _ => 60,
    });
    (FIRST_PAUSE * 2u32.saturating_pow(earlier_failures)).min(longest)
}
