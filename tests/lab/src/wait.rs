//! Waiting for a condition.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

/// What a check may return: `bool`, `Option<T>`, or `Result<T, E>` to say what it saw instead.
pub trait Outcome {
    type Value;

    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen}"))
    }
}

/// Repeats `check` until it succeeds and returns its value. Panics once `deadline` has passed.
#[track_caller]
pub fn wait_until<O: Outcome>(
    what: &str,
    deadline: Duration,
    mut check: impl FnMut() -> O,
) -> O::Value {
    let start = Instant::now();
    loop {
        let seen = match check().into_result() {
            Ok(value) => return value,
            Err(seen) => seen,
        };
        let waited = start.elapsed();
        assert!(
            waited < deadline,
            "gave up after {deadline:?} waiting until {what}{seen}"
        );
        // Short waits stay prompt, and long ones leave the CPU to whatever is awaited.
        let longest = (deadline / 1200).max(Duration::from_millis(500));
        thread::sleep((waited / 4).clamp(Duration::from_millis(10), longest));
    }
}

/// Repeats `get` until the object that it gives is as expected, and returns that.
#[track_caller]
pub fn wait_for_object(
    name: &str,
    deadline: Duration,
    get: impl Fn() -> Value,
    holds: impl Fn(&Value) -> bool,
) -> Value {
    wait_until(&format!("{name} is as expected"), deadline, || {
        let found = get();
        holds(&found)
            .then(|| found.clone())
            .ok_or(format!("{found:#}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "waiting until it is on; last seen: off")]
    fn a_missed_deadline_says_what_was_seen() {
        wait_until("it is on", Duration::ZERO, || Err::<(), _>("off"));
    }
}
