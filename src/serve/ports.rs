//! A port that `serve` opens, as `doctor` describes it.

use std::fmt;
use std::net::SocketAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tcp,
    Udp,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub purpose: &'static str,
    pub protocol: Protocol,
    pub address: SocketAddr,
    /// The one interface on which it hears.
    pub device: Option<String>,
    /// How to do without it.
    pub instead: &'static str,
}

impl Port {
    pub fn tcp(purpose: &'static str, address: SocketAddr, instead: &'static str) -> Self {
        Self {
            purpose,
            protocol: Protocol::Tcp,
            address,
            device: None,
            instead,
        }
    }

    pub fn udp(purpose: &'static str, address: SocketAddr, instead: &'static str) -> Self {
        Self {
            protocol: Protocol::Udp,
            ..Self::tcp(purpose, address, instead)
        }
    }

    pub fn on(self, device: Option<&String>) -> Self {
        Self {
            device: device.cloned(),
            ..self
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} {}",
            self.protocol.name().to_uppercase(),
            self.address
        )?;
        if let Some(device) = &self.device {
            write!(out, " on {device}")?;
        }
        write!(out, " ({})", self.purpose)
    }
}
