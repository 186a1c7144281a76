//! What every request passes through, and signing in and out.

use std::sync::Arc;

use axum::Form;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use super::guard::{self, Refusal};
use super::layout::{Page, Problem};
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
pub const SIGN_OUT: &str = "/sign-out";

pub async fn pass(State(ui): State<Arc<Dashboard>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_open = path == SIGN_IN || path.starts_with(assets::FOLDER);
    let verdict = (ui.guard).admit(request.method(), request.headers(), ui.site.now());
    let mut response = match verdict {
        Err(refusal) if !is_open || refusal != Refusal::NotSignedIn => refuse(refusal, &request),
        _ => next.run(request).await,
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    (headers.entry(CACHE_CONTROL)).or_insert(HeaderValue::from_static("no-store"));
    response
}

fn refuse(refusal: Refusal, request: &Request) -> Response {
    // A token is never taken from an address, and one that was put there must not stay.
    let wanted = request.uri().path_and_query().map(|it| it.as_str());
    let wanted = wanted.filter(|it| !it.contains("token="));
    let wanted = local(wanted.unwrap_or(request.uri().path()));
    let is_link = request.method() == Method::GET
        && (request.headers().get("sec-fetch-dest")).is_some_and(|it| it == "document");
    let text = match refusal {
        Refusal::NotSignedIn => return sign_in_page(wanted, false),
        // A link in an alert or a chat still leads somewhere, after a click of the operator's own.
        Refusal::CrossSite if is_link => {
            let body = html! {
                h1 { "Another site sent you here" }
                p { "The dashboard shows nothing at another site's request." }
                p.buttons { a.button.primary href=(wanted) { "Open the dashboard" } }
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

fn sign_in_page(next: &str, has_failed: bool) -> Response {
    let body = html! {
        h1 { "Sign in" }
        form method="post" action=(SIGN_IN) {
            input type="hidden" name="next" value=(next);
            label for="token" { "Token" }
            input id="token" type="password" name="token" autocomplete="current-password" required autofocus;
            @if has_failed { p.bad role="alert" { "That is not the token." } }
            p.muted {
                "It is in the file of " code { "--ui-token-file" } ", or in "
                code { "IRONWAKE_UI_TOKEN" } "."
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
    match &ui.guard.token {
        None => Redirect::to(next).into_response(),
        Some(token) if token.is(&form.token) => {
            let cookie = guard::cookie(&headers, Some(&token.open_session(ui.site.now())));
            ([(SET_COOKIE, cookie)], Redirect::to(next)).into_response()
        }
        Some(_) => sign_in_page(next, true),
    }
}

pub async fn sign_out(headers: HeaderMap) -> impl IntoResponse {
    (
        [(SET_COOKIE, guard::cookie(&headers, None))],
        Redirect::to("/"),
    )
}

pub async fn not_found() -> Problem {
    Problem::not_found("There is no such page.")
}
