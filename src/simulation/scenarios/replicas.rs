//! Machines that talk to one replica while another leads.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use ironwake_store::election::memory::Link;

use super::super::rack::Quirk;
use super::*;
use crate::cache::PresenceSync;
use crate::cache::Role;
use crate::power::Request;

/// The simulation's controller leads, and its boot service is the standby's.
struct Pair {
    sim: Sim,
    boards: [(PresenceSync, Role); 2],
    standby_link: Arc<Link>,
}

impl Pair {
    async fn new() -> Self {
        let mut sim = Sim::new(Policy::default()).await;
        let standby = sim.process.take().unwrap();
        sim.restart().await;
        let service = &mut sim.process.as_mut().unwrap().service;
        let leader = std::mem::replace(service, standby.service);
        let standby_link = Arc::new(Link::default());
        let boards = [
            (
                sim.service().cache.clone(),
                standby_link.clone(),
                Role::Standby,
            ),
            (leader.cache, standby_link.another(), Role::Leader),
        ];
        Self {
            boards: boards.map(|(cache, leases, role)| (PresenceSync { cache, leases }, role)),
            sim,
            standby_link,
        }
    }

    async fn run(&mut self, seconds: u32) {
        let mut exchanges = (self.boards.clone()).map(|(board, role)| board.exchange(role));
        for _ in 0..seconds {
            self.sim.step().await;
            for exchange in &mut exchanges {
                drop(exchange.step().await);
            }
        }
    }

    async fn add_accepted(&mut self, machine: Machine) {
        let number = machine.number;
        self.sim.plug_in(machine).await;
        self.sim.give_bmc(number).await;
        self.sim.accept(number).await;
    }

    fn switchings(&self) -> usize {
        let requests = self.sim.rack.requests.lock();
        (requests.iter().filter(|(_, one)| *one != Request::Status)).count()
    }

    fn writes(&self) -> u64 {
        self.standby_link.writes.load(SeqCst)
    }
}

#[tokio::test]
async fn heartbeats_at_a_standby_hold_back_the_leader() {
    for is_cut in [false, true] {
        let mut pair = Pair::new().await;
        pair.standby_link.is_cut.store(is_cut, SeqCst);
        let mut machine = Machine::new(1);
        machine.wipe_length = 250;
        pair.add_accepted(machine).await;
        pair.run(80).await;
        let percent = pair.sim.server(1).await.status.wipe_percent;
        assert_eq!(percent.is_some_and(|percent| percent > 70), !is_cut);

        let lie = (1, Quirk::SaysOffOnce);
        pair.sim.rack.quirks.lock().push(lie);
        pair.run(90).await;
        assert_eq!(pair.switchings(), usize::from(is_cut));
        // Even unheard, a wipe is only ever met with "on, if you are off".
        assert_eq!(pair.sim.take_deeds(1), []);
    }
}

#[tokio::test]
async fn a_machine_that_only_a_standby_hears_is_powered_off_and_then_installed() {
    let mut pair = Pair::new().await;
    pair.add_accepted(Machine::new(1)).await;
    pair.run(40).await;
    assert_eq!(pair.sim.machine(1).runs, Runs::Off);
    pair.sim.scale(1).await;
    pair.run(60).await;
    assert!(pair.sim.machine(1).is_node());
    assert_eq!(pair.sim.phase(1).await, Phase::Provisioned);
    assert_eq!(pair.switchings(), 2);
}

#[tokio::test]
async fn an_agent_that_has_just_registered_elsewhere_is_given_time_to_be_heard() {
    let mut pair = Pair::new().await;
    pair.add_accepted(Machine::new(1)).await;
    pair.run(200).await;
    pair.standby_link.is_cut.store(true, SeqCst);
    pair.sim.reboot(1);
    pair.run(3).await;
    let leader = &pair.boards[1].0.cache;
    let view = leader.view();
    let host = view.hosts().remove(0);
    let presence = leader.presence(&host);
    assert!(ironwake_plan::lifecycle::power::is_agent_running(
        view.world(),
        &host,
        &presence
    ));
}

#[tokio::test]
async fn waiting_agents_cost_a_write_in_ten_seconds_and_none_at_the_leader() {
    let mut pair = Pair::new().await;
    for number in 1..=8 {
        let mut blank = Machine::new(number);
        blank.disks.truncate(1);
        pair.sim.plug_in(blank).await;
    }
    pair.run(5).await;
    let before = pair.writes();
    pair.run(100).await;
    assert_eq!(pair.writes() - before, 10);

    pair.boards[0].1 = Role::Leader;
    let before = pair.writes();
    pair.run(200).await;
    assert_eq!(pair.writes(), before);
}
