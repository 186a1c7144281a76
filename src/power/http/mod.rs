//! HTTP to one BMC. Credentials go to its origin alone: through no proxy, redirect or link.

mod legacy_tls;
mod reply;
mod trust;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironwake_api::Sensitive;
use ironwake_text::one_line;
use reqwest::header::{ACCEPT, CONNECTION, CONTENT_LENGTH, ETAG, IF_MATCH, LOCATION, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode, Url};
use serde_json::Value;

use super::{BUSY_PAUSES, Fault};
use legacy_tls::LegacyTls;
pub use reply::Reply;
pub use trust::{Trust, certificate_problem};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
/// In seconds. A BMC that asks for a longer pause is asked again by a later request.
const LONGEST_PAUSE: u64 = 15;
/// How often a read or a PATCH is sent again after the BMC has failed or hung up.
const RESENDS: usize = 2;
const SESSION_TOKEN: &str = "X-Auth-Token";
const MAX_BODY: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;
/// How many characters of a BMC's own words an error repeats.
const MAX_QUOTE: usize = 300;

#[derive(Clone, Debug)]
pub struct Login {
    pub user: Sensitive,
    pub password: Sensitive,
}

/// An HTTP or HTTPS URL that holds no credentials, and so is safe to print.
pub fn endpoint(text: &str, default_scheme: &str) -> Option<Url> {
    let text = text.trim();
    let url = if text.contains("://") {
        Url::parse(text).ok()?
    } else if text.starts_with('/') {
        return None;
    } else {
        Url::parse(&format!("{default_scheme}://{text}")).ok()?
    };
    let is_bare = !text.contains(['@', '?', '#']);
    (is_bare && matches!(url.scheme(), "http" | "https")).then_some(url)
}

/// A client that sends each request once, and to its URL alone.
pub fn private_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("ironwake/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .http1_title_case_headers()
}

pub struct Client {
    http: reqwest::Client,
    /// If set, it carries the requests that `http` builds.
    legacy_tls: Option<LegacyTls>,
    base: Url,
    login: Option<Login>,
    /// While it is set, it is sent in place of the login.
    pub session: Option<Sensitive>,
    /// The BMC has refused a request, and has not offered Basic authentication.
    wants_session: AtomicBool,
}

impl Client {
    pub fn new(base: &Url, login: Option<Login>, trust: &Trust) -> Result<Self, Fault> {
        let builder = private_client()
            // BMCs drop idle connections unannounced, which would leave a command in doubt.
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_LIMIT)
            .timeout(ANSWER_LIMIT);
        // Plain HTTP must work on a host that has no CA certificates.
        let trust = match base.scheme() {
            "https" => trust,
            _ => &Trust::Bundle(Vec::new()),
        };
        Ok(Self {
            http: trust.build(builder).map_err(tls_fault)?,
            legacy_tls: None,
            base: base.clone(),
            login,
            session: None,
            wants_session: false.into(),
        })
    }

    /// Allows ciphers that TLS has since dropped.
    pub fn allow_legacy_tls(&mut self, trust: &Trust) -> Result<(), Fault> {
        self.legacy_tls = Some(LegacyTls::new(trust).map_err(tls_fault)?);
        Ok(())
    }

    /// `link` is a path, or a URL on the same origin. A POST is sent again only if the BMC says that
    /// it did nothing.
    pub async fn send(
        &self,
        method: Method,
        link: &str,
        body: Option<&Value>,
        if_match: Option<&str>,
    ) -> Result<Reply, Fault> {
        for (earlier, mut pause) in BUSY_PAUSES.into_iter().enumerate() {
            let began = Instant::now();
            let outcome = self.send_once(method.clone(), link, body, if_match).await;
            let may_resend =
                method != Method::POST && earlier < RESENDS && began.elapsed() < CONNECT_LIMIT;
            match &outcome {
                Ok(reply) if reply.is_busy() => pause = reply.retry_after.unwrap_or(pause),
                Ok(reply) if may_resend && reply.is_failure() => {}
                Err(Fault::NoAnswer(_)) if may_resend => {}
                _ => return outcome,
            }
            if pause > LONGEST_PAUSE {
                return outcome;
            }
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
        self.send_once(method, link, body, if_match).await
    }

    async fn send_once(
        &self,
        method: Method,
        link: &str,
        body: Option<&Value>,
        if_match: Option<&str>,
    ) -> Result<Reply, Fault> {
        let mut url = self.resolve(&self.base, link)?;
        for _ in 0..=MAX_REDIRECTS {
            let asked = self.quote(&format!("{method} {}", url.path()));
            let mut request = (self.http.request(method.clone(), url.clone()))
                .header(ACCEPT, "application/json")
                .header("OData-Version", "4.0")
                .header(CONNECTION, "close");
            request = match (&self.session, &self.login) {
                (Some(token), _) => request.header(SESSION_TOKEN, token.expose()),
                (None, Some(Login { user, password })) if !self.wants_session.load(Relaxed) => {
                    request.basic_auth(user.expose(), Some(password.expose()))
                }
                _ => request,
            };
            if let Some(etag) = if_match {
                request = request.header(IF_MATCH, etag);
            }
            request = match body {
                Some(body) => request.json(body),
                None if method == Method::GET => request,
                None => request.header(CONTENT_LENGTH, 0),
            };
            let fault = |error| fault_of(&error, &asked);
            let response = match &self.legacy_tls {
                Some(tls) => tls.execute(request.build().map_err(fault)?, &asked).await?,
                None => request.send().await.map_err(fault)?,
            };
            match redirect_of(&method, &response) {
                Some(location) => url = self.resolve(&url, location)?,
                None => return self.read(response, &asked).await,
            }
        }
        Err(Fault::Failed(
            "it redirects again and again; check the endpoint".to_owned(),
        ))
    }

    /// The login with which to open a session. Trying a refused password twice would hasten a lock-out.
    pub fn login_for_session(&self) -> Option<&Login> {
        self.login
            .as_ref()
            .filter(|_| self.wants_session.load(Relaxed))
    }

    /// Words that came from the BMC, made fit for an error.
    pub fn quote(&self, text: &str) -> String {
        let mut text = text.to_owned();
        if let Some(Login { user, password }) = &self.login {
            let token = BASE64_STANDARD.encode(format!("{}:{}", user.expose(), password.expose()));
            let session = self.session.as_ref().map(Sensitive::expose);
            for secret in [token.as_str(), password.expose()]
                .into_iter()
                .chain(session)
            {
                text = text.replace(secret, "<redacted>");
            }
        }
        one_line(&text).chars().take(MAX_QUOTE).collect()
    }

    fn resolve(&self, from: &Url, link: &str) -> Result<Url, Fault> {
        match from.join(link) {
            Ok(url) if url.origin() == self.base.origin() => Ok(url),
            Ok(url) => Err(Fault::Settings(format!(
                "it refers to {}, which is not followed; if that is the same BMC, make it the \
                 endpoint",
                self.quote(&url.origin().ascii_serialization())
            ))),
            Err(error) => Err(Fault::Failed(format!("it gave a broken link: {error}"))),
        }
    }

    async fn read(&self, mut response: Response, asked: &str) -> Result<Reply, Fault> {
        let status = response.status();
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        if let Some(problem) = self.login_problem(status) {
            let offers_basic =
                header("WWW-Authenticate").is_some_and(|it| it.to_lowercase().contains("basic"));
            self.wants_session
                .fetch_or(status == StatusCode::UNAUTHORIZED && !offers_basic, Relaxed);
            return Err(Fault::Login(format!(
                "{problem} (HTTP {})",
                status.as_u16()
            )));
        }
        let session = header(SESSION_TOKEN)
            .filter(|it| !it.is_empty())
            .map(|token| (Sensitive::new(token), header("Location").map(str::to_owned)));
        let etag = header(ETAG.as_str()).map(str::to_owned);
        let retry_after = header(RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse().ok());
        let mut bytes = Vec::new();
        while let Some(chunk) = (response.chunk().await).map_err(|error| fault_of(&error, asked))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_BODY {
                return Err(too_large(asked));
            }
        }
        let body = serde_json::from_slice(&bytes).unwrap_or(Value::Null);
        let account = match reply::explanation(&body) {
            Some(words) => format!("it answered {asked} with {status}: {}", self.quote(words)),
            None => format!("it answered {asked} with {status}"),
        };
        Ok(Reply {
            status,
            etag,
            session,
            retry_after,
            body,
            account,
        })
    }

    fn login_problem(&self, status: StatusCode) -> Option<&'static str> {
        match (status, &self.login) {
            (StatusCode::UNAUTHORIZED, Some(_)) => Some(
                "wrong user or password; check spec.redfish.userFrom and spec.redfish.passFrom",
            ),
            (StatusCode::UNAUTHORIZED, None) => Some(
                "it wants a user and password, which only Redfish can send; give them in \
                 spec.redfish.userFrom and spec.redfish.passFrom",
            ),
            (StatusCode::FORBIDDEN, Some(_)) => Some(
                "the user may not do this; give it the Operator role, and change its password if \
                 the BMC demands that",
            ),
            _ => None,
        }
    }
}

/// Only 307 and 308 promise that a write was not carried out and may be sent again.
fn redirect_of<'a>(method: &Method, response: &'a Response) -> Option<&'a str> {
    match (response.status().as_u16(), method) {
        (307 | 308, _) | (301..=303, &Method::GET) => {
            response.headers().get(LOCATION)?.to_str().ok()
        }
        _ => None,
    }
}

fn fault_of(error: &reqwest::Error, asked: &str) -> Fault {
    if let Some(fault) = trust::fault_of(error) {
        return fault;
    }
    let cause = if error.is_timeout() {
        "timed out".to_owned()
    } else {
        root_cause(error)
    };
    if error.is_connect() {
        Fault::Unreachable(cause)
    } else {
        no_answer(asked, &cause)
    }
}

fn no_answer(asked: &str, cause: &str) -> Fault {
    Fault::NoAnswer(format!(
        "to {asked}: {cause}; if that lasts, restart the BMC"
    ))
}

fn too_large(asked: &str) -> Fault {
    Fault::Failed(format!(
        "its answer to {asked} is over 1 MiB; check the endpoint"
    ))
}

fn tls_fault(cause: String) -> Fault {
    Fault::Settings(format!(
        "cannot set up TLS: {cause}; set spec.redfish.caBundle"
    ))
}

pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
