//! Any packet is read, and its answer offers no address and fits in one frame.
#![no_main]

use ironwake_proto::dhcp::client;
use ironwake_proto::dhcp::packet::{LONGEST_FILE, OFFER, Reply, Request};

fn answer(bytes: &[u8]) {
    let Some(request) = Request::parse(bytes) else {
        return;
    };
    std::hint::black_box(client::Client::of(&request.options));
    let answer = request.answer(&Reply {
        kind: OFFER,
        server_id: [192, 0, 2, 1].into(),
        next_server: [192, 0, 2, 1].into(),
        vendor_class: client::HTTP_CLASS,
        vendor_options: &[6, 1, 8, 255],
        file: &"x".repeat(LONGEST_FILE),
    });
    assert_eq!(answer[16..20], [0; 4]);
    assert!(answer.len() <= 1472);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    answer(bytes);
    // Behind a valid header, short inputs reach the options at once.
    answer(&[&[1, 1, 6][..], &[0; 233], &[99, 130, 83, 99], bytes].concat());
});
