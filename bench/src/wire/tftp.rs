//! iPXE for a rack of firmware, over TFTP.

use std::net::{Ipv4Addr, SocketAddr};

use ironwake_lab::free_port;

use super::peers::Peer;
use super::tftp_load::Load;
use super::{MIB, noise};
use crate::harness::{Bench, Row, Sample, Serve, Target};

const FILE: &str = "snp.efi";
const CLIENTS: usize = 200;

pub fn run(bench: &Bench) -> Vec<Row> {
    let content = noise(MIB);
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
    let serve = Serve::start_with_files(
        bench,
        &["--tftp-port", &address.port().to_string()],
        &[(&format!("ipxe/{FILE}"), &content)],
    );
    let peers = [Peer::dnsmasq, Peer::tftpd_hpa].map(|start| start(FILE, &content));

    let row = |(work, window, target): (&str, usize, f64)| {
        let round = |server: u32, address: SocketAddr| {
            let mut load = Load::new(address, FILE, &content, CLIENTS, window);
            let sample = Sample::of(server, || load.fetch());
            (sample, load.finish())
        };
        let [ours, first, second] = bench.in_turn([
            &mut || round(serve.process.id(), address),
            &mut || round(peers[0].process.id(), peers[0].address),
            &mut || round(peers[1].process.id(), peers[1].address),
        ]);
        let [ours, first, second] = [ours, first, second].map(|rounds| {
            let (samples, granted): (Vec<Sample>, Vec<usize>) = rounds.into_iter().unzip();
            let sample = Sample::median(&samples);
            let note = if granted[0] < window {
                " (lock-step)"
            } else {
                ""
            };
            (sample.wall, format!("{sample}{note}"))
        });
        Row {
            work: format!("1 MiB over TFTP to {CLIENTS} clients, {work}"),
            ours: ours.1,
            beside: format!(
                "{}: {}; {}: {}",
                peers[0].name, first.1, peers[1].name, second.1
            ),
            figure: first.0.min(second.0) / ours.0,
            unit: "times as fast",
            target: Target::AtLeast(target),
        }
    };
    [("lock-step", 1, 1.25), ("windowsize 4", 4, 2.0)]
        .map(row)
        .into()
}
