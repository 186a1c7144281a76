//! Requests to Proxmox's API, and its answers in words. The token goes to the endpoint alone.

use std::time::Duration;

use hyper::ext::ReasonPhrase;
use ironwake_api::{ApiToken, ProxmoxSite, Secret};
use ironwake_text::{list, one_line};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, Response, Url};
use serde_json::{Value, json};

use crate::power::http::{self, Trust};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A node gives up on another after 30 s, and says which.
const ANSWER_LIMIT: Duration = Duration::from_secs(40);
/// Proxmox closes a connection that has been idle for 5 s.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
/// The listing takes about 400 bytes for each guest.
const MAX_BODY: usize = 32 << 20;
const MAX_QUOTE: usize = 300;

/// The message names the cause and the fix, and never the token's secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The site or its Secret needs a change.
    Settings,
    BadToken,
    /// The request may have been carried out all the same.
    NoAnswer,
    Forbidden,
    BadParameter,
    /// The node that was asked does not have the VM.
    NoSuchVm,
    /// A backup, a migration or the like has the VM for a while.
    Locked,
    Refused,
    /// A task began, and failed or did not end.
    TaskFailed,
}

impl Cause {
    pub fn because(self, message: impl Into<String>) -> ApiError {
        ApiError {
            cause: self,
            message: message.into(),
        }
    }

    /// Proxmox has one status for nearly everything, so its words must tell.
    pub(super) fn or_as_told(self, words: &str) -> Self {
        if words.contains("is locked") || words.contains("can't lock file") {
            Self::Locked
        } else if words.contains("Configuration file") && words.contains("does not exist") {
            Self::NoSuchVm
        } else {
            self
        }
    }
}

/// How a site is reached, token included.
#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    pub url: Url,
    pub token: ApiToken,
    trust: Trust,
}

impl Connection {
    /// `secret` is the one that the site names, if it exists.
    pub fn of(site: &ProxmoxSite, secret: Option<&Secret>) -> Result<Self, ApiError> {
        Self::read(site, secret).map_err(|why| Cause::Settings.because(why))
    }

    fn read(site: &ProxmoxSite, secret: Option<&Secret>) -> Result<Self, String> {
        let spec = &site.spec;
        let url = (http::endpoint(&spec.endpoint, "https").filter(|url| url.scheme() == "https"))
            .ok_or(
            "spec.endpoint must be a URL such as https://pve1.example.com:8006, with no user, \
                 query or fragment in it",
        )?;
        let trust = match (spec.ca_bundle.trim(), spec.insecure_skip_verify) {
            ("", false) => Trust::System,
            ("", true) => Trust::Anyone,
            (pem, _) => Trust::bundle(pem).ok_or(
                "spec.caBundle must hold certificates in PEM, as /etc/pve/pve-root-ca.pem does",
            )?,
        };
        let key = site.token_secret();
        let secret = secret.ok_or_else(|| {
            format!("{key} does not exist; create it with the token as USER@REALM!ID=SECRET")
        })?;
        let text = secret.text(&spec.token_secret_ref.key)?;
        let token = ApiToken::parse(text.expose()).map_err(|why| format!("{key}: {why}"))?;
        Ok(Self { url, token, trust })
    }
}

#[derive(Clone)]
pub(super) struct Transport {
    http: reqwest::Client,
    connection: Connection,
}

impl Transport {
    pub fn new(connection: &Connection) -> Result<Self, ApiError> {
        let builder = (http::private_client().pool_idle_timeout(IDLE_LIMIT))
            .connect_timeout(CONNECT_LIMIT)
            .timeout(ANSWER_LIMIT);
        let http = connection.trust.build(builder).map_err(|cause| {
            Cause::Settings.because(format!("cannot set up TLS: {cause}; set spec.caBundle"))
        })?;
        let connection = connection.clone();
        Ok(Self { http, connection })
    }

    /// Gives the answer's `data`. `path` is the segments after `/api2/json`.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        parameters: &[(&str, &str)],
    ) -> Result<Value, ApiError> {
        let asked = self.quote(&format!("{method} /{}", path.join("/")));
        let mut url = self.connection.url.clone();
        let root = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/api2/json");
        url.set_path(&format!("{root}/api2/json"));
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path);
        }
        let has_body = matches!(method, Method::POST | Method::PUT);
        if !has_body && !parameters.is_empty() {
            url.query_pairs_mut().extend_pairs(parameters);
        }
        let mut request = self.http.request(method, url);
        let ApiToken { id, secret } = &self.connection.token;
        if let Ok(mut token) =
            HeaderValue::try_from(format!("PVEAPIToken={id}={}", secret.expose()))
        {
            token.set_sensitive(true);
            request = request.header(AUTHORIZATION, token);
        }
        if has_body {
            let body: serde_json::Map<_, _> = (parameters.iter())
                .map(|(name, value)| ((*name).to_owned(), json!(value)))
                .collect();
            request = request.json(&body);
        }
        let response = request.send().await;
        let response = response.map_err(|error| self.silence(&error, &asked))?;
        self.read(response, &asked).await
    }

    /// Words that came from Proxmox, made fit for a status.
    pub fn quote(&self, text: &str) -> String {
        let text = text.replace(self.connection.token.secret.expose(), "<redacted>");
        one_line(text.trim()).chars().take(MAX_QUOTE).collect()
    }

    async fn read(&self, mut response: Response, asked: &str) -> Result<Value, ApiError> {
        let status = response.status().as_u16();
        let phrase = (response.extensions().get::<ReasonPhrase>())
            .map(|phrase| String::from_utf8_lossy(phrase.as_bytes()).into_owned());
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_BODY
            && let Some(chunk) = (response.chunk().await).map_err(|it| self.silence(&it, asked))?
        {
            bytes.extend_from_slice(&chunk);
        }
        let mut body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if status == 200
            && let Some(data) = body.get_mut("data")
        {
            return Ok(data.take());
        }
        let mut words = (body["message"].as_str().map(str::to_owned).or(phrase))
            .unwrap_or_else(|| format!("HTTP {status}"));
        if let Some(errors) = body["errors"].as_object() {
            let each = (errors.iter())
                .map(|(name, why)| format!("{name}: {}", why.as_str().unwrap_or_default().trim()));
            words = format!("{} ({})", words.trim(), list(each));
        }
        Err(self.refusal(status, &self.quote(&words), asked))
    }

    fn refusal(&self, status: u16, words: &str, asked: &str) -> ApiError {
        let token = &self.connection.token.id;
        let refused = format!("Proxmox refused {asked}: {words}");
        match status {
            401 => Cause::BadToken.because(format!(
                "Proxmox does not accept the token {token}: its secret is wrong, or it or its user \
                 has expired or been removed; correct the Secret that tokenSecretRef names"
            )),
            403 => Cause::Forbidden.because(format!(
                "{refused}; grant that privilege to the token {token} and to its user"
            )),
            400 => Cause::BadParameter.because(refused),
            500 | 501 => Cause::Refused.or_as_told(words).because(refused),
            502..=599 => Cause::NoAnswer.because(format!(
                "{asked} did not reach its node ({words}); check that the node is online"
            )),
            _ => Cause::Settings.because(format!(
                "the answer to {asked} (HTTP {status}) is not one of Proxmox VE; check \
                 spec.endpoint, whose port is usually 8006"
            )),
        }
    }

    fn silence(&self, error: &reqwest::Error, asked: &str) -> ApiError {
        let origin = self.connection.url.origin().ascii_serialization();
        if let Some(problem) = http::certificate_problem(error) {
            return Cause::Settings.because(format!(
                "the certificate of {origin} is not trusted: {problem}; put the cluster's \
                 /etc/pve/pve-root-ca.pem in spec.caBundle and use a name that the certificate \
                 has, or set spec.insecureSkipVerify"
            ));
        }
        let cause = match error.is_timeout() {
            true => "timed out".to_owned(),
            false => http::root_cause(error),
        };
        Cause::NoAnswer.because(match error.is_connect() {
            true => format!(
                "cannot connect to {origin}: {cause}; check spec.endpoint, whose port is usually \
                 8006, and the route to it"
            ),
            false => {
                format!("no answer from {origin} to {asked}: {cause}; check the node's health")
            }
        })
    }
}
