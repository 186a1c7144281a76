//! One scrape, in the format that the scraper reads.

use std::fmt;

use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

use super::fleet::{self, FleetState, gauge, single};
use super::{is_leading, label, register_counters};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    OpenMetrics,
    /// Prometheus's older text format, which `promtool check metrics` and many agents read.
    Classic,
}

impl Dialect {
    pub fn accepted_by(header: &str) -> Self {
        match header.contains("application/openmetrics-text") {
            true => Self::OpenMetrics,
            false => Self::Classic,
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
            Self::Classic => "text/plain; version=0.0.4; charset=utf-8",
        }
    }
}

/// Until the store has been read there is no `state`, and the fleet's gauges are absent, not zero.
pub fn scrape(state: Option<FleetState>, dialect: Dialect) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("ironwake");
    let version = [(label("version", env!("CARGO_PKG_VERSION")), 1)];
    gauge(&mut registry, "build_info", "The release", version);
    let help = "Whether this process runs the controller";
    single(&mut registry, "leader", help, is_leading().into());
    let is_watching = state
        .as_ref()
        .is_some_and(|state| state.index.is_watching());
    let help = "Whether the store has been read and every watch on it works";
    single(&mut registry, "store_up", help, is_watching.into());
    if let Some(state) = state {
        fleet::register(&mut registry, state);
    }
    register_counters(&mut registry);
    let mut text = String::new();
    encode(&mut text, &registry)?;
    Ok(match dialect {
        Dialect::OpenMetrics => text,
        Dialect::Classic => classic(&text),
    })
}

/// The older format has no end mark, and describes a counter under the name of its samples.
fn classic(open_metrics: &str) -> String {
    let lines = || open_metrics.lines().filter(|line| *line != "# EOF");
    let counters: Vec<&str> = lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"))
        .collect();
    let rewrite = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["#", key, name, rest] if counters.contains(&name) => {
            format!("# {key} {name}_total {rest}\n")
        }
        _ => format!("{line}\n"),
    };
    lines().map(rewrite).collect()
}
