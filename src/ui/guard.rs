//! Decides from a request's headers whether it comes from the dashboard's own pages.
//!
//! A browser that is signed in lends its cookie to other pages of the same host. Their requests are
//! cross-site, or, after DNS rebinding, carry their own name as Host.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};

use super::sessions::SESSION_SECONDS;
use super::token::Token;

pub struct Guard {
    /// It listens beyond loopback.
    pub is_public: bool,
    /// From `--ui-host`.
    pub names: Vec<Authority>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    ForeignHost,
    CrossSite,
    /// A change that does not say which page asks for it.
    NoOrigin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    HasToken,
    NeedsSession,
}

impl Guard {
    pub fn admit(
        &self,
        method: &Method,
        headers: &HeaderMap,
        token: &Token,
    ) -> Result<Caller, Refusal> {
        let host = (host(headers).filter(|host| self.is_own(host))).ok_or(Refusal::ForeignHost)?;
        // `same-site` is another port of this host, or a sibling domain.
        let site = headers.get("sec-fetch-site");
        let origin = headers
            .get(ORIGIN)
            .map(|it| it.to_str().unwrap_or_default());
        if site.is_some_and(|site| site != "same-origin" && site != "none")
            || origin.is_some_and(|origin| !self.is_own_origin(origin, &host))
        {
            return Err(Refusal::CrossSite);
        }
        let bearer = text(headers, AUTHORIZATION.as_str()).strip_prefix("Bearer ");
        if bearer.is_some_and(|given| token.is(given)) {
            return Ok(Caller::HasToken);
        }
        if origin.is_none() && !matches!(*method, Method::GET | Method::HEAD) {
            return Err(Refusal::NoOrigin);
        }
        Ok(Caller::NeedsSession)
    }

    /// Any port will do, since a tunnel may lead here from any. An address cannot be rebound.
    fn is_own(&self, host: &Authority) -> bool {
        let name = host.host();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| self.is_public || address.is_loopback())
            || (self.names.iter()).any(|own| own.host().eq_ignore_ascii_case(name))
    }

    /// A proxy may replace Host, or drop its port, but it passes Origin on as it is.
    fn is_own_origin(&self, origin: &str, host: &Authority) -> bool {
        let (origin, usual_port) = match origin.split_once("://") {
            Some(("http", origin)) => (origin, 80),
            Some(("https", origin)) => (origin, 443),
            _ => return false,
        };
        let Ok(origin) = origin.parse::<Authority>() else {
            return false;
        };
        let port = |of: &Authority| of.port_u16().unwrap_or(usual_port);
        (self.names.iter().chain([host]))
            .any(|own| own.host().eq_ignore_ascii_case(origin.host()) && port(own) == port(&origin))
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    (headers.get(name).and_then(|value| value.to_str().ok())).unwrap_or_default()
}

fn host(headers: &HeaderMap) -> Option<Authority> {
    let host = Some(text(headers, HOST.as_str())).filter(|host| !host.contains('@'));
    host?.parse().ok()
}

const COOKIE_PREFIX: &str = "ironwake-session-";

pub fn sessions(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(COOKIE).into_iter();
    let name = cookie_name(headers);
    (lines.filter_map(|line| line.to_str().ok()))
        .flat_map(|line| line.split(';'))
        .filter_map(|cookie| cookie.trim().split_once('='))
        .filter_map(move |(found, value)| (found == name).then_some(value))
}

/// Browsers share cookies among ports, and two tunnels to two sites must not sign each other out.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = host(headers).and_then(|host| host.port_u16());
    format!("{COOKIE_PREFIX}{}", port.unwrap_or_default())
}

/// The `Set-Cookie` that keeps a session in the browser which sent `headers`, or removes it.
pub fn cookie(headers: &HeaderMap, session: Option<&str>) -> String {
    let is_secure = text(headers, ORIGIN.as_str()).starts_with("https://");
    format!(
        "{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}",
        cookie_name(headers),
        session.unwrap_or_default(),
        session.map_or(0, |_| SESSION_SECONDS),
        if is_secure { "; Secure" } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderName;

    use super::Refusal::*;
    use super::*;

    fn admit(is_public: bool, request: &str) -> Option<Refusal> {
        let guard = Guard {
            is_public,
            names: ["metal.example.com", "lab.example.com:8443"]
                .map(|it| it.parse().unwrap())
                .into(),
        };
        let mut words = request.split(' ');
        let method = words.next().unwrap().parse().unwrap();
        let names = ["host", "origin", "sec-fetch-site"].map(HeaderName::from_static);
        let headers = (names.into_iter().zip(words))
            .filter(|(_, value)| *value != "-")
            .map(|(name, value)| (name, value.parse().unwrap()));
        let token = Token::new(b"0123456789abcdef").unwrap();
        guard.admit(&method, &headers.collect(), &token).err()
    }

    #[test]
    fn a_host_is_loopback_or_was_named() {
        for host in [
            "localhost",
            "LOCALHOST:1",
            "127.0.0.1:9",
            "[::1]:9",
            "metal.example.com:1",
        ] {
            assert_eq!(admit(false, &format!("GET {host}")), None, "{host}");
        }
        for host in [
            "-",
            "example.com",
            "localhost.example.com",
            "127.0.0.1.example.com",
            "x.metal.example.com",
            "example.com@localhost",
        ] {
            assert_eq!(
                admit(true, &format!("GET {host}")),
                Some(ForeignHost),
                "{host}"
            );
        }
        assert_eq!(admit(false, "GET 192.0.2.1:8469"), Some(ForeignHost));
        assert_eq!(admit(true, "GET 192.0.2.1:8469"), None);
    }

    #[test]
    fn a_request_comes_from_the_dashboard_itself() {
        for (request, refusal) in [
            ("POST localhost:9 http://localhost:9 same-origin", None),
            ("POST localhost:9 http://localhost:9", None),
            ("POST 127.0.0.1:8469 https://metal.example.com", None),
            ("POST lab.example.com https://lab.example.com:8443", None),
            ("GET localhost:9 - none", None),
            ("POST localhost:9", Some(NoOrigin)),
            ("POST localhost:9 null", Some(CrossSite)),
            ("POST localhost:9 http://localhost:10", Some(CrossSite)),
            ("POST localhost:9 http://localhost", Some(CrossSite)),
            (
                "POST metal.example.com https://metal.example.com:444",
                Some(CrossSite),
            ),
            (
                "POST metal.example.com http://metal.example.com cross-site",
                Some(CrossSite),
            ),
            ("GET localhost:9 - same-site", Some(CrossSite)),
            ("GET localhost:9 https://example.com", Some(CrossSite)),
        ] {
            assert_eq!(admit(false, request), refusal, "{request}");
        }
    }
}
