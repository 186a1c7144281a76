//! What every request passes through, and signing in and out.

use std::sync::Arc;

use axum::Form;
use axum::extract::{RawQuery, Request, State};
use axum::http::header::{CACHE_CONTROL, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use ironwake_store::Error;
use maud::html;
use serde::Deserialize;

use super::guard::{self, Caller, Refusal};
use super::layout::SIGN_OUT;
use super::layout::{Page, Problem};
use super::token::Purpose;
use super::{Dashboard, assets};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would send our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub const SIGN_IN: &str = "/sign-in";

pub async fn pass(State(ui): State<Arc<Dashboard>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_open = [SIGN_IN, SIGN_OUT].contains(&path) || path.starts_with(assets::FOLDER);
    let (method, headers) = (request.method(), request.headers());
    let mut response = match ui.guard.admit(method, headers, &ui.sessions.token) {
        Err(refusal) => refuse(refusal, &request),
        Ok(caller) if is_open || caller == Caller::HasToken => next.run(request).await,
        Ok(_) => match is_signed_in(&ui, method, headers).await {
            Ok(true) => next.run(request).await,
            Ok(false) => sign_in_page(wanted(&request), None),
            Err(error) => unavailable(&format!("your session cannot be checked: {error}")),
        },
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    (headers.entry(CACHE_CONTROL)).or_insert(HeaderValue::from_static("no-store"));
    response
}

async fn is_signed_in(ui: &Dashboard, method: &Method, headers: &HeaderMap) -> Result<bool, Error> {
    let only_reads = matches!(*method, Method::GET | Method::HEAD);
    for session in Vec::from_iter(guard::sessions(headers)) {
        if ui.sessions.is_open(session, only_reads).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn unavailable(why: &str) -> Response {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, why).into_response()
}

/// The page to come back to.
fn wanted(request: &Request) -> &str {
    // A token is never taken from an address, and one that was put there must not stay.
    let wanted = request.uri().path_and_query().map(|it| it.as_str());
    let wanted = wanted.filter(|it| !it.contains("token="));
    local(wanted.unwrap_or(request.uri().path()))
}

fn refuse(refusal: Refusal, request: &Request) -> Response {
    let is_link = request.method() == Method::GET
        && (request.headers().get("sec-fetch-dest")).is_some_and(|it| it == "document");
    let text = match refusal {
        // A link in an alert or a chat still leads somewhere, after a click of the operator's own.
        Refusal::CrossSite if is_link => {
            let body = html! {
                h1 { "Another site sent you here" }
                p { "The dashboard shows nothing at another site's request." }
                p.buttons { a.button.primary href=(wanted(request)) { "Open the dashboard" } }
            };
            return Page::bare("Open the dashboard", body).with_status(StatusCode::FORBIDDEN);
        }
        Refusal::CrossSite => {
            "this request comes from another site or port; if that is your reverse proxy, give \
             its NAME[:PORT] to `ironwake serve --ui-host`\n"
        }
        Refusal::ForeignHost => {
            "the dashboard does not know the name in this request's Host header; open it as \
             localhost, or give the name to `ironwake serve --ui-host`\n"
        }
        Refusal::NoOrigin => "a change needs an Origin header; scripts should use `ironwake`\n",
    };
    (StatusCode::FORBIDDEN, text).into_response()
}

/// A path that a browser cannot take for another site's.
fn local(path: &str) -> &str {
    let is_plain = path.bytes().all(|it| it.is_ascii_graphic() && it != b'\\');
    match is_plain && path.starts_with('/') && !path.starts_with("//") {
        true => path,
        false => "/",
    }
}

fn sign_in_page(next: &str, fault: Option<&str>) -> Response {
    let body = html! {
        h1 { "Sign in" }
        p {
            "Where " code { "ironwake serve" } " runs, " code { "ironwake dashboard" }
            " prints a link that signs in."
        }
        form method="post" action=(SIGN_IN) {
            input type="hidden" name="next" value=(next);
            label for="token" { "Token" }
            input id="token" type="password" name="token" autocomplete="current-password" required autofocus;
            @if let Some(fault) = fault { p.bad role="alert" { (fault) } }
            p.muted {
                "It is in the file " code { "ui-token" } " of the data folder, unless "
                code { "--ui-token-file" } " or " code { "IRONWAKE_UI_TOKEN" } " gives it."
            }
            p.buttons { button.primary { "Sign in" } }
        }
    };
    let page = Page::bare("Sign in", body).with_status(StatusCode::UNAUTHORIZED);
    ([(WWW_AUTHENTICATE, "Bearer")], page).into_response()
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    token: String,
    next: String,
}

pub async fn sign_in(
    State(ui): State<Arc<Dashboard>>,
    headers: HeaderMap,
    Form(form): Form<SignIn>,
) -> Response {
    let next = local(&form.next);
    match ui.sessions.token.is(&form.token) {
        true => open_session(&ui, &headers, next).await,
        false => sign_in_page(next, Some("That is not the token.")),
    }
}

/// The link of `ironwake dashboard`. The browser is sent on at once, so its code is no page's
/// address, and is spent before any history or log has it.
pub async fn follow_link(
    State(ui): State<Arc<Dashboard>>,
    method: Method,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    let code = query.as_deref().and_then(|it| it.strip_prefix("code="));
    // A program that only checks a link must not spend it.
    let Some(code) = code.filter(|_| method == Method::GET) else {
        return Redirect::to("/").into_response();
    };
    match ui.sessions.redeem(code).await {
        Ok(true) => open_session(&ui, &headers, "/").await,
        Ok(false) => match is_signed_in(&ui, &method, &headers).await {
            Ok(true) => Redirect::to("/").into_response(),
            _ => sign_in_page("/", Some("That link has been used, or is too old.")),
        },
        Err(error) => unavailable(&format!("the link cannot be checked: {error}")),
    }
}

async fn open_session(ui: &Dashboard, headers: &HeaderMap, next: &str) -> Response {
    match ui.sessions.open(Purpose::Session).await {
        Ok(session) => {
            let cookie = guard::cookie(headers, Some(&session));
            ([(SET_COOKIE, cookie)], Redirect::to(next)).into_response()
        }
        Err(error) => Problem::from(error).into_response(),
    }
}

pub async fn sign_out(State(ui): State<Arc<Dashboard>>, headers: HeaderMap) -> Response {
    let mut page = Redirect::to("/").into_response();
    for session in Vec::from_iter(guard::sessions(&headers)) {
        if let Err(error) = ui.sessions.end(session).await {
            page = unavailable(&format!(
                "you are signed out here, and other replicas learn of it once the store takes \
                 writes again: {error}"
            ));
        }
    }
    ([(SET_COOKIE, guard::cookie(&headers, None))], page).into_response()
}

pub async fn not_found() -> Problem {
    Problem::not_found("There is no such page.")
}

pub async fn asset(axum::extract::Path(name): axum::extract::Path<String>) -> Response {
    match assets::find(&name) {
        Some(found) => found,
        None => not_found().await.into_response(),
    }
}
