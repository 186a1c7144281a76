//! Redfish: a ComputerSystem's power state, reset action and boot override.
//!
//! Every request carries Basic authentication where the BMC takes it, so that there is no session to leak.

mod boot;
mod document;
mod session;
pub mod settings;

use async_trait::async_trait;
use ironwake_text::list;
use reqwest::{Method, Url};
use serde_json::{Value, json};

use super::http::{Client, Login, Reply, Trust};
use super::{BootMode, Driver, Fault, Reading, Switch};
use document::Found;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Of the BMC, or of one of its systems.
    pub url: Url,
    pub login: Option<Login>,
    pub trust: Trust,
    pub is_legacy_tls: bool,
}

pub struct Redfish {
    client: Client,
    system_link: String,
    /// The system as it was last fetched.
    system: Value,
    /// Whether `system` is new and has not served as a reading yet.
    is_unread: bool,
    session_link: Option<String>,
}

impl Redfish {
    pub async fn connect(settings: &Settings) -> Result<Self, Fault> {
        let mut client = Client::new(&settings.url, settings.login.clone(), &settings.trust)?;
        if settings.is_legacy_tls {
            client.allow_legacy_tls(&settings.trust)?;
        }
        let mut this = Self {
            client,
            system_link: String::new(),
            system: Value::Null,
            is_unread: true,
            session_link: None,
        };
        let mut found = this.find_system(&settings.url).await;
        if matches!(found, Err(Fault::Login(_))) {
            this.session_link = session::open(&mut this.client).await?;
            if this.client.session.is_some() {
                found = this.find_system(&settings.url).await;
            }
        }
        if found.is_err() {
            this.close().await;
        }
        found.map(|()| this)
    }

    async fn find_system(&mut self, url: &Url) -> Result<(), Fault> {
        let client = &self.client;
        let mut link = match url.path().trim_end_matches('/') {
            "" | "/redfish" | "/redfish/v1" => "/redfish/v1/".to_owned(),
            _ => url.path().to_owned(),
        };
        // At most the service root, the collection and the system.
        for _ in 0..3 {
            let body = match get(client, &link).await {
                Err(Fault::Declined(why)) => {
                    return Err(Fault::Settings(format!(
                        "{why}; check spec.redfish.endpoint"
                    )));
                }
                reply => reply?.body,
            };
            match document::find_system(&body) {
                Found::Here => {
                    (self.system_link, self.system) = (link, body);
                    return Ok(());
                }
                Found::Behind(next) => link = next.to_owned(),
                Found::Several(links) => {
                    return Err(Fault::Settings(format!(
                        "it manages {} systems; add the path of this one to \
                         spec.redfish.endpoint: {}",
                        links.len(),
                        client.quote(&list(links))
                    )));
                }
                Found::Nowhere => break,
            }
        }
        Err(Fault::Settings(format!(
            "there is no Redfish computer system at {}; check spec.redfish.endpoint",
            client.quote(&link)
        )))
    }

    /// Gives `None` where the BMC names a resource that it does not serve.
    async fn get_optional(&self, link: &str) -> Result<Option<Value>, Fault> {
        match get(&self.client, link).await {
            Ok(reply) => Ok(Some(reply.body)),
            Err(Fault::Declined(_)) => Ok(None),
            Err(fault) => Err(fault),
        }
    }
}

async fn get(client: &Client, link: &str) -> Result<Reply, Fault> {
    client.send(Method::GET, link, None, None).await?.success()
}

#[async_trait]
impl Driver for Redfish {
    async fn read(&mut self) -> Result<Reading, Fault> {
        if !std::mem::take(&mut self.is_unread) {
            self.system = get(&self.client, &self.system_link).await?.body;
        }
        document::reading(&self.system).ok_or_else(|| {
            Fault::Failed(
                "it reports no power state; it may be starting, so try again later".to_owned(),
            )
        })
    }

    async fn switch(&mut self, switch: Switch) -> Result<(), Fault> {
        let action = document::reset_action(&self.system).ok_or_else(|| {
            Fault::Declined(format!(
                "a {switch} is not supported: the system has no reset action; use spec.bmc instead"
            ))
        })?;
        let info = match action.info_link {
            Some(link) if action.types.is_empty() => self.get_optional(link).await?,
            _ => None,
        };
        let offered = info.as_ref().map_or(action.types, document::reset_types_in);
        let reset_type = document::reset_type(switch, &offered).ok_or_else(|| {
            Fault::Declined(format!(
                "a {switch} is not supported: it offers only {}; use spec.bmc instead",
                self.client.quote(&list(&offered))
            ))
        })?;
        let body = json!({ "ResetType": reset_type });
        let reply = self
            .client
            .send(Method::POST, action.link, Some(&body), None);
        reply.await?.success().map(drop)
    }

    async fn boot_from_network_once(&mut self, mode: BootMode) -> Result<(), Fault> {
        boot::choose_network(self, mode).await
    }

    async fn close(&mut self) {
        if let Some(link) = self.session_link.take() {
            // A session that stays open ends by itself.
            drop(self.client.send(Method::DELETE, &link, None, None).await);
        }
    }
}
