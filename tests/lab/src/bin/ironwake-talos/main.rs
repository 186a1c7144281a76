//! `make talos`: the lab's guests netboot and install the real Talos.

mod cluster;
mod files;
mod fleet;
mod life;
mod registry;
mod scaling;
mod site;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use files::Files;
use ironwake_lab::netboot::Accelerator;

type Scenario = fn(&Path, &Files);

const SCENARIOS: [(&str, Scenario); 4] = [
    ("fleet", fleet::run),
    ("cluster", cluster::run),
    ("scaling", scaling::run),
    ("life", life::run),
];

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let is_known = |name: &String| SCENARIOS.iter().any(|(known, _)| known == name);
    let (binary, version, folder, only) = match args.as_slice() {
        [binary, version, folder, only @ ..] if only.iter().all(is_known) => {
            (binary, version, folder, only)
        }
        _ => {
            let names = SCENARIOS.map(|(name, _)| name).join("|");
            eprintln!("usage: ironwake-talos IRONWAKE VERSION FOLDER [{names}]");
            eprintln!("Run it with `make talos`.");
            return ExitCode::from(2);
        }
    };
    let binary = Path::new(binary)
        .canonicalize()
        .unwrap_or_else(|error| panic!("{binary}: {error}"));
    let files = Files::new(version, folder.as_ref());
    if Accelerator::chosen() == Accelerator::Tcg {
        println!("KVM is not usable here, so the guests are emulated, which is slow.");
    }
    for (name, run) in SCENARIOS {
        if only.is_empty() || only.iter().any(|wanted| wanted == name) {
            println!("\nTalos {version}: {name}");
            run(&binary, &files);
            println!("Talos {version}: {name} passed");
        }
    }
    ExitCode::SUCCESS
}
