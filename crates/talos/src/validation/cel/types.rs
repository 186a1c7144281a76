//! What an expression may name, and which types go together.

use std::fmt;

use ironwake_text::suggest;

use super::Checked;
use crate::Version;

#[derive(Clone, Copy, PartialEq)]
pub enum Vocabulary {
    /// Of this and the next, the names are checked and not their types.
    Pressure,
    Cgroup,
    Disk,
    Volume,
    Link,
}

#[derive(Clone, PartialEq)]
pub enum Type {
    Any,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    Text,
    Bytes,
    List(Box<Type>),
    Object(&'static str),
}

/// An object, a type, and the fields of that type. `@13` marks one that came with Talos 1.13.
#[rustfmt::skip]
const FIELDS: [(&str, &str, &str); 13] = [
    ("disk", "uint", "size io_size sector_size"),
    ("disk", "bool", "readonly rotational cdrom"),
    ("disk", "text", "model serial modalias wwid bus_path sub_system transport dev_path pretty_size uuid firmware_version@14"),
    ("disk", "texts", "secondary_disks symlinks@10"),
    ("volume", "uint", "size sector_size io_size block_size filesystem_block_size probed_size partition_index offset@12"),
    ("volume", "text", "name uuid label partition_uuid partition_type partition_label type device_path parent dev_path parent_dev_path pretty_size"),
    ("link", "uint", "index link_index flags mtu master_index"),
    ("link", "int", "type operational_state speed_megabits port duplex"),
    ("link", "bool", "link_state"),
    ("link", "bytes", "hardware_addr broadcast_addr permanent_addr"),
    ("link", "text", "queue_disc kind slave_kind bus_path pciid driver driver_version firmware_version product_id vendor_id product vendor alias"),
    ("link", "texts", "alt_names"),
    ("link", "any", "vlan bridge_master bond_master wireguard vrf_master@13 veth@14"),
];

const UNITS: [&str; 12] = [
    "kB", "MB", "GB", "TB", "PB", "EB", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB",
];

/// What the OOM handler's expressions know beside its many measures of memory.
const MEMORY_NAMES: [&str; 9] = [
    "time_since_trigger",
    "path",
    "class",
    "optional",
    "Besteffort",
    "Burstable",
    "Guaranteed",
    "Podruntime",
    "System",
];

impl Type {
    fn named(name: &str) -> Self {
        match name {
            "bool" => Self::Bool,
            "int" => Self::Int,
            "uint" => Self::Uint,
            "double" => Self::Double,
            "text" | "string" => Self::Text,
            "bytes" => Self::Bytes,
            "texts" => Self::List(Box::new(Self::Text)),
            _ => Self::Any,
        }
    }

    pub fn field(&self, name: &str, version: Version) -> Checked {
        let object = match self {
            Self::Any => return Ok(Self::Any),
            Self::Object(object) => object,
            _ => return Err(format!("{self} has no field `{name}`")),
        };
        let rows = FIELDS.iter().filter(|(owner, ..)| owner == object);
        let fields = rows.flat_map(|(_, kind, fields)| {
            fields.split(' ').filter_map(move |field| {
                let (field, since) = field.split_once('@').unwrap_or((field, "0"));
                (Version::new(1, since.parse().ok()?) <= version).then_some((field, *kind))
            })
        });
        if let Some((_, kind)) = fields.clone().find(|(field, _)| *field == name) {
            return Ok(Self::named(kind));
        }
        let names = Vec::from_iter(fields.map(|(field, _)| field));
        Err(match suggest(name, names.iter().copied()) {
            Some(near) => format!("{self} has no `{name}`; did you mean `{near}`?"),
            None => format!("{self} has no `{name}`, but {}", names.join(", ")),
        })
    }

    fn fits(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => true,
            (Self::Null, Self::Object(_)) | (Self::Object(_), Self::Null) => true,
            (Self::List(left), Self::List(right)) => left.fits(right),
            _ => self == other,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Any => "a value of any type",
            Self::Null => "null",
            Self::Bool => "a truth value",
            Self::Int => "a signed number",
            Self::Uint => "an unsigned number",
            Self::Double => "a fraction",
            Self::Text => "a text",
            Self::Bytes => "bytes",
            Self::List(_) => "a list",
            Self::Object(name) => return write!(out, "a {name}"),
        })
    }
}

impl Vocabulary {
    pub fn variable(self, name: &str) -> Checked {
        Ok(match (self, name) {
            (Self::Pressure | Self::Cgroup, _)
                if name.contains("memory_") || MEMORY_NAMES.contains(&name) =>
            {
                Type::Any
            }
            (Self::Disk | Self::Volume, "disk") => Type::Object("disk"),
            (Self::Volume, "volume") => Type::Object("volume"),
            (Self::Link, "link") => Type::Object("link"),
            (Self::Disk, "system_disk") => Type::Bool,
            _ if self != Self::Link && UNITS.contains(&name) => Type::Uint,
            _ => {
                return Err(format!(
                    "`{name}` means nothing here; quote it if it is text"
                ));
            }
        })
    }

    pub fn function(self, name: &str, arguments: &[Type]) -> Checked {
        let takes = |expected: &[Type]| {
            arguments.len() == expected.len()
                && arguments.iter().zip(expected).all(|(a, b)| a.fits(b))
        };
        Ok(match (name, arguments) {
            _ if matches!(self, Self::Pressure | Self::Cgroup) => Type::Any,
            ("glob", _) if self != Self::Volume && takes(&[Type::Text, Type::Text]) => Type::Bool,
            ("mac", _) if self == Self::Link && takes(&[Type::Bytes]) => Type::Text,
            ("size" | "matches", [target, rest @ ..]) => method(target, name, rest)?,
            ("has", [_]) => Type::Bool,
            ("bool" | "int" | "uint" | "double" | "string" | "bytes", [_]) => Type::named(name),
            ("dyn" | "type" | "duration" | "timestamp", [_]) => Type::Any,
            _ => return Err(no_function(name)),
        })
    }
}

pub fn method(target: &Type, name: &str, arguments: &[Type]) -> Checked {
    Ok(match (target, name, arguments) {
        (Type::Any, ..) => Type::Any,
        (Type::Text | Type::Bytes | Type::List(_), "size", []) => Type::Int,
        (
            Type::Text,
            "startsWith" | "endsWith" | "contains" | "matches",
            [Type::Text | Type::Any],
        ) => Type::Bool,
        _ => return Err(no_function(name)),
    })
}

fn no_function(name: &str) -> String {
    format!("no function `{name}` takes such arguments here")
}

/// `[]` is an index, and `:` the two results of a choice.
pub fn operate(sign: &str, left: &Type, right: &Type) -> Checked {
    use Type::{Any, Bool, Bytes, Double, Int, List, Text, Uint};
    let known = if *left == Any { right } else { left };
    let result = match (sign, left, right) {
        ("[]", Any, _) => Some(Any),
        ("[]", List(item), Int | Any) => Some((**item).clone()),
        ("in", _, Any) => Some(Bool),
        ("in", _, List(item)) => left.fits(item).then_some(Bool),
        _ if !left.fits(right) => None,
        _ => match (sign, known) {
            ("==" | "!=", _) | ("&&" | "||", Bool | Any) => Some(Bool),
            ("<" | "<=" | ">" | ">=", Any | Bool | Int | Uint | Double | Text | Bytes) => {
                Some(Bool)
            }
            (":", _)
            | ("+", Text | Bytes | List(_))
            | ("+" | "-" | "*" | "/", Any | Int | Uint | Double)
            | ("%", Any | Int | Uint) => Some(known.clone()),
            _ => None,
        },
    };
    result.ok_or_else(|| {
        let is_signed = matches!((left, right), (Int, Uint) | (Uint, Int));
        let cure = if is_signed {
            "; write an unsigned one as `100u`"
        } else {
            ""
        };
        format!("`{sign}` does not apply to {left} and {right}{cure}")
    })
}
