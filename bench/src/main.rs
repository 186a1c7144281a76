//! Runs Ironwake and its peers in turn, and prints the table of `docs/performance.md`.
//!
//! Like the lab, it panics when something is wrong: a figure from a run with one bad byte is void.

mod cluster;
mod fleet;
mod harness;
mod import;
mod wire;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use harness::{Bench, Row};
use ironwake_lab::Namespace;
use rustix::process::{Resource, geteuid, getrlimit, setrlimit};

type Benchmark = (&'static str, fn(&Bench) -> Vec<Row>);

const BENCHMARKS: &[Benchmark] = &[
    ("tftp", wire::tftp::run),
    ("http", wire::initramfs::run),
    ("ipxe", wire::ipxe::run),
    ("storm", fleet::storm),
    ("growth-embedded", fleet::growth_embedded),
    ("growth-kubernetes", fleet::growth_kubernetes),
    ("addresses-embedded", fleet::addresses_embedded),
    ("addresses-kubernetes", fleet::addresses_kubernetes),
    ("metal-machines-embedded", fleet::metal_machines_embedded),
    (
        "metal-machines-kubernetes",
        fleet::metal_machines_kubernetes,
    ),
    ("many-sets", fleet::many_sets),
    ("disks", fleet::disks::run),
    ("idle-memory", fleet::idle_memory),
    ("import", import::run_import),
    ("rollout", cluster::rollout),
    ("idle-nodes", cluster::idle_nodes),
    ("guest", wire::guest::run),
    ("install", wire::install::with_instant_firmware),
    ("install-slow-firmware", wire::install::with_slow_firmware),
];

const USAGE: &str = "usage: ironwake-bench BINARY [--only NAME,...] [--rounds N] [--fleet N]";
/// Holds the id of the process that keeps the run's network namespace alive.
const INSIDE: &str = "IRONWAKE_BENCH_IN_NAMESPACE";

fn main() -> ExitCode {
    let (bench, chosen) = match parse(env::args().skip(1)) {
        Ok(parsed) => parsed,
        Err(mistake) => {
            eprintln!("{mistake}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    if !geteuid().is_root() {
        eprintln!("tftpd-hpa runs only as root; run `make bench`, which uses sudo");
        return ExitCode::from(2);
    }
    if !is_inside() {
        return run_again_in_namespace();
    }
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files).expect("cannot raise the limit on open files");

    println!("{}\n\n{}", harness::conditions(&bench), Row::HEADING);
    for (_, run) in chosen {
        run(&bench).iter().for_each(|row| println!("{row}"));
    }
    ExitCode::SUCCESS
}

fn parse(mut args: impl Iterator<Item = String>) -> Result<(Bench, Vec<Benchmark>), String> {
    let given = PathBuf::from(args.next().ok_or("name the ironwake binary")?);
    let binary = (given.canonicalize()).map_err(|error| format!("{}: {error}", given.display()))?;
    let (mut bench, mut chosen) = (
        Bench {
            binary,
            rounds: 5,
            fleet: 10_000,
        },
        BENCHMARKS.to_vec(),
    );
    while let Some(flag) = args.next() {
        let value = args.next().ok_or(format!("{flag} needs a value"))?;
        match flag.as_str() {
            "--only" => chosen = value.split(',').map(named).collect::<Result<_, _>>()?,
            "--rounds" => {
                let rounds = value.parse().ok().filter(|rounds| *rounds > 0);
                bench.rounds = rounds.ok_or("--rounds takes a number above 0")?;
            }
            "--fleet" => {
                let fleet = value
                    .parse()
                    .ok()
                    .filter(|fleet| (20..=60_000).contains(fleet));
                bench.fleet = fleet.ok_or("--fleet takes a number from 20 to 60000")?;
            }
            _ => return Err(format!("there is no flag {flag}")),
        }
    }
    Ok((bench, chosen))
}

fn named(name: &str) -> Result<Benchmark, String> {
    let found = BENCHMARKS.iter().find(|(known, _)| *known == name);
    found.copied().ok_or_else(|| {
        let names: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
        format!(
            "there is no benchmark {name:?}; there are {}",
            names.join(", ")
        )
    })
}

fn is_inside() -> bool {
    let network = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).ok();
    let made = env::var(INSIDE).ok().and_then(|holder| network(&holder));
    made.is_some() && made == network("self")
}

/// No load can leave a namespace that has only loopback.
fn run_again_in_namespace() -> ExitCode {
    let namespace = Namespace::create();
    let status = (namespace.command(env::current_exe().expect("a process has a program")))
        .args(env::args_os().skip(1))
        .env(INSIDE, namespace.id().to_string())
        .status();
    match status.expect("cannot run nsenter").success() {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}
