//! Who gets a machine's config, and when.

use std::net::IpAddr;

use ironwake_api::{Install, State};

use crate::lifecycle::delivery::is_reloading;
use crate::lifecycle::hand_over;
use crate::{ConfigAccess, Host, Peer, World, allocation, digest, environment, leftovers};

/// Begins the refusal that a node gets. Presence keeps only a refusal's text.
pub const NODE_ASKS: &str = "the server is installed, yet Talos on it asks for a config";

/// What a request for a config can show, beside where it comes from.
#[derive(Clone, Debug)]
pub enum Proof {
    Token(ConfigPermit),
    ExpiredToken(ConfigPermit),
    /// Of a Talos that has its config embedded, and only asks whether to go on.
    Embedded(ConfigPermit),
    Address {
        /// Where this server's boot script went lately.
        script_address: Option<IpAddr>,
        /// Another machine has fetched its script from there too.
        is_shared: bool,
    },
}

/// One install of one server for one claim, after one boot of its agent. It is a digest, since it
/// goes on a kernel command line.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ConfigPermit(String);

impl ConfigPermit {
    pub fn of(host: &Host) -> Option<Self> {
        let (record, binding) = (host.record(), &host.binding.as_ref()?.metadata.uid);
        let booted = record.agent.as_ref().map(|boot| boot.booted);
        let parts = format!("{} {binding} {} {booted:?}", record.uid, record.wipes);
        Some(Self(digest::short(parts, 12)))
    }
}

/// Refuses a machine that can have no config now, whoever asks.
pub fn check_allocation(world: World, host: &Host) -> Result<(), String> {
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
    Ok(())
}

pub fn admit(world: World, host: &Host, proof: &Proof, peer: Peer) -> Result<(), String> {
    check_allocation(world, host)?;
    if world.policy.config_access == ConfigAccess::Open {
        return Ok(());
    }
    let name = host.name();
    let install = match &host.record().state {
        State::Provisioning(install) => install,
        State::Failed(_) if is_reloading(host) => &Install::default(),
        State::Provisioned { .. } if is_from_itself(host, proof, peer) => {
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
    check_proof(world, host, install, proof, peer)?;
    let is_handed_over = (host.record().agent.iter()).any(|boot| boot.hand_over.is_some());
    match is_handed_over || install.may_have_talos() || is_reloading(host) {
        true => Ok(()),
        false => Err("the agent has not checked the disks; netboot the machine again".to_owned()),
    }
}

/// Anyone may name a UUID, and that must not raise an alarm on its Server.
fn is_from_itself(host: &Host, proof: &Proof, peer: Peer) -> bool {
    let is_there = peer.is_machine_of(host) || host.record().reports_from(peer.address);
    !peer.is_stranger_to(host) && (is_there || proof.is_permitted(host))
}

impl Proof {
    fn is_permitted(&self, host: &Host) -> bool {
        match self {
            Self::Token(permit) | Self::ExpiredToken(permit) | Self::Embedded(permit) => {
                ConfigPermit::of(host).as_ref() == Some(permit)
            }
            Self::Address { .. } => false,
        }
    }
}

/// A token can be overheard, in a boot script or in Talos's kernel log. So it holds only from where
/// its machine is.
fn check_proof(
    world: World,
    host: &Host,
    install: &Install,
    proof: &Proof,
    peer: Peer,
) -> Result<(), String> {
    let address = peer.address;
    let reloads_from = host.record().address.filter(|_| is_reloading(host));
    let needs_no_token = || {
        environment::named(world.fleet, &host.settings(world).environment)
            .is_some_and(|found| hand_over::needs_no_token(world, &found.spec))
    };
    match *proof {
        _ if peer.is_stranger_to(host) => Err(format!(
            "the request from {peer} has none of the server's MACs"
        )),
        Proof::Address { .. } if !needs_no_token() => Err(format!(
            "the request from {address} had no token; netboot the machine through Ironwake"
        )),
        Proof::Address { .. } if peer.is_on_link_as(host) => Ok(()),
        Proof::Address {
            script_address,
            is_shared,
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
        _ if !proof.is_permitted(host) => Err(
            "the token is from an earlier allocation or boot; netboot the machine again".to_owned(),
        ),
        Proof::ExpiredToken(_) if reloads_from != Some(address) => {
            Err("the token has expired; netboot the machine again".to_owned())
        }
        // Nothing secret is at stake, so Talos may have another lease than the agent had.
        Proof::Embedded(_) if install.fetched.is_none() && reloads_from.is_none() => Ok(()),
        _ if peer.is_machine_of(host) => Ok(()),
        _ => Err(format!(
            "the request came from {address}, where the server's agent was not; have DHCP give the \
             machine one address, or give --config-access=open"
        )),
    }
}
