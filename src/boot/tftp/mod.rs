//! A read-only TFTP server for files in memory.
//!
//! Every packet leaves from the port that was asked, so transfers survive NAT, firewalls and
//! Kubernetes Services.

mod engine;
mod packet;
#[cfg(test)]
mod tests;
mod transfer;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::MissedTickBehavior;

use super::listen::{Inbox, Interface, ListenError, Udp};
use crate::assets::BootFiles;
use crate::metrics::Protocol;
use crate::shutdown::Stopping;
use crate::site::Site;
use engine::Engine;

/// How often running transfers are checked for a packet to repeat.
const TICK: Duration = Duration::from_millis(50);

pub struct Server {
    socket: Udp,
    engine: Engine,
    stopping: Stopping,
}

impl Server {
    /// With an `interface`, requests that arrive on any other are not heard.
    pub fn bind(
        address: SocketAddr,
        interface: Option<&Interface>,
        files: BootFiles,
    ) -> Result<Self, ListenError> {
        let device = interface.map(|interface| interface.name.as_str());
        Ok(Self {
            socket: Udp::bind(address, device, "choose another port with --tftp-port")?,
            engine: Engine::new(files),
            stopping: Stopping::default(),
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.socket.address()
    }

    pub fn reporting_to(mut self, site: Arc<Site>) -> Self {
        self.engine.observer = Box::new(move |address, name, news| {
            site.note_file(Protocol::Tftp, address, name, news)
        });
        self
    }

    pub fn until(self, stopping: Stopping) -> Self {
        Self { stopping, ..self }
    }

    /// Serves until it is dropped, or is stopping and has finished its transfers.
    pub async fn run(self) {
        let Self {
            socket,
            mut engine,
            stopping,
        } = self;
        let mut stop = std::pin::pin!(stopping.requested());
        let mut inbox = Inbox::default();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !(engine.is_closed && engine.is_idle()) {
            tokio::select! {
                () = &mut stop, if !engine.is_closed => engine.is_closed = true,
                (route, packets) = socket.receive(&mut inbox) => {
                    for packet in packets {
                        let room = || socket.room_towards(route.peer);
                        for reply in engine.handle(Instant::now(), route, packet, room) {
                            socket.send(route, &reply).await;
                        }
                    }
                }
                _ = ticks.tick(), if !engine.is_idle() => {
                    for (route, packet) in engine.tick(Instant::now()) {
                        socket.send(route, &packet).await;
                    }
                }
            }
        }
    }
}
