//! QEMU guests netboot from the real `ironwake serve`. Run with `make netboot`.
//!
//! What happened to a machine is read from its disk images and its console, never from Ironwake.

#![cfg(test)]

mod bmc;
mod checks;
mod crashes;
mod fallback;
mod fleet;
mod impostor;
mod reports;
mod running_node;

use ironwake_lab::netboot::{Lab, Machine, Store};

fn start(store: Store, machines: &[Machine]) -> Lab {
    Lab::start(env!("CARGO_BIN_EXE_ironwake").as_ref(), store, machines)
}
