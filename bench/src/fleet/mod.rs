//! Whole fleets of simulated machines, from their first DHCP packet to their configs.

mod bare;
mod client;
pub mod disks;
mod lag;
mod run;

use ironwake_storm::{Claims, Site, Store};

use crate::harness::{Bench, Memory, Row, Target, median};
use lag::Lag;
use run::Run;

const RACK: u32 = 1_000;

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
        let (mut site, run) = Run::of(bench, Store::Kubernetes, RACK, Claims::Sets(1));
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
            1.15,
            "times",
            of(&runs, |run| run.settled) / bare,
            [work, &times(&runs), &beside],
        ),
        at_most(
            10.0,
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

pub fn addresses_embedded(bench: &Bench) -> Vec<Row> {
    cpu_growth(bench, Store::Embedded, Claims::SetWithAddresses)
}

pub fn addresses_kubernetes(bench: &Bench) -> Vec<Row> {
    cpu_growth(bench, Store::Kubernetes, Claims::SetWithAddresses)
}

pub fn metal_machines_embedded(bench: &Bench) -> Vec<Row> {
    cpu_growth(bench, Store::Embedded, Claims::MetalMachines)
}

pub fn metal_machines_kubernetes(bench: &Bench) -> Vec<Row> {
    cpu_growth(bench, Store::Kubernetes, Claims::MetalMachines)
}

fn cpu_growth(bench: &Bench, store: Store, claims: Claims) -> Vec<Row> {
    let run = |machines| Run::of(bench, store, machines, claims).1;
    let [small, large] = bench.in_turn([&mut || run(bench.fleet / 10), &mut || run(bench.fleet)]);
    vec![cpu_row(bench, store, claims, [&small, &large])]
}

fn cpu_row(bench: &Bench, store: Store, claims: Claims, [small, large]: [&[Run]; 2]) -> Row {
    let shape = match claims {
        Claims::Sets(_) => "a plain set",
        Claims::SetWithAddresses => "a set with `network` and `hostname`",
        Claims::MetalMachines => "MetalMachines",
    };
    let (fleet, on) = (bench.fleet, name(store));
    let work = format!(
        "CPU from {} to {fleet} machines, for {shape}, on {on}",
        fleet / 10
    );
    let figure = of(large, |run| run.cpu) / of(small, |run| run.cpu);
    at_most(
        11.0,
        "times",
        figure,
        [&work, &effort(large, store), &effort(small, store)],
    )
}

/// The larger storm also leaves the fleet whose status and memory are measured.
fn growth(bench: &Bench, store: Store) -> Vec<Row> {
    let (claims, mut restarted, mut lags) = (Claims::Sets(1), Vec::new(), Vec::new());
    let mut large = || {
        let (mut site, run) = Run::of(bench, store, bench.fleet, claims);
        lags.push(Lag::of(&site));
        site.start();
        restarted.push(run::memory_at_rest(&mut site));
        run
    };
    let mut small = || Run::of(bench, store, bench.fleet / 10, claims).1;
    let [small, large] = bench.in_turn([&mut small, &mut large]);
    let with = |what: &str, when: &str| {
        format!(
            "{what} with {} Servers {when}, on {}",
            bench.fleet,
            name(store)
        )
    };
    let lag = format!(
        "{:.2} s for a machine that is heard; after an edit, {:.2} s for its Server and {:.2} s for its class",
        of(&lags, |lag| lag.heard),
        of(&lags, |lag| lag.server),
        of(&lags, |lag| lag.class),
    );
    let stormed = Vec::from_iter(large.iter().map(|run| run.memory));
    vec![
        cpu_row(bench, store, claims, [&small, &large]),
        at_most(
            2.0,
            "s",
            of(&lags, Lag::longest),
            [
                &with("Status behind the truth", "and one changing"),
                &lag,
                "",
            ],
        ),
        resident(200.0, &with("Memory", "after their storm"), &stormed),
        resident(200.0, &with("Memory", "after a restart"), &restarted),
    ]
}

pub fn many_sets(bench: &Bench) -> Vec<Row> {
    let run = |sets| Run::of(bench, Store::Embedded, 500, Claims::Sets(sets)).1;
    let [few, many] = bench.in_turn([&mut || run(10), &mut || run(100)]);
    let work = "CPU for 500 machines in 100 sets and in 10, on the embedded store";
    let figure = of(&many, |run| run.cpu) / of(&few, |run| run.cpu);
    vec![at_most(
        1.3,
        "times",
        figure,
        [work, &times(&many), &times(&few)],
    )]
}

fn resident(most: f64, work: &str, found: &[Memory]) -> Row {
    let ours = format!(
        "{:.0} MiB of it private, and {:.0} MiB at the peak",
        of(found, |it| it.private),
        of(found, |it| it.peak)
    );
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
