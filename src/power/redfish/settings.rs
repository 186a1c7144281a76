//! Reads the settings of a Redfish BMC.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use ironwake_api::Redfish;
use ironwake_api::{Secret, Server};

use super::Settings;
use crate::power::credentials::credential;
use crate::power::driver::{Access, Found, found};
use crate::power::http::{self, Trust};
use crate::power::{Driver, Fault};

/// Reads `spec.redfish`, if the Server has it.
pub(in crate::power) fn read(server: &Server, secrets: &[Secret]) -> Option<Found> {
    Some(found(redfish_settings(
        server.spec.redfish.as_ref()?,
        secrets,
    )))
}

#[async_trait]
impl Access for Settings {
    async fn connect(&self, _: Option<Ipv4Addr>) -> Result<Box<dyn Driver>, Fault> {
        Ok(Box::new(super::Redfish::connect(self).await?))
    }

    fn describe(&self) -> String {
        format!("Redfish at {}", self.url.as_str().trim_end_matches('/'))
    }

    fn peer(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

fn redfish_settings(redfish: &Redfish, secrets: &[Secret]) -> Result<Settings, String> {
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
    let is_legacy_tls = redfish.legacy_tls && url.scheme() == "https";
    Ok(Settings {
        url,
        login,
        trust,
        is_legacy_tls,
    })
}
