//! Environments, and how far this replica is with each of their files.
//!
//! Kernel arguments are left out, since they may hold tokens.

use std::sync::Arc;

use axum::extract::State;
use ironwake_api::{Arch, Environment};
use ironwake_plan::environment;
use ironwake_text::redact_url;
use ironwake_text::{count, format_bytes};
use maud::{Markup, html};

use crate::assets::Pulse;
use crate::assets::{self, Downloads};
use crate::ui::Dashboard;
use crate::ui::layout::{Page, Tab};
use crate::ui::parts::{self, clean, joined, number, prose};

const SILENT_SECONDS: u64 = 5;

pub async fn show(State(ui): State<Arc<Dashboard>>) -> Page {
    let environments = ui.cache.index().fleet().environments.clone();
    let body = html! {
        header.heading {
            h1 { "Environments " span.muted { (number(environments.len())) } }
            p.muted { "What machines boot to install Talos. A machine waits until its files are here." }
        }
        @for environment in environments.values() { (card(environment, &ui.downloads)) }
    };
    Page::live(&ui, Tab::Environments, "Environments", body)
}

fn card(environment: &Environment, downloads: &Downloads) -> Markup {
    let files = environment::assets(&environment.spec);
    let fault = environment::image(&environment.spec, Arch::Amd64).err();
    let release = environment.spec.talos.as_ref().map(|talos| {
        let secure_boot = if talos.secure_boot { "Secure Boot" } else { "" };
        joined([&format!("Talos {}", talos.version), secure_boot])
    });
    let body = html! {
        @if let Some(fault) = fault.filter(|_| files.is_empty()) {
            p.note.bad { (prose(&format!("it {fault}"))) }
        }
        table.rows.files { tbody { @for file in &files {
            @let url = redact_url(&file.url);
            tr {
                td.name {
                    b { (clean(url.rsplit('/').next().unwrap_or_default())) }
                    small.mono { (clean(&url)) }
                }
                td.status { (state(downloads.state(file), downloads.pulse(file))) }
            }
        } } }
    };
    let name = environment.name();
    let note = release.unwrap_or_default();
    parts::section(&format!("environment-{name}"), name, &note, body)
}

fn state(state: assets::State, pulse: Option<Pulse>) -> Markup {
    match state {
        assets::State::Idle => html! { span.muted { "Downloaded once a claim needs it" } },
        assets::State::Fetching(progress) => html! {
            progress max="100" value=[progress.percent()] {} " "
            @match pulse.as_ref().filter(|it| it.bytes > 0 && progress.percent().is_none()) {
                Some(pulse) => { (format_bytes(pulse.bytes)) " so far" }
                None => { (prose(&progress.to_string())) }
            }
            @if let Some(pulse) = &pulse { (doubts(pulse)) }
        },
        assets::State::Ready { .. } => html! { span.tag.good { "Ready" } },
        assets::State::Failed(why) => html! { span.bad { (prose(&why)) } },
    }
}

fn doubts(pulse: &Pulse) -> Markup {
    let silence = pulse.last_sign.elapsed().as_secs();
    html! {
        @if silence >= SILENT_SECONDS { p.warn { "Nothing has come from the origin for " (silence) " s" } }
        @if pulse.failures > 0 { p.warn { (count(pulse.failures, "attempt")) " failed. " (prose(&pulse.last_failure)) } }
    }
}
