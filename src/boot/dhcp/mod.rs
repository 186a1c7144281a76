//! ProxyDHCP: tells netbooting machines what to load, beside the site's own DHCP server.
//!
//! It never offers an address, and answers only on the interface that it was given.

mod pattern;
mod responder;
#[cfg(test)]
mod tests;
mod witness;

use std::net::Ipv4Addr;
use std::sync::Arc;

use ironwake_api::Mac;
use ironwake_plan::Host;
use ironwake_plan::identity::{self, Marks};
use tokio_util::sync::CancellationToken;

use crate::assets::BootFiles;
use crate::net::listen::{Inbox, Interface, ListenError, Udp};
use crate::timeline::Timeline;
pub use pattern::MacPattern;
use responder::{Answer, Port, Responder, Silence};
use witness::Witness;

/// The iPXE binaries that the Server with this NIC prefers, best first.
type Choices = Box<dyn Fn(Mac) -> Vec<String> + Send + Sync>;

#[derive(Clone, Debug)]
pub struct Options {
    pub interface: Interface,
    /// Where machines find TFTP.
    pub server: Ipv4Addr,
    /// Where machines find HTTP, such as `http://192.0.2.1:8081`.
    pub http_base: String,
    pub ports: Ports,
    /// If there are any, only machines that match one are answered.
    pub allow: Vec<MacPattern>,
    /// These are never answered.
    pub deny: Vec<MacPattern>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Ports {
    /// 67 and 4011
    #[default]
    Both,
    /// 4011 alone, on a host whose own DHCP server has port 67
    #[value(name = "4011")]
    PxeOnly,
}

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error("{0} is too long for a DHCP packet; give --api-endpoint a shorter name, or an address")]
    LongUrl(String),
}

pub struct Proxy {
    responder: Responder,
    sockets: Vec<(Port, Udp)>,
    witness: Option<Witness>,
    stopping: CancellationToken,
}

impl Proxy {
    pub fn bind(options: Options, files: BootFiles) -> Result<Self, BindError> {
        let ports: &[Port] = match options.ports {
            Ports::Both => &[Port::Dhcp, Port::Pxe],
            Ports::PxeOnly => &[Port::Pxe],
        };
        let device = options.interface.name.clone();
        let too_long = BindError::LongUrl(options.http_base.clone());
        let responder = Responder::new(options, files).ok_or(too_long)?;
        let mut sockets = Vec::new();
        for &port in ports {
            let instead = match port {
                Port::Dhcp => "leave port 67 to this host's DHCP server with --dhcp-ports 4011",
                Port::Pxe => "turn ProxyDHCP off with --disable-dhcp-proxy",
            };
            // Only a socket with no address of its own hears broadcasts.
            let address = (Ipv4Addr::UNSPECIFIED, port as u16).into();
            let socket = Udp::bind(address, Some(&device), instead)?;
            socket.allow_broadcast()?;
            sockets.push((port, socket));
        }
        Ok(Self {
            responder,
            sockets,
            witness: None,
            stopping: CancellationToken::default(),
        })
    }

    /// Lets classes and Servers choose their iPXE binary, and adds to the timeline.
    pub fn consulting(mut self, timeline: Arc<Timeline>) -> Self {
        self.witness = Some(Witness::new(timeline.clone(), self.responder.server()));
        self.responder.choices = Box::new(move |mac| {
            let view = timeline.cache().view();
            let marks = Marks {
                boot_mac: Some(mac),
                ..Marks::default()
            };
            let Some(server) = identity::find(&view.fleet, &marks) else {
                return Vec::new();
            };
            let host = Host::for_netboot(view.world(), server);
            host.settings(view.world()).ipxe_binaries
        });
        self
    }

    pub fn until(self, stopping: CancellationToken) -> Self {
        Self { stopping, ..self }
    }

    /// Answers until it is dropped or is stopping. Firmware asks again, and another may answer.
    pub async fn run(self) {
        let loops = (self.sockets.iter()).map(|(port, socket)| self.serve(*port, socket));
        tokio::select! {
            _ = futures::future::join_all(loops) => {}
            () = self.stopping.cancelled() => {}
        }
    }

    async fn serve(&self, port: Port, socket: &Udp) {
        let mut inbox = Inbox::default();
        loop {
            for (route, packet) in socket.receive(&mut inbox).await {
                let outcome = self.responder.answer(port, route, packet);
                log(port, &outcome);
                if let Some(witness) = &self.witness {
                    witness.note(port, route, packet, &outcome);
                }
                if let Ok(answer) = outcome {
                    socket.send(answer.route, &answer.packet).await;
                }
            }
        }
    }
}

fn log(port: Port, outcome: &Result<Answer, Silence>) {
    match outcome {
        Ok(Answer {
            mac,
            client,
            file,
            absent,
            ..
        }) => {
            for name in absent {
                tracing::warn!(%mac, "ipxeBinaries names {name:?}, which is not in ipxe/ of the assets folder");
            }
            tracing::info!(%mac, ?client, %file, port = port as u16, "answered DHCP");
        }
        Err(Silence::NotForUs) => {}
        Err(why @ Silence::Filtered(mac)) => tracing::debug!(%mac, "no DHCP answer: {why}"),
        Err(
            why @ (Silence::Unsupported { mac, .. }
            | Silence::NoFile { mac, .. }
            | Silence::RaspberryPi(mac)),
        ) => {
            tracing::warn!(%mac, "no DHCP answer: {why}");
        }
    }
}
