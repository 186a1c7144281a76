//! One machine, from power-on until it has what it came for.

mod agent;
mod firmware;
mod talos;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ironwake_lab::argument;
use ironwake_wire::WipeOrder;

use crate::Identity;
use crate::rack::Shared;

/// A machine with nothing on its disk goes round its boot order.
const BOOT_ORDER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Config,
    /// Talos's events have told Ironwake of the install.
    Installed,
}

/// What a machine has been told and given.
#[derive(Debug)]
pub struct Account {
    pub identity: Identity,
    /// The Server that each accepted registration named.
    pub registrations: Vec<String>,
    pub wipes: Vec<WipeOrder>,
    pub config: String,
    pub configured: Instant,
}

pub struct Machine {
    rack: Arc<Shared>,
    identity: Identity,
    random: fastrand::Rng,
    registrations: Vec<String>,
    wipes: Vec<WipeOrder>,
}

impl Machine {
    pub fn new(rack: Arc<Shared>, identity: Identity) -> Self {
        Self {
            random: fastrand::Rng::with_seed(rack.options.seed ^ (u64::from(identity.0) << 32)),
            rack,
            identity,
            registrations: Vec::new(),
            wipes: Vec::new(),
        }
    }

    pub async fn run(mut self) -> Account {
        let (config, sink) = loop {
            let Some(boot) = self.netboot().await else {
                self.retry_after(BOOT_ORDER).await;
                continue;
            };
            if let Some(image) = self.run_agent(boot).await
                && let Some(config) = self.load_config(&image).await
            {
                let sink = argument(image.args.expose(), "talos.events.sink=");
                break (config, sink.expect("Talos is told of no event sink"));
            }
        };
        let configured = Instant::now();
        if self.rack.options.goal == Goal::Installed {
            self.report_install(&sink).await;
        }
        Account {
            identity: self.identity,
            registrations: self.registrations,
            wipes: self.wipes,
            config,
            configured,
        }
    }

    /// A real machine's time, shortened as the rack's options say.
    fn hastened(&self, time: Duration) -> Duration {
        time / self.rack.options.haste
    }

    async fn retry_after(&mut self, pause: Duration) {
        self.rack.retries.fetch_add(1, Relaxed);
        let pause = self.hastened(pause).mul_f64(0.75 + self.random.f64() / 2.0);
        tokio::time::sleep(pause).await;
    }

    fn count_step(&self) {
        self.rack.steps.fetch_add(1, Relaxed);
    }
}
