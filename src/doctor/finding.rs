//! What a check found.

use clap::ValueEnum;
use ironwake_text::one_line;
use serde::Serialize;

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

/// A [`Check`] makes one, and gives each warning and failure a fix.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub status: Status,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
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
            fix: fix.map(one_line),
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
