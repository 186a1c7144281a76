//! The table, in Markdown.

use std::{fmt, fs, thread};

use super::Bench;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    /// The figure is far beyond any need, and is measured only to see it change.
    None,
}

pub struct Row {
    pub work: String,
    /// What was measured of Ironwake.
    pub ours: String,
    /// The peer, and what was measured of it.
    pub beside: String,
    /// What the target is about.
    pub figure: f64,
    pub unit: &'static str,
    pub target: Target,
}

impl Row {
    pub const HEADING: &str =
        "| Work | Ironwake | Beside | Result | Target | Met |\n|---|---|---|---|---|---|";
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let judged = |target: String, is_met: bool| match is_met {
            true => format!("{target} | yes"),
            false => format!("{target} | **no**"),
        };
        let verdict = match self.target {
            Target::AtLeast(least) => judged(format!("at least {least}"), self.figure >= least),
            Target::AtMost(most) => judged(format!("at most {most}"), self.figure <= most),
            Target::None => "none |".to_owned(),
        };
        let decimals = match self.figure {
            whole if whole.fract() == 0.0 => 0,
            ..10.0 => 2,
            _ => 1,
        };
        write!(
            out,
            "| {} | {} | {} | {:.decimals$} {} | {verdict} |",
            self.work, self.ours, self.beside, self.figure, self.unit,
        )
    }
}

/// The sentence above the table.
pub fn conditions(bench: &Bench) -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let (processors, load) = (read("/proc/cpuinfo"), read("/proc/loadavg"));
    let model = (processors.lines())
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let release = read("/proc/sys/kernel/osrelease");
    format!(
        "Medians of {} rounds on {} cores of {}, Linux {}, with a load average of {} at the start.",
        bench.rounds,
        thread::available_parallelism().map_or(1, usize::from),
        model.unwrap_or(std::env::consts::ARCH),
        release.trim().split('-').next().unwrap_or_default(),
        load.split(' ').next().unwrap_or_default(),
    )
}
