//! Opens the ports that the flags name, and no others.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};

use tokio::net::TcpListener;

use super::args::Network;
use crate::assets::BootFiles;
use crate::boot::listen::{self, Interface};
use crate::boot::{Scripts, dhcp, tftp};
use crate::cli::Failure;

const TFTP_PORT: u16 = 69;

pub struct Sockets {
    pub http: TcpListener,
    pub health: Option<TcpListener>,
    pub tftp: Option<tftp::Server>,
    pub dhcp: Option<dhcp::Proxy>,
    pub scripts: Scripts,
    pub files: BootFiles,
    /// Where Wake-on-LAN packets go.
    pub broadcast: Option<Ipv4Addr>,
}

impl Network {
    pub fn is_named(&self) -> bool {
        self.interface.is_some() || !self.api_endpoint.is_empty()
    }

    pub fn open(&self, files: BootFiles) -> Result<Sockets, Failure> {
        let named = self
            .interface
            .as_deref()
            .map(listen::interface)
            .transpose()?;
        let endpoint = self.endpoint_address()?;
        let interface = self.boot_interface(named.clone(), endpoint)?;
        let bind = self.bind.unwrap_or(match &named {
            Some(interface) if endpoint.is_none() => interface.address.into(),
            _ if endpoint.is_some_and(|address| address.is_loopback()) => {
                endpoint.unwrap_or(Ipv4Addr::LOCALHOST).into()
            }
            // The endpoint may be a load balancer's, or an address that comes and goes.
            _ if self.is_named() => Ipv4Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        });
        let http = listen::tcp(SocketAddr::new(bind, self.http_port), "--http-port")?;
        let health = (self
            .health_addr
            .map(|address| listen::tcp(address, "--health-addr")))
        .transpose()?;
        let scripts = Scripts {
            base: self.base_url(interface.as_ref(), http.local_addr()?)?,
            extra_agent_args: self.extra_agent_kernel_args.clone(),
            destinations: None,
        };
        let files = files.with_file("autoexec.ipxe", scripts.autoexec().into());
        let tftp = (self.tftp_port.or(self.is_named().then_some(TFTP_PORT)))
            .map(|port| {
                tftp::Server::bind(SocketAddr::new(bind, port), named.as_ref(), files.clone())
            })
            .transpose()?;
        let broadcast = interface
            .as_ref()
            .and_then(|found| found.broadcasts.first().copied());
        let dhcp = (interface.filter(|_| !self.disable_dhcp_proxy))
            .map(|interface| dhcp::Options {
                server: endpoint
                    .or(self.bound_address())
                    .unwrap_or(interface.address),
                interface,
                http_base: scripts.base.clone(),
                ports: self.dhcp_ports,
                allow: self.allow_mac.clone(),
                deny: self.deny_mac.clone(),
            })
            .map(|options| dhcp::Proxy::bind(options, files.clone()))
            .transpose()?;
        tracing::info!(
            "HTTP is on {}, and machines are sent to {}",
            http.local_addr()?,
            scripts.base
        );
        if let Some(tftp) = &tftp {
            tracing::info!("TFTP is on {}", tftp.local_addr());
        }
        Ok(Sockets {
            http,
            health,
            tftp,
            dhcp,
            scripts,
            files,
            broadcast,
        })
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

    fn bound_address(&self) -> Option<Ipv4Addr> {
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
