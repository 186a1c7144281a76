//! `ironwake power`.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use ironwake_api::{Resource, Server};
use ironwake_plan::Host;
use ironwake_store::Store;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use super::output::{confirm, note, print, print_json};
use super::selection::reference;
use super::servers::{Servers, describe, for_each};
use super::{Failure, StoreArgs};
use crate::cache::View;
use crate::power::Keyring;
use crate::power::secrets_of;
use crate::power::until_reported;
use crate::power::{BootMode, Power, PowerState, Request, Target};
use crate::progress::Progress;

/// A rack that starts at once can trip its breaker.
const POWER_ONS_AT_ONCE: usize = 8;

/// Show or switch the power of servers, and print `on`, `off` or `unknown`
///
/// Examples:
///   ironwake power status worker-1
///   ironwake power pxe -l rack=a
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    action: Action,
    #[command(flatten)]
    servers: Servers,
    /// How long to wait for the BMC to report the new state; 0 takes its word
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    wait: u32,
    /// Where Wake-on-LAN packets go if the Server names no address
    #[arg(long, value_name = "ADDRESS")]
    broadcast: Option<Ipv4Addr>,
    /// Do not ask before cutting the power of an allocated server
    #[arg(long, short)]
    yes: bool,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Name,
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
    let view = View::read(&*store).await?;
    let hosts = args.servers.find(&view)?;
    let mut orders = BTreeMap::new();
    for host in &hosts {
        let server = view.classes.with_bmc_login(&host.server);
        let order = async {
            Ok((
                target_of(&server, &*store).await?,
                args.action.request(&server)?,
            ))
        };
        orders.insert(host.name(), order.await);
    }
    let is_alone = args.servers.names.len() == 1;
    if is_alone && let Some(Err(failure)) = orders.values().next() {
        return Err(Failure::clone(failure));
    }
    let cuts_power = !matches!(args.action, Action::Status | Action::On);
    let allocated = Vec::from_iter(hosts.iter().filter(|it| cuts_power && it.binding.is_some()));
    match allocated.as_slice() {
        [] => {}
        [only] => confirm(
            &format!("{} is allocated. Cut its power?", only.server.key()),
            args.yes,
        )?,
        several => {
            several
                .iter()
                .for_each(|it| note(&format!("server {} is allocated", it.name())));
            confirm(
                &format!(
                    "Cut the power of {}, of which {} are allocated?",
                    describe(&hosts),
                    several.len()
                ),
                args.yes,
            )?;
        }
    }
    let (power, turn) = (
        Power::new(args.broadcast),
        Semaphore::new(POWER_ONS_AT_ONCE),
    );
    let switch = async |host: &Host| {
        let (target, request) = orders[host.name()].clone()?;
        let _turn = match request {
            Request::Status | Request::Off => None,
            _ => Some(turn.acquire().await?),
        };
        carry_out(&power, &target, request, (args.wait, is_alone)).await
    };
    let mut states = Vec::new();
    let show = |host: &Host, state: PowerState| match (args.output, reference(&host.server.key())) {
        (Format::Json, _) => {
            states.push(json!({"server": host.name(), "power": state.to_string()}));
            Ok(())
        }
        (Format::Name, name) => print(&format!("{name}\n")),
        (Format::Text, _) if is_alone => print(&format!("{state}\n")),
        (Format::Text, name) => print(&format!("{name} {state}\n")),
    };
    let outcome = unless_interrupted(for_each(&hosts, switch, show)).await;
    match (args.output, states.as_slice()) {
        (Format::Json, [only]) if is_alone => print_json(only)?,
        (Format::Json, all) if !is_alone => print_json(&all)?,
        _ => {}
    }
    outcome
}

impl Action {
    fn request(self, server: &Server) -> Result<Request, Failure> {
        Ok(match self {
            Self::Status => Request::Status,
            Self::On => Request::On,
            Self::Off => Request::Off,
            Self::Cycle => Request::Cycle,
            Self::Pxe => Request::Netboot(BootMode::of(server, BootMode::Uefi)?),
        })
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

async fn carry_out(
    power: &Power,
    target: &Target,
    request: Request,
    (seconds, is_alone): (u32, bool),
) -> Result<PowerState, Failure> {
    let state = power.run(target, request).await?;
    if state == PowerState::Unknown {
        note(&format!("{target} cannot tell whether the machine is on"));
    } else if request != Request::Status && seconds > 0 {
        let _progress =
            is_alone.then(|| Progress::spinner(&format!("Waiting until it is {state}")));
        let read = || async { Ok(power.run(target, Request::Status).await?) };
        let settled = until_reported(state, Duration::from_secs(seconds.into()), read).await;
        settled.map_err(|why| Failure::Refused(format!("{target} {why}")))?;
    }
    Ok(state)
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
