//! Any DHCP answer gives the agent a lease that the kernel could be told.
#![no_main]

use ironwake_agent::net::dhcp::packet::Reply;

fn read(bytes: &[u8]) {
    let Some(reply) = Reply::parse(bytes) else {
        return;
    };
    let lease = reply.lease();
    assert!(lease.prefix <= 32 && lease.routes.iter().all(|route| route.prefix <= 32));
    // The domain goes into resolv.conf.
    assert!(!lease.domain.contains(char::is_control));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read(bytes);
    // Behind a valid header, short inputs reach the options at once.
    read(&[&[2, 1, 6][..], &[0; 233], &[99, 130, 83, 99], bytes].concat());
});
