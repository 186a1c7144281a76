//! `make demo`: three kinds of hardware netboot and install, each to its own disk.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, io, thread};

use ironwake_lab::netboot::{Accelerator, Guest, Lab, Machine, Progress, Store};
use ironwake_lab::{Process, relay};

/// How this program runs itself in the lab's network, where the dashboard is.
const RELAY: &str = "--relay";
const DASHBOARD: &str = "127.0.0.1:8469";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let (binary, keep) = match args.as_slice() {
        [binary] => (binary, false),
        [binary, flag] if flag == "--keep" => (binary, true),
        [flag, socket] if flag == RELAY => relay::from_socket(Path::new(socket), DASHBOARD),
        _ => {
            eprintln!("usage: ironwake-demo IRONWAKE [--keep]\nRun it with `make demo`.");
            return ExitCode::from(2);
        }
    };
    let binary: PathBuf = Path::new(binary)
        .canonicalize()
        .unwrap_or_else(|error| panic!("{binary}: {error}"));

    println!("Starting ironwake and three QEMU guests on a private network.");
    println!("They boot a stand-in for the Talos installer.");
    if Accelerator::chosen() == Accelerator::Tcg {
        println!("KVM is not usable here, so they are emulated, which takes a few minutes.");
    }
    let machines = [Machine::lenovo(), Machine::esxi(), Machine::proxmox()];
    let lab = Lab::start(&binary, Store::Embedded, &machines);
    provision(&lab);
    print_table(&lab);
    for guest in lab.guests() {
        let booted = guest.booted_disk().map(|disk| &disk.serial);
        assert_eq!(booted, Some(&guest.system_disk.serial), "the wrong disk");
    }
    if keep {
        stay_up(&lab, &binary);
    }
    ExitCode::SUCCESS
}

fn provision(lab: &Lab) {
    let mut progress = Progress::new(lab);
    println!(
        "\nApplying examples/fleet.yaml: one role class, and a class for each kind of hardware."
    );
    lab.apply_fleet(None);
    progress.follow_until("Discovered", |guest| state(lab, guest));

    println!("\nLabelling and accepting the machines, which wipes them.");
    for guest in lab.guests() {
        lab.label(guest);
        lab.accept(guest);
    }
    progress.follow_until("Available", |guest| state(lab, guest));

    println!("\nAsking for three nodes from a config that names no install disk.");
    lab.scale(lab.guests().len());
    progress.follow_until(BOOTED, |guest| state(lab, guest));
}

const BOOTED: &str = "Provisioned, and booted from its disk";

fn state(lab: &Lab, guest: &Guest) -> String {
    let status = &lab.server(guest)["status"];
    match status["phase"].as_str() {
        None => "netbooting".into(),
        Some("Failed" | "Held") => panic!("{}: {status:#}", guest.name),
        Some("Provisioning") if guest.installs() > 0 => "Provisioning, and has installed".into(),
        Some("Provisioned") if guest.booted_disk().is_some() => BOOTED.into(),
        Some(phase) => phase.into(),
    }
}

/// The disks are read from the guests' images, not from what Ironwake reports.
fn print_table(lab: &Lab) {
    let header = [
        "MACHINE",
        "FIRMWARE",
        "CLASSES APPLIED",
        "INSTALLED TO",
        "OTHER DISK",
    ];
    let known = lab.list("serverclasses");
    let mut rows = vec![header.map(String::from)];
    for guest in lab.guests() {
        let binding = lab.binding(guest);
        let layers = binding["status"]["layers"].as_array().into_iter().flatten();
        let classes: Vec<&str> = layers
            .filter(|&layer| {
                known
                    .iter()
                    .any(|class| class["metadata"]["name"] == *layer)
            })
            .filter_map(|layer| layer.as_str())
            .collect();
        let devices = |installed: bool| {
            let disks = guest.disks().into_iter();
            let disks = disks.filter(|disk| disk.installed_config().is_some() == installed);
            disks.map(|disk| disk.device).collect::<Vec<_>>().join(", ")
        };
        rows.push([
            guest.name.into(),
            format!("{:?}", guest.firmware).to_uppercase(),
            classes.join(", "),
            devices(true),
            devices(false),
        ]);
    }
    println!();
    for row in &rows {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let width = rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
            line += &format!("{cell:width$}   ");
        }
        println!("{}", line.trim_end());
    }
    println!("\nWithout its hardware class, each would have installed to the other disk.");
}

fn stay_up(lab: &Lab, binary: &Path) {
    let sudo = env::var_os("SUDO_USER").map_or("", |_| "sudo ");
    let ironwake = format!("{sudo}{}", binary.display());
    let folder = lab.folder().path().display();
    let server = &lab.guests()[0].uuid;
    let socket = lab.folder().join("dashboard.sock");
    let mut inside = lab.beside_server(env::current_exe().expect("a program has a path"));
    let log = lab.folder().join("relay.log");
    let _relay = Process::spawn("the relay", inside.arg(RELAY).arg(&socket), log);
    lab.wait("the relay listens", || socket.exists());
    let address = relay::to_socket(socket);
    let ask = format!("dashboard --url http://{address}");
    let words = Vec::from_iter(ask.split(' ').chain(["--data-dir", "data"]));
    let link = lab.ironwake(&words).success();
    println!("\nThe lab stays up. This link signs in to its dashboard, once:\n\n  {link}");
    println!("In another terminal, try:\n");
    for command in [
        ask.as_str(),
        "get servers",
        "get serverbindings",
        &format!("explain {server}"),
    ] {
        println!("  {ironwake} {command} --data-dir {folder}/data");
    }
    println!("  {sudo}tail {folder}/ironwake.log {folder}/lenovo.console");
    println!("\nPress Enter or Ctrl-C to remove it.");
    if io::stdin().lines().next().is_none() {
        // With no terminal, only a signal ends it.
        loop {
            thread::park();
        }
    }
}
