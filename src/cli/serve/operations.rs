//! The flags for the log and for stopping.

use std::time::Duration;

use jiff::SignedDuration;
use tracing::Level;

use crate::cli::output::has_colour;
use crate::logging::{Log, Style};

#[derive(clap::Args)]
#[command(next_help_heading = "Operations")]
pub struct Operations {
    /// How each line of the log is written
    #[arg(long, value_name = "FORMAT", value_enum, default_value = "text")]
    log_format: Format,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = level)]
    log_level: Level,
    /// How long transfers and requests may take to finish after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = time)]
    pub shutdown_timeout: Duration,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Operations {
    pub fn start_logging(&self) -> Log {
        let style = match self.log_format {
            Format::Json => Style::Json,
            Format::Text if has_colour(&std::io::stderr()) => Style::ColouredText,
            Format::Text => Style::Text,
        };
        Log::start(self.log_level, style)
    }
}

fn level(given: &str) -> Result<Level, &'static str> {
    (given.parse()).map_err(|_| "give error, warn, info, debug or trace")
}

fn time(given: &str) -> Result<Duration, &'static str> {
    let time = given.parse::<SignedDuration>().ok();
    (time.and_then(|time| time.try_into().ok()))
        .ok_or("give a time with its unit, such as 20s or 0s")
}
