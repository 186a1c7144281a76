//! One action on many servers, with one question that lists every disk.
//!
//! The form carries each server's fingerprint, so a server that has changed since, or has come to
//! match the search since, is left alone.

use std::sync::Arc;

use axum::extract::{RawForm, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use ironwake_plan::wipe::Fate;
use ironwake_plan::{Host, World};
use ironwake_text::count;
use maud::{Markup, html};

use super::Dashboard;
use super::act::{self, Attempt};
use super::filter::Filter;
use super::layout::{Page, Problem};
use super::operation::Operation;
use super::pages::{confirm, disks};
use super::parts::{self, joined, prose, server_path, title_of};
use crate::ops::{Answer, Preview, control_plane};

pub const ASK: &str = "/selection";
pub const CARRY_OUT: &str = "/selection/confirm";
/// A longer question would not be read.
const MOST: usize = 1000;
pub const LARGEST_FORM: usize = MOST * 512;
/// It also keeps a rack from starting at once.
const AT_ONCE: usize = 8;

/// In the order of the menu.
pub const OPERATIONS: [Operation; 11] = [
    Operation::Accept,
    Operation::Cordon,
    Operation::Uncordon,
    Operation::PowerOn,
    Operation::PowerOff,
    Operation::PowerCycle,
    Operation::Netboot,
    Operation::Adopt,
    Operation::Reprovision,
    Operation::Release,
    Operation::Wipe,
];

struct Form {
    operation: Operation,
    filter: Filter,
    takes_all: bool,
    /// Names, or in a confirmation, each with its fingerprint after a space.
    servers: Vec<String>,
}

impl Form {
    fn parse(body: &[u8]) -> Result<Self, Problem> {
        let all = |name: &'static str| {
            form_urlencoded::parse(body)
                .filter(move |it| it.0 == name)
                .map(|it| it.1.into_owned())
        };
        let operation = all("operation").next().and_then(|it| Operation::named(&it));
        Ok(Self {
            operation: (operation.filter(|it| OPERATIONS.contains(it)))
                .ok_or_else(|| Problem::not_found("There is no such action."))?,
            filter: Filter::parse(&all("back").next().unwrap_or_default()),
            takes_all: all("all").next().is_some(),
            servers: all("server").collect(),
        })
    }

    fn back(&self) -> String {
        self.filter.link(|_| ())
    }

    fn check_size(&self) -> Result<(), Problem> {
        let why = match self.servers.len() {
            0 => "No server is selected.".to_owned(),
            1..=MOST => return Ok(()),
            _ => format!("Select at most {MOST} servers, or use `ironwake` with -l."),
        };
        Err(Problem::new(StatusCode::CONFLICT, why).back_to(self.back()))
    }
}

pub async fn ask(
    State(ui): State<Arc<Dashboard>>,
    RawForm(body): RawForm,
) -> Result<Page, Problem> {
    let mut form = Form::parse(&body)?;
    if form.takes_all {
        let filter = form.filter.clone();
        let matching = ui.overview.with(move |overview| {
            let mut rows = filter.narrow(overview.rows.iter().map(Arc::as_ref));
            filter.arrange(&mut rows);
            Vec::from_iter(rows.iter().map(|row| row.server.name().to_owned()))
        });
        form.servers = matching.await?;
    }
    form.check_size()?;
    let (view, operation) = (ui.cache.view(), form.operation);
    let world = view.world();
    let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
    for host in form
        .servers
        .iter()
        .filter_map(|name| Host::named(world, name))
    {
        match operation.check(world, &host) {
            Err(why) => left_out.push((host, why.to_string())),
            Ok(()) if Operation::offered(world, &host).contains(&operation) => chosen.push(host),
            Ok(()) => left_out.push((host, "the action does not apply to it".to_owned())),
        }
    }
    let wiped = Vec::from_iter(chosen.iter().filter(|host| operation.wipes(host)));
    let warnings = control_plane::warnings(ui.cache.store(), &wiped).await;
    Ok(question(world, &form, &chosen, &left_out, &warnings))
}

fn question(
    world: World,
    form: &Form,
    chosen: &[Host],
    left_out: &[(Host, String)],
    warnings: &[String],
) -> Page {
    let operation = form.operation;
    let is_held = |host: &Host| operation.ends_in_hold(world, host);
    let previews = Vec::from_iter(
        chosen
            .iter()
            .map(|it| (it, Preview::of(world, it, operation.request()))),
    );
    let taken = previews
        .iter()
        .filter(|(host, _)| operation.wipes(host) && !is_held(host))
        .flat_map(|(_, it)| &it.disks);
    let wiped = taken.filter(|it| it.fate == Fate::Wiped).count();
    let title = format!("{} {}?", operation.label(), count(chosen.len(), "server"));
    let body = html! {
        h1 { (title) }
        @for warning in warnings { p.callout.stuck { (prose(warning)) } }
        @for (host, preview) in &previews {
            section.chosen {
                (heading(host))
                (confirm::consequence(world, host, preview, operation))
                @if operation.wipes(host) {
                    @if preview.disks.is_empty() { p.bad { (prose(Preview::NO_DISKS)) "." } }
                    (disks::table(preview, None, confirm::when_wiped(is_held(host))))
                }
            }
        }
        @if !left_out.is_empty() {
            h2 { "Left out" }
            @for (host, why) in left_out { section.chosen { (heading(host)) p.muted { (prose(why)) } } }
        }
        form.buttons method="post" action=(CARRY_OUT) {
            input type="hidden" name="operation" value=(operation.slug());
            input type="hidden" name="back" value=(form.back());
            @for host in chosen {
                input type="hidden" name="server" value={ (host.name()) " " (operation.fingerprint(world, host)) };
            }
            a.button href=(form.back()) data-cancel autofocus { "Cancel" }
            @if !chosen.is_empty() {
                button.primary.danger[wiped > 0 || operation.is_power()] id="confirm" {
                    (operation.label()) " " (count(chosen.len(), "server"))
                    @if wiped > 0 { ", wiping " (count(wiped, "disk")) }
                }
            }
        }
    };
    Page::bare(&title, body)
}

fn heading(host: &Host) -> Markup {
    let (server, system) = (&host.server, &host.server.spec.hardware.system);
    html! {
        p.byline {
            a href=(server_path(host.name())) { b { (title_of(server, host.binding.as_deref())) } }
            (parts::phase(Some(host.phase())))
            span.muted { (joined([&system.manufacturer, &system.product_name, &system.serial_number])) }
        }
    }
}

pub async fn carry_out(
    State(ui): State<Arc<Dashboard>>,
    RawForm(body): RawForm,
) -> Result<Response, Problem> {
    let form = Form::parse(&body)?;
    form.check_size()?;
    // In a task of its own, so that a closed tab does not leave it half done.
    Ok(tokio::spawn(act_on_all(ui, form)).await?)
}

async fn act_on_all(ui: Arc<Dashboard>, form: Form) -> Response {
    let operation = form.operation;
    let work = form.servers.iter().cloned().map(|entry| {
        let ui = ui.clone();
        async move {
            let (name, seen) = entry.split_once(' ').unwrap_or((&entry, ""));
            (name.to_owned(), act_on(&ui, name, operation, seen).await)
        }
    });
    let mut outcomes: Vec<_> = futures::stream::iter(Vec::from_iter(work))
        .buffered(AT_ONCE)
        .collect()
        .await;
    outcomes.sort_by_key(|(_, outcome)| outcome.is_ok());
    let failed = outcomes
        .iter()
        .filter(|(_, outcome)| outcome.is_err())
        .count();
    let title = match failed {
        0 => format!("{}: {}", operation.label(), count(outcomes.len(), "server")),
        _ => format!(
            "{}: {failed} of {} failed",
            operation.label(),
            outcomes.len()
        ),
    };
    let fleet = ui.cache.index().fleet();
    let body = html! {
        h1 { (title) }
        dl.facts id="results" {
            @for (name, outcome) in &outcomes {
                div {
                    dt {
                        @match fleet.servers.get(name) {
                            Some(server) => { a href=(server_path(name)) { (title_of(server, fleet.bindings.get(name).map(Arc::as_ref))) } }
                            None => { (parts::clean(name)) }
                        }
                    }
                    @match outcome {
                        Ok(done) => { dd { (done) } }
                        Err(why) => { dd.bad { (prose(why)) } }
                    }
                }
            }
        }
        p.buttons { a.button href=(form.back()) data-cancel autofocus { "Back to the servers" } }
    };
    Page::bare(&title, body).into_response()
}

async fn act_on(
    ui: &Arc<Dashboard>,
    name: &str,
    operation: Operation,
    seen: &str,
) -> Result<&'static str, String> {
    const UNDER_WAY: &str = "Asked, and not answered yet. Its page shows what comes of it.";
    match act::attempt(ui, name, operation, seen)
        .await
        .map_err(|problem| problem.text)?
    {
        Attempt::Changed(_) => {
            Err("nothing was done: the server has changed since you were asked".to_owned())
        }
        Attempt::Answered(Answer::Granted) => Ok(operation.done()),
        Attempt::Answered(Answer::Pending) => Ok(UNDER_WAY),
        Attempt::Switching(task) => match tokio::time::timeout(act::BMC_PATIENCE, task).await {
            Ok(Ok(outcome)) => outcome.map(|()| "Done."),
            _ => Ok(UNDER_WAY),
        },
    }
}
