//! The engine on a simulated clock.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{content, files};
use crate::boot::tftp::TICK;
use crate::boot::tftp::engine::{Engine, MOST_REPEATED_BYTES, MOST_TRANSFERS};
use crate::boot::tftp::surplus::{SHARE, STALLED};
use crate::net::listen::{Outbox, Route};

type Packets = Vec<Vec<u8>>;

struct Bench {
    engine: Engine,
    now: Instant,
    /// The client's.
    host: u8,
    port: u16,
    room: Option<usize>,
}

impl Bench {
    fn new(file_size: usize) -> Self {
        Self {
            engine: Engine::new(files(file_size)),
            now: Instant::now(),
            host: 50,
            port: 2070,
            room: None,
        }
    }

    fn send(&mut self, packet: &[u8]) -> Packets {
        let route = Route {
            peer: SocketAddr::from(([192, 0, 2, self.host], self.port)),
            local: [192, 0, 2, 2].into(),
        };
        let mut outbox = Outbox::default();
        (self.engine).handle(self.now, route, packet, || self.room, &mut outbox);
        packets(&outbox)
    }

    fn read(&mut self, options: &str) -> Packets {
        self.send(&read(options))
    }

    /// Gives the numbers of the blocks that follow.
    fn ack(&mut self, block: u16) -> Vec<u16> {
        numbers(&self.send(&ack(block)))
    }

    fn wait(&mut self, time: Duration) -> Packets {
        let (end, mut sent) = (self.now + time, Outbox::default());
        while self.now < end {
            self.now += TICK;
            self.engine.tick(self.now, &mut sent);
        }
        packets(&sent)
    }
}

fn packets(outbox: &Outbox) -> Packets {
    let datagrams = outbox.runs().flat_map(|run| run.datagrams());
    datagrams.map(Vec::from).collect()
}

/// `options` has spaces for NULs.
fn read(options: &str) -> Vec<u8> {
    (format!("\0\x01snp.efi octet {options}").replace(' ', "\0")).into_bytes()
}

fn granted(options: &str) -> Packets {
    vec![format!("\0\x06{options}").replace(' ', "\0").into_bytes()]
}

fn ack(block: u16) -> Vec<u8> {
    [[0, 4], block.to_be_bytes()].concat()
}

fn numbers(packets: &[Vec<u8>]) -> Vec<u16> {
    let number = |packet: &Vec<u8>| match packet[..] {
        [0, 3, high, low, ..] => u16::from_be_bytes([high, low]),
        _ => panic!("not data: {packet:?}"),
    };
    packets.iter().map(number).collect()
}

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn options_are_granted_capped_or_passed_over() {
    for (asked, answer) in [
        ("tsize 0 blksize 1432 ", "tsize 5000 blksize 1432 "),
        (
            "BLKSIZE 65464 WindowSize 64 ",
            "blksize 1468 windowsize 16 ",
        ),
        ("blksize 7 timeout 0 windowsize 0 tsize 0 ", "tsize 5000 "),
        ("blksize x timeout 256 multicast  tsize 0 ", "tsize 5000 "),
        ("timeout 3 timeout 4    blksize 900", "timeout 3 "),
    ] {
        assert_eq!(Bench::new(5000).read(asked), granted(answer), "{asked}");
    }
    assert_eq!(numbers(&Bench::new(5000).read("unknown 1 ")), [1]);
}

#[test]
fn blocks_fit_the_path() {
    for (room, size) in [(1422, 1418), (8972, 1468), (40, 512)] {
        let mut bench = Bench::new(5000);
        bench.room = Some(room);
        let answer = granted(&format!("blksize {size} "));
        assert_eq!(bench.read("blksize 8192 "), answer);
    }
}

#[test]
fn names_are_taken_as_firmware_spells_them() {
    let first = |name: &[u8]| Bench::new(9).send(&[b"\0\x01", name, b"\0OCTET\0"].concat());
    for name in [
        &b"/snp.efi"[..],
        b"\\snp.efi",
        b".//snp.efi",
        b"snp.efi\xff",
    ] {
        assert_eq!(numbers(&first(name)), [1]);
    }
    for name in [&b"../snp.efi"[..], b"/etc/passwd", b"", b"\xfe\n"] {
        assert_eq!(first(name), [b"\0\x05\0\x01file not found\0"]);
    }
}

#[test]
fn writes_and_text_mode_are_refused_and_rubbish_is_ignored() {
    let mut bench = Bench::new(9);
    let refusal = bench.send(b"\0\x02snp.efi\0octet\0");
    assert_eq!(refusal, [b"\0\x05\0\x02this server is read-only\0"]);
    let refusal = bench.send(b"\0\x01snp.efi\0netascii\0");
    assert_eq!(refusal, [b"\0\x05\0\0use binary (octet) mode\0"]);
    for rubbish in [
        &b""[..],
        b"\0\x01snp.efi",
        b"\0\x03\0\x01",
        &ack(1),
        &refusal[0],
    ] {
        assert_eq!(bench.send(rubbish), Packets::new());
    }
    assert!(bench.engine.is_idle());
}

#[test]
fn a_size_probe_is_aborted_and_the_file_asked_for_again() {
    let mut bench = Bench::new(5000);
    assert_eq!(bench.read("tsize 0 "), granted("tsize 5000 "));
    assert!(bench.send(b"\0\x05\0\x08User aborted\0").is_empty());
    assert!(bench.engine.is_idle());
    assert_eq!(bench.read("blksize 1468 "), granted("blksize 1468 "));
    assert_eq!(bench.ack(0), [1]);
}

#[test]
fn a_peer_that_never_acknowledges_gets_one_packet() {
    for options in ["", "windowsize 16 timeout 1 "] {
        let mut bench = Bench::new(50_000);
        assert_eq!(bench.read(options).len(), 1);
        assert!(bench.ack(7).is_empty());
        assert!(bench.wait(MINUTE).is_empty());
        assert!(bench.engine.is_idle());
    }
}

#[test]
fn a_peer_that_falls_silent_is_given_up() {
    let mut bench = Bench::new(5000);
    bench.read("");
    assert_eq!(bench.ack(1), [2]);
    assert_eq!(numbers(&bench.wait(Duration::from_secs(1))), [2; 2]);
    assert_eq!(numbers(&bench.wait(MINUTE)), [2; 6]);
    assert!(bench.engine.is_idle());
}

#[test]
fn the_clients_timeout_and_a_slow_path_delay_repeats() {
    for (options, round_trip) in [("timeout 3 ", 0), ("tsize 0 ", 1)] {
        let mut bench = Bench::new(5000);
        bench.read(options);
        bench.wait(Duration::from_secs(round_trip));
        bench.ack(0);
        assert!(bench.wait(Duration::from_secs(3) - TICK).is_empty());
        assert_eq!(numbers(&bench.wait(TICK)), [1]);
    }
}

#[test]
fn an_acknowledgement_releases_only_new_blocks() {
    let mut bench = Bench::new(512 * 9);
    bench.read("windowsize 4 ");
    assert_eq!(bench.ack(0), [1, 2, 3, 4]);
    assert_eq!(bench.ack(2), [5, 6]);
    for stale_or_early in [2, 1, 0, 7, 65535] {
        assert!(bench.ack(stale_or_early).is_empty());
    }
    let repeated = bench.wait(Duration::from_millis(200));
    assert_eq!(numbers(&repeated), [3, 4, 5, 6]);
    assert_eq!(bench.ack(6), [7, 8, 9, 10]);
    assert!(bench.ack(9).is_empty() && !bench.engine.is_idle());
    assert!(bench.ack(10).is_empty() && bench.engine.is_idle());
}

#[test]
fn a_late_copy_of_the_request_is_ignored_and_a_reboot_starts_over() {
    let mut bench = Bench::new(5000);
    assert_eq!(bench.read(""), bench.read(""));
    bench.ack(1);
    assert!(bench.read("").is_empty());
    assert_eq!(bench.ack(2), [3]);
    bench.wait(Duration::from_secs(5));
    assert_eq!(numbers(&bench.read("")), [1]);
}

#[test]
fn a_flood_of_requests_displaces_no_running_transfer() {
    let mut bench = Bench::new(5000);
    let ports = 1..=MOST_TRANSFERS as u16;
    bench.port = 0;
    bench.read("");
    bench.ack(1);
    for port in ports.clone() {
        (bench.port, bench.now) = (port, bench.now + Duration::from_micros(1));
        assert_eq!(numbers(&bench.read("")), [1]);
    }
    for port in ports {
        bench.port = port;
        assert_eq!(bench.ack(1).is_empty(), port == 1, "{port}");
    }
    bench.port = 60_000;
    assert!(bench.read("").is_empty());
    bench.port = 0;
    assert_eq!(bench.ack(2), [3]);
}

#[test]
fn a_full_server_takes_places_from_the_greedy_and_the_stalled() {
    let mut bench = Bench::new(5000);
    let start = |bench: &mut Bench, host, port| {
        (bench.host, bench.port) = (host, port as u16);
        bench.now += Duration::from_micros(1);
        !bench.read("timeout 255 ").is_empty() && bench.ack(0) == [1]
    };
    assert!((0..SHARE).all(|port| start(&mut bench, 1, port)));
    assert!((SHARE..MOST_TRANSFERS).all(|port| start(&mut bench, 2, port)));
    assert!(!start(&mut bench, 2, 0));

    assert!((0..SHARE).all(|port| start(&mut bench, 3, port)));
    for port in 0..SHARE {
        (bench.host, bench.port) = (1, port as u16);
        assert_eq!(bench.ack(1), [2]);
    }

    // A machine may share its address with whoever holds the places.
    bench.now += STALLED;
    bench.wait(TICK);
    assert!(start(&mut bench, 2, 0));
}

#[test]
fn repeats_to_a_silent_crowd_are_spread_over_ticks() {
    let mut bench = Bench::new(50_000);
    for port in 0..80 {
        bench.port = port;
        bench.read("blksize 1468 windowsize 16 timeout 1 ");
        bench.ack(0);
    }
    bench.now += Duration::from_secs(1);
    let [first, second] = [(); 2].map(|()| bench.wait(TICK).len());
    assert!(first <= MOST_REPEATED_BYTES / 1472 + 16);
    assert_eq!(first + second, 80 * 16);
}

/// Fetches the file as RFC 7440 says, through a network that gives each packet, in turn, the
/// delays of its copies. Returns the file and the number of packets that the server sent.
fn download(
    bench: &mut Bench,
    (block_size, window): (usize, usize),
    mut fate: impl FnMut() -> Vec<u32>,
) -> (Vec<u8>, usize) {
    let mut last = read(&format!("blksize {block_size} windowsize {window} "));
    let (mut file, mut blocks, mut unacknowledged, mut sent) = (Vec::new(), 0usize, 0, 0);
    let mut flying: Vec<(u32, bool, Vec<u8>)> = Vec::new();
    let mut heard_at = 0;
    for step in 0..200_000 {
        let mut for_client = bench.wait(TICK);
        let mut for_server = Vec::new();
        if (step - heard_at) % 40 == 0 {
            for_server.push(last.clone());
        }
        for (_, to_server, packet) in flying.extract_if(.., |(due, ..)| *due <= step) {
            if to_server {
                for_client.extend(bench.send(&packet));
                continue;
            }
            if packet[1] == 3 && packet[2..4] == ((blocks + 1) as u16).to_be_bytes() {
                file.extend(&packet[4..]);
                if packet.len() - 4 < block_size {
                    return (file, sent);
                }
                (blocks, unacknowledged, heard_at) = (blocks + 1, unacknowledged + 1, step - 1);
                if unacknowledged < window {
                    continue;
                }
            }
            (last, unacknowledged) = (ack(blocks as u16), 0);
            for_server.push(last.clone());
        }
        sent += for_client.len();
        for (to_server, packets) in [(true, for_server), (false, for_client)] {
            for packet in packets {
                let copy = |delay| (step + delay, to_server, packet.clone());
                flying.extend(fate().into_iter().map(copy));
            }
        }
    }
    panic!("stuck after block {blocks}");
}

#[test]
fn block_numbers_roll_over_to_zero() {
    let size = 8 * 70_000;
    let (file, sent) = download(&mut Bench::new(size), (8, 7), || vec![0]);
    assert!(file == content(size));
    assert_eq!(sent, 70_002);
}

#[test]
fn duplicates_do_not_multiply() {
    let (file, sent) = download(&mut Bench::new(512 * 100), (512, 4), || vec![0, 0]);
    assert!(file == content(512 * 100));
    assert_eq!(sent, 2 + 101);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(69),
        ..ProptestConfig::default()
    })]

    #[test]
    fn loss_duplicates_and_reordering_change_no_byte(
        size in 1..4000usize,
        block_size in 8..200usize,
        window in 1..=16usize,
        fates in prop::collection::vec(0..20u8, 997),
    ) {
        let mut fates = fates.into_iter().cycle();
        let fate = || match fates.next() {
            Some(0) => vec![],
            Some(1) => vec![0, 3],
            Some(2) => vec![2],
            _ => vec![0],
        };
        let (file, _) = download(&mut Bench::new(size), (block_size, window), fate);
        prop_assert!(file == content(size));
    }

    #[test]
    fn any_packets_get_bounded_answers_and_leave_nothing_behind(
        packets in prop::collection::vec(prop_oneof![
            prop::collection::vec(0..7u8, 0..12),
            prop::collection::vec(any::<u8>(), 0..600),
            "((blksize|tsize|timeout|windowsize) [-+]?[0-9]{0,21} ){0,5}".prop_map(|o| read(&o)),
            (0..20u16).prop_map(ack),
        ], 0..40),
    ) {
        let mut bench = Bench::new(5000);
        for packet in packets {
            let answers = bench.send(&packet);
            let most = if packet.starts_with(&[0, 4]) { 16 } else { 1 };
            prop_assert!(answers.len() <= most);
            prop_assert!(answers.iter().all(|answer| answer.len() <= 1472));
        }
        for _ in 0..9 {
            bench.now += Duration::from_secs(255);
            bench.wait(TICK);
        }
        prop_assert!(bench.engine.is_idle());
    }
}
