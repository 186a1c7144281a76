//! Any request, then any acknowledgements and pauses: every answer stays small.
#![no_main]

use std::time::{Duration, Instant};

use ironwake_proto::tftp::packet::Packet;
use ironwake_proto::tftp::transfer::{Step, Transfer};

static FILE: [u8; 5000] = [0; 5000];

libfuzzer_sys::fuzz_target!(|input: (Vec<Option<u16>>, Option<u16>, &[u8])| {
    let (acknowledgements, room, bytes) = input;
    let Some(Packet::Read(request)) = Packet::parse(bytes) else {
        return;
    };
    let mut now = Instant::now();
    let (mut transfer, first) =
        Transfer::start(now, request, FILE[..].into(), room.map(Into::into));
    assert!(first.len() <= 1472);
    for acknowledgement in acknowledgements {
        now += Duration::from_millis(300);
        let step = match acknowledgement {
            Some(number) => transfer.acknowledge(now, number),
            None => transfer.tick(now),
        };
        let Step::Send(blocks) = step else {
            return;
        };
        assert!(blocks.len() <= 16 && (transfer.is_confirmed() || blocks.is_empty()));
        assert!(blocks.into_iter().all(|block| transfer.block(block).1.len() <= 1468));
    }
});
