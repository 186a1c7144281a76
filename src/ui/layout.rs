//! The frame around every page.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use ironwake_api::{ANY_CLASS, MANIFESTS_ERROR_ANNOTATION};
use ironwake_text::with_causes;
use maud::{DOCTYPE, Markup, html};

use super::parts::{clean, prose};
use super::{Dashboard, assets};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Servers,
    Clusters,
    Claims,
    Classes,
    Environments,
    Proxmox,
}

const TABS: [(Tab, &str, &str); 6] = [
    (Tab::Servers, "Servers", "/"),
    (Tab::Clusters, "Clusters", "/clusters"),
    (Tab::Claims, "Claims", "/claims"),
    (Tab::Classes, "Classes", "/classes"),
    (Tab::Environments, "Environments", "/environments"),
    (Tab::Proxmox, "Proxmox", "/proxmox"),
];

pub struct Page {
    title: String,
    body: Markup,
    /// A page without one is a single card, which is never refreshed.
    frame: Option<Frame>,
}

struct Frame {
    tab: Tab,
    has_proxmox: bool,
    /// The store cannot be watched.
    is_blind: bool,
    /// Why `--manifests` is not applied.
    manifests_error: Option<String>,
    /// What the last action did. It is outside the part that is refreshed.
    notice: Option<&'static str>,
}

impl Page {
    pub fn live(ui: &Dashboard, tab: Tab, title: &str, body: Markup) -> Self {
        let fleet = ui.cache.index().fleet();
        let frame = Frame {
            has_proxmox: !fleet.proxmox_sites.is_empty() || !fleet.proxmox_pools.is_empty(),
            is_blind: !ui.cache.index().is_watching(),
            manifests_error: (fleet.classes.get(ANY_CLASS)).and_then(|it| {
                it.metadata
                    .annotations
                    .get(MANIFESTS_ERROR_ANNOTATION)
                    .cloned()
            }),
            tab,
            notice: None,
        };
        Self {
            frame: Some(frame),
            ..Self::bare(title, body)
        }
    }

    pub fn bare(title: &str, body: Markup) -> Self {
        Self {
            title: clean(title),
            body,
            frame: None,
        }
    }

    pub fn with_notice(mut self, notice: Option<&'static str>) -> Self {
        if let Some(frame) = &mut self.frame {
            frame.notice = notice;
        }
        self
    }

    pub fn with_status(self, status: StatusCode) -> Response {
        (status, self).into_response()
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let brand = html! {
            a.brand href="/" {
                img src=(assets::url("icon.svg")) alt="" width="22" height="22";
                span { "Ironwake" }
            }
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { (self.title) " · Ironwake" }
                    link rel="icon" href=(assets::url("icon.svg"));
                    link rel="stylesheet" href=(assets::url("style.css"));
                    script src=(assets::url("live.js")) defer {}
                }
                body {
                    @if let Some(frame) = &self.frame {
                        a.skip href="#main" { "Skip to the content" }
                        header.top { (brand) (frame.bar()) }
                        p.banner id="lost" role="alert" hidden {}
                        @if let Some(notice) = frame.notice {
                            p.banner.done id="done" role="status" { (notice) }
                        }
                        main id="main" tabindex="-1" data-live {
                            @if frame.is_blind {
                                p.callout.stuck.failed id="blind" role="alert" {
                                    "The store cannot be reached, so this is what was last seen. The log of "
                                    code { "serve" } " says why."
                                }
                            }
                            @if let Some(why) = &frame.manifests_error {
                                p.callout.stuck.failed id="manifests" role="alert" { (prose(why)) }
                            }
                            (self.body)
                        }
                    } @else {
                        header.top { (brand) }
                        main.bare id="main" { div.card { (self.body) } }
                    }
                }
            }
        };
        Html(page.into_string()).into_response()
    }
}

impl Frame {
    fn bar(&self) -> Markup {
        html! {
            nav aria-label="Sections" {
                @for (tab, name, path) in TABS.into_iter().filter(|it| it.0 != Tab::Proxmox || self.has_proxmox) {
                    a href=(path) aria-current=[(tab == self.tab).then_some("page")] { (name) }
                }
            }
            span.pulse id="pulse" {}
            form method="post" action=(SIGN_OUT) { button.quiet { "Sign out" } }
        }
    }
}

/// Why a request gets no page, or changed nothing.
pub struct Problem {
    status: StatusCode,
    pub text: String,
    back: String,
}

impl Problem {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
            back: "/".to_owned(),
        }
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, text)
    }

    pub fn no_server(name: &str) -> Self {
        Self::not_found(format!("No Server is named {name:?}."))
    }

    pub fn back_to(self, back: String) -> Self {
        Self { back, ..self }
    }
}

impl<E: std::error::Error> From<E> for Problem {
    fn from(error: E) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, with_causes(&error))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::CONFLICT => "Refused",
            StatusCode::BAD_GATEWAY => "The power command failed",
            _ => "That did not work",
        };
        let body = html! {
            h1 { (title) }
            p role="alert" { (prose(&self.text)) }
            p.buttons { a.button href=(self.back) data-cancel autofocus { "Back" } }
        };
        Page::bare(title, body).with_status(self.status)
    }
}

pub const SIGN_OUT: &str = "/sign-out";
