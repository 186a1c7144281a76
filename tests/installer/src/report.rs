//! Sends events and the kernel log as Talos does: in the background, each on one connection that is
//! given up only when it fails or its destination changes. One whose source address has gone does
//! neither, so what is sent on it is lost.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use ironwake_agent::cmdline::KernelArgs;
use ironwake_agent::console::say;
use ironwake_installer::events::{Message, PUBLISH};
use ironwake_installer::grpc::{Channel, HANDSHAKE};

use crate::config::Config;

const RETRY: Duration = Duration::from_secs(1);
/// How long Talos waits for its events to leave before it reboots.
const DRAIN: Duration = Duration::from_secs(10);

enum Job {
    Sink(String),
    Publish(Message),
    Drained(Sender<()>),
}

/// The default sends nothing, like a machine whose reports a firewall stops.
#[derive(Default)]
pub struct Reporter {
    jobs: Option<Sender<Job>>,
    log_urls: Vec<String>,
}

impl Reporter {
    pub fn start(args: &KernelArgs) -> Self {
        let (jobs, queue) = mpsc::channel();
        thread::spawn(|| publish_events(queue));
        let mut reporter = Self {
            jobs: Some(jobs),
            log_urls: Vec::new(),
        };
        let (sink, log_url) = ("talos.events.sink", "talos.logging.kernel");
        reporter.send_to(args.get(sink), args.get(log_url));
        reporter
    }

    /// Takes the destinations in a config's documents.
    pub fn follow(&mut self, config: &Config) {
        self.send_to(config.event_sink(), config.log_url());
    }

    pub fn publish(&self, events: Vec<Message>) {
        for event in events {
            self.queue(Job::Publish(event));
        }
    }

    pub fn drain(&self) {
        let (drained, signal) = mpsc::channel();
        self.queue(Job::Drained(drained));
        if signal.recv_timeout(DRAIN) == Err(mpsc::RecvTimeoutError::Timeout) {
            say("some events were not sent");
        }
    }

    fn send_to(&mut self, sink: Option<&str>, log_url: Option<&str>) {
        if let Some(sink) = sink {
            self.queue(Job::Sink(sink.to_owned()));
        }
        let is_new = |url: &&str| !self.log_urls.iter().any(|known| known == url);
        if let Some(url) = log_url.filter(is_new).filter(|_| self.jobs.is_some()) {
            self.log_urls.push(url.to_owned());
            let address = url.trim_start_matches("tcp://").to_owned();
            thread::spawn(move || forward_kernel_log(&address));
        }
    }

    fn queue(&self, job: Job) {
        if let Some(jobs) = &self.jobs {
            // The receiver lasts as long as the guest.
            let _ = jobs.send(job);
        }
    }
}

fn publish_events(queue: Receiver<Job>) {
    let (mut sink, mut channel, mut backlog) = (None, None, Vec::new());
    for job in queue {
        match job {
            Job::Sink(new) if sink.as_ref() == Some(&new) => {}
            Job::Sink(new) => (sink, channel) = (Some(new), None),
            Job::Publish(event) => backlog.push(event),
            Job::Drained(signal) => drop(signal.send(())),
        }
        let Some(sink) = &sink else { continue };
        for event in backlog.drain(..) {
            let open = || Channel::open(connect(sink)?, sink);
            until_sent(&mut channel, open, |it| it.call(PUBLISH, &event));
        }
    }
}

fn forward_kernel_log(address: &str) -> io::Result<()> {
    let mut stream = None;
    for record in BufReader::new(File::open("/dev/kmsg")?).lines() {
        let record = record?;
        // The kernel has escaped everything but printable ASCII, so Rust's quoting is JSON's.
        if let Some((head, text)) = record.split_once(';').filter(|_| !record.starts_with(' '))
            && let [_, number, clock, ..] = head.split(',').collect::<Vec<_>>()[..]
        {
            let line = format!(
                "{{\"msg\":{text:?},\"seq\":{number},\"clock\":{clock},\"talos-level\":\"info\"}}\n"
            );
            let open = || connect(address);
            until_sent(&mut stream, open, |it| it.write_all(line.as_bytes()));
        }
    }
    Ok(())
}

/// Sends on the connection that there is, and opens another only after a failure.
fn until_sent<C>(
    kept: &mut Option<C>,
    open: impl Fn() -> io::Result<C>,
    send: impl Fn(&mut C) -> io::Result<()>,
) {
    loop {
        if let Ok(mut connection) = kept.take().map_or_else(&open, Ok)
            && send(&mut connection).is_ok()
        {
            *kept = Some(connection);
            return;
        }
        thread::sleep(RETRY);
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    TcpStream::connect_timeout(&address.parse().map_err(io::Error::other)?, HANDSHAKE)
}
