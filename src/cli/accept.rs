//! `ironwake accept`.

use serde_json::json;

use super::action::{self, find_machine};
use super::output::{confirm, note, print};
use super::selection::reference;
use super::{Failure, StoreArgs, wipe_preview};
use crate::api::{Action, Phase, Resource};
use crate::plan::{Machine, wipe};
use crate::site::View;
use crate::store::Store;
use crate::text::count;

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
    let mut machines = Vec::new();
    for wanted in &args.servers {
        let machine = find_machine(&view, wanted)?;
        if args.wipe {
            action::check(&view, &machine.as_if_accepted(), Action::Wipe)?;
        }
        machines.push(machine);
    }
    let mut wiped = 0;
    for machine in &machines {
        if !args.wipe && machine.phase() != Phase::Discovered {
            continue;
        }
        wipe_preview::show(view.world(), machine);
        wiped += 1;
        if !args.wipe && !wipe::with_talos(machine).is_empty() {
            let name = machine.name();
            note(&format!(
                "  if Talos is still there when the agent looks, nothing is wiped and the server \
                 is held; --wipe wipes it anyway, and `ironwake adopt {name}` keeps it as it is"
            ));
        }
    }
    if wiped > 0 {
        confirm(
            &format!("Accept and wipe {}?", count(wiped, "server")),
            args.yes,
        )?;
    }
    for machine in &machines {
        match args.wipe {
            true => action::request(&*store, machine, Action::Wipe, true).await?,
            false => mark_accepted(&*store, machine).await?,
        }
        print(&format!("{} accepted\n", reference(&machine.server.key())))?;
    }
    Ok(())
}

pub async fn mark_accepted(store: &dyn Store, machine: &Machine) -> Result<(), Failure> {
    let uid = &machine.server.metadata.uid;
    let patch = json!({"metadata": {"uid": uid}, "spec": {"accepted": true}});
    store.patch(&machine.server.key(), patch).await?;
    Ok(())
}
