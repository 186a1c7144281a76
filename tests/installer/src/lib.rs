//! What the stand-in installer says as Talos would. Tests on loopback say the same.

pub mod events;
pub mod grpc;
pub mod meta;
