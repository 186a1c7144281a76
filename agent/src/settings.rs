//! What the boot script tells the agent.

use ironwake_wire::tls::ServerKey;
use ironwake_wire::{ARG_KEY, ARG_MAC, ARG_PREFETCH, ARG_TOKEN, ARG_URL, ARG_VLAN};

use crate::cmdline::KernelArgs;
use crate::http;
use crate::net::Mac;

/// No `Debug`, because of the token.
pub struct Settings {
    /// The server's host and port.
    pub server: String,
    pub key: ServerKey,
    pub token: String,
    pub boot_mac: Option<Mac>,
    pub vlan: Option<u16>,
    pub prefetch: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("the kernel argument {0} is missing: boot the agent with the server's iPXE script")]
    Missing(&'static str),
    #[error("the kernel argument {ARG_URL} must be of the form https://HOST:PORT")]
    BadUrl,
    #[error("the kernel argument {ARG_KEY} is not a key: leave it to the server's iPXE script")]
    BadKey,
    #[error("the kernel argument {ARG_VLAN} must be a number from 1 to 4094")]
    BadVlan,
}

impl Settings {
    pub fn from_args(args: &KernelArgs) -> Result<Self, SettingsError> {
        let given = |name| args.get(name).filter(|value| !value.is_empty());
        let required = |name| given(name).ok_or(SettingsError::Missing(name));
        let url = http::split_url(http::HTTPS, required(ARG_URL)?);
        let (server, _) = url.ok_or(SettingsError::BadUrl)?;
        let vlan = given(ARG_VLAN).map(|id| match id.parse() {
            Ok(id @ 1..=4094) => Ok(id),
            _ => Err(SettingsError::BadVlan),
        });
        Ok(Self {
            server: server.to_owned(),
            key: ServerKey::parse(required(ARG_KEY)?).ok_or(SettingsError::BadKey)?,
            token: required(ARG_TOKEN)?.to_owned(),
            // Only a hint: without it every NIC is tried.
            boot_mac: given(ARG_MAC).and_then(Mac::parse),
            vlan: vlan.transpose()?,
            prefetch: (given(ARG_PREFETCH).into_iter())
                .flat_map(|paths| paths.split(',').map(str::to_owned))
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Settings, SettingsError> {
        let key = ServerKey([7; 32]);
        Settings::from_args(&KernelArgs::parse(&format!("ironwake.key={key} {line}")))
    }

    #[test]
    fn a_boot_scripts_arguments() {
        let line = "ironwake.url=https://h:1/ ironwake.token=t ironwake.mac=52-54-00-00-00-0A \
                    ironwake.vlan=7 ironwake.prefetch=/a,/b";
        let settings = parse(line).unwrap();
        assert_eq!((&*settings.server, &*settings.token), ("h:1", "t"));
        assert_eq!(settings.boot_mac, Some(Mac([0x52, 0x54, 0, 0, 0, 10])));
        assert_eq!(settings.vlan, Some(7));
        assert_eq!(settings.prefetch, ["/a", "/b"]);
    }

    #[test]
    fn a_bad_argument_is_named() {
        use SettingsError::*;
        let good = "ironwake.url=https://h ironwake.token=t";
        for (change, error) in [
            ("ironwake.url=", Missing(ARG_URL)),
            ("ironwake.token", Missing(ARG_TOKEN)),
            ("ironwake.url=http://h", BadUrl),
            ("ironwake.key=AAAA", BadKey),
            ("ironwake.vlan=4095", BadVlan),
        ] {
            assert_eq!(parse(&format!("{good} {change}")).err(), Some(error));
        }
    }
}
