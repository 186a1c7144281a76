//! Whole fleets of simulated machines, from their first DHCP packet to their configs.

mod bare;
pub mod disks;
mod run;

use ironwake_storm::{Site, Store};

use crate::harness::{Bench, Memory, Row, Target, median};
use run::Run;

const RACK: u32 = 1_000;
const FLEET: u32 = 10_000;

fn rounds<T>(bench: &Bench, mut round: impl FnMut() -> T) -> Vec<T> {
    let [results] = bench.in_turn([&mut round]);
    results
}

fn of<T>(results: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    median(results.iter().map(figure))
}

fn at_most(most: f64, unit: &'static str, figure: f64, [work, ours, beside]: [&str; 3]) -> Row {
    Row {
        work: work.to_owned(),
        ours: ours.to_owned(),
        beside: beside.to_owned(),
        figure,
        unit,
        target: Target::AtMost(most),
    }
}

fn name(store: Store) -> &'static str {
    match store {
        Store::Embedded => "the embedded store",
        Store::Kubernetes => "Kubernetes",
    }
}

fn times(runs: &[Run]) -> String {
    format!(
        "{:.1} s to the last config, {:.1} s to the last write, CPU {:.1} s",
        of(runs, |run| run.configured),
        of(runs, |run| run.settled),
        of(runs, |run| run.cpu),
    )
}

/// With the requests, where the store counts them.
fn effort(runs: &[Run], store: Store) -> String {
    match store {
        Store::Embedded => times(runs),
        Store::Kubernetes => format!(
            "{}; {} writes, {} reads",
            times(runs),
            of(runs, |run| run.writes.total() as f64),
            of(runs, |run| run.writes.reads as f64),
        ),
    }
}

/// The storm on an API server, and then its writes alone on the same one.
pub fn storm(bench: &Bench) -> Vec<Row> {
    let results = rounds(bench, || {
        let (mut site, run) = Run::of(bench, Store::Kubernetes, RACK);
        site.kill();
        let bare = bare::seconds(&site, &run.writes);
        (run, bare)
    });
    let (runs, bare): (Vec<Run>, Vec<f64>) = results.into_iter().unzip();
    let (writes, bare) = (of(&runs, |run| run.writes.total() as f64), median(bare));
    let each = |count: fn(&Run) -> u64| of(&runs, |run| count(run) as f64) / f64::from(RACK);
    let parts = format!(
        "{:.1} of them events and {:.1} status; {:.1} reads",
        each(|run| run.writes.events),
        each(|run| run.writes.server_statuses + run.writes.binding_statuses),
        each(|run| run.writes.reads),
    );
    let work = "1,000 machines from DHCP to config, on Kubernetes";
    let beside = format!("{writes} bare writes: {bare:.1} s");
    let idle = runs.iter().map(|run| run.idle_writes).max().unwrap_or(0);
    let quiet = format!(
        "in {} s, apart from the leader's Lease",
        run::IDLE.as_secs()
    );
    vec![
        at_most(
            2.0,
            "times",
            of(&runs, |run| run.settled) / bare,
            [work, &times(&runs), &beside],
        ),
        at_most(
            15.0,
            "writes",
            each(|run| run.writes.total()),
            ["Writes for each machine", &parts, ""],
        ),
        at_most(0.0, "writes", idle as f64, ["Writes once idle", &quiet, ""]),
    ]
}

pub fn growth_embedded(bench: &Bench) -> Vec<Row> {
    growth(bench, Store::Embedded)
}

pub fn growth_kubernetes(bench: &Bench) -> Vec<Row> {
    growth(bench, Store::Kubernetes)
}

/// The larger storm also leaves the fleet whose memory is measured.
fn growth(bench: &Bench, store: Store) -> Vec<Row> {
    let mut restarted = Vec::new();
    let mut large = || {
        let (mut site, run) = Run::of(bench, store, FLEET);
        site.start();
        restarted.push(run::memory_at_rest(&mut site));
        run
    };
    let [small, large] = bench.in_turn([&mut || Run::of(bench, store, RACK).1, &mut large]);
    let grown = |figure: fn(&Run) -> f64| of(&large, figure) / of(&small, figure);
    let peak = |runs| format!("{:.0} MiB", of(runs, |run: &Run| run.memory.peak));
    let from = |what: &str| format!("{what} from 1,000 to 10,000 machines, on {}", name(store));
    let memory = |when: &str, found: &[Memory]| {
        let work = format!(
            "Memory with 10,000 allocated Servers {when}, on {}",
            name(store)
        );
        resident(150.0, &work, found)
    };
    let stormed = Vec::from_iter(large.iter().map(|run| run.memory));
    vec![
        at_most(
            12.0,
            "times",
            grown(|run| run.settled),
            [
                &from("Time"),
                &effort(&large, store),
                &effort(&small, store),
            ],
        ),
        at_most(
            12.0,
            "times",
            grown(|run| run.memory.peak),
            [&from("Peak memory"), &peak(&large), &peak(&small)],
        ),
        memory("after their storm", &stormed),
        memory("after a restart", &restarted),
    ]
}

fn resident(most: f64, work: &str, found: &[Memory]) -> Row {
    let ours = format!("{:.0} MiB of it private", of(found, |it| it.private));
    let figure = of(found, |it| it.resident);
    at_most(
        most,
        "MiB",
        figure,
        [work, &ours, "Sidero requests 640 MiB"],
    )
}

pub fn idle_memory(bench: &Bench) -> Vec<Row> {
    let row = |store| {
        let mut site = Site::new(&bench.binary, store, 0);
        // Each successor would stand by until the Lease of the process before it ends.
        site.flags.push("--leader-lease-duration=3s".to_owned());
        let found: Vec<Memory> = rounds(bench, || {
            site.start_and_settle();
            run::memory_at_rest(&mut site)
        });
        let work = format!("Memory with no Servers, on {}", name(store));
        resident(30.0, &work, &found)
    };
    [Store::Embedded, Store::Kubernetes].map(row).into()
}
