//! Any answers of a BMC: a login never ends in a session without the password, and a session
//! takes nothing that it has not sealed.
#![no_main]

use ironwake_api::Sensitive;
use ironwake_proto::ipmi::crypto::{Keys, Random, Suite};
use ironwake_proto::ipmi::login::{Login, Step};
use ironwake_proto::ipmi::wire::{self, Command, Packet};
use ironwake_proto::ipmi::{Exchange, PORT, Settings};

/// The bytes as they are, and within each frame that could answer `request`.
fn answers(request: &[u8], bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut answers = vec![bytes.to_vec(), wire::encode_sessionless(bytes)];
    answers.extend(Packet::decode(request).map(|asked| {
        let answer = Packet {
            payload_type: asked.payload_type + 1,
            payload: bytes,
            ..asked
        };
        answer.encode()
    }));
    answers
}

libfuzzer_sys::fuzz_target!(|datagrams: Vec<Option<&[u8]>>| {
    let settings = Settings {
        host: "bmc.example.com".to_owned(),
        port: PORT,
        user: Sensitive::new("admin"),
        password: Sensitive::new("password"),
        pinned_suite: None,
    };
    let mut login = Login::new(&settings, Random::new([1; 32]));
    for datagram in &datagrams {
        let request = login.transmit();
        login.farewell();
        let step = match datagram {
            Some(bytes) => (answers(&request, bytes).iter()).find_map(|answer| login.handle(answer)),
            None => Some(login.handle_silence()),
        };
        match step {
            Some(Step::Done(..)) => panic!("logged in"),
            Some(Step::Failed(_)) => break,
            Some(Step::Next) | None => {}
        }
    }

    let Some(Some(bytes)) = datagrams.first() else {
        return;
    };
    let keys = Keys::derive(Suite::Sha256, b"key");
    assert_eq!(keys.open(1, bytes), None);
    let sealed = keys.seal(1, 2, [3; 16], bytes);
    assert_eq!(keys.open(1, &sealed), Some((2, bytes.to_vec())));
    Command::CHASSIS_STATUS.response(0, bytes);
});
