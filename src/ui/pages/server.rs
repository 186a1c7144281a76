//! One server: why it is stuck, what can be done, and all that is known of it.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use ironwake_api::{self as api, Server};
use ironwake_plan::{Machine, World, boot, wipe};
use ironwake_text::list;
use maud::{Markup, html};
use serde::Deserialize;

use super::disks::{self, Wiped};
use super::{claims, classes, hardware, layers, log, timeline};
use crate::explain::Report;
use crate::ops::Preview;
use crate::ui::census::Trouble;
use crate::ui::deed::Deed;
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::parts::{self, clean, fact, prose, section, server_path, title_of};
use crate::ui::{Dashboard, act};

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
        .explain(&ui.site.cache, &name)
        .await
        .ok_or_else(gone)?;
    let log = log::card(&ui, &name).await;

    let view = ui.site.cache.view();
    let world = view.world();
    let machine = Machine::named(world, &name).ok_or_else(gone)?;
    let title = title_of(&machine.server, machine.binding.as_deref());
    let next_boot = boot::next(world, &machine, &ui.site.cache.presence(&machine));
    let body = html! {
        header.heading.server id="heading" {
            div {
                h1 { (title) }
                p.byline {
                    (parts::phase(Some(machine.phase())))
                    @if machine.server.spec.cordoned { span.tag { "Cordoned" } }
                    span.mono.muted { (name) }
                }
            }
            (buttons(world, &machine))
        }
        (status(world, &machine))
        div.columns id="columns" {
            div {
                (disks(world, &machine, (*report).as_ref().ok()))
                (timeline::card(&ui.site.timeline.story_of(&machine), world.now))
                (layers::card((*report).as_ref()))
                (log)
            }
            div {
                (overview(world, &machine, &next_boot.to_string()))
                (hardware::card(&machine.server.spec.hardware))
                (labels(&machine.server))
            }
        }
    };
    let page = Page::live(&ui, Tab::Servers, &title, body);
    Ok(page.with_notice(act::notice(&arrival.done)))
}

fn buttons(world: World, machine: &Machine) -> Markup {
    let (power, others): (Vec<Deed>, Vec<Deed>) =
        (Deed::offered(world, machine).into_iter()).partition(|deed| deed.is_power());
    let button = |deed: &Deed| {
        let path = format!("{}/{}", server_path(machine.name()), deed.slug());
        html! {
            @if deed.asks_first() {
                a.button.primary[*deed == Deed::Accept] id={ "do-" (deed.slug()) } href=(path) {
                    (deed.label()) "…"
                }
            } @else {
                form id={ "do-" (deed.slug()) } method="post" action=(path) { button { (deed.label()) } }
            }
        }
    };
    html! {
        div.buttons id="actions" {
            @if !power.is_empty() {
                div.group id="power" role="group" aria-label="Power" { @for deed in &power { (button(deed)) } }
            }
            @for deed in &others { (button(deed)) }
        }
    }
}

fn status(world: World, machine: &Machine) -> Markup {
    let status = &machine.server.status;
    let troubles = Trouble::all(&machine.server, machine.binding.as_deref());
    let is_failure = troubles.iter().any(|trouble| trouble.is_failure);
    html! {
        section.callout.stuck[!troubles.is_empty()].failed[is_failure] id="status" aria-label="Status" {
            @for trouble in &troubles { p.reason { (prose(&trouble.text)) } }
            p.muted[!troubles.is_empty()] {
                @if troubles.iter().all(|trouble| trouble.text != status.message) {
                    (prose(&status.message)) " · "
                }
                span.muted { (machine.phase()) " for " (parts::age(machine.record().since, world.now)) }
                @if let Some(percent) = status.wipe_percent { " " (parts::progress(percent.into())) }
            }
            @if machine.phase() == api::Phase::Held {
                p.muted { "Nothing is done to it until you decide. Adopting keeps it as it is." }
            }
            @if let Some(action) = machine.pending_action() {
                p.muted { "The request for " (action) " waits for the controller." }
            }
        }
    }
}

fn disks(world: World, machine: &Machine, report: Option<&Report>) -> Markup {
    let (record, all) = (machine.record(), machine.server.disks());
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
        api::State::Discovered { .. } if machine.is_accepted() => Wiped::Now,
        api::State::Discovered { .. } => Wiped::Later("Wiped on acceptance"),
        api::State::Available { .. } => Wiped::Later("Clean"),
        _ if record.claim.is_some() => Wiped::Later("Wiped on release"),
        _ => Wiped::Later("Not protected"),
    };
    let body = html! {
        @if all.is_empty() { p.note.muted { "The agent has reported none." } }
        (disks::table(&Preview::of(world, machine, None), install, wiped))
        @if let Some(planned) = planned.filter(|_| install == by_plan) {
            p.note.muted { "Install disk " span.mono { (clean(&planned.device)) } ": " (clean(&planned.reason)) }
        }
    };
    let mode = format!("{:?} wipe", wipe::mode(world, machine));
    section("disks", "Disks", &mode, body)
}

fn overview(world: World, machine: &Machine, next_boot: &str) -> Markup {
    let server = &machine.server;
    let environment = machine.settings(world).environment;
    let of_node = machine.binding.iter().flat_map(|it| &it.spec.addresses);
    let mut addresses =
        Vec::from_iter(of_node.chain(server.status.addresses.iter().map(|it| &it.address)));
    addresses.sort();
    addresses.dedup();
    let body = html! {
        dl.facts {
            div { dt { "Power" } dd { (parts::power(server)) small { (driver(server)) } } }
            @if let Some(holder) = machine.holder() {
                div { dt { "Claim" } dd {
                    a href={ "/claims#" (claims::anchor(&holder.key())) } { (clean(&holder.to_string())) }
                } }
            }
            @if let Some(class) = machine.selected() { div { dt { "Through" } dd { (classes::link(class)) } } }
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
