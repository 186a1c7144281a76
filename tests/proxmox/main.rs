//! `ironwake serve` against the lab's simulated Proxmox VE.

#![cfg(test)]

mod guests;
mod pools;
mod puppets;
mod recipes;
mod rig;
mod sites;
