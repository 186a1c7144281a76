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
use std::time::{Duration, Instant};

use tokio::time::MissedTickBehavior;

use super::listen::{Inbox, Interface, ListenError, Udp};
use crate::assets::BootFiles;
use engine::Engine;

/// How often running transfers are checked for a packet to repeat.
const TICK: Duration = Duration::from_millis(50);

pub struct Server {
    socket: Udp,
    engine: Engine,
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
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.socket.address()
    }

    /// Serves until it is dropped.
    pub async fn run(self) {
        let Self { socket, mut engine } = self;
        let mut inbox = Inbox::default();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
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
