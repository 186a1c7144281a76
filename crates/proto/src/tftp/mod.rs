//! TFTP's packets, and one read from its request to its last block.

pub mod packet;
pub mod transfer;
