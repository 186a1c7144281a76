//! What a rule looks at, and the values that several rules read from it.

use ipnet::IpNet;
use ironwake_yaml::Node;

use crate::document::Document;

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub node: &'a Node,
    /// The value that the rule's `in` line names.
    pub scope: &'a Node,
    pub documents: &'a [Document],
}

/// A size such as `10GiB`, `1.5 tb` or `4096`.
pub fn bytes(text: &str) -> Option<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | ','));
    let amount: f64 = (text[..text.len() - unit.len()].replace(',', "").parse()).ok()?;
    let unit = unit.trim().to_ascii_lowercase();
    let factor = match unit.strip_suffix('b').unwrap_or(&unit).as_bytes() {
        [] => 1.0,
        [letter, binary @ ..] if matches!(binary, [] | [b'i']) => {
            let (_, power) = (b"kmgtpe".iter().zip(1..)).find(|(it, _)| *it == letter)?;
            f64::powi(if binary.is_empty() { 1000.0 } else { 1024.0 }, power)
        }
        _ => return None,
    };
    (amount * factor < u64::MAX as f64).then_some((amount * factor) as u64)
}

/// Digits alone, where Rust would take a plus sign too.
pub fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// `IpNet`'s own parser takes octets with leading zeros, which Go refuses.
pub fn prefix(text: &str) -> Option<IpNet> {
    let (address, length) = text.split_once('/')?;
    IpNet::new(address.parse().ok()?, number(length)?).ok()
}
