//! Reads a Server's power settings, so that every mistake in them shows before anything is sent.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use ironwake_api::{
    Bmc, CredentialSource, Key, Kind, Mac, ProxmoxSite, Redfish, Resource, Secret, SecretKeyRef,
    Sensitive, Server, VmIdentity, WakeOnLan,
};
use reqwest::Url;

use super::http::{self, Trust};
use super::{Error, Fault, ipmi, proxmox, redfish, wake_on_lan};

/// How one machine's power is reached, credentials included.
#[derive(Clone, Debug)]
pub struct Target(Access);

#[derive(Clone, Debug)]
pub(super) enum Access {
    Redfish(redfish::Settings),
    Ipmi(ipmi::Settings),
    ManagementApi(Url),
    Proxmox(proxmox::Settings),
    WakeOnLan(wake_on_lan::Settings),
}

impl Target {
    /// The Secrets that [`Target::of`] needs.
    pub fn secret_keys(server: &Server) -> Vec<Key> {
        let sources = match (&server.spec.redfish, &server.spec.bmc) {
            (Some(redfish), _) => [redfish.user_from.as_ref(), redfish.pass_from.as_ref()],
            (None, Some(bmc)) => [
                (bmc.user_from.as_ref()).filter(|_| bmc.user.is_empty()),
                (bmc.pass_from.as_ref()).filter(|_| bmc.pass.expose().is_empty()),
            ],
            (None, None) => [None, None],
        };
        let mut keys: Vec<Key> = (sources.into_iter().flatten())
            .filter_map(|source| source.secret_key_ref.as_ref().map(key_of))
            .collect();
        keys.dedup();
        keys
    }

    /// The first that is set of `redfish`, `bmc`, `managementApi` and `wakeOnLan`.
    pub fn of(server: &Server, secrets: &[Secret]) -> Result<Option<Self>, Error> {
        let spec = &server.spec;
        let access = if let Some(redfish) = &spec.redfish {
            redfish_settings(redfish, secrets).map(Access::Redfish)
        } else if let Some(bmc) = &spec.bmc {
            ipmi_settings(bmc, secrets).map(Access::Ipmi)
        } else if let Some(api) = &spec.management_api {
            management_url(&api.endpoint).map(Access::ManagementApi)
        } else if let Some(wake) = &spec.wake_on_lan {
            wake_settings(wake, server).map(Access::WakeOnLan)
        } else {
            return Ok(None);
        };
        match access {
            Ok(access) => Ok(Some(Self(access))),
            Err(problem) => Err(Error::new(server.key(), Fault::Settings(problem))),
        }
    }

    /// For a Server that is a VM. `site` is the one of its placement, and `secret` that site's.
    pub fn of_vm(
        server: &Server,
        site: Option<&ProxmoxSite>,
        secret: Option<&Secret>,
    ) -> Result<Self, Error> {
        let found = (server.placement().zip(VmIdentity::of(server))).zip(site);
        let ((placement, identity), site) = found.ok_or_else(|| {
            let why = "the ProxmoxSite in which its VM was last seen does not exist; create it";
            Error::new(server.key(), Fault::Postponed(why.to_owned()))
        })?;
        let connection = proxmox::Connection::of(site, secret);
        Ok(Self(Access::Proxmox(proxmox::Settings {
            connection: connection.map_err(|error| Error::new(site.key(), error.into()))?,
            placement,
            identity,
        })))
    }

    pub(super) fn access(&self) -> &Access {
        &self.0
    }

    /// The same for all machines behind one BMC.
    pub(super) fn peer(&self) -> String {
        match &self.0 {
            Access::Redfish(redfish::Settings { url, .. }) | Access::ManagementApi(url) => {
                url.origin().ascii_serialization()
            }
            Access::Ipmi(_) | Access::Proxmox(_) | Access::WakeOnLan(_) => self.to_string(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
        match &self.0 {
            Access::Redfish(settings) => write!(out, "Redfish at {}", shown(&settings.url)),
            Access::Ipmi(ipmi::Settings { host, port, .. }) if host.contains(':') => {
                write!(out, "IPMI at [{host}]:{port}")
            }
            Access::Ipmi(ipmi::Settings { host, port, .. }) => write!(out, "IPMI at {host}:{port}"),
            Access::ManagementApi(url) => write!(out, "management API at {}", shown(url)),
            Access::Proxmox(proxmox::Settings { placement, .. }) => {
                write!(
                    out,
                    "VM {} of ProxmoxSite {}",
                    placement.spot.id, placement.site
                )
            }
            Access::WakeOnLan(settings) => {
                write!(
                    out,
                    "Wake-on-LAN for {}",
                    ironwake_text::list(&settings.macs)
                )
            }
        }
    }
}

fn key_of(reference: &SecretKeyRef) -> Key {
    Kind::Secret.key(&reference.namespace, &reference.name)
}

fn credential(
    field: &str,
    source: Option<&CredentialSource>,
    secrets: &[Secret],
) -> Result<Option<Sensitive>, String> {
    let Some(reference) = source.and_then(|source| source.secret_key_ref.as_ref()) else {
        return Ok(None);
    };
    let key = key_of(reference);
    let secret = (secrets.iter().find(|secret| secret.key() == key))
        .ok_or_else(|| format!("{field} names {key}, which does not exist; create it"))?;
    let text = (secret.text(&reference.key)).map_err(|why| format!("{field}: {why}"))?;
    // A Secret made from a file or with `echo` ends in a line break, and no password does.
    match text.expose().trim_end_matches(['\r', '\n']) {
        "" => Err(format!(
            "{field}: the key {:?} of {key} is empty; fill it in",
            reference.key
        )),
        text => Ok(Some(Sensitive::new(text))),
    }
}

fn ipmi_settings(bmc: &Bmc, secrets: &[Secret]) -> Result<ipmi::Settings, String> {
    let host = ipmi_host(&bmc.endpoint).ok_or(
        "spec.bmc.endpoint must be the BMC's address or host name alone; a port goes in \
         spec.bmc.port",
    )?;
    let port = match bmc.port {
        0 => ipmi::PORT,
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
        ipmi::Suite::numbered(number)
            .ok_or_else(|| format!("spec.bmc.cipherSuite is {number}; use 3 or 17, or remove it"))
    });
    Ok(ipmi::Settings {
        host,
        port,
        user: read("user", &bmc.user, &bmc.user_from, ipmi::MAX_USER)?,
        password: read(
            "pass",
            bmc.pass.expose(),
            &bmc.pass_from,
            ipmi::MAX_PASSWORD,
        )?,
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

fn redfish_settings(redfish: &Redfish, secrets: &[Secret]) -> Result<redfish::Settings, String> {
    let url = http::endpoint(&redfish.endpoint, "https").ok_or(
        "spec.redfish.endpoint must be a URL such as https://192.0.2.7, with no user, password or \
         query in it",
    )?;
    let user = credential("spec.redfish.userFrom", redfish.user_from.as_ref(), secrets)?;
    let password = credential("spec.redfish.passFrom", redfish.pass_from.as_ref(), secrets)?;
    let login = match (user, password) {
        (Some(user), Some(password)) => Some(http::Login { user, password }),
        (None, None) => None,
        (Some(_), None) => return Err("spec.redfish.passFrom.secretKeyRef is not set".to_owned()),
        (None, Some(_)) => return Err("spec.redfish.userFrom.secretKeyRef is not set".to_owned()),
    };
    let trust = match (redfish.ca_bundle.trim(), redfish.insecure_skip_verify) {
        ("", false) => Trust::System,
        ("", true) => Trust::Anyone,
        (pem, false) => Trust::bundle(pem).ok_or(
            "spec.redfish.caBundle must hold certificates in PEM, each beginning with \
             -----BEGIN CERTIFICATE-----",
        )?,
        (_, true) => {
            return Err(
                "spec.redfish has both caBundle and insecureSkipVerify; remove one".to_owned(),
            );
        }
    };
    Ok(redfish::Settings { url, login, trust })
}

fn management_url(endpoint: &str) -> Result<Url, String> {
    (http::endpoint(endpoint, "http").filter(|url| url.scheme() == "http")).ok_or_else(|| {
        "spec.managementApi.endpoint must be the HOST:PORT of a plain HTTP service".to_owned()
    })
}

fn wake_settings(wake: &WakeOnLan, server: &Server) -> Result<wake_on_lan::Settings, String> {
    let mut macs: Vec<Mac> = match wake.mac.trim() {
        "" => server.macs().collect(),
        text => vec![Mac::parse(text).ok_or_else(|| {
            format!("spec.wakeOnLan.mac is {text:?}; write it like 52:54:00:12:34:56")
        })?],
    };
    macs.sort();
    macs.dedup();
    if macs.is_empty() {
        return Err("the inventory has no NIC to wake; set spec.wakeOnLan.mac".to_owned());
    }
    let address = match wake.address.trim() {
        "" => None,
        text => Some(wake_address(text).ok_or_else(|| {
            format!(
                "spec.wakeOnLan.address is {text:?}; write it like 192.0.2.255 or 192.0.2.255:9"
            )
        })?),
    };
    Ok(wake_on_lan::Settings { macs, address })
}

fn wake_address(text: &str) -> Option<SocketAddr> {
    match text.parse::<IpAddr>() {
        Ok(address) => Some((address, wake_on_lan::PORT).into()),
        Err(_) => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests;
