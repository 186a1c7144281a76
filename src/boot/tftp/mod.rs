//! A read-only TFTP server for files in memory.
//!
//! Every packet leaves from the port that was asked, so transfers survive NAT, firewalls and
//! Kubernetes Services.

mod engine;
mod surplus;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::runtime;
use tokio::sync::oneshot;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use crate::assets::BootFiles;
use crate::metrics::Protocol;
use crate::net::listen::{Inbox, Interface, ListenError, Outbox, Udp};
use crate::timeline::Timeline;
use engine::Engine;

/// How often running transfers are checked for a packet to repeat.
const TICK: Duration = Duration::from_millis(50);
const FULL_OUTBOX: usize = 64 << 10;

pub struct Server {
    socket: Udp,
    engine: Engine,
    stopping: CancellationToken,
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
            stopping: CancellationToken::default(),
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.socket.address()
    }

    pub fn reporting_to(mut self, timeline: Arc<Timeline>) -> Self {
        self.engine.observer = Box::new(move |address, name, news| {
            timeline.note_file(Protocol::Tftp, address, name, news)
        });
        self
    }

    pub fn until(self, stopping: CancellationToken) -> Self {
        Self { stopping, ..self }
    }

    /// Serves until it is dropped, or is stopping and has finished its transfers.
    ///
    /// A transfer waits for the server after every block, so it has a thread that waits for
    /// nothing else, and is not passed from core to core.
    pub async fn run(self) {
        let (mut done, finished) = oneshot::channel();
        let work = move || {
            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            let outcome = runtime.and_then(|runtime| {
                runtime.block_on(async {
                    tokio::select! {
                        outcome = self.serve() => outcome,
                        () = done.closed() => Ok(()),
                    }
                })
            });
            drop(done.send(outcome));
        };
        let outcome = match thread::Builder::new().name("tftp".to_owned()).spawn(work) {
            Ok(_) => (finished.await).unwrap_or_else(|gone| Err(io::Error::other(gone))),
            Err(error) => Err(error),
        };
        if let Err(error) = outcome {
            tracing::error!("cannot serve TFTP: {error}");
        }
    }

    async fn serve(self) -> io::Result<()> {
        let (socket, mut engine) = (self.socket.moved_here()?, self.engine);
        let mut stop = std::pin::pin!(self.stopping.cancelled());
        let (mut inbox, mut outbox) = (Inbox::default(), Outbox::default());
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !(engine.is_closed && engine.is_idle()) {
            tokio::select! {
                () = &mut stop, if !engine.is_closed => engine.is_closed = true,
                packets = socket.receive(&mut inbox) => {
                    let now = Instant::now();
                    for (route, packet) in packets {
                        let room = || socket.room_towards(route.peer);
                        engine.handle(now, route, packet, room, &mut outbox);
                        // The kernel can join thousands of requests into one read.
                        if outbox.byte_count() >= FULL_OUTBOX {
                            socket.send_all(&mut outbox).await;
                        }
                    }
                }
                _ = ticks.tick(), if !engine.is_idle() => engine.tick(Instant::now(), &mut outbox),
            }
            socket.send_all(&mut outbox).await;
        }
        Ok(())
    }
}
