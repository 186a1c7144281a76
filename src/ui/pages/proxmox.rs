//! Proxmox's sites, and the pools of VMs in each.

use std::sync::Arc;

use axum::extract::State;
use ironwake_api::{Condition, POOL_LABEL, ProxmoxPool, ProxmoxSite};
use ironwake_text::redact_url;
use ironwake_text::{count, list};
use maud::{Markup, html};

use crate::ui::Dashboard;
use crate::ui::filter::Filter;
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::overview::{Overview, Row};
use crate::ui::parts::{clean, joined, prose, section};

pub async fn show(State(ui): State<Arc<Dashboard>>) -> Result<Page, Problem> {
    let shared = ui.clone();
    Ok((ui.overview.with(move |overview| page(&shared, overview))).await?)
}

fn page(ui: &Dashboard, overview: &Overview) -> Page {
    let fleet = ui.cache.index().fleet();
    let sites = html! { @for one in fleet.proxmox_sites.values() { (site(one)) } };
    let pools = html! { @for one in fleet.proxmox_pools.values() { (pool(one, overview)) } };
    let card = |id, title, is_empty: bool, rows: Markup| {
        let body = html! {
            @if is_empty { p.note.muted { "There are none." } }
            table.rows.proxmox { tbody { (rows) } }
        };
        section(id, title, "", body)
    };
    let body = html! {
        header.heading { h1 { "Proxmox" } }
        (card("sites", "Sites", fleet.proxmox_sites.is_empty(), sites))
        (card("pools", "Pools", fleet.proxmox_pools.is_empty(), pools))
    };
    Page::live(ui, Tab::Proxmox, "Proxmox", body)
}

fn site(site: &ProxmoxSite) -> Markup {
    html! {
        tr id={ "ProxmoxSite-" (site.name()) } {
            td.name { b { (site.name()) } small.mono { (clean(&redact_url(&site.spec.endpoint))) } }
            td.ready { b { (count(site.status.vms as usize, "VM")) } small { (site.status.servers) " registered" } }
            td.status {
                @if site.status.observed_generation == site.metadata.generation { (conditions(&site.status.conditions)) }
                @else { p.muted { "Connecting" } }
            }
            td.members { span.muted { "Region " } (clean(site.region())) }
        }
    }
}

fn pool(pool: &ProxmoxPool, overview: &Overview) -> Markup {
    let (name, spec) = (pool.name(), &pool.spec);
    let is_member =
        |row: &&Row| (row.server.metadata.labels.get(POOL_LABEL)).is_some_and(|it| it == name);
    let members = Vec::from_iter(overview.rows.iter().map(Arc::as_ref).filter(is_member));
    let link = Filter::default().link(|it| it.q = format!("{POOL_LABEL}={name}"));
    let disks = list(spec.disks.iter().map(|disk| &disk.size));
    let shape = [
        &spec.site_ref.name,
        &count(spec.cores as usize, "core"),
        &spec.memory,
        &disks,
    ];
    html! {
        tr id={ "ProxmoxPool-" (name) } {
            td.name { a data-row href=(link) { (name) } small { (joined(shape)) } }
            td.ready {
                b { (count(pool.status.vms as usize, "VM")) } ", " (pool.status.bound) " bound"
                small { "From " (spec.min) " to " (spec.max) }
            }
            td.status { (conditions(&pool.status.conditions)) }
            td.members { (super::members::members(&members, &link)) }
        }
    }
}

fn conditions(conditions: &[Condition]) -> Markup {
    html! { @for condition in conditions {
        @let is_trouble = !condition.severity.is_empty();
        @let text = if condition.message.is_empty() { &condition.reason } else { &condition.message };
        p.warn[is_trouble].muted[!is_trouble] { (prose(text)) }
    } }
}
