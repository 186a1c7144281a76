//! Everything that `serve` is told.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use ironwake_plan::Policy;
use ironwake_store::Location;

use super::ports::Port;
use super::{Dashboard, Layout, Network, Replicas, Reporting};
use crate::assets::Downloads;
use crate::boot::dhcp;
use crate::controller::PowerPolicy;

/// The last four are groups of flags as well, so that a setting and its help are written once.
pub struct Options {
    pub location: Location,
    pub data_dir: PathBuf,
    /// Of the signing key and the Leases.
    pub namespace: String,
    pub manifests: Vec<PathBuf>,
    pub assets_folder: PathBuf,
    pub snapshot_dir: PathBuf,
    pub downloads: Downloads,
    pub policy: Policy,
    pub power: PowerPolicy,
    pub shutdown_timeout: Duration,
    pub network: Network,
    pub dashboard: Dashboard,
    pub reporting: Reporting,
    pub replicas: Replicas,
}

impl Options {
    /// Those that `serve` would open.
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
