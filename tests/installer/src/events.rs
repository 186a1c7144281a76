//! Talos's events, in the orders in which it sends them.
//!
//! They are encoded by hand, so that they share no mistake with Ironwake's definitions.

pub const PUBLISH: &str = "/events.EventSinkService/Publish";

/// A protobuf message.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    /// Text or another message.
    pub fn field(mut self, number: u8, value: impl AsRef<[u8]>) -> Self {
        self.0.push(number << 3 | 2);
        let mut length = value.as_ref().len();
        while length >= 0x80 {
            self.0.push(length as u8 | 0x80);
            length >>= 7;
        }
        self.0.push(length as u8);
        self.0.extend(value.as_ref());
        self
    }

    /// A small number, an enumeration or a boolean. Zero is not sent.
    pub fn number(mut self, number: u8, value: u8) -> Self {
        if value != 0 {
            self.0.extend([number << 3, value]);
        }
        self
    }

    /// As the body of a gRPC call.
    pub fn framed(&self) -> Vec<u8> {
        [&[0], &(self.0.len() as u32).to_be_bytes()[..], &self.0].concat()
    }
}

pub fn with(number: u8, value: impl AsRef<[u8]>) -> Message {
    Message::default().field(number, value)
}

/// An `EventRequest`.
pub fn event(kind: &str, payload: Message) -> Message {
    let any = with(1, format!("type.googleapis.com/machine.{kind}")).field(2, payload.0);
    with(1, any.0).field(2, "d0cq3h2ov4nc73a1b2cg")
}

fn sequence(name: &str, action: u8) -> Message {
    event("SequenceEvent", with(1, name).number(2, action))
}

fn start(name: &str) -> Message {
    sequence(name, 1)
}

fn stop(name: &str) -> Message {
    sequence(name, 2)
}

/// The end of the install sequence, which is an error even when it went well.
fn install_error(text: &str) -> Vec<Message> {
    let text = format!("sequence failed: error running phase 2 in install sequence: {text}");
    let error = event(
        "SequenceEvent",
        with(1, "install").field(3, with(2, text).0),
    );
    vec![
        event("PhaseEvent", with(1, "install").number(2, 1)),
        error,
        stop("install"),
    ]
}

pub fn addresses(hostname: &str, addresses: &[&str]) -> Message {
    let add = |message: Message, address| message.field(2, address);
    event(
        "AddressEvent",
        addresses.iter().fold(with(1, hostname), add),
    )
}

pub fn config_refused(error: &str) -> Vec<Message> {
    vec![event("ConfigLoadErrorEvent", with(1, error))]
}

pub fn install_starts() -> Vec<Message> {
    vec![
        stop("initialize"),
        start("install"),
        event("MachineStatusEvent", Message::default().number(1, 2)),
        event("PhaseEvent", with(1, "install")),
        event("TaskEvent", with(1, "install")),
    ]
}

pub fn install_fails(error: &str) -> Vec<Message> {
    install_error(&format!("task 1/1: failed, {error}"))
}

/// The last that is sure to leave a machine which has installed.
pub fn saves_meta() -> Vec<Message> {
    let phase = |action| event("PhaseEvent", with(1, "saveMeta").number(2, action));
    vec![phase(0), phase(1)]
}

pub fn install_succeeds() -> Vec<Message> {
    install_error("task 1/1: failed, unix.Reboot(45584543)")
}

/// An installed machine, or from Talos 1.14 one that has yet to write its disk.
pub fn boots() -> Vec<Message> {
    vec![
        stop("initialize"),
        start("install"),
        stop("install"),
        start("boot"),
    ]
}

pub fn becomes_ready() -> Vec<Message> {
    let status = Message::default().number(1, 1);
    vec![event(
        "MachineStatusEvent",
        Message::default().number(1, 4).field(2, status.0),
    )]
}
