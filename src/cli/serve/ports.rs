//! The ports that `serve` opens with given flags, for `doctor`.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};

use super::{Args, Layout};
use crate::boot::dhcp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tcp,
    Udp,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub purpose: &'static str,
    pub protocol: Protocol,
    pub address: SocketAddr,
    /// The one interface on which it hears.
    pub device: Option<String>,
    /// How to do without it.
    pub instead: &'static str,
}

impl Port {
    pub fn tcp(purpose: &'static str, address: SocketAddr, instead: &'static str) -> Self {
        Self {
            purpose,
            protocol: Protocol::Tcp,
            address,
            device: None,
            instead,
        }
    }

    pub fn udp(purpose: &'static str, address: SocketAddr, instead: &'static str) -> Self {
        Self {
            protocol: Protocol::Udp,
            ..Self::tcp(purpose, address, instead)
        }
    }

    fn on(self, device: Option<&String>) -> Self {
        Self {
            device: device.cloned(),
            ..self
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} {}",
            self.protocol.name().to_uppercase(),
            self.address
        )?;
        if let Some(device) = &self.device {
            write!(out, " on {device}")?;
        }
        write!(out, " ({})", self.purpose)
    }
}

impl Args {
    pub fn ports(&self, layout: &Layout, has_tunnel_secret: bool) -> Vec<Port> {
        let network = &self.network;
        let first = layout.interfaces.first();
        let interfaces = [first]
            .into_iter()
            .chain(layout.interfaces.iter().skip(1).map(Some));
        let mut ports = Vec::new();
        for interface in interfaces {
            let bind = network.bind_address(interface, layout.endpoint);
            let device = interface.map(|interface| &interface.name);
            let http = SocketAddr::new(bind, network.http_port);
            let mut own = vec![Port::tcp(
                "HTTP",
                http,
                "choose another port with --http-port",
            )];
            own.extend(network.tftp_port().map(|port| {
                Port::udp(
                    "TFTP",
                    (bind, port).into(),
                    "choose another port with --tftp-port",
                )
                .on(device.filter(|_| !network.interface.is_empty()))
            }));
            if device.is_some() && !network.disable_dhcp_proxy {
                own.extend(dhcp_ports(network.dhcp_ports).map(|port| port.on(device)));
            }
            own.extend(self.reporting.log_listener(bind));
            // With one endpoint, the interfaces share their TCP ports.
            own.retain(|port| !ports.contains(port));
            ports.extend(own);
        }
        let bind = network.bind_address(first, layout.endpoint);
        ports.extend(self.reporting.tunnel_listener(bind, has_tunnel_secret));
        let health = |address| Port::tcp("health", address, "choose another with --health-addr");
        ports.extend(network.health_addr.map(health));
        ports.extend(self.dashboard.port());
        ports
    }
}

fn dhcp_ports(wanted: dhcp::Ports) -> impl Iterator<Item = Port> {
    let port =
        |number, instead| Port::udp("ProxyDHCP", (Ipv4Addr::UNSPECIFIED, number).into(), instead);
    let dhcp = port(
        67,
        "leave port 67 to this host's DHCP server with --dhcp-ports 4011",
    );
    let pxe = port(4011, "turn ProxyDHCP off with --disable-dhcp-proxy");
    (wanted == dhcp::Ports::Both)
        .then_some(dhcp)
        .into_iter()
        .chain([pxe])
}
