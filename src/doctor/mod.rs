//! What `doctor` finds. Each check gathers facts, and a function without I/O judges them.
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

use crate::failure::Failure;
use crate::serve;
pub use finding::{Check, Finding, Status};
use objects::Objects;

pub async fn examine(options: &serve::Options, skipped: &[Check]) -> Vec<Finding> {
    let (objects, mut findings) = Objects::read(options).await;
    findings.extend(folder::check(options));
    findings.extend(network(options, &objects, skipped).await);
    findings.extend(boot_files::check(&options.assets_folder, &objects.fleet));
    // These talk to other hosts.
    if !skipped.contains(&Check::Environments) {
        findings.extend(environments::check(&objects, &options.downloads).await);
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

async fn network(options: &serve::Options, objects: &Objects, skipped: &[Check]) -> Vec<Finding> {
    let layout = match options.network.layout() {
        Ok(layout) => layout,
        Err(Failure::Refused(why) | Failure::Usage(why)) => {
            let unknown = |check: Check| check.skip("the address must be right first");
            let failure = Check::Address.error(&why, "correct --interface or --api-endpoint");
            return vec![failure, unknown(Check::Broadcasts), unknown(Check::Ports)];
        }
    };
    let is_embedded = matches!(options.location, Location::Embedded(_));
    let mut findings = address::check(options, &layout, is_embedded);
    findings.extend(broadcasts::check(options, &layout));
    if !skipped.contains(&Check::Ports) {
        let has_tunnel = objects.has_tunnel_secret().await;
        findings.extend(ports::check(&options.ports(&layout, has_tunnel)));
    }
    findings
}
