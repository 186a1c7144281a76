//! `ironwake doctor`. Each check gathers facts, and a function without I/O judges them.
//!
//! Nothing is written. What is sent goes to the store, and to hosts that its objects name.

mod address;
mod bmcs;
mod boot_files;
mod broadcasts;
mod environments;
mod finding;
mod folder;
mod holders;
mod links;
mod objects;
mod ports;
mod proxmox;
mod rights;

use ironwake_store::Location;
use ironwake_text::count;
use tokio::signal::unix::{SignalKind, signal};

use super::output::{self, Format, FormatArg};
use super::{Failure, serve};
use finding::{Check, Finding, Status};
use objects::Objects;

/// Find what would keep machines from booting, and say how to fix it
///
/// Give it the flags or variables of `serve`, on the same host, before `serve` starts or beside it.
/// It changes nothing. The exit status is 1 if a check fails, and 0 if there are only warnings.
///
/// Examples:
///   ironwake doctor --interface eth0
///   ironwake doctor --interface eth0 --kubeconfig ~/.kube/config -o json
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    format: FormatArg,
    /// Leave out these checks; repeatable
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    skip: Vec<Check>,
    #[command(flatten)]
    serve: serve::Args,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    // Dropping a request closes its session on the BMC, which dying of the signal would not.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let interrupted = || Err(Failure::Refused("interrupted".to_owned()));
    let findings = tokio::select! {
        findings = examine(&args.serve, &args.skip) => findings,
        _ = interrupt.recv() => return interrupted(),
        _ = terminate.recv() => return interrupted(),
    };
    match args.format.output {
        Format::Text => output::print_styled(&finding::table(&findings))?,
        Format::Json => output::print_json(&findings)?,
    }
    let [failures, warnings] = [Status::Fail, Status::Warn]
        .map(|status| findings.iter().filter(|one| one.status == status).count());
    let summary = format!(
        "{} and {}",
        count(failures, "failure"),
        count(warnings, "warning")
    );
    if failures > 0 {
        return Err(Failure::Refused(format!("found {summary}")));
    }
    output::note(&summary);
    Ok(())
}

async fn examine(args: &serve::Args, skipped: &[Check]) -> Vec<Finding> {
    let (objects, mut findings) = Objects::read(args).await;
    findings.extend(folder::check(args));
    findings.extend(network(args, &objects, skipped).await);
    findings.extend(boot_files::check(&args.assets_folder(), &objects.fleet));
    // These talk to other hosts.
    if !skipped.contains(&Check::Environments) {
        findings.extend(environments::check(&objects, &args.downloads()).await);
    }
    if !skipped.contains(&Check::Bmcs) {
        findings.extend(bmcs::check(&objects).await);
    }
    if !skipped.contains(&Check::Proxmox) {
        findings.extend(proxmox::check(&objects).await);
    }
    findings.retain(|finding| !skipped.contains(&finding.check));
    findings.sort_by_key(|finding| (finding.check, finding.status));
    findings
}

async fn network(args: &serve::Args, objects: &Objects, skipped: &[Check]) -> Vec<Finding> {
    let layout = match args.network.layout() {
        Ok(layout) => layout,
        Err(Failure::Refused(why) | Failure::Usage(why)) => {
            let unknown = |check: Check| check.skip("the address must be right first");
            let failure = Check::Address.error(&why, "correct --interface or --api-endpoint");
            return vec![failure, unknown(Check::Broadcasts), unknown(Check::Ports)];
        }
    };
    let is_embedded = matches!(args.store.location(), Location::Embedded(_));
    let mut findings = address::check(args, &layout, is_embedded);
    findings.extend(broadcasts::check(args, &layout));
    if !skipped.contains(&Check::Ports) {
        let has_tunnel = objects.has_tunnel_secret().await;
        findings.extend(ports::check(&args.ports(&layout, has_tunnel)));
    }
    findings
}
