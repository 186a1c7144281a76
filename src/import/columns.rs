//! What a sheet's headings mean, however they are spelt.

use ironwake_api::is_qualified_name;
use ironwake_talos::is_secret_key;

/// Words that vendors put before what belongs to the BMC.
const BMC_NAMES: [&str; 10] = [
    "bmc",
    "ipmi",
    "idrac",
    "ilo",
    "xcc",
    "imm",
    "redfish",
    "oob",
    "management",
    "mgmt",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Name,
    Uuid,
    Serial,
    /// A sheet may have several.
    Mac,
    BmcAddress,
    User,
    Password,
    Label(String),
    /// It looks like another secret, which a label would show to everyone.
    Secret,
    /// It has no heading, or one that cannot be a label's key.
    Nameless,
    Skipped,
}

impl Column {
    pub fn of(heading: &str) -> Self {
        let heading = heading.trim().to_lowercase();
        let letters = String::from_iter(heading.chars().filter(char::is_ascii_alphabetic));
        let of_bmc = BMC_NAMES.iter().find_map(|name| letters.strip_prefix(name));
        let rest = of_bmc.unwrap_or(&letters);
        match rest.strip_prefix("default").unwrap_or(rest) {
            "user" | "username" | "login" => return Self::User,
            "password" | "pass" | "passwd" | "pwd" => return Self::Password,
            "" | "ip" | "address" | "addr" | "ipaddress" | "ipaddr" | "ipv" | "host"
            | "hostname" | "url" | "endpoint"
                if of_bmc.is_some() =>
            {
                return Self::BmcAddress;
            }
            _ => {}
        }
        let words = Vec::from_iter(heading.split(|c: char| !c.is_ascii_alphabetic()));
        let is_mac = words
            .iter()
            .any(|it| ["mac", "macs", "macaddress", "macaddr"].contains(it));
        let is_of_bmc = words.iter().any(|it| BMC_NAMES.contains(it));
        match letters.strip_prefix("system").unwrap_or(&letters) {
            "name" | "servername" => Self::Name,
            "uuid" | "smbiosuuid" => Self::Uuid,
            "serial" | "serialnumber" | "serialno" | "sn" | "servicetag" => Self::Serial,
            _ if is_mac && !is_of_bmc => Self::Mac,
            _ if is_secret_key(&letters) => Self::Secret,
            _ => Self::label(&heading),
        }
    }

    fn label(heading: &str) -> Self {
        let key = match is_qualified_name(heading) {
            true => Some(heading.to_owned()),
            false => label_word(heading),
        };
        key.filter(|it| !it.is_empty())
            .map_or(Self::Nameless, Self::Label)
    }

    /// Whether a machine can be found by it.
    pub fn identifies(&self) -> bool {
        matches!(self, Self::Uuid | Self::Serial | Self::Mac)
    }
}

/// With a hyphen for each run of spaces and signs. `None` if that would lose letters or is too long.
pub fn label_word(text: &str) -> Option<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_' | '-'));
    let word = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-");
    let word = word.trim_matches(['.', '_', '-']);
    (word.is_ascii() && word.len() <= 63).then(|| word.to_owned())
}
