//! An Environment's initramfs for a rack, over HTTP.

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use ironwake_lab::{Scratch, wait_until};
use serde_json::json;

use super::http_load::{self, Work};
use super::peers::Peer;
use super::{LONGEST_ROUND, MIB, noise};
use crate::harness::{Bench, Memory, Row, Sample, Serve, Target};

const CLIENTS: usize = 200;
const SIZE: usize = 80 * MIB;
/// The file repeats after this prime number of bytes, so that what a client compares with stays in
/// the processor's cache. Otherwise the comparison would hide the server.
const PERIOD: usize = 131_071;
const PATH: &str = "/env/bench/initramfs.xz";
/// In MiB. Anything that grew with the file's size would be far above it.
const MOST_GROWTH: f64 = 20.0;

struct Downloads<'a> {
    request: &'a [u8],
    content: &'a [u8],
    left: usize,
}

impl Work for Downloads<'_> {
    fn next(&mut self) -> Option<(usize, &[u8])> {
        self.left = self.left.checked_sub(1)?;
        Some((0, self.request))
    }

    fn check(&mut self, _: usize, piece: &[u8], offset: usize, length: usize) {
        assert_eq!(length, self.content.len());
        assert!(
            self.content[offset % PERIOD..].starts_with(piece),
            "wrong bytes after {offset}"
        );
    }
}

pub fn run(bench: &Bench) -> Vec<Row> {
    let content: Vec<u8> = noise(PERIOD).into_iter().cycle().take(SIZE).collect();
    let origin = Scratch::new("origin");
    let file = json!({"url": format!("file://{}", origin.write("initramfs", &content).display())});
    let environment = json!({
        "apiVersion": "metal.sidero.dev/v1alpha2",
        "kind": "Environment",
        "metadata": {"name": "bench"},
        "spec": {"kernel": file, "initrd": file},
    });
    let manifest = origin.write("environment.json", environment.to_string());
    let (manifest, folder) = (manifest.to_string_lossy(), origin.path().to_string_lossy());
    let serve = Serve::start(bench, &["--manifests", &manifest, "--allow-files", &folder]);
    let id = serve.process.id();
    wait_until("the initramfs is ready", LONGEST_ROUND, || {
        Serve::get(serve.http, PATH)
    });
    let nginx = Peer::nginx(&[("initramfs.xz", &content)]);

    let round = |server: u32, address: SocketAddr, path: &str| {
        let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n");
        let threads = http_load::threads();
        let share = |thread: usize| Downloads {
            request: request.as_bytes(),
            content: &content,
            left: (thread..CLIENTS).step_by(threads).count(),
        };
        let mut work: Vec<Downloads> = (0..threads).map(share).collect();
        Sample::of(server, || http_load::run(address, CLIENTS, &mut work))
    };
    let before = Memory::of(id);
    let mut most = before;
    let [ours, theirs] = bench
        .in_turn([
            &mut || watching_memory(id, &mut most, || round(id, serve.http, PATH)),
            &mut || round(nginx.process.id(), nginx.address, "/initramfs.xz"),
        ])
        .map(|samples| Sample::median(&samples));
    vec![
        Row {
            work: format!("An 80 MiB initramfs to {CLIENTS} HTTP clients"),
            ours: ours.to_string(),
            beside: format!("{} with sendfile: {theirs}", nginx.name),
            figure: theirs.wall / ours.wall,
            unit: "times as fast",
            target: Target::AtLeast(0.9),
        },
        Row {
            work: "Private memory meanwhile, at its highest".to_owned(),
            ours: most.to_string(),
            beside: format!("after one client: {before}"),
            figure: most.private - before.private,
            unit: "MiB more",
            target: Target::AtMost(MOST_GROWTH),
        },
    ]
}

/// Keeps in `most` the reading with the most private memory.
fn watching_memory<T>(server: u32, most: &mut Memory, work: impl FnOnce() -> T + Send) -> T
where
    T: Send,
{
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            let now = Memory::of(server);
            if now.private > most.private {
                *most = now;
            }
            thread::sleep(Duration::from_millis(50));
        }
        worker.join().expect("the round has failed")
    })
}
