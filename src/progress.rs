//! Shows that long work goes on. Anywhere but on a terminal it writes nothing.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);
const SPINNER: &str = "{spinner} {prefix} ({elapsed})";
const COUNT: &str = "{prefix} [{bar:30}] {pos}/{len} ({elapsed})";
const BYTES: &str = "{prefix} [{bar:30}] {decimal_bytes}/{decimal_total_bytes} ({elapsed})";

/// One line on standard error, which is cleared when this is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// For work of unknown length.
    pub fn spinner(what: &str) -> Self {
        Self::start(SPINNER, 0, what)
    }

    pub fn bar(steps: usize, what: &str) -> Self {
        Self::start(COUNT, steps as u64, what)
    }

    fn start(template: &str, length: u64, what: &str) -> Self {
        let bar = ProgressBar::new(length).with_style(style(template));
        bar.set_prefix(what.to_owned());
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Self(bar)
    }

    pub fn is_shown(&self) -> bool {
        !self.0.is_hidden()
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }

    /// Makes a spinner the bar of a download, until that is complete.
    pub fn transfer(&self, done: u64, total: u64) {
        self.0
            .set_style(style(if done < total { BYTES } else { SPINNER }));
        self.0.set_length(total);
        self.0.set_position(done);
    }

    /// Takes the line away while `write` writes a message that stays.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.0.suspend(write);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template);
    (style.unwrap_or_else(|_| ProgressStyle::default_bar())).progress_chars("=> ")
}
