//! Reads the settings of an IPMI BMC.

use std::net::Ipv4Addr;
use std::net::Ipv6Addr;

use async_trait::async_trait;
use ironwake_api::{Bmc, CredentialSource, Sensitive};
use ironwake_api::{Secret, Server};

use super::{Ipmi, MAX_PASSWORD, MAX_USER, PORT, Settings, Suite};
use crate::power::credentials::credential;
use crate::power::driver::{Access, Found, found};
use crate::power::{Driver, Fault};

/// Reads `spec.bmc`, if the Server has it.
pub(in crate::power) fn read(server: &Server, secrets: &[Secret]) -> Option<Found> {
    Some(found(ipmi_settings(server.spec.bmc.as_ref()?, secrets)))
}

#[async_trait]
impl Access for Settings {
    async fn connect(&self, _: Option<Ipv4Addr>) -> Result<Box<dyn Driver>, Fault> {
        Ok(Box::new(Ipmi::connect(self).await?))
    }

    fn describe(&self) -> String {
        let Self { host, port, .. } = self;
        match host.contains(':') {
            true => format!("IPMI at [{host}]:{port}"),
            false => format!("IPMI at {host}:{port}"),
        }
    }
}

pub(in crate::power) fn ipmi_settings(bmc: &Bmc, secrets: &[Secret]) -> Result<Settings, String> {
    let host = ipmi_host(&bmc.endpoint).ok_or(
        "spec.bmc.endpoint must be the BMC's address or host name alone; a port goes in \
         spec.bmc.port",
    )?;
    let port = match bmc.port {
        0 => PORT,
        port => u16::try_from(port)
            .map_err(|_| format!("spec.bmc.port is {port}; a port is at most 65535"))?,
    };
    let read = |name: &str, literal: &str, source: &Option<CredentialSource>, limit: usize| {
        let field = format!("spec.bmc.{name}");
        let text = match literal {
            "" => credential(&format!("{field}From"), source.as_ref(), secrets)?
                .ok_or_else(|| format!("{field}From.secretKeyRef is not set, nor is {field}"))?,
            literal => Sensitive::new(literal),
        };
        if text.expose().len() > limit {
            return Err(format!(
                "the value of {field} or {field}From is longer than the {limit} bytes that IPMI \
                 allows; give it as the BMC has stored it"
            ));
        }
        Ok(text)
    };
    let pinned_suite = bmc.cipher_suite.map(|number| {
        Suite::numbered(number)
            .ok_or_else(|| format!("spec.bmc.cipherSuite is {number}; use 3 or 17, or remove it"))
    });
    Ok(Settings {
        host,
        port,
        user: read("user", &bmc.user, &bmc.user_from, MAX_USER)?,
        password: read("pass", bmc.pass.expose(), &bmc.pass_from, MAX_PASSWORD)?,
        pinned_suite: pinned_suite.transpose()?,
    })
}

fn ipmi_host(endpoint: &str) -> Option<String> {
    let host = endpoint.trim().to_ascii_lowercase();
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return Some(address.to_string());
    }
    let in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    (!host.is_empty() && host.chars().all(in_name)).then_some(host)
}
