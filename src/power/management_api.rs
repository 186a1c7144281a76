//! Sidero's `managementApi`: a plain HTTP service with a path for each command.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use ironwake_api::{Secret, Server};
use reqwest::{Method, Url};

use super::http::{self, Client, Reply, Trust};
use super::{BootMode, Driver, Fault, PowerState, Reading, Switch};
use crate::power::driver::{Access, Found, found};

#[derive(Debug)]
struct Settings {
    url: Url,
}

/// Reads `spec.managementApi`, if the Server has it.
pub(in crate::power) fn read(server: &Server, _: &[Secret]) -> Option<Found> {
    let url = http::endpoint(&server.spec.management_api.as_ref()?.endpoint, "http");
    let settings = url
        .filter(|url| url.scheme() == "http")
        .map(|url| Settings { url });
    let why = "spec.managementApi.endpoint must be the HOST:PORT of a plain HTTP service";
    Some(found(settings.ok_or(why.to_owned())))
}

#[async_trait]
impl Access for Settings {
    async fn connect(&self, _: Option<Ipv4Addr>) -> Result<Box<dyn Driver>, Fault> {
        Ok(Box::new(ManagementApi::new(&self.url)?))
    }

    fn describe(&self) -> String {
        format!(
            "management API at {}",
            self.url.as_str().trim_end_matches('/')
        )
    }

    fn peer(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

struct ManagementApi {
    client: Client,
    base_path: String,
}

impl ManagementApi {
    pub fn new(endpoint: &Url) -> Result<Self, Fault> {
        Ok(Self {
            client: Client::new(endpoint, None, &Trust::System)?,
            base_path: endpoint.path().trim_end_matches('/').to_owned(),
        })
    }

    async fn call(&self, method: Method, command: &str) -> Result<Reply, Fault> {
        let path = format!("{}/{command}", self.base_path);
        self.client.send(method, &path, None, None).await?.success()
    }
}

#[async_trait]
impl Driver for ManagementApi {
    async fn read(&mut self) -> Result<Reading, Fault> {
        let status = self.call(Method::GET, "status").await?.body;
        // Sidero reads the name in any case, so services spell it in several.
        let powered_on = (status.as_object().into_iter().flatten())
            .find(|(name, _)| name.eq_ignore_ascii_case("PoweredOn"))
            .and_then(|(_, value)| value.as_bool());
        match powered_on {
            Some(true) => Ok(Reading::Is(PowerState::On)),
            Some(false) => Ok(Reading::Is(PowerState::Off)),
            None => Err(Fault::Failed(
                "its status is not JSON with PoweredOn; check spec.managementApi.endpoint"
                    .to_owned(),
            )),
        }
    }

    async fn switch(&mut self, switch: Switch) -> Result<(), Fault> {
        let command = match switch {
            Switch::On => "poweron",
            Switch::Off => "poweroff",
            Switch::Cycle => "reboot",
            Switch::Reset => return Err(Fault::Declined("a reset is not supported".to_owned())),
        };
        self.call(Method::POST, command).await.map(drop)
    }

    /// The API has no way to name a mode.
    async fn boot_from_network_once(&mut self, _: BootMode) -> Result<(), Fault> {
        self.call(Method::POST, "pxeboot").await.map(drop)
    }
}
