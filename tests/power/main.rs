//! `ironwake power` against simulated BMCs, on loopback or in a network namespace.

#![expect(clippy::unwrap_used, reason = "test support fails by panicking")]

mod certificates;
mod command;
mod ipmi_peers;
mod ipmi_quirks;
mod management_api;
mod operator;
mod redfish_behaviours;
mod redfish_legacy_tls;
mod redfish_mockups;
mod redfish_quirks;
mod redfish_sushy;
mod stand_ins;
mod wake_on_lan;
