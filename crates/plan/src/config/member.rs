//! What a server gets from its claim: patches before every class, and its assignment after them.

use std::net::IpAddr;

use ipnet::IpNet;
use ironwake_api::{Assignment, Key, LayerSpec, Mac, NodeSpec, Server};
use ironwake_talos::{Config, Doubt, Nic};
use ironwake_talos::{LinkLayout, Version};

use super::bond;
use super::draft::BaseOrigin;
use super::draft::Draft;
use super::layer::{Layer, Origin, Source};
use super::{Problem, RenderError};

pub const VIP_ON_WORKER: &str = "only control-plane nodes can share an address, and the base \
    config's machine.type is not controlplane; remove vip, or use controlplane.yaml";

/// The default is a server that no claim says anything about.
#[derive(Clone, Copy, Default)]
pub struct Member<'a> {
    pub claim: Option<(&'a Key, &'a NodeSpec)>,
    pub assignment: Option<&'a Assignment>,
    /// The NIC that the server netboots from.
    pub nic: Option<Mac>,
    /// Its place in its ServerSet.
    pub index: Option<u32>,
}

impl Member<'_> {
    pub(super) fn layer(&self) -> Option<Layer> {
        let (claim, spec) = self.claim.filter(|(_, spec)| spec.has_patches())?;
        let patches = LayerSpec {
            config_patches: spec.config_patches.clone(),
            strategic_patches: spec.strategic_patches.clone(),
            ..LayerSpec::default()
        };
        Some(Layer::new(Source::Claim(claim.clone()), &patches))
    }

    /// It comes after every patch, so that none can give two nodes one address or one name.
    pub(super) fn assign(
        &self,
        draft: &mut Draft,
        server: &Server,
        talos: Option<Version>,
    ) -> Result<(), RenderError> {
        let Some(given) = self.assignment else {
            return Ok(());
        };
        let at = |what| Origin::new(&Source::Assignment, what);
        if !given.hostname.is_empty() {
            draft.edit(at("its hostname"), |config| {
                config.set_hostname(&given.hostname)
            })?;
        }
        if given.address.is_empty() && given.vip.is_empty() {
            return Ok(());
        }
        let mac = self.nic.ok_or(RenderError::NoBootNic)?;
        let mut nic = nic(mac, given).ok_or_else(|| RenderError::Broken {
            at: at("its ServerBinding's assignment"),
            message: "address, prefix, gateway or vip cannot be read".to_owned(),
        })?;
        nic.layout.bond = (given
            .link
            .bond
            .as_ref()
            .map(|it| bond::of(it, server, talos)))
        .transpose()?;
        if nic
            .layout
            .bond
            .as_ref()
            .is_some_and(|it| it.members.len() == 1)
        {
            draft.warn(
                None,
                "has only one NIC that network.bond.members picks".to_owned(),
            );
        }
        if nic.vip.is_some() && draft.has_base() && !draft.config.is_control_plane() {
            return Err(RenderError::Patch {
                at: at("its claim's vip"),
                message: VIP_ON_WORKER.to_owned(),
            });
        }
        let addressing = draft.config.addressing(&nic, &server.spec.hardware);
        let addressing = addressing.map_err(|doubt| refusal(&doubt))?;
        draft.edit(at("its address"), |config| config.set_address(&addressing))?;
        if nic.address.is_some() && server.macs().count() == 1 && draft.config.asks_for_dhcp() {
            let message = "has one NIC, and a config that asks for DHCP beside its static address";
            draft.warn(None, message.to_owned());
        }
        if given.nameservers.is_empty() {
            return Ok(());
        }
        draft.edit(at("its nameservers"), |config| {
            config.set_nameservers(&given.nameservers)
        })
    }
}

fn refusal(doubt: &Doubt) -> RenderError {
    let by_route = "a route through the claim's gateway";
    let (fault, cure) = match doubt {
        Doubt::Port(link) => (
            format!(
                "netboots from a NIC that may be a port of {link}, so its address has no certain place"
            ),
            format!(
                "select the ports of {link} by their MACs, or if the address is for {link}, give that {by_route}"
            ),
        ),
        Doubt::Subnet(link) => (
            format!("netboots outside its claim's subnet, so its address may be meant for {link}"),
            format!(
                "give the bond, bridge or VLAN that is on that subnet {by_route}, or give {link} an address of its own"
            ),
        ),
    };
    RenderError::Unfit { fault, cure }
}

fn nic(mac: Mac, given: &Assignment) -> Option<Nic> {
    let optional = |text: &str| match text {
        "" => Some(None),
        _ => text.parse::<IpAddr>().ok().map(Some),
    };
    let address = match optional(&given.address)? {
        Some(address) => Some((
            IpNet::new(address, given.prefix).ok()?,
            given.gateway.parse().ok()?,
        )),
        None => None,
    };
    Some(Nic {
        mac: mac.to_string(),
        address,
        vip: optional(&given.vip)?,
        layout: LinkLayout {
            bond: None,
            vlan: given.link.vlan,
            mtu: given.link.mtu,
        },
    })
}

/// The base config after a claim's patches, which is the same for each of its nodes. Without a base
/// config the patches are only read, and so are those that have references.
pub fn patched_base(
    claim: &Key,
    spec: &NodeSpec,
    base: Option<&Config>,
) -> Result<Option<Config>, Vec<Problem>> {
    let member = Member {
        claim: Some((claim, spec)),
        ..Member::default()
    };
    let Some(layer) = member.layer() else {
        return Ok(base.cloned());
    };
    if !layer.problems.is_empty() {
        return Err(layer.problems);
    }
    let Some(base) = base else {
        return Ok(None);
    };
    let mut draft = Draft::new(base.clone(), Some(BaseOrigin::ServerSet), None);
    draft.apply_to_base(&layer);
    let problem = |failure: RenderError| match failure {
        RenderError::Patch { at, message } => Problem::new(at.field, message),
        other => Problem::new("spec", other.to_string()),
    };
    match draft.failures.is_empty() {
        true => Ok(Some(draft.config)),
        false => Err(draft.failures.into_iter().map(problem).collect()),
    }
}
