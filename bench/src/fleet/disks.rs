//! One machine with many disks, from its first DHCP packet to its reported install.

use std::time::Duration;

use ironwake_lab::wait_until;
use ironwake_storm::{Goal, Options, PATIENCE, Rack, Site, Store};

use super::at_most;
use crate::harness::{Bench, Row, Sample};

pub fn run(bench: &Bench) -> Vec<Row> {
    let [few, many] = bench.in_turn([&mut || provision(bench, 50), &mut || provision(bench, 500)]);
    let [few, many] = [few, many].map(|samples| Sample::median(&samples));
    let work = "A machine with 500 protected SAS disks, from DHCP to installed";
    let texts = [work, &many.to_string(), &format!("with 50: {few}")];
    vec![at_most(1.0, "CPU seconds", many.cpu, texts)]
}

fn provision(bench: &Bench, shelved_disks: u32) -> Sample {
    let mut site = Site::new(&bench.binary, Store::Embedded, 1);
    site.start_and_settle();
    let mut rack = Rack::new(Options {
        seed: 1,
        goal: Goal::Installed,
        haste: 1,
        shelved_disks,
    });
    Sample::of(site.process().id(), || {
        rack.power_on(1, Duration::ZERO);
        let account = rack.finish().remove(0);
        assert_eq!(account.wipes[0].disks.len(), 1, "it wiped a protected disk");
        wait_until("it is installed", PATIENCE, || {
            site.list("serversets")[0]["status"]["readyReplicas"] == 1
        });
    })
}
