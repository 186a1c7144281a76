//! Machines that run side by side, on a thread of their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ironwake_lab::wait_until;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::machine::Machine;
use crate::net::dhcp::Link;
use crate::{Account, Goal, Identity, PATIENCE, site};

#[derive(Clone, Copy)]
pub struct Options {
    /// Of the transaction ids and of the jitter in every pause.
    pub seed: u64,
    pub goal: Goal,
    /// Machines pause this many times less than real ones. Time-outs over TCP stay as they are.
    pub haste: u32,
    /// Protected SAS disks, which each machine has beside its usual two.
    pub shelved_disks: u32,
}

pub struct Shared {
    pub options: Options,
    pub link: Arc<Link>,
    pub steps: AtomicU64,
    pub retries: AtomicU64,
}

pub struct Rack {
    shared: Arc<Shared>,
    machines: Vec<JoinHandle<Account>>,
    runtime: Runtime,
}

impl Rack {
    pub fn new(options: Options) -> Self {
        site::assert_isolated();
        let mut runtime = Builder::new_multi_thread();
        Self {
            shared: Arc::new(Shared {
                options,
                link: Link::open().expect("cannot open DHCP's client port"),
                steps: AtomicU64::new(0),
                retries: AtomicU64::new(0),
            }),
            machines: Vec::new(),
            runtime: runtime.worker_threads(1).enable_all().build().unwrap(),
        }
    }

    /// Starts the next `count` machines, evenly over the time `within`. They are numbered from 0.
    pub fn power_on(&mut self, count: u32, within: Duration) {
        for position in 0..count {
            let identity = Identity(self.machines.len() as u32);
            let machine = Machine::new(self.shared.clone(), identity);
            self.machines.push(self.runtime.spawn(async move {
                tokio::time::sleep(within * position / count).await;
                machine.run().await
            }));
        }
    }

    /// How many registrations, wipes, reboots, configs and installs there have been.
    pub fn steps(&self) -> u64 {
        self.shared.steps.load(Relaxed)
    }

    /// How many packets and requests were lost or refused.
    pub fn retries(&self) -> u64 {
        self.shared.retries.load(Relaxed)
    }

    /// How many machines have yet to reach their goal.
    pub fn under_way(&self) -> usize {
        self.machines.iter().filter(|it| !it.is_finished()).count()
    }

    #[track_caller]
    pub fn wait_for_steps(&self, more: u64) {
        let goal = self.steps() + more;
        wait_until("machines get on", PATIENCE, || {
            self.steps() >= goal || self.under_way() == 0
        });
    }

    #[track_caller]
    pub fn wait_for_retries(&self, more: u64) {
        let goal = self.retries() + more;
        wait_until("machines are refused", PATIENCE, || self.retries() >= goal);
    }

    /// Waits for every machine, for as long as any gets on.
    #[track_caller]
    pub fn finish(self) -> Vec<Account> {
        while self.under_way() > 0 {
            self.wait_for_steps(1);
        }
        let account = |machine| self.runtime.block_on(machine);
        let accounts = self.machines.into_iter().map(account);
        accounts.map(|it| it.expect("a machine panicked")).collect()
    }
}
