//! The server's half of in-band BMC set-up: the password, the test login and the Secret.

use std::net::IpAddr;
use std::time::Duration;

use ironwake_api::{Bmc, CredentialSource, Key, Kind, Secret, SecretKeyRef, Sensitive, Server};
use ironwake_plan::lifecycle::agent;
use ironwake_store::Error;
use ironwake_wire::Order;
use serde_json::json;

use super::agent::Session;
use super::{Refusal, Service};
use crate::hosts::Confirm;
use crate::power::Request;

const USER: &str = "ironwake";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The agent is waiting for its answer meanwhile.
const LOGIN_LIMIT: Duration = Duration::from_secs(15);

impl Service {
    pub(super) fn bmc_order(&self, session: &Session) -> Order {
        Order::SetUpBmc {
            user: USER.to_owned(),
            password: self.signer.bmc_password(&session.uid, session.booted),
        }
    }

    pub(super) async fn finish_bmc_set_up(
        &self,
        session: &Session,
        address: &str,
        port: u16,
    ) -> Result<(), Refusal> {
        let Some((view, host)) = self.hosts.confirmed(&session.server, Confirm::Host).await? else {
            return Ok(());
        };
        session.check(&host)?;
        if !agent::needs_bmc_set_up(view.world(), &host) {
            return Ok(());
        }
        let password = self.signer.bmc_password(&session.uid, session.booted);
        let secret = Kind::Secret.key("", &format!("{}-bmc", host.name()));
        let outcome = match self.try_login(&host.server, address, port, &password).await {
            Ok(bmc) => (self.keep_login(&secret, &password).await?).map(|()| Bmc {
                user_from: Some(source(&secret, "user")),
                pass_from: Some(source(&secret, "pass")),
                ..bmc
            }),
            Err(fault) => Err(fault),
        };
        let changed = self
            .hosts
            .change(&session.server, Confirm::Host, |world, host| {
                // The operator may have supplied credentials meanwhile.
                if session.check(host).is_ok() && agent::needs_bmc_set_up(world, host) {
                    if let Ok(bmc) = &outcome {
                        host.set_bmc(bmc.clone());
                    }
                    agent::end_bmc_set_up(host, outcome.as_ref().map(drop));
                }
            });
        changed.await?;
        Ok(())
    }

    /// Gives the settings that worked, without the login.
    async fn try_login(
        &self,
        server: &Server,
        address: &str,
        port: u16,
        password: &Sensitive,
    ) -> Result<Bmc, String> {
        let reported = address
            .parse::<IpAddr>()
            .ok()
            .filter(|found| !found.is_unspecified());
        let bmc = match (server.spec.bmc.as_deref().cloned(), reported) {
            (Some(given), _) if !given.endpoint.is_empty() => given,
            (given, Some(address)) => Bmc {
                endpoint: address.to_string(),
                port: port.into(),
                ..given.unwrap_or_default()
            },
            (_, None) => return Err("the BMC has no address; give it one".to_owned()),
        };
        let mut trial = server.clone();
        trial.spec.bmc = Some(Box::new(Bmc {
            user: USER.to_owned(),
            pass: password.clone(),
            ..bmc.clone()
        }));
        // In a task of its own, so that the session is closed even if the wait is given up.
        let power = self.power.clone();
        let login = tokio::spawn(async move { power.run(&trial, Request::Status).await });
        match tokio::time::timeout(LOGIN_LIMIT, login).await {
            Ok(Ok(outcome)) => outcome.map(|_| bmc).map_err(|fault| fault.message),
            _ => Err(format!(
                "the BMC at {} did not answer; check that this host can reach it",
                ironwake_text::redact_url(&bmc.endpoint)
            )),
        }
    }

    async fn keep_login(
        &self,
        key: &Key,
        password: &Sensitive,
    ) -> Result<Result<(), String>, Error> {
        let store = self.cache.store();
        let mut secret = Secret::manifest(key, &[("user", USER), ("pass", password.expose())]);
        secret["metadata"]["labels"] =
            json!({MANAGED_BY: "ironwake", "clusterctl.cluster.x-k8s.io/move": ""});
        match store.read::<Secret>(key).await? {
            None => drop(store.create(key, secret).await?),
            Some(found)
                if found
                    .metadata
                    .labels
                    .get(MANAGED_BY)
                    .is_some_and(|by| by == "ironwake") =>
            {
                secret["metadata"]["resourceVersion"] = json!(found.metadata.resource_version);
                store.patch(key, secret).await?;
            }
            Some(_) => {
                return Ok(Err(format!(
                    "{key} exists and is not Ironwake's; name it in spec.bmc, or delete it"
                )));
            }
        }
        Ok(Ok(()))
    }
}

fn source(secret: &Key, entry: &str) -> CredentialSource {
    CredentialSource {
        secret_key_ref: Some(SecretKeyRef {
            namespace: secret.namespace.clone(),
            name: secret.name.clone(),
            key: entry.to_owned(),
        }),
    }
}
