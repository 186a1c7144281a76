//! Foresees which disk Talos takes for a `diskSelector` or an expression.

use std::cmp::Ordering;
use std::fmt;

use ironwake_text::parse_quantity;
use ironwake_text::{fits_glob, one_line};
use ironwake_wire::Disk;
use ironwake_yaml::Node;

use super::tree;

#[derive(Clone, Debug, PartialEq)]
pub struct DiskSelector {
    text: String,
    /// All must hold.
    conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pick<'a> {
    Disk(&'a Disk),
    Nothing,
    /// The selector asks for something that the inventory cannot answer.
    Unknown,
}

/// Text properties go by their names in Talos's expressions.
#[derive(Clone, Debug, PartialEq)]
enum Condition {
    Equals(String, String),
    Fits(String, String),
    Size(&'static [Ordering], u64),
    Rotational,
    ReadOnly,
    Not(Box<Condition>),
    /// Talos refuses the selector.
    Never,
    Unknown,
}

impl DiskSelector {
    /// From `machine.install.diskSelector`.
    pub(super) fn of_fields(selector: &Node) -> Self {
        let given = selector.entries().iter().filter_map(|entry| {
            let value = tree::find_text(&entry.value, &[])?;
            Some(Condition::of_field(entry.key.text(), value))
        });
        Self {
            text: tree::inline(selector),
            conditions: given.chain([Condition::ReadOnly.negated()]).collect(),
        }
    }

    /// From Talos's expression language, of which only simple terms joined by `&&` are understood.
    pub(super) fn of_expression(expression: &str) -> Self {
        let terms: Option<_> = expression.split("&&").map(Condition::of_term).collect();
        Self {
            text: one_line(expression.trim()),
            conditions: terms.unwrap_or_else(|| vec![Condition::Unknown]),
        }
    }

    /// The device, if the selector does no more than name one.
    pub(super) fn device(&self) -> Option<&str> {
        match self.conditions.as_slice() {
            [Condition::Equals(property, device)] if property == "dev_path" => Some(device),
            _ => None,
        }
    }

    /// Talos takes the first match by device name.
    pub fn pick<'a>(&self, disks: &'a [Disk]) -> Pick<'a> {
        let verdicts = |disk| self.conditions.iter().map(move |it| it.holds(disk));
        let possible = (disks.iter()).filter(|disk| verdicts(*disk).all(|it| it != Some(false)));
        match possible.min_by_key(|disk| &disk.device_name) {
            Some(disk) if verdicts(disk).all(|it| it.is_some()) => Pick::Disk(disk),
            Some(_) => Pick::Unknown,
            None => Pick::Nothing,
        }
    }
}

impl fmt::Display for DiskSelector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Condition {
    fn of_field(field: &str, value: &str) -> Self {
        let transport = |name: &str| Self::Equals("transport".to_owned(), name.to_owned());
        match (field, value) {
            ("type", "nvme") => transport("nvme"),
            ("type", "sd") => transport("mmc"),
            ("type", "hdd") => Self::Rotational,
            ("type", "ssd") => Self::Rotational.negated(),
            ("type" | "name", _) => Self::Never,
            ("size", _) => {
                let (order, amount) = comparison(value).unwrap_or((&[Ordering::Equal], value));
                let bytes = parse_quantity(&amount.replace(',', ""));
                bytes.map_or(Self::Never, |bytes| Self::Size(order, bytes))
            }
            ("busPath", _) => Self::Fits("bus_path".to_owned(), value.to_owned()),
            _ => Self::Fits(field.to_owned(), value.to_owned()),
        }
    }

    fn of_term(term: &str) -> Option<Self> {
        let term = term.trim();
        if let Some(arguments) = term.strip_prefix("glob(") {
            let (pattern, subject) = arguments.strip_suffix(')')?.rsplit_once(',')?;
            let property = subject.trim().strip_prefix("disk.")?;
            return Some(Self::Fits(property.to_owned(), string(pattern)?));
        }
        match term {
            "disk.rotational" => return Some(Self::Rotational),
            "!disk.rotational" => return Some(Self::Rotational.negated()),
            "!disk.readonly" => return Some(Self::ReadOnly.negated()),
            _ => {}
        }
        let subject = term.strip_prefix("disk.")?;
        let rest = subject.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '_');
        let property = &subject[..subject.len() - rest.len()];
        if property == "size" {
            let (order, amount) = comparison(rest)?;
            let (number, unit) = amount.split_once('*').unwrap_or((amount, ""));
            let number: u64 = number.trim().trim_end_matches('u').parse().ok()?;
            let bytes = parse_quantity(&format!("{number}{}", unit.trim()))?;
            return unit
                .trim()
                .chars()
                .all(char::is_alphabetic)
                .then_some(Self::Size(order, bytes));
        }
        let (operator, value) = rest.trim_start().split_at_checked(2)?;
        let equals = Self::Equals(property.to_owned(), string(value)?);
        match operator {
            "==" => Some(equals),
            "!=" => Some(equals.negated()),
            _ => None,
        }
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// `None` if the inventory cannot tell.
    fn holds(&self, disk: &Disk) -> Option<bool> {
        match self {
            // Sidero's inventory has no transport, but device names tell these two.
            Self::Equals(name, value) if name == "transport" && disk.transport.is_empty() => {
                let is_named = |prefix| disk.device_name.starts_with(prefix);
                match value.as_str() {
                    "nvme" => Some(is_named("/dev/nvme")),
                    "mmc" => Some(is_named("/dev/mmcblk")),
                    _ => None,
                }
            }
            Self::Equals(name, value) => Some(property(disk, name)? == value),
            Self::Fits(name, pattern) => Some(fits_glob(pattern, property(disk, name)?)),
            Self::Size(_, _) if disk.size == 0 => None,
            Self::Size(order, bytes) => Some(order.contains(&disk.size.cmp(bytes))),
            Self::Rotational => match disk.r#type.to_ascii_lowercase().as_str() {
                "hdd" => Some(true),
                "ssd" | "nvme" | "sd" => Some(false),
                _ => None,
            },
            Self::ReadOnly => Some(disk.read_only == Some(true)),
            Self::Not(inner) => inner.holds(disk).map(|holds| !holds),
            Self::Never => Some(false),
            Self::Unknown => None,
        }
    }
}

fn property<'a>(disk: &'a Disk, name: &str) -> Option<&'a str> {
    let value: &str = match name {
        "dev_path" => &disk.device_name,
        "model" => &disk.product_name,
        "serial" => disk.serial_for_talos(),
        "wwid" => &disk.wwid,
        "uuid" => &disk.uuid,
        "transport" if !disk.transport.is_empty() => &disk.transport,
        "bus_path" if !disk.bus_path.is_empty() => &disk.bus_path,
        _ => return None,
    };
    Some(value.trim())
}

/// The outcomes that a leading operator accepts, and the text after it.
fn comparison(text: &str) -> Option<(&'static [Ordering], &str)> {
    use Ordering::{Equal, Greater, Less};
    const OPERATORS: [(&str, &[Ordering]); 5] = [
        (">=", &[Greater, Equal]),
        ("<=", &[Less, Equal]),
        ("==", &[Equal]),
        (">", &[Greater]),
        ("<", &[Less]),
    ];
    let text = text.trim_start();
    (OPERATORS.iter()).find_map(|(sign, order)| Some((*order, text.strip_prefix(sign)?)))
}

/// A string literal, in either kind of quotes.
pub(super) fn string(literal: &str) -> Option<String> {
    let literal = literal.trim();
    match literal
        .strip_prefix('\'')
        .and_then(|it| it.strip_suffix('\''))
    {
        Some(text) => (!text.contains(['\'', '\\'])).then(|| text.to_owned()),
        None => serde_json::from_str(literal).ok(),
    }
}
