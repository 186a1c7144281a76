//! Each check of `ironwake doctor`, failing and passing.

mod cluster;
mod host;
mod peers;

use super::*;

struct Report(Vec<Value>);

impl Report {
    /// Runs `doctor`, and checks what holds of every report.
    #[track_caller]
    fn of(command: &mut Command) -> Self {
        let output = run(command.args(["-o", "json"]));
        let findings: Vec<Value> =
            serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        for finding in &findings {
            let needs_fix = finding["status"] == "fail" || finding["status"] == "warn";
            let has_fix = finding["fix"].as_str().is_some_and(|fix| !fix.is_empty());
            assert_eq!(has_fix, needs_fix, "{finding}");
        }
        let has_failed = findings.iter().any(|finding| finding["status"] == "fail");
        assert_eq!(output.status.code(), Some(has_failed.into()), "{output:?}");
        Self(findings)
    }

    /// The message and fix of each such finding.
    fn texts(&self, status: &str, check: &str) -> Vec<String> {
        let text =
            |found: &Value, field: &str| found[field].as_str().unwrap_or_default().to_owned();
        (self.0.iter())
            .filter(|found| found["status"] == status && found["check"] == check)
            .map(|found| format!("{}; {}", text(found, "message"), text(found, "fix")))
            .collect()
    }

    /// Some finding has all of `words`. Unless it is a failure, the check has none.
    #[track_caller]
    fn has(&self, status: &str, check: &str, words: &[&str]) -> &Self {
        let has_all = |text: &String| words.iter().all(|word| text.contains(word));
        let is_found = self.texts(status, check).iter().any(has_all);
        let is_spoilt = status != "fail" && !self.texts("fail", check).is_empty();
        assert!(
            is_found && !is_spoilt,
            "no {status} {check} {words:?} in {:#}",
            json!(self.0)
        );
        self
    }
}

impl User {
    /// With no network named. The ports are this host's, and so are left alone.
    #[track_caller]
    fn doctor(&self, flags: &str) -> Report {
        Report::of(&mut self.command(BINARY, &format!("doctor --skip ports {flags}")))
    }
}
