//! The fields of Talos's events that Ironwake reads. Enumerations are plain numbers.

use prost::Message;

/// The message in a gRPC frame, unless it is compressed or malformed.
pub fn unframe<T: Message + Default>(bytes: &[u8]) -> Option<T> {
    let (length, message) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
    let is_whole = usize::try_from(u32::from_be_bytes(*length)) == Ok(message.len());
    T::decode(message).ok().filter(|_| is_whole)
}

#[derive(Message)]
pub struct EventRequest {
    #[prost(message, optional, tag = "1")]
    pub data: Option<Any>,
}

#[derive(Message)]
pub struct Any {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub struct SequenceEvent {
    #[prost(string, tag = "1")]
    pub sequence: String,
    #[prost(int32, tag = "2")]
    pub action: i32,
    #[prost(message, optional, tag = "3")]
    pub error: Option<Error>,
}

impl SequenceEvent {
    pub const START: i32 = 1;
    pub const STOP: i32 = 2;
}

#[derive(Message)]
pub struct PhaseEvent {
    #[prost(string, tag = "1")]
    pub phase: String,
    #[prost(int32, tag = "2")]
    pub action: i32,
}

impl PhaseEvent {
    pub const STOP: i32 = 1;
}

#[derive(Message)]
pub struct Error {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub message: String,
}

impl Error {
    pub const FATAL: i32 = 0;
}

/// Both `ConfigLoadErrorEvent` and `ConfigValidationErrorEvent`.
#[derive(Message)]
pub struct ConfigErrorEvent {
    #[prost(string, tag = "1")]
    pub error: String,
}

#[derive(Message)]
pub struct AddressEvent {
    #[prost(string, tag = "1")]
    pub hostname: String,
    #[prost(string, repeated, tag = "2")]
    pub addresses: Vec<String>,
}

#[derive(Message)]
pub struct MachineStatusEvent {
    #[prost(int32, tag = "1")]
    pub stage: i32,
    #[prost(message, optional, tag = "2")]
    pub status: Option<MachineStatus>,
}

impl MachineStatusEvent {
    pub const RUNNING: i32 = 4;
}

#[derive(Message)]
pub struct MachineStatus {
    #[prost(bool, tag = "1")]
    pub ready: bool,
}
