//! `ironwake accept`.

use ironwake_plan::Host;
use ironwake_plan::status::shown_hardware_change;
use ironwake_store::Store;
use ironwake_text::count;

use super::action;
use super::output::note;
use super::servers::{Report, Servers};
use super::wipe_preview::Shown;
use super::{Failure, StoreArgs, wipe_preview};
use crate::cache::View;
use crate::ops::OperatorRequest;

/// Let Ironwake wipe and use machines
///
/// A machine on which the agent finds Talos is held instead of wiped, unless --wipe is given.
/// For a server that is accepted already, it takes the change that its condition HardwareChanged shows.
///
/// Examples:
///   ironwake accept 4c4c4544 52:54:00:12:34:56
///   ironwake accept -l rack=a
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    #[command(flatten)]
    servers: Servers,
    /// Wipe even an installed Talos
    #[arg(long)]
    wipe: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    report: Report,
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
    let hosts = args.servers.find(&view)?;
    action::check_all(&view, &hosts, request)?;
    let is_change = |host: &Host| {
        // A selection must not take a stranger for the machine unseen.
        !args.servers.names.is_empty()
            && host.is_accepted()
            && !args.wipe
            && shown_hardware_change(&host.server).is_some()
    };
    let (changed, hosts): (Vec<_>, Vec<_>) = hosts.into_iter().partition(is_change);
    confirm_changes(&*store, &view, &changed, args.yes).await?;
    let (mut wiped, mut held) = (0, 0);
    for host in &hosts {
        if let Some(change) = shown_hardware_change(&host.server) {
            note(&format!(
                "warning: server {}: {change}. This command accepts the machine in the inventory",
                host.name()
            ));
        }
        if !request.wipes(host) {
            continue;
        }
        wipe_preview::show(view.world(), host, request);
        wiped += 1;
        if request.ends_in_hold(view.world(), host) {
            held += 1;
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
        let question = match wiped - held {
            0 => format!("Accept {}, and hold what has Talos?", count(held, "server")),
            _ if held == 0 => format!("Accept and wipe {}?", count(wiped, "server")),
            rest => format!(
                "Accept {}, and wipe {rest} of them?",
                count(wiped, "server")
            ),
        };
        shown.confirm(&*store, &question, args.yes).await?;
    }
    let accept = async |host: &Host| {
        let (request, done) = match is_change(host) {
            true => (
                OperatorRequest::AcceptHardware,
                "accepted with its new hardware",
            ),
            false => (request, "accepted"),
        };
        action::request(&*store, host, request)
            .await
            .map(|()| done.to_owned())
    };
    args.report.each(&[hosts, changed].concat(), accept).await
}

async fn confirm_changes(
    store: &dyn Store,
    view: &View,
    hosts: &[Host],
    yes: bool,
) -> Result<(), Failure> {
    if hosts.is_empty() {
        return Ok(());
    }
    for host in hosts {
        let change = shown_hardware_change(&host.server).unwrap_or_default();
        note(&format!("server {}: {change}", host.name()));
    }
    note(OperatorRequest::HARDWARE_CONSEQUENCE);
    let shown = Shown {
        view,
        hosts: wipe_preview::by_name(hosts),
        request: OperatorRequest::AcceptHardware,
    };
    let question = format!("Accept the hardware of {}?", count(hosts.len(), "server"));
    shown.confirm(store, &question, yes).await
}
