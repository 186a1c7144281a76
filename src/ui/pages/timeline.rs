//! The steps that a machine was seen to take, and the machines that never registered.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use ironwake_api::Mac;
use ironwake_plan::history::{Entry, Step};
use jiff::Timestamp;
use maud::{Markup, html};

use super::paging::Paged;
use crate::timeline::BootSummary;
use crate::ui::Dashboard;
use crate::ui::filter::Filter;
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::overview::Overview;
use crate::ui::parts::{self, clean, number, prose, section, server_path};

pub const STRANGERS: &str = "/unregistered";
/// Earlier steps are folded away.
const SHOWN: usize = 10;

/// The latest step first, which is where a stuck machine stopped.
pub fn card(story: &BootSummary, now: Timestamp) -> Markup {
    let (earlier, latest) = (story.entries).split_at(story.entries.len().saturating_sub(SHOWN));
    let steps = |entries: &[Entry]| {
        html! { ol.timeline { @for entry in entries.iter().rev() {
            li.fault[is_fault(entry.step) || entry.step == Step::Power && entry.detail.starts_with("failed")].milestone[entry.step == Step::Phase]
                id={ "step-" (entry.first.as_microsecond()) "-" (entry.step as u8) } {
                p { (prose(&entry.to_string())) }
                span.muted { (parts::age(entry.last, now)) " ago" }
            }
        } } }
    };
    let body = html! {
        @if latest.is_empty() {
            p.note.muted {
                "Nothing has been heard from it since this replica started, "
                (parts::age(story.recorded_since, now)) " ago."
            }
        } @else {
            (steps(latest))
        }
        @if !earlier.is_empty() {
            details id="earlier" {
                summary { "Earlier steps " span.muted { (earlier.len()) } }
                (steps(earlier))
            }
        }
    };
    section("timeline", "Boot timeline", "Latest first", body)
}

fn is_fault(step: Step) -> bool {
    use Step::*;
    matches!(
        step,
        Unsupported | RaspberryPi | NoLoader | LoaderMissing | LoaderAborted | NoAgentFiles
    ) || matches!(
        step,
        KernelMissing | KernelAborted | RegistrationRefused | WipeFailed | ConfigRefused
    )
}

/// The machines with no Server that a search finds. A class or a claim has none.
pub fn strangers<'a>(overview: &'a Overview, filter: &Filter) -> Vec<&'a BootSummary> {
    let is_found = filter.search();
    let words = |story: &BootSummary| {
        let address = story.address.map(|it| it.to_string()).unwrap_or_default();
        format!("{} {address} unregistered", story.name())
    };
    (overview.strangers.iter())
        .filter(|_| filter.class.is_empty() && filter.claim.is_empty())
        .filter(|story| filter.q.is_empty() || is_found(&words(story)))
        .collect()
}

/// A line of a list, with why the machine is stuck, or else its last step.
pub fn stranger(story: &BootSummary, now: Timestamp) -> Markup {
    let (name, last) = (story.name(), story.entries.last());
    html! {
        li id={ "stranger-" (name) } {
            a.mono data-row href={ (STRANGERS) "/" (name) } { (name) }
            span.kind { "Unregistered" }
            @if let Some(diagnosis) = &story.diagnosis {
                p { (prose(&diagnosis.message)) }
            } @else if let Some(last) = last {
                p.muted { (prose(&last.to_string())) }
            }
            @if let Some(last) = last { (parts::age(last.last, now)) }
        }
    }
}

pub async fn show_all(
    State(ui): State<Arc<Dashboard>>,
    Query(filter): Query<Filter>,
) -> Result<Page, Problem> {
    let now = ui.cache.now();
    let list = move |overview: &Overview| {
        let mut stories = Vec::from_iter(&overview.strangers);
        stories.sort_by_key(|story| story.diagnosis.is_none());
        let paged = Paged::of(&stories, &filter.page);
        html! {
            header.heading {
                h1 { "Unregistered machines " span.muted { (number(stories.len())) } }
                p.muted { "They asked to boot, and the agent has not reported from them." }
            }
            section.card aria-label="Unregistered machines" {
                @if stories.is_empty() { div.empty { h2 { "There are none" } } }
                ul.list { @for story in paged.items { (stranger(story, now)) } }
                (paged.footer(|page| format!("{STRANGERS}?page={page}")))
            }
        }
    };
    let body = ui.overview.with(list).await?;
    Ok(Page::live(&ui, Tab::Servers, "Unregistered machines", body))
}

pub async fn show_one(
    State(ui): State<Arc<Dashboard>>,
    Path(name): Path<String>,
) -> Result<Response, Problem> {
    let story = match (Mac::parse(&name), name.parse()) {
        (Some(mac), _) => ui.timeline.story_of_mac(mac),
        (None, Ok(address)) => ui.timeline.story_of_address(address),
        (None, Err(_)) => return Err(Problem::not_found("That is neither a MAC nor an address.")),
    };
    if let Some(server) = &story.server {
        return Ok(Redirect::to(&server_path(server)).into_response());
    }
    let body = html! {
        header.heading { div {
            h1 { (clean(&name)) }
            p.byline {
                span.tag { "Unregistered" }
                @if let Some(address) = story.address { span.mono.muted { (address) } }
            }
        } }
        @if let Some(diagnosis) = &story.diagnosis {
            section.callout.stuck id="status" aria-label="Status" { p.reason { (prose(&diagnosis.message)) } }
        }
        (card(&story, ui.cache.now()))
    };
    Ok(Page::live(&ui, Tab::Servers, &name, body).into_response())
}
