//! The steps that a machine was seen to take. This JSON is an interface: add, and rename nothing.

use std::fmt;
use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Roughly in the order of a boot. The loader is the iPXE binary that firmware fetches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Denied,
    Unsupported,
    /// The boot EEPROM of one asked.
    RaspberryPi,
    NoLoader,
    Offered,
    /// It asked the site's DHCP server for the address that it was offered.
    Leased,
    /// It asked again on port 4011, which takes an address.
    Confirmed,
    LoaderMissing,
    LoaderAsked,
    LoaderAborted,
    LoaderSent,
    IpxeOffered,
    IpxeScriptSent,
    NoAgentFiles,
    AgentScript,
    EnvironmentScript,
    WaitScript,
    DiskScript,
    KernelMissing,
    KernelAsked,
    KernelAborted,
    KernelSent,
    RegistrationRefused,
    Registered,
    WipeOrdered,
    WipeFailed,
    Wiped,
    RebootOrdered,
    KexecOrdered,
    LoadFailed,
    Power,
    ConfigRefused,
    ConfigServed,
    Phase,
}

/// One step, and its repeats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub step: Step,
    /// A file, a reason or a phase. It is one line, and never holds a token.
    pub detail: String,
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u32,
}

/// What one process has seen of one machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// In the order of their last repeats.
    pub entries: Vec<Entry>,
    /// Where it last was.
    pub address: Option<IpAddr>,
    pub recorded_since: Timestamp,
    /// DHCP sends machines to an address that is not this host's, so another may serve them.
    pub is_partial: bool,
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = &self.detail;
        let (before, after) = match self.step {
            Step::Denied => ("DHCP ignored, by --allow-mac or --deny-mac", ""),
            Step::Unsupported => ("DHCP ignored, since architecture ", " cannot boot"),
            Step::RaspberryPi => ("DHCP ignored, since it is a Raspberry Pi's boot EEPROM", ""),
            Step::NoLoader => ("DHCP ignored, since there is no ", ""),
            Step::Offered => ("DHCP offered ", ""),
            Step::Leased => ("asked the site's DHCP server for its address", ""),
            Step::Confirmed => ("DHCP on port 4011 named ", ""),
            Step::LoaderMissing | Step::KernelMissing => ("asked for ", ", which is not here"),
            Step::LoaderAsked | Step::KernelAsked => ("asked for ", ""),
            Step::LoaderAborted | Step::KernelAborted => ("the transfer of ", " broke off"),
            Step::LoaderSent | Step::IpxeScriptSent | Step::KernelSent => ("sent ", ""),
            Step::IpxeOffered => ("DHCP sent iPXE to ", ""),
            Step::NoAgentFiles => ("script: boot from disk, since there is no agent for ", ""),
            Step::AgentScript => ("script: boot the agent ", ""),
            Step::EnvironmentScript => ("script: boot Environment ", ""),
            Step::WaitScript => ("script: wait, since ", ""),
            Step::DiskScript => ("script: boot from disk ", ""),
            Step::RegistrationRefused => ("the agent's report was refused: ", ""),
            Step::Registered => ("the agent reported", ""),
            Step::WipeOrdered => ("told to wipe ", ""),
            Step::WipeFailed => ("the wipe failed: ", ""),
            Step::Wiped => ("the wipe finished", ""),
            Step::RebootOrdered => ("told to reboot: ", ""),
            Step::KexecOrdered => ("told to start Talos by kexec", ""),
            Step::LoadFailed => ("Talos was not loaded: ", ""),
            Step::Power => ("power: ", ""),
            Step::ConfigRefused => ("the config was refused: ", ""),
            Step::ConfigServed => ("fetched its config", ""),
            Step::Phase => ("became ", ""),
        };
        write!(out, "{before}{detail}{after}")?;
        match self.count {
            0 | 1 => Ok(()),
            count => write!(out, " ({count} times)"),
        }
    }
}
