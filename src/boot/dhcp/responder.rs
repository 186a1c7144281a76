//! Decides the answer to one packet. It keeps no state, so any replica gives the same.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ironwake_api::Mac;
use ironwake_proto::Platform;
use ironwake_proto::dhcp::client::{Client, HTTP_CLASS, PXE_CLASS, binaries};
use ironwake_proto::dhcp::packet::{
    ACK, DISCOVER, INFORM, LONGEST_FILE, OFFER, REQUEST, Reply, Request, option,
};

use super::{Choices, Options};
use crate::assets::BootFiles;
use crate::net::listen::Route;

const CLIENT_PORT: u16 = 68;

/// PXE's discovery control: boot the named file, with no menu and no search for boot servers.
/// Some UEFI firmware ignores an offer that has it. Without it, UEFI confirms on port 4011.
const BOOT_THE_FILE: [u8; 4] = [6, 1, 8, option::END];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    Dhcp = 67,
    Pxe = 4011,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    pub mac: Mac,
    pub client: Client,
    pub file: String,
    /// Binaries that the machine's class or Server names, and that the assets folder lacks.
    pub absent: Vec<String>,
    pub route: Route,
    pub packet: Vec<u8>,
}

/// Why a packet gets no answer.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Silence {
    #[error("it is no request to netboot")]
    NotForUs,
    #[error("{0} is left out by --allow-mac or --deny-mac")]
    Filtered(Mac),
    #[error(
        "{mac} has architecture {architecture}; only BIOS, and UEFI on amd64 or arm64, can boot"
    )]
    Unsupported { mac: Mac, architecture: u16 },
    #[error("{0} is a Raspberry Pi, which netboots only from its UEFI firmware")]
    RaspberryPi(Mac),
    #[error("{mac} needs ipxe/{file}, which the assets folder lacks; run `ironwake assets`")]
    NoFile { mac: Mac, file: &'static str },
}

pub struct Responder {
    options: Options,
    files: BootFiles,
    pub choices: Choices,
}

impl Responder {
    /// None if a URL would not fit in a packet.
    pub fn new(options: Options, files: BootFiles) -> Option<Self> {
        let responder = Self {
            options,
            files,
            choices: Box::new(|_| Vec::new()),
        };
        let fits = |name: &&str| responder.binary_url(name).len() <= LONGEST_FILE;
        // These are the longest names.
        (binaries(Platform::UefiArm64).iter().all(fits)).then_some(responder)
    }

    pub fn answer(&self, port: Port, route: Route, packet: &[u8]) -> Result<Answer, Silence> {
        let request = Request::parse(packet).ok_or(Silence::NotForUs)?;
        let kind = match (port, request.kind) {
            (Port::Dhcp, DISCOVER) => OFFER,
            (Port::Pxe, REQUEST | INFORM) => ACK,
            // A request on port 67 is for a lease, which is the site's server's to give.
            _ => return Err(Silence::NotForUs),
        };
        let client = Client::of(&request.options).ok_or(Silence::NotForUs)?;
        let peer = destination(port, &request, route.peer).ok_or(Silence::NotForUs)?;
        let mac = request.mac;
        if !self.admits(mac) {
            return Err(Silence::Filtered(mac));
        }
        let (chosen, absent): (Vec<_>, _) = match client {
            Client::Pxe(_) | Client::HttpBoot(_) => (self.choices)(mac).into_iter(),
            Client::Ipxe | Client::Unsupported { .. } | Client::RaspberryPi => {
                Vec::new().into_iter()
            }
        }
        .partition(|name| self.files.ipxe(name).is_some());
        let file = self.file_for(mac, client, &chosen)?;
        let own = self.own_address(route.local);
        let packet = request.answer(&Reply {
            kind,
            server_id: own,
            next_server: self.options.server,
            vendor_class: match client {
                Client::HttpBoot(_) => HTTP_CLASS,
                _ => PXE_CLASS,
            },
            vendor_options: match client {
                Client::Pxe(Platform::Bios) | Client::Ipxe => &BOOT_THE_FILE,
                _ => &[],
            },
            file: &file,
        });
        let local = own.into();
        Ok(Answer {
            mac,
            client,
            file,
            absent,
            route: Route { peer, local },
            packet,
        })
    }

    /// Where machines are sent for their files.
    pub fn server(&self) -> Ipv4Addr {
        self.options.server
    }

    fn admits(&self, mac: Mac) -> bool {
        let Options { allow, deny, .. } = &self.options;
        (allow.is_empty() || allow.iter().any(|pattern| pattern.matches(mac)))
            && !deny.iter().any(|pattern| pattern.matches(mac))
    }

    fn file_for(&self, mac: Mac, client: Client, chosen: &[String]) -> Result<String, Silence> {
        // Firmware that is promised a file which is not there hangs, where silence lets it go on.
        let binary = |platform: Platform| {
            let suits = |name: &&str| {
                let program = self.files.ipxe(name).unwrap_or_default();
                Platform::that_runs(&program) == Some(platform)
                    && self.binary_url(name).len() <= LONGEST_FILE
            };
            let names = binaries(platform);
            let present = names.iter().find(|name| self.files.ipxe(name).is_some());
            let choice = chosen.iter().map(String::as_str).find(suits);
            choice.or(present.copied()).ok_or(Silence::NoFile {
                mac,
                file: names[0],
            })
        };
        match client {
            Client::Ipxe => Ok(format!("{}/boot.ipxe", self.http_base())),
            Client::Pxe(platform) => binary(platform).map(str::to_owned),
            Client::HttpBoot(platform) => binary(platform).map(|name| self.binary_url(name)),
            Client::RaspberryPi => Err(Silence::RaspberryPi(mac)),
            Client::Unsupported { architecture } => Err(Silence::Unsupported { mac, architecture }),
        }
    }

    fn http_base(&self) -> &str {
        self.options.http_base.trim_end_matches('/')
    }

    fn binary_url(&self, name: &str) -> String {
        format!("{}/tftp/{name}", self.http_base())
    }

    /// The address that was asked, unless the question went to everyone.
    fn own_address(&self, asked: IpAddr) -> Ipv4Addr {
        let interface = &self.options.interface;
        match asked {
            IpAddr::V4(asked) if is_host(asked) && !interface.broadcasts.contains(&asked) => asked,
            _ => interface.address,
        }
    }
}

fn destination(port: Port, request: &Request, source: SocketAddr) -> Option<SocketAddr> {
    match (port, request.relay) {
        // A relay that is said to be on loopback would aim the answer at this host's own services.
        (Port::Dhcp, Some(relay)) => {
            (is_host(relay) && !relay.is_loopback()).then_some((relay, Port::Dhcp as u16).into())
        }
        // Firmware asks from port 4011 and iPXE from 68.
        (Port::Pxe, _) if !source.ip().is_unspecified() => Some(source),
        _ => Some((Ipv4Addr::BROADCAST, CLIENT_PORT).into()),
    }
}

fn is_host(address: Ipv4Addr) -> bool {
    !(address.is_unspecified() || address.is_broadcast() || address.is_multicast())
}
