//! Why a config cannot work on a machine.
//!
//! Every text here continues a sentence that starts with the server's name. None holds a secret or
//! a serial number, so servers with the same fault read the same and can be counted together.

use std::fmt;

use ironwake_talos::Version;

use super::Problem;
use super::layer::{Origin, Source};
use super::values::Lack;

#[derive(Clone, Debug, PartialEq)]
pub enum RenderError {
    /// The selected class does not exist.
    NoSuchClass(String),
    /// A fault of a class or of the Server, which no base config or hardware would cure.
    Broken {
        at: Origin,
        message: String,
    },
    /// A patch does not fit the config that it meets.
    Patch {
        at: Origin,
        message: String,
    },
    /// A reference in a patch has no value.
    NoValue {
        at: Origin,
        reference: Box<str>,
        lack: Lack,
    },
    /// Talos would not take the finished config. `at` wrote the field.
    Refused {
        at: Origin,
        reader: Reader,
        fault: String,
    },
    Conflict(Box<Conflict>),
    /// `at` names an install disk that cannot be used.
    InstallDisk {
        at: Origin,
        fault: String,
    },
    /// Nothing names an install disk, and there is none to choose.
    NoInstallDisk {
        fault: String,
    },
    /// Either of two disks may be meant. The text names both, and the line that settles it.
    AmbiguousDisk {
        fault: String,
    },
    /// The machine, its Environment and its config do not go together.
    Unfit {
        fault: String,
        cure: String,
    },
    /// A disk rule cannot be resolved until the agent has listed the disks.
    NoInventory,
    /// An address is for the NIC that netboots, and nothing says which that is.
    NoBootNic,
    /// This patch may name the install disk, and there is no base config to try it on.
    NoBase {
        at: Origin,
    },
}

/// Two classes that only their names would put in order, and the value that each gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    field: String,
    sides: [(Origin, String); 2],
}

impl Conflict {
    pub(super) fn error(field: impl ToString, sides: [(Origin, String); 2]) -> RenderError {
        RenderError::Conflict(Box::new(Self {
            field: field.to_string(),
            sides,
        }))
    }
}

impl RenderError {
    /// The fault without its details and its cure, for a list of servers.
    pub fn brief(&self) -> String {
        match self {
            Self::NoSuchClass(name) => format!("needs class {name}, which does not exist"),
            Self::Broken { at, .. } => format!("has an error in {}", whose(at)),
            Self::Patch { at, .. } => format!("cannot take {}", whose(at)),
            Self::NoValue { at, reference, .. } => {
                format!("has no value for {reference} in {}", whose(at))
            }
            // Every server has the same fault as a rule, so the list has room for its cure.
            Self::Refused { at, reader, fault } => {
                format!(
                    "gets a config that {reader} refuses, from {}: {fault}",
                    whose(at)
                )
            }
            Self::Conflict(conflict) => {
                let [(first, _), (second, _)] = &conflict.sides;
                format!(
                    "has a conflict between classes {} and {} over {}",
                    first.source.name(),
                    second.source.name(),
                    conflict.field
                )
            }
            Self::InstallDisk { fault, .. }
            | Self::NoInstallDisk { fault }
            | Self::AmbiguousDisk { fault }
            | Self::Unfit { fault, .. } => fault.clone(),
            Self::NoInventory => "has no disk inventory to choose the install disk from".to_owned(),
            Self::NoBootNic => "has no NIC that is known to be the one that netboots".to_owned(),
            Self::NoBase { at } => format!("may get its install disk from {}", whose(at)),
        }
    }

    /// Whether a boot of the agent could cure it.
    pub fn needs_inventory(&self) -> bool {
        matches!(self, Self::NoInventory | Self::NoBootNic)
    }

    /// The other class of a conflict.
    pub fn rival(&self) -> Option<&Origin> {
        match self {
            Self::Conflict(conflict) => Some(&conflict.sides[0].0),
            _ => None,
        }
    }

    /// Where to look for the cause.
    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Broken { at, .. }
            | Self::Patch { at, .. }
            | Self::Refused { at, .. }
            | Self::NoValue { at, .. }
            | Self::InstallDisk { at, .. }
            | Self::NoBase { at } => Some(at),
            Self::Conflict(conflict) => Some(&conflict.sides[1].0),
            Self::NoSuchClass(_)
            | Self::NoInstallDisk { .. }
            | Self::AmbiguousDisk { .. }
            | Self::Unfit { .. }
            | Self::NoInventory
            | Self::NoBootNic => None,
        }
    }
}

fn whose(at: &Origin) -> String {
    let field = at.field.strip_prefix("spec.").unwrap_or(&at.field);
    match &at.source {
        Source::Server => format!("its own {field}"),
        Source::Ironwake | Source::Assignment => field.to_owned(),
        source if field.is_empty() => source.to_string(),
        source => format!("{field} of {source}"),
    }
}

impl fmt::Display for RenderError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.brief())?;
        match self {
            Self::NoSuchClass(_) | Self::Refused { .. } => Ok(()),
            Self::Broken { message, .. } | Self::Patch { message, .. } => {
                write!(out, ": {message}")
            }
            Self::Conflict(conflict) => {
                let [(first, one), (second, other)] = &conflict.sides;
                write!(
                    out,
                    ": {} gives {one} and {} gives {other}, and they rank the same; \
                     give one of them a higher priority",
                    first.source.name(),
                    second.source.name(),
                )
            }
            Self::InstallDisk { at, .. } => write!(out, "; {} names the install disk", at.source),
            Self::AmbiguousDisk { .. } => Ok(()),
            Self::NoValue { lack, .. } => write!(out, "; {lack}"),
            Self::Unfit { cure, .. } => write!(out, "; {cure}"),
            Self::NoInventory => out.write_str("; netboot it, so that the agent lists its disks"),
            Self::NoBootNic => out.write_str(
                "; netboot it, or give that NIC's mac in spec.hardware.network.interfaces",
            ),
            Self::NoBase { .. } => out.write_str(", which cannot be tried without a base config"),
            Self::NoInstallDisk { .. } => {
                out.write_str("; name one with installDisk on a class or on the Server")
            }
        }
    }
}

impl std::error::Error for RenderError {}

/// Something that may stop an install, and cannot be known from the inventory.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub at: Option<Origin>,
    pub message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl Problem {
    /// As the reason why a config that has a layer from `source` cannot be built.
    pub(super) fn of(&self, source: &Source) -> RenderError {
        RenderError::Broken {
            at: Origin::new(source, &self.field),
            message: self.message.clone(),
        }
    }
}

/// A Talos that has to load a config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reader {
    /// The one that the Environment boots, whose version may be unknown.
    Booted(Option<Version>),
    Installed(Version),
}

impl std::fmt::Display for Reader {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Booted(None) => out.write_str("Talos"),
            Self::Booted(Some(version)) => write!(out, "Talos {version}"),
            Self::Installed(version) => write!(out, "the Talos {version} that it installs"),
        }
    }
}
