//! `ironwake power`.

use std::net::Ipv4Addr;
use std::time::Duration;

use ironwake_api::{Resource, Server};
use ironwake_store::{self as store, Store};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::output::{Format, FormatArg, confirm, note, print, print_json};
use super::{Failure, StoreArgs};
use crate::ops::lookup::find_server;
use crate::power::Keyring;
use crate::power::secrets_of;
use crate::power::{BootMode, Power, PowerState, Request, Target};
use crate::progress::Progress;

/// The pause between looks at a machine that has not done yet what its BMC agreed to.
const PAUSE: Duration = Duration::from_secs(2);

/// Show or switch a server's power, and print `on`, `off` or `unknown`
///
/// Examples:
///   ironwake power status worker-1
///   ironwake power pxe 52:54:00:12:34:56
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    action: Action,
    /// Its name, the start of its name, its hostname or a MAC
    server: String,
    /// How long to wait for the BMC to report the new state; 0 takes its word
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    wait: u32,
    /// Where Wake-on-LAN packets go if the Server names no address
    #[arg(long, value_name = "ADDRESS")]
    broadcast: Option<Ipv4Addr>,
    /// Do not ask before cutting the power of an allocated server
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Ask the BMC
    Status,
    /// Power on
    On,
    /// Cut the power, without asking the operating system
    Off,
    /// Restart, or power on if it is off
    Cycle,
    /// As cycle, and boot from the network once
    Pxe,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let store = args.store.connect().await?;
    let fleet = store::snapshot(store.as_ref()).await?;
    let server = find_server(&fleet, &args.server)?;
    let target = target_of(server, store.as_ref()).await?;
    let request = match args.action {
        Action::Status => Request::Status,
        Action::On => Request::On,
        Action::Off => Request::Off,
        Action::Cycle => Request::Cycle,
        Action::Pxe => Request::Netboot(BootMode::of(server, BootMode::Uefi)?),
    };
    let cuts_power = !matches!(request, Request::Status | Request::On);
    if cuts_power && fleet.bindings.contains_key(server.name()) {
        let question = format!("{} is allocated. Cut its power?", server.key());
        confirm(&question, args.yes)?;
    }
    let state = unless_interrupted(carry_out(&args, &target, request)).await?;
    match args.format.output {
        Format::Text => print(&format!("{state}\n")),
        Format::Json => print_json(&json!({"server": server.name(), "power": state.to_string()})),
    }
}

async fn target_of(server: &Server, store: &dyn Store) -> Result<Target, Failure> {
    let vm = Keyring::default().vm_target(store, server).await;
    if let Some(target) = vm.map_err(|fault| Failure::Refused(fault.message))? {
        return Ok(target);
    }
    Target::of(server, &secrets_of(store, server).await?)?.ok_or_else(|| {
        Failure::Refused(format!(
            "{} has no power driver; set spec.redfish, spec.bmc, spec.managementApi or \
             spec.wakeOnLan, or for a VM, create a ProxmoxSite and let `serve` find it",
            server.key()
        ))
    })
}

async fn carry_out(args: &Args, target: &Target, request: Request) -> Result<PowerState, Failure> {
    let power = Power::new(args.broadcast);
    let state = power.run(target, request).await?;
    if state == PowerState::Unknown {
        note(&format!("{target} cannot tell whether the machine is on"));
    } else if request != Request::Status && args.wait > 0 {
        wait_for(&power, target, state, args.wait).await?;
    }
    Ok(state)
}

/// A BMC agrees first and acts later, if at all.
async fn wait_for(
    power: &Power,
    target: &Target,
    wanted: PowerState,
    seconds: u32,
) -> Result<(), Failure> {
    let _progress = Progress::spinner(&format!("Waiting until it is {wanted}"));
    let mut last_seen = "it has not answered since".to_owned();
    let looks = async {
        loop {
            last_seen = match power.run(target, Request::Status).await {
                Ok(state) if state == wanted => return Ok(()),
                Ok(state) => format!("it still reports {state}; see the BMC's event log"),
                Err(error) if error.needs_a_person() => return Err(error.into()),
                Err(error) => error.to_string(),
            };
            sleep(PAUSE).await;
        }
    };
    let outcome = timeout(Duration::from_secs(seconds.into()), looks).await;
    outcome.unwrap_or_else(|_| {
        Err(Failure::Refused(format!(
            "{target} took the request, but has not reported {wanted} in {seconds} s: {last_seen}"
        )))
    })
}

/// Dropping a request closes its session on the BMC, which dying of the signal would not.
async fn unless_interrupted<T>(
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = work => return outcome,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Err(Failure::Refused(
        "interrupted; the BMC may have acted already, so check with `ironwake power status`"
            .to_owned(),
    ))
}
