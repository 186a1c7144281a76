//! What a server spends, from `/proc`.

use std::time::Instant;
use std::{fmt, fs};

use super::median;

/// `USER_HZ`, which Linux fixes for programs.
const TICKS_PER_SECOND: f64 = 100.0;

/// One round, in seconds.
#[derive(Clone, Copy)]
pub struct Sample {
    pub wall: f64,
    /// The server's, with that of its children that live or that it has waited for.
    pub cpu: f64,
}

impl Sample {
    pub fn of(server: u32, work: impl FnOnce()) -> Self {
        let before = cpu_seconds(server);
        let start = Instant::now();
        work();
        Self {
            wall: start.elapsed().as_secs_f64(),
            cpu: cpu_seconds(server) - before,
        }
    }

    pub fn median(samples: &[Self]) -> Self {
        Self {
            wall: median(samples.iter().map(|sample| sample.wall)),
            cpu: median(samples.iter().map(|sample| sample.cpu)),
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.2} s, CPU {:.2} s", self.wall, self.cpu)
    }
}

/// The numbers of `/proc/PID/stat`, from the parent's id on.
fn stat(process: u32) -> Option<Vec<f64>> {
    let line = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields = line.rsplit_once(") ")?.1.split(' ').skip(1);
    Some(fields.map_while(|field| field.parse().ok()).collect())
}

fn cpu_seconds(server: u32) -> f64 {
    let ticks: f64 = stat(server).expect("the server has ended")[10..14]
        .iter()
        .sum();
    // Ticks are too coarse for hundreds of short-lived children, each of which has one thread.
    let nanoseconds = children(server).filter_map(|child| {
        let line = fs::read_to_string(format!("/proc/{child}/schedstat")).ok()?;
        line.split(' ').next()?.parse::<f64>().ok()
    });
    ticks / TICKS_PER_SECOND + nanoseconds.sum::<f64>() / 1e9
}

pub fn children(parent: u32) -> impl Iterator<Item = u32> {
    (fs::read_dir("/proc").expect("cannot read /proc").flatten())
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(move |process| stat(*process).is_some_and(|stat| stat[0] == f64::from(parent)))
}

/// One process's, in MiB.
#[derive(Clone, Copy)]
pub struct Memory {
    pub resident: f64,
    /// The resident part that no file backs.
    pub private: f64,
    /// The most that has been resident.
    pub peak: f64,
}

impl Memory {
    pub fn of(process: u32) -> Self {
        let status = fs::read_to_string(format!("/proc/{process}/status"));
        let status = status.expect("the server has ended");
        let mebibytes = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name));
            let kibibytes = value.and_then(|value| value.trim().strip_suffix(" kB")?.parse().ok());
            kibibytes.unwrap_or(f64::NAN) / 1024.0
        };
        Self {
            resident: mebibytes("VmRSS:"),
            private: mebibytes("RssAnon:"),
            peak: mebibytes("VmHWM:"),
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            resident,
            private,
            peak,
        } = self;
        write!(
            out,
            "{resident:.0} MiB resident ({private:.0} private, {peak:.0} at the peak)"
        )
    }
}
