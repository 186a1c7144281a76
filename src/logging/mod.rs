//! The log of `serve`: one line for each event, whatever a machine has put in it.

mod line;
mod throttle;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use line::Line;
pub use line::Style;
use throttle::Throttle;

/// Over which repeats are counted.
const WINDOW: Duration = Duration::from_secs(60);
/// Their lines tell of wipes, power and configs, and none comes without an accepted Server.
const NEVER_RATIONED: [&str; 3] = [
    "ironwake::controller",
    "ironwake::boot::agent",
    "ironwake::boot::config",
];
/// The target for a line of those modules that any client can cause.
pub const RATIONED: &str = "ironwake::rationed";

#[derive(Clone)]
pub struct Log {
    style: Style,
    /// None at the levels for debugging, which show every line.
    throttle: Option<Arc<Mutex<Throttle>>>,
}

impl Log {
    /// Other crates log URLs and headers at finer levels, so only their errors are let through.
    pub fn start(level: Level, style: Style) -> Self {
        let log = Self {
            style,
            throttle: (level <= Level::INFO).then(Arc::default),
        };
        let filter = (Targets::new().with_default(Level::ERROR))
            .with_target("ironwake", level)
            // It logs each failed request without its subject, and the caller reports that anyway.
            .with_target("kube_client::client::builder", LevelFilter::OFF);
        (tracing_subscriber::registry()
            .with(log.clone())
            .with(filter))
        .init();
        log
    }

    pub async fn keep_summing_up(self) {
        loop {
            tokio::time::sleep(WINDOW).await;
            self.sum_up();
        }
    }

    /// Says what was left out, and begins a new window.
    pub fn sum_up(&self) {
        let left_out = self.throttle().map(|mut throttle| throttle.end_window());
        left_out.iter().flatten().for_each(|line| self.write(line));
    }

    fn throttle(&self) -> Option<MutexGuard<'_, Throttle>> {
        Some(self.throttle.as_ref()?.lock())
    }

    /// A full disk or a closed pipe loses the line and stops nothing.
    fn write(&self, line: &Line) {
        let text = line.written(self.style, Timestamp::now());
        drop(std::io::stderr().write_all(text.as_bytes()));
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (source, target) = (event.metadata().name(), event.metadata().target());
        let is_rationed = !NEVER_RATIONED.iter().any(|name| target.starts_with(name));
        // Before the line is put together, which is most of what it costs.
        if is_rationed && (self.throttle()).is_some_and(|mut it| !it.has_ration(source)) {
            return;
        }
        let line = Line::of(event);
        if (self.throttle()).is_none_or(|mut throttle| throttle.admit(source, &line)) {
            self.write(&line);
        }
    }
}
