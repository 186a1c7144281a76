//! One server: why it is stuck, what can be done, and all that is known of it.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use ironwake_api::{self as api, Server};
use ironwake_plan::{Host, World, boot, wipe};
use ironwake_text::list;
use maud::{Markup, html};
use serde::Deserialize;

use super::disks::{self, Wiped};
use super::{claims, classes, hardware, layers, log, timeline};
use crate::explain::Report;
use crate::ops::Preview;
use crate::ui::Dashboard;
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::operation;
use crate::ui::operation::Operation;
use crate::ui::overview::Trouble;
use crate::ui::parts::{self, clean, fact, prose, section, server_path, title_of};
use crate::ui::power::Command;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arrival {
    done: String,
}

pub async fn show(
    State(ui): State<Arc<Dashboard>>,
    Path(name): Path<String>,
    Query(arrival): Query<Arrival>,
) -> Result<Page, Problem> {
    let gone = || Problem::no_server(&name);
    let report = ui
        .explainer
        .explain(&ui.cache, &name)
        .await
        .ok_or_else(gone)?;
    let log = log::card(&ui, &name).await;

    let view = ui.cache.view();
    let world = view.world();
    let host = Host::named(world, &name).ok_or_else(gone)?;
    let title = title_of(&host.server, host.binding.as_deref());
    let next_boot = boot::next(world, &host, &ui.cache.presence(&host));
    let body = html! {
        header.heading.server id="heading" {
            div {
                h1 { (title) }
                p.byline {
                    (parts::phase(Some(host.phase())))
                    @if host.server.spec.cordoned { span.tag { "Cordoned" } }
                    span.mono.muted { (name) }
                }
            }
            (buttons(world, &host))
        }
        @if let Some(command) = Command::of(&host.server) { (command.callout(world.now)) }
        (status(world, &host))
        div.columns id="columns" {
            div {
                (disks(world, &host, (*report).as_ref().ok()))
                (timeline::card(&ui.timeline.story_of(&host), world.now))
                (layers::card((*report).as_ref()))
                (log)
            }
            div {
                (overview(world, &host, &next_boot.to_string()))
                (hardware::card(&host.server.spec.hardware))
                (labels(&host.server))
            }
        }
    };
    let page = Page::live(&ui, Tab::Servers, &title, body);
    Ok(page.with_notice(operation::notice(&arrival.done)))
}

fn buttons(world: World, host: &Host) -> Markup {
    let (power, others): (Vec<Operation>, Vec<Operation>) =
        (Operation::offered(world, host).into_iter()).partition(|operation| operation.is_power());
    let button = |operation: &Operation| {
        let path = format!("{}/{}", server_path(host.name()), operation.slug());
        html! {
            @if operation.asks_first() {
                a.button.primary[*operation == Operation::Accept] id={ "do-" (operation.slug()) } href=(path) {
                    (operation.label()) "…"
                }
            } @else {
                form id={ "do-" (operation.slug()) } method="post" action=(path) { button { (operation.label()) } }
            }
        }
    };
    html! {
        div.buttons id="actions" {
            @if !power.is_empty() {
                div.group id="power" role="group" aria-label="Power" { @for operation in &power { (button(operation)) } }
            }
            @for operation in &others { (button(operation)) }
        }
    }
}

fn status(world: World, host: &Host) -> Markup {
    let status = &host.server.status;
    let troubles = Trouble::all(&host.server, host.binding.as_deref());
    let is_failure = troubles.iter().any(|trouble| trouble.is_failure);
    html! {
        section.callout.stuck[!troubles.is_empty()].failed[is_failure] id="status" aria-label="Status" {
            @for trouble in &troubles { p.reason { (prose(&trouble.text)) } }
            p.muted[!troubles.is_empty()] {
                @if troubles.iter().all(|trouble| trouble.text != status.message) {
                    (prose(&status.message)) " · "
                }
                span.muted { (host.phase()) " for " (parts::age(host.record().since, world.now)) }
                @if let Some(percent) = status.wipe_percent { " " (parts::progress(percent.into())) }
            }
            @if host.phase() == api::Phase::Held {
                p.muted { "Nothing is done to it until you decide. Adopting keeps it as it is." }
            }
            @if let Some(action) = host.pending_action() {
                p.muted { "The request for " (action) " waits for the controller." }
            }
        }
    }
}

fn disks(world: World, host: &Host, report: Option<&Report>) -> Markup {
    let (record, all) = (host.record(), host.server.disks());
    let planned = report.and_then(|report| report.install_disk.as_ref());
    let installed = (record
        .install_disk
        .as_ref()
        .filter(|_| record.claim.is_some()))
    .and_then(|id| id.find(all));
    let by_plan = planned.and_then(|it| all.iter().find(|disk| disk.device_name == it.device));
    let install = installed.or(by_plan);
    let wiped = match record.state {
        api::State::Wiping(_) => Wiped::Now,
        api::State::Discovered { .. } if host.is_accepted() => Wiped::Now,
        api::State::Discovered { .. } => Wiped::Later("Wiped on acceptance"),
        api::State::Available { .. } => Wiped::Already,
        _ if record.claim.is_some() => Wiped::Later("Wiped on release"),
        _ => Wiped::Later("Not protected"),
    };
    let body = html! {
        @if all.is_empty() { p.note.muted { "The agent has reported none." } }
        (disks::table(&Preview::of(world, host, None), install, wiped))
        @if let Some(planned) = planned.filter(|_| install == by_plan) {
            p.note.muted { "Install disk " span.mono { (clean(&planned.device)) } ": " (clean(&planned.reason)) }
        }
    };
    let mode = format!("{:?} wipe", wipe::mode(world, host));
    section("disks", "Disks", &mode, body)
}

fn overview(world: World, host: &Host, next_boot: &str) -> Markup {
    let server = &host.server;
    let environment = host.settings(world).environment;
    let of_node = host.binding.iter().flat_map(|it| &it.spec.addresses);
    let mut addresses =
        Vec::from_iter(of_node.chain(server.status.addresses.iter().map(|it| &it.address)));
    addresses.sort();
    addresses.dedup();
    let body = html! {
        dl.facts {
            div { dt { "Power" } dd { (parts::power(server)) small { (driver(server)) } } }
            @if let Some(holder) = host.holder() {
                div { dt { "Claim" } dd {
                    a href=(claims::link(&holder.key())) { (clean(&holder.to_string())) }
                } }
            }
            @if let Some(class) = host.selected() { div { dt { "Through" } dd { (classes::link(class)) } } }
            @if let Some(vm) = server.placement() {
                div { dt { "Proxmox" } dd {
                    "VM " (vm.spot.id) " on " (clean(&vm.spot.node)) " of "
                    a href={ "/proxmox#ProxmoxSite-" (vm.site) } { (clean(&vm.site)) }
                } }
            }
            div { dt { "Environment" } dd {
                a href={ "/environments#environment-" (environment) } { (clean(&environment)) }
            } }
            (fact("Address", &list(addresses)))
            div { dt { "Next netboot" } dd { (prose(next_boot)) } }
        }
    };
    section("overview", "Overview", "", body)
}

/// Its kind alone, since an endpoint may carry credentials.
fn driver(server: &Server) -> &'static str {
    let spec = &server.spec;
    let kinds = [
        (spec.redfish.is_some(), "By Redfish"),
        (spec.bmc.is_some(), "By IPMI"),
        (spec.management_api.is_some(), "By a management API"),
        (server.vm_to_switch().is_some(), "By Proxmox"),
        (spec.wake_on_lan.is_some(), "By Wake-on-LAN"),
    ];
    (kinds.into_iter().find(|(has, _)| *has)).map_or("No power driver", |(_, kind)| kind)
}

fn labels(server: &Server) -> Markup {
    let labels = &server.metadata.labels;
    let body = html! {
        ul.labels { @for (name, value) in labels.iter() {
            li.mono { span.muted { (clean(name)) "=" } (clean(value)) }
        } }
    };
    html! { @if !labels.is_empty() { (section("labels", "Labels", "", body)) } }
}
