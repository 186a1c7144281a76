//! `ironwake accept`.

use ironwake_api::{Phase, Resource};
use ironwake_plan::wipe;
use ironwake_text::count;

use super::action::{self, find_host};
use super::output::{note, print};
use super::selection::reference;
use super::wipe_preview::Shown;
use super::{Failure, StoreArgs, wipe_preview};
use crate::cache::View;
use crate::ops::OperatorRequest;

/// Let Ironwake wipe and use machines
///
/// A machine on which the agent finds Talos is held instead of wiped, unless --wipe is given.
///
/// Example:
///   ironwake accept 4c4c4544 52:54:00:12:34:56
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// Its name, the start of its name, its hostname or a MAC
    #[arg(value_name = "SERVER", required = true)]
    servers: Vec<String>,
    /// Wipe even an installed Talos
    #[arg(long)]
    wipe: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let store = args.store.connect().await?;
    let view = View::read(&*store).await?;
    let request = match args.wipe {
        true => OperatorRequest::AcceptAndWipe,
        false => OperatorRequest::Accept,
    };
    let mut hosts = Vec::new();
    for wanted in &args.servers {
        let host = find_host(&view, wanted)?;
        request.check(view.world(), &host)?;
        hosts.push(host);
    }
    let mut wiped = 0;
    for host in &hosts {
        if !request.wipes(host) {
            continue;
        }
        wipe_preview::show(view.world(), host, request);
        wiped += 1;
        if !args.wipe && host.phase() == Phase::Discovered && !wipe::with_talos(host).is_empty() {
            let name = host.name();
            note(&format!(
                "  if Talos is still there when the agent looks, nothing is wiped and the server \
                 is held; --wipe wipes it anyway, and `ironwake adopt {name}` keeps it as it is"
            ));
        }
    }
    if wiped > 0 {
        let shown = Shown {
            view: &view,
            hosts: wipe_preview::by_name(&hosts),
            request,
        };
        let question = format!("Accept and wipe {}?", count(wiped, "server"));
        shown.confirm(&*store, &question, args.yes).await?;
    }
    for host in &hosts {
        action::request(&*store, host, request).await?;
        print(&format!("{} accepted\n", reference(&host.server.key())))?;
    }
    Ok(())
}
