//! Opens the ports that the flags name, and no others.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};

use tokio::net::TcpListener;

use super::network::Network;
use crate::assets::BootFiles;
use crate::boot::{Scripts, dhcp, tftp};
use crate::failure::Failure;
use crate::net::listen::{self, Interface};

const TFTP_PORT: u16 = 69;

/// The network that the flags name.
pub struct Layout {
    /// The address of `--api-endpoint`.
    pub endpoint: Option<Ipv4Addr>,
    pub interfaces: Vec<Interface>,
}

pub struct Sockets {
    pub first: Web,
    /// One for each further interface, unless all machines are sent to one endpoint.
    pub others: Vec<Web>,
    pub health: Option<TcpListener>,
    pub tftp: Vec<tftp::Server>,
    pub dhcp: Vec<dhcp::Proxy>,
    /// Where Wake-on-LAN packets go.
    pub broadcast: Option<Ipv4Addr>,
}

/// An HTTP port, with the scripts and files that send machines to it.
pub struct Web {
    pub listener: TcpListener,
    pub address: SocketAddr,
    pub scripts: Scripts,
    pub files: BootFiles,
}

impl Network {
    pub fn is_named(&self) -> bool {
        !self.interface.is_empty() || !self.api_endpoint.is_empty()
    }

    pub fn layout(&self) -> Result<Layout, Failure> {
        let mut named = self.named_interfaces()?.into_iter();
        let endpoint = self.endpoint_address()?;
        let first = self.boot_interface(named.next(), endpoint)?;
        let bind = self.bind_address(first.as_ref(), endpoint);
        self.base_url(first.as_ref(), SocketAddr::new(bind, self.http_port))?;
        Ok(Layout {
            endpoint,
            interfaces: first.into_iter().chain(named).collect(),
        })
    }

    /// Where HTTP and TFTP listen for an interface's machines.
    pub fn bind_address(
        &self,
        interface: Option<&Interface>,
        endpoint: Option<Ipv4Addr>,
    ) -> IpAddr {
        self.bind.unwrap_or(IpAddr::V4(match (endpoint, interface) {
            (Some(endpoint), _) if endpoint.is_loopback() => endpoint,
            // The endpoint may be a load balancer's, or an address that comes and goes.
            (Some(_), _) => Ipv4Addr::UNSPECIFIED,
            (None, Some(interface)) => interface.address,
            (None, None) => Ipv4Addr::LOCALHOST,
        }))
    }

    pub fn tftp_port(&self) -> Option<u16> {
        self.tftp_port.or(self.is_named().then_some(TFTP_PORT))
    }

    pub fn open(&self, files: BootFiles) -> Result<Sockets, Failure> {
        let Layout {
            endpoint,
            interfaces,
        } = self.layout()?;
        let interface = interfaces.first().cloned();
        let mut sockets = Sockets {
            first: self.open_web(interface.as_ref(), endpoint, &files)?,
            others: Vec::new(),
            health: (self.health_addr)
                .map(|address| listen::tcp(address, "--health-addr"))
                .transpose()?,
            tftp: Vec::new(),
            dhcp: Vec::new(),
            broadcast: (interface.as_ref()).and_then(|found| found.broadcasts.first().copied()),
        };
        self.open_udp(interface, endpoint, &mut sockets)?;
        for interface in interfaces.into_iter().skip(1) {
            if endpoint.is_none() {
                (sockets.others).push(self.open_web(Some(&interface), None, &files)?);
            }
            self.open_udp(Some(interface), endpoint, &mut sockets)?;
        }
        Ok(sockets)
    }

    fn named_interfaces(&self) -> Result<Vec<Interface>, Failure> {
        let mut named = Vec::new();
        for name in &self.interface {
            let interface = listen::interface(name)?;
            if !named.contains(&interface) {
                named.push(interface);
            }
        }
        if named.len() > 1 && self.bind.is_some() && self.api_endpoint.is_empty() {
            let message = "with several interfaces, each is served on its own address; leave --bind out, or give --api-endpoint too";
            return Err(Failure::Usage(message.to_owned()));
        }
        Ok(named)
    }

    fn open_web(
        &self,
        interface: Option<&Interface>,
        endpoint: Option<Ipv4Addr>,
        files: &BootFiles,
    ) -> Result<Web, Failure> {
        let bind = self.bind_address(interface, endpoint);
        let listener = listen::tcp(SocketAddr::new(bind, self.http_port), "--http-port")?;
        let address = listener.local_addr()?;
        let scripts = Scripts {
            base: self.base_url(interface, address)?,
            extra_agent_args: self.extra_agent_kernel_args.clone(),
            destinations: None,
        };
        tracing::info!(
            "HTTP is on {address}, and machines are sent to {}",
            scripts.base
        );
        Ok(Web {
            listener,
            address,
            files: (files.clone()).with_file("autoexec.ipxe", scripts.autoexec().into()),
            scripts,
        })
    }

    /// TFTP and DHCP, which send machines on to the HTTP port that was opened last.
    fn open_udp(
        &self,
        interface: Option<Interface>,
        endpoint: Option<Ipv4Addr>,
        sockets: &mut Sockets,
    ) -> Result<(), Failure> {
        let web = sockets.others.last().unwrap_or(&sockets.first);
        if let Some(port) = self.tftp_port() {
            let device = interface.as_ref().filter(|_| !self.interface.is_empty());
            let address = SocketAddr::new(web.address.ip(), port);
            let tftp = tftp::Server::bind(address, device, web.files.clone())?;
            tracing::info!("TFTP is on {}", tftp.local_addr());
            sockets.tftp.push(tftp);
        }
        if let Some(interface) = interface.filter(|_| !self.disable_dhcp_proxy) {
            let options = dhcp::Options {
                server: endpoint
                    .or(self.bound_address())
                    .unwrap_or(interface.address),
                interface,
                http_base: web.scripts.base.clone(),
                ports: self.dhcp_ports,
                allow: self.allow_mac.clone(),
                deny: self.deny_mac.clone(),
            };
            (sockets.dhcp).push(dhcp::Proxy::bind(options, web.files.clone())?);
        }
        Ok(())
    }

    fn endpoint_address(&self) -> Result<Option<Ipv4Addr>, Failure> {
        let host = self.api_endpoint.as_str();
        if host.is_empty() {
            return Ok(None);
        }
        let mut found = (host, 0).to_socket_addrs().into_iter().flatten();
        match found.find_map(|address| ipv4(address.ip())) {
            Some(address) if !address.is_unspecified() => Ok(Some(address)),
            _ => Err(Failure::Refused(format!(
                "--api-endpoint {host} has no IPv4 address that machines could use; give this \
                 host's address on the boot network"
            ))),
        }
    }

    fn boot_interface(
        &self,
        named: Option<Interface>,
        endpoint: Option<Ipv4Addr>,
    ) -> Result<Option<Interface>, Failure> {
        let (None, Some(endpoint)) = (&named, endpoint.filter(|address| !address.is_loopback()))
        else {
            if named.is_none() {
                tracing::warn!(
                    "no network is named, so no machine can netboot and no DHCP is answered; give --interface"
                );
            }
            return Ok(named);
        };
        match listen::interface_with(endpoint) {
            Ok(interface) => Ok(Some(interface)),
            Err(_) if self.disable_dhcp_proxy => Ok(None),
            Err(_) => Err(Failure::Refused(format!(
                "no interface of this host has the address {endpoint}; name the one for DHCP with \
                 --interface, or give --disable-dhcp-proxy"
            ))),
        }
    }

    pub fn bound_address(&self) -> Option<Ipv4Addr> {
        ipv4(self.bind?).filter(|address| !address.is_unspecified())
    }

    fn base_url(&self, interface: Option<&Interface>, http: SocketAddr) -> Result<String, Failure> {
        let port = if self.api_port == 0 {
            http.port()
        } else {
            self.api_port
        };
        if !self.api_endpoint.is_empty() {
            return Ok(format!("http://{}:{port}", self.api_endpoint));
        }
        let address = match interface {
            Some(interface) => self.bound_address().unwrap_or(interface.address).into(),
            None if http.ip().is_unspecified() => {
                let message = "with --bind on every address, give --interface or --api-endpoint too, so that machines can be told where to go";
                return Err(Failure::Usage(message.to_owned()));
            }
            None => http.ip(),
        };
        Ok(format!("http://{}", SocketAddr::new(address, port)))
    }
}

fn ipv4(address: IpAddr) -> Option<Ipv4Addr> {
    match address {
        IpAddr::V4(address) => Some(address),
        IpAddr::V6(_) => None,
    }
}
