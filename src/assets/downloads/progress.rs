//! How far a download is.

use std::fmt;

use ironwake_api::format_bytes;

/// In steps, since each change is written to the store.
const STEP_PERCENT: u64 = 10;
const STEP_BYTES: u64 = 10_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Starting,
    Share {
        percent: u64,
        total: u64,
    },
    /// The origin does not tell the size.
    Bytes(u64),
}

impl Progress {
    pub fn new(done: u64, total: Option<u64>) -> Self {
        match total {
            Some(total @ 1..) => Self::Share {
                percent: done.saturating_mul(100) / total / STEP_PERCENT * STEP_PERCENT,
                total,
            },
            _ if done < STEP_BYTES => Self::Starting,
            _ => Self::Bytes(done / STEP_BYTES * STEP_BYTES),
        }
    }

    pub fn percent(self) -> Option<u64> {
        match self {
            Self::Share { percent, .. } => Some(percent),
            Self::Starting | Self::Bytes(_) => None,
        }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Starting => out.write_str("starting"),
            Self::Share { percent, total } => write!(out, "{percent}% of {}", format_bytes(total)),
            Self::Bytes(done) => write!(out, "{} so far", format_bytes(done)),
        }
    }
}
