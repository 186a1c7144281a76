//! Who gets a machine's config, and when.

use std::net::IpAddr;

use ironwake_api::{Install, Mac, State};

use crate::lifecycle::delivery::{is_reloading, needs_no_token};
use crate::{ConfigAccess, Host, World, allocation, leftovers};

/// Begins the refusal that a node gets. Presence keeps only a refusal's text.
pub const NODE_ASKS: &str = "the server is installed, yet Talos on it asks for a config";

/// What a request for a config can show.
#[derive(Clone, Debug)]
pub enum Proof {
    Token(ConfigPermit),
    ExpiredToken(ConfigPermit, IpAddr),
    Address {
        address: IpAddr,
        /// The sender's, if it is on the same link.
        mac: Option<Mac>,
        /// Where this server's boot script went lately.
        script_address: Option<IpAddr>,
        /// Another machine has fetched its script from there too.
        is_shared: bool,
    },
}

/// One install of one server for one claim.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ConfigPermit {
    uid: String,
    binding: String,
    wipes: u64,
}

impl ConfigPermit {
    pub fn of(host: &Host) -> Option<Self> {
        Some(Self {
            uid: host.record().uid.clone(),
            binding: host.binding.as_ref()?.metadata.uid.clone(),
            wipes: host.record().wipes,
        })
    }
}

pub fn admit(world: World, host: &Host, proof: &Proof) -> Result<(), String> {
    if let Some(doubt) = host.blocking_error(world) {
        return Err(doubt);
    }
    if host.binding.is_none() {
        return Err("the server is not allocated".to_owned());
    }
    if let Some(why) = allocation::awaited(world, host) {
        return Err(why);
    }
    if leftovers::bars_install(host) {
        return Err(
            "a disk that stays holds Talos's partitions; see the Server's conditions".into(),
        );
    }
    if world.policy.config_access == ConfigAccess::Open {
        return Ok(());
    }
    let name = host.name();
    let install = match &host.record().state {
        State::Provisioning(install) => install,
        State::Failed(_) if is_reloading(host) => &Install::default(),
        State::Provisioned { .. } if is_from_itself(host, proof) => {
            return Err(format!(
                "{NODE_ASKS}, as after a `talosctl reset` of some partitions; `ironwake \
                 reprovision {name}` wipes and reinstalls it"
            ));
        }
        State::Provisioned { .. } => {
            return Err("the server is Provisioned, or may be, so it gets no config".to_owned());
        }
        _ => {
            return Err(format!(
                "the server is {}, and a config is served only while it is Provisioning",
                host.phase()
            ));
        }
    };
    if !host.is_accepted() {
        return Err("the server is not accepted".to_owned());
    }
    let window = world.policy.config_window;
    let last = install.asked_again.or(install.fetched);
    if install.is_window_lost {
        return Err(
            "the clock was set back since the config was fetched; netboot the machine again"
                .to_owned(),
        );
    }
    if last.is_some_and(|last| world.has_passed(window, last)) {
        return Err(format!(
            "the config was fetched more than {window:#} ago; netboot the machine again, or see \
             --config-window"
        ));
    }
    check_proof(world, host, install, proof)
}

/// Anyone may name a UUID, and that must not raise a node's alarm.
fn is_from_itself(host: &Host, proof: &Proof) -> bool {
    let record = host.record();
    match proof {
        Proof::Token(permit) | Proof::ExpiredToken(permit, _) => {
            ConfigPermit::of(host).as_ref() == Some(permit)
        }
        Proof::Address { address, mac, .. } => {
            record.address == Some(*address)
                || record.reports_from(*address)
                || host.server.macs().any(|own| Some(own) == *mac)
        }
    }
}

fn check_proof(world: World, host: &Host, install: &Install, proof: &Proof) -> Result<(), String> {
    let reloads_from = host.record().address.filter(|_| is_reloading(host));
    match *proof {
        Proof::Token(_) | Proof::ExpiredToken(..) if !is_from_itself(host, proof) => {
            Err("the token is from an earlier allocation; netboot the machine again".to_owned())
        }
        Proof::Token(_) => Ok(()),
        Proof::ExpiredToken(_, address) if reloads_from == Some(address) => Ok(()),
        Proof::ExpiredToken(..) => {
            Err("the token has expired; netboot the machine again".to_owned())
        }
        Proof::Address { address, .. } if !needs_no_token(world, host) => Err(format!(
            "the request from {address} had no token; netboot the machine through Ironwake"
        )),
        Proof::Address { mac: Some(mac), .. } if host.server.macs().any(|own| own == mac) => Ok(()),
        Proof::Address {
            address,
            script_address,
            is_shared,
            ..
        } => {
            let fault = match script_address.or(install.script_address).or(reloads_from) {
                Some(known) if known == address && !is_shared => return Ok(()),
                Some(known) if known == address => "is shared by several machines",
                _ => "is neither the server's nor the one that fetched its boot script",
            };
            Err(format!(
                "the address {address} {fault}; remove talos.config from the Environment so that \
                 a token is used, or give --config-access=open"
            ))
        }
    }
}
