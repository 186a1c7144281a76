//! Any answers of a BMC: a login never ends in a session without the password, and a session
//! takes nothing that it has not sealed.
#![no_main]

#[path = "../../src/power/ipmi/crypto.rs"]
mod crypto;
#[path = "../../src/power/ipmi/login.rs"]
mod login;
#[path = "../../src/power/ipmi/session.rs"]
mod session;
#[path = "../../src/power/ipmi/wire.rs"]
mod wire;

use crypto::{Keys, Random, Suite};
use login::{Login, Step};
use wire::{Command, Packet};

// Stand-ins for what those files take from the driver.
mod power {
    pub enum Fault {
        NoAnswer(String),
        Login(String),
        CipherSuite(String),
        Failed(String),
    }
}

const TOO_LITTLE_PRIVILEGE: &str = "";

struct Text(&'static str);

impl Text {
    fn expose(&self) -> &str {
        self.0
    }
}

struct Settings {
    user: Text,
    password: Text,
    pinned_suite: Option<Suite>,
}

trait Exchange {
    type Answer;
    fn transmit(&mut self) -> Vec<u8>;
    fn farewell(&mut self) -> Option<Vec<u8>>;
    fn handle(&mut self, datagram: &[u8]) -> Option<Self::Answer>;
}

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
        user: Text("admin"),
        password: Text("password"),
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
