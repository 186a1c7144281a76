//! The socket and the clock that drive an [`Exchange`].

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use ironwake_proto::ipmi::Exchange;
use ironwake_proto::ipmi::crypto::Random;
use ring::rand::SystemRandom;
use tokio::net::UdpSocket;
use tokio::time::timeout;

use crate::power::{Fault, udp_socket_for};

/// How long to wait after each transmission.
pub type Waits = &'static [Duration];

pub const WITH_RESENDS: Waits = &[
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
];
pub const ONCE: Waits = &[Duration::from_secs(7)];
pub const BRIEFLY: Waits = &[Duration::from_secs(1); 2];

pub struct Link {
    socket: UdpSocket,
    random: Random,
    /// Sent on drop, so that the BMC frees its session even if the request is cancelled.
    farewell: Option<Vec<u8>>,
}

impl Link {
    pub async fn open(bmc: SocketAddr) -> Result<Self, Fault> {
        let seed = ring::rand::generate(&SystemRandom::new())
            .map_err(|_| Fault::Failed("this host gives no random numbers".to_owned()))?;
        let socket = udp_socket_for(bmc).await.map_err(unreachable)?;
        socket.connect(bmc).await.map_err(unreachable)?;
        Ok(Self {
            socket,
            random: Random::new(seed.expose()),
            farewell: None,
        })
    }

    pub fn new_random(&mut self) -> Random {
        Random::new(self.random.draw())
    }

    /// Gives `None` if every wait passes in silence.
    pub async fn exchange<E: Exchange>(
        &mut self,
        exchange: &mut E,
        waits: Waits,
    ) -> Result<Option<E::Answer>, Fault> {
        for wait in waits {
            let datagram = exchange.transmit();
            self.farewell = exchange.farewell();
            let wait = self.jittered(*wait);
            if let Ok(answer) = timeout(wait, self.ask(exchange, &datagram)).await {
                self.farewell = exchange.farewell();
                return answer.map(Some).map_err(unreachable);
            }
        }
        Ok(None)
    }

    /// To be called once the BMC has confirmed that the session is closed.
    pub fn forget_farewell(&mut self) {
        self.farewell = None;
    }

    /// Up to a quarter longer, so that requests which were lost together are not resent together.
    pub fn jittered(&mut self, wait: Duration) -> Duration {
        let [share] = self.random.draw();
        wait + wait * u32::from(share) / 1024
    }

    async fn ask<E: Exchange>(&self, exchange: &mut E, datagram: &[u8]) -> io::Result<E::Answer> {
        self.socket.send(datagram).await?;
        let mut buffer = [0; 1024];
        loop {
            let length = self.socket.recv(&mut buffer).await?;
            if let Some(answer) = exchange.handle(&buffer[..length]) {
                return Ok(answer);
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(datagram) = &self.farewell {
            drop(self.socket.try_send(datagram));
        }
    }
}

pub fn unreachable(error: io::Error) -> Fault {
    Fault::Unreachable(error.to_string())
}
