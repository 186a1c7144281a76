//! Reads a Server's power settings, so that every mistake in them shows before anything is sent.

use std::fmt;
use std::sync::Arc;

use ironwake_api::{Key, ProxmoxSite, Resource, Secret, Server, VmIdentity};

use super::credentials::key_of;
use super::driver::{Access, Found};
use super::{Error, Fault, proxmox};

/// Gives `None` for a Server that is not set up for its driver.
type Reader = fn(&Server, &[Secret]) -> Option<Found>;

/// The first that a Server is set up for is used.
const DRIVERS: &[Reader] = &[
    super::redfish::settings::read,
    super::ipmi::settings::read,
    super::management_api::read,
    super::wake_on_lan::read,
];

/// How one machine's power is reached, credentials included.
#[derive(Clone, Debug)]
pub struct Target(Arc<dyn Access>);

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

    /// `None` if the Server is set up for no driver.
    pub fn of(server: &Server, secrets: &[Secret]) -> Result<Option<Self>, Error> {
        let found = DRIVERS.iter().find_map(|read| read(server, secrets));
        (found.map(|access| access.map(Self)).transpose())
            .map_err(|fault| Error::new(server.key(), fault))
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
        Ok(Self(Arc::new(proxmox::Settings {
            connection: connection.map_err(|error| Error::new(site.key(), error.into()))?,
            placement,
            identity,
        })))
    }

    pub(super) fn access(&self) -> &dyn Access {
        &*self.0
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.describe())
    }
}

#[cfg(test)]
mod tests;
