//! `ironwake serve` against the lab's simulated Proxmox VE.

#![cfg(test)]

mod pools;
mod puppets;
mod rig;
mod sites;
