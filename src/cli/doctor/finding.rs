//! What a check found, and the report.

use std::io;

use clap::ValueEnum;
use clap::builder::styling::{AnsiColor, Style};
use ironwake_text::one_line;
use serde::Serialize;

use crate::cli::output::has_colour;
use crate::cli::program::Program;

/// Of one check and one status. A fleet's BMCs tend to fail together.
const MOST_SHOWN: usize = 20;

/// In the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Address,
    Broadcasts,
    Ports,
    BootFiles,
    Store,
    Crds,
    Rbac,
    Manifests,
    Environments,
    Bmcs,
    Proxmox,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Skip,
    Warn,
    Fail,
}

/// Only a [`Check`] makes one, so that no warning or failure lacks a fix.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub status: Status,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

impl Check {
    pub fn ok(self, message: impl AsRef<str>) -> Finding {
        self.finding(Status::Ok, message.as_ref(), None)
    }

    pub fn skip(self, why: impl AsRef<str>) -> Finding {
        self.finding(Status::Skip, why.as_ref(), None)
    }

    pub fn warn(self, message: impl AsRef<str>, fix: impl AsRef<str>) -> Finding {
        self.finding(Status::Warn, message.as_ref(), Some(fix.as_ref()))
    }

    pub fn fail(self, message: impl AsRef<str>, fix: impl AsRef<str>) -> Finding {
        self.finding(Status::Fail, message.as_ref(), Some(fix.as_ref()))
    }

    /// For the errors of other modules, which mostly end in `; FIX`.
    pub fn error(self, error: &str, usual_fix: &str) -> Finding {
        let (message, fix) = error.rsplit_once("; ").unwrap_or((error, usual_fix));
        self.fail(message, fix)
    }

    fn finding(self, status: Status, message: &str, fix: Option<&str>) -> Finding {
        Finding {
            check: self,
            status,
            message: one_line(message),
            fix: fix.map(|fix| Program::current().respell(&one_line(fix))),
        }
    }
}

#[cfg(test)]
impl Finding {
    /// Asserts the status, and that the message or the fix has these words.
    #[track_caller]
    pub fn assert_is(&self, status: Status, words: &str) {
        let text = format!(
            "{} {}",
            self.message,
            self.fix.as_deref().unwrap_or_default()
        );
        assert!(self.status == status && text.contains(words), "{self:?}");
    }
}

pub fn table(findings: &[Finding]) -> String {
    let is_coloured = has_colour(&io::stdout());
    let mut table = String::new();
    for alike in findings.chunk_by(|a, b| (a.check, a.status) == (b.check, b.status)) {
        table.extend(
            alike
                .iter()
                .take(MOST_SHOWN)
                .map(|one| rows(one, is_coloured)),
        );
        if let more @ 1.. = alike.len().saturating_sub(MOST_SHOWN) {
            table += &format!("{:20}and {more} more, which -o json lists\n", "");
        }
    }
    table
}

fn rows(finding: &Finding, is_coloured: bool) -> String {
    let (word, style) = match finding.status {
        Status::Ok => ("ok", AnsiColor::Green.on_default()),
        Status::Skip => ("skip", Style::new().dimmed()),
        Status::Warn => ("warn", AnsiColor::Yellow.on_default().bold()),
        Status::Fail => ("FAIL", AnsiColor::Red.on_default().bold()),
    };
    let style = if is_coloured { style } else { Style::new() };
    let check = finding.check.to_possible_value().unwrap_or_default();
    let (check, message) = (check.get_name(), one_line(&finding.message));
    let fix = (finding.fix.as_ref()).map(|fix| format!("{:20}fix: {}\n", "", one_line(fix)));
    format!("{style}{word:6}{style:#}{check:14}{message}\n") + &fix.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_two_lines_whatever_a_peer_says() {
        let finding = Check::Bmcs.error("it said \x1b[2J\nok; restart it", "unused");
        assert_eq!(
            rows(&finding, false),
            "FAIL  bmcs          it said  [2J ok\n                    fix: restart it\n"
        );
    }

    #[test]
    fn a_long_run_is_cut_short_and_hides_no_other_check() {
        let mut findings = Vec::from_iter((0..25).map(|_| Check::Ports.ok("free")));
        findings.push(Check::Store.fail("damaged", "restore it"));
        let table = table(&findings);
        assert_eq!(table.matches("free").count(), MOST_SHOWN);
        assert!(table.contains("and 5 more") && table.contains("damaged"));
    }
}
