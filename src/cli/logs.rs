//! `ironwake logs`: what Talos has logged on a server.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use ironwake_store as store;
use serde_json::json;

use super::output::note;
use super::output::{Format, FormatArg};
use super::{Failure, StoreArgs};
use crate::ops::lookup::find_server;
use crate::telemetry::Journal;

const PAUSE: Duration = Duration::from_millis(200);

/// Print the kernel log and the events that Talos has sent from a server
///
/// It reads the data folder of `ironwake serve`, so run it on that host or in that pod.
///
/// Example:
///   ironwake logs worker-1 -f
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A Server's name, the start of it, its hostname or a MAC
    #[arg(add = clap_complete::ArgValueCandidates::new(super::completions::servers))]
    server: String,
    /// Keep printing lines as they arrive
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let name = {
        let fleet = store::snapshot(&*args.store.connect().await?).await?;
        find_server(&fleet, &args.server)?.name().to_owned()
    };
    let journal = Journal::new(&args.store.data_dir);
    let folder = journal.folder().display();
    let mut reader = journal.reader(&name);
    let mut read = || {
        (reader.read()).map_err(|error| {
            Failure::Refused(format!(
                "cannot read {folder}: {error}; run this as the user of `ironwake serve`"
            ))
        })
    };
    let mut bytes = read()?;
    if bytes.is_empty() {
        note(&format!(
            "{folder} has nothing from server {name} yet; Talos logs once it has booted, into the \
             --data-dir of the `ironwake serve` that it reaches"
        ));
    }
    let mut out = io::stdout();
    loop {
        if let Format::Json = args.format.output {
            bytes = as_json_lines(&bytes).into();
        }
        match out.write_all(&bytes).and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written?,
        }
        if !args.follow {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
        bytes = read()?;
    }
}

/// An object on each line, so that a reader can follow it.
fn as_json_lines(bytes: &[u8]) -> String {
    let entry = |line: &str| {
        let (time, message) = line.split_once(' ').unwrap_or(("", line));
        format!("{}\n", json!({"time": time, "message": message}))
    };
    String::from_utf8_lossy(bytes).lines().map(entry).collect()
}
