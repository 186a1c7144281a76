//! Sends events and the kernel log to where the kernel's arguments say.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use ironwake_agent::cmdline::KernelArgs;
use ironwake_agent::console::say;
use ironwake_installer::events::{Message, PUBLISH};
use ironwake_installer::grpc;

/// The default sends nothing, like a machine whose reports a firewall stops.
#[derive(Default)]
pub struct Reporter {
    sink: Option<String>,
}

impl Reporter {
    pub fn start(args: &KernelArgs) -> Self {
        if let Some(url) = args.get("talos.logging.kernel") {
            let address = url.trim_start_matches("tcp://").to_owned();
            thread::spawn(move || {
                if let Err(error) = forward_kernel_log(&address) {
                    say(format_args!("cannot send the log: {error}"));
                }
            });
        }
        Self {
            sink: args.get("talos.events.sink").map(str::to_owned),
        }
    }

    /// Like Talos, it repeats an event until that is accepted.
    pub fn publish(&self, events: Vec<Message>) {
        let Some(sink) = &self.sink else { return };
        for event in events {
            while let Err(error) = grpc::call(sink, PUBLISH, &event) {
                say(format_args!("cannot send an event: {error}"));
                thread::sleep(Duration::from_secs(1));
            }
        }
    }
}

fn forward_kernel_log(address: &str) -> io::Result<()> {
    let mut stream = TcpStream::connect(address)?;
    for record in BufReader::new(File::open("/dev/kmsg")?).lines() {
        let record = record?;
        // The kernel has escaped everything but printable ASCII, so Rust's quoting is JSON's.
        if let Some((head, text)) = record.split_once(';').filter(|_| !record.starts_with(' '))
            && let [_, number, clock, ..] = head.split(',').collect::<Vec<_>>()[..]
        {
            let line = format!(
                r#"{{"msg":{text:?},"seq":{number},"clock":{clock},"talos-level":"info"}}"#
            );
            stream.write_all(format!("{line}\n").as_bytes())?;
        }
    }
    Ok(())
}
