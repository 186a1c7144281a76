//! What the boot script tells the agent.

use ironwake_wire::{ARG_MAC, ARG_TOKEN, ARG_URL, ARG_VLAN};

use crate::cmdline::KernelArgs;
use crate::http;
use crate::net::Mac;

/// No `Debug`, because of the token.
pub struct Settings {
    /// Without a slash at its end.
    pub url: String,
    pub token: String,
    pub boot_mac: Option<Mac>,
    pub vlan: Option<u16>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("the kernel argument {0} is missing: boot the agent with the server's iPXE script")]
    Missing(&'static str),
    #[error("the kernel argument {ARG_URL} must be of the form http://HOST[:PORT]")]
    BadUrl,
    #[error("the kernel argument {ARG_VLAN} must be a number from 1 to 4094")]
    BadVlan,
}

impl Settings {
    pub fn from_args(args: &KernelArgs) -> Result<Self, SettingsError> {
        let given = |name| args.get(name).filter(|value| !value.is_empty());
        let required = |name| given(name).ok_or(SettingsError::Missing(name));
        let url = required(ARG_URL)?.trim_end_matches('/');
        http::split_url(url).ok_or(SettingsError::BadUrl)?;
        let vlan = given(ARG_VLAN).map(|id| match id.parse() {
            Ok(id @ 1..=4094) => Ok(id),
            _ => Err(SettingsError::BadVlan),
        });
        Ok(Self {
            url: url.to_owned(),
            token: required(ARG_TOKEN)?.to_owned(),
            // Only a hint: without it every NIC is tried.
            boot_mac: given(ARG_MAC).and_then(Mac::parse),
            vlan: vlan.transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Settings, SettingsError> {
        Settings::from_args(&KernelArgs::parse(line))
    }

    #[test]
    fn a_boot_scripts_arguments() {
        let line = "ironwake.url=http://h:1/ ironwake.token=t ironwake.mac=52-54-00-00-00-0A \
                    ironwake.vlan=7";
        let settings = parse(line).unwrap();
        assert_eq!((&*settings.url, &*settings.token), ("http://h:1", "t"));
        assert_eq!(settings.boot_mac, Some(Mac([0x52, 0x54, 0, 0, 0, 10])));
        assert_eq!(settings.vlan, Some(7));
    }

    #[test]
    fn a_bad_argument_is_named() {
        use SettingsError::*;
        let good = "ironwake.url=http://h ironwake.token=t";
        for (change, error) in [
            ("ironwake.url=", Missing(ARG_URL)),
            ("ironwake.token", Missing(ARG_TOKEN)),
            ("ironwake.url=https://h", BadUrl),
            ("ironwake.vlan=4095", BadVlan),
        ] {
            assert_eq!(parse(&format!("{good} {change}")).err(), Some(error));
        }
    }
}
