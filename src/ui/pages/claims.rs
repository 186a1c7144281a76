//! ServerSets and MetalMachines, with those that wait first.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use ironwake_api::{Condition, Key, LabelSelector, MetalMachine, Resource, ServerSet};
use ironwake_fleet::Fleet;
use maud::{Markup, html};

use super::paging::Paged;
use crate::ui::Dashboard;
use crate::ui::filter::{Filter, claim_name};
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::overview::{Overview, Row};
use crate::ui::parts::{clean, number, prose, warning};

struct Claim<'a> {
    key: Key,
    ready: u32,
    wanted: u32,
    class: Option<&'a str>,
    selector: Option<&'a LabelSelector>,
    conditions: &'a [Condition],
    /// Why it lacks a server.
    waits: Option<&'a str>,
}

impl<'a> Claim<'a> {
    fn of_set(set: &'a ServerSet) -> Self {
        let conditions = &set.status.conditions;
        let is_short = |it: &&Condition| it.r#type == "Allocated" && !it.severity.is_empty();
        Self {
            key: set.key(),
            ready: set.status.ready_replicas,
            wanted: set.replicas(),
            class: (set.spec.server_class_ref.as_ref()).and_then(|it| it.target()),
            selector: set.spec.server_class_selector.as_ref(),
            conditions,
            waits: conditions.iter().find(is_short).map(|it| &*it.message),
        }
    }

    fn of_machine(host: &'a MetalMachine) -> Self {
        let conditions = &host.status.conditions;
        let unready = (conditions.iter()).find(|it| it.r#type == "Ready" && !it.holds());
        let is_waiting = host.allocated_server().is_none() && !host.metadata.is_deleting();
        Self {
            key: host.key(),
            ready: (host.status.ready && unready.is_none()).into(),
            wanted: 1,
            class: host.spec.server_class_ref.target(),
            selector: host.spec.server_class_selector.as_ref(),
            conditions,
            waits: unready.filter(|_| is_waiting).map(|it| &*it.message),
        }
    }

    fn all(fleet: &'a Fleet) -> impl Iterator<Item = Self> {
        (fleet.sets.values().map(|set| Self::of_set(set)))
            .chain((fleet.metal_machines.values()).map(|host| Self::of_machine(host)))
    }
}

/// The claims that lack a server, and why.
pub fn waiting(fleet: &Fleet) -> impl Iterator<Item = (Key, String)> {
    Claim::all(fleet).filter_map(|claim| Some((claim.key, claim.waits?.to_owned())))
}

pub fn anchor(key: &Key) -> String {
    format!("{}_{}_{}", key.kind, key.namespace, key.name)
}

pub async fn show(
    State(ui): State<Arc<Dashboard>>,
    Query(filter): Query<Filter>,
) -> Result<Page, Problem> {
    let shared = ui.clone();
    Ok((ui
        .overview
        .with(move |overview| page(&shared, overview, &filter.page)))
    .await?)
}

fn page(ui: &Dashboard, overview: &Overview, page: &str) -> Page {
    let fleet = ui.cache.index().fleet();
    let mut claims = Vec::from_iter(Claim::all(&fleet));
    claims.sort_by_key(|claim| (claim.waits.is_none(), warning(claim.conditions).is_none()));
    let mut members: HashMap<&Key, Vec<&Row>> = HashMap::new();
    for row in &overview.rows {
        if let Some(claim) = &row.claim {
            members.entry(claim).or_default().push(row);
        }
    }
    let paged = Paged::of(&claims, page);
    let body = html! {
        header.heading { h1 { "Claims " span.muted { (number(claims.len())) } } }
        section.card aria-label="Claims" {
            @if claims.is_empty() {
                div.empty {
                    h2 { "Nothing asks for a server" }
                    p { "A ServerSet does, and so does a MetalMachine of Cluster API." }
                }
            } @else {
                table.rows.claims {
                    thead { tr {
                        th.name scope="col" { "Claim" }
                        th.ready scope="col" { "Ready" }
                        th.class scope="col" { "Class" }
                        th.status scope="col" { "Status" }
                        th.members scope="col" { "Servers" }
                    } }
                    tbody { @for claim in paged.items {
                        (row(claim, members.get(&claim.key).map_or(&[], Vec::as_slice)))
                    } }
                }
                (paged.footer(|page| format!("/claims?page={page}")))
            }
        }
    };
    Page::live(ui, Tab::Claims, "Claims", body)
}

fn row(claim: &Claim, members: &[&Row]) -> Markup {
    let link = Filter::default().link(|it| it.claim = claim_name(&claim.key));
    let is_trouble = |it: &Condition| !it.severity.is_empty() || claim.waits == Some(&*it.message);
    let mut news = Vec::from_iter(claim.conditions.iter().filter(|it| is_trouble(it)));
    if news.is_empty() {
        news.extend(claim.conditions.iter().find(|it| it.r#type == "Ready"));
    }
    html! {
        tr id=(anchor(&claim.key)) {
            td.name {
                a data-row href=(link) { (clean(&claim.key.name)) }
                small { (claim.key.kind) " in " (clean(&claim.key.namespace)) }
            }
            td.ready { b { (claim.ready) } span.muted { " of " (claim.wanted) } }
            td.class data-label="Class" {
                @if let Some(class) = claim.class {
                    (super::classes::link(class))
                } @else if let Some(selector) = claim.selector {
                    p { "Any with " span.mono { (super::classes::requirements(selector).join(", ")) } }
                }
            }
            td.status {
                @for condition in news {
                    p.warn[is_trouble(condition)].muted[!is_trouble(condition)] { (prose(&condition.message)) }
                }
            }
            td.members data-label="Servers" { (super::members::members(members, &link)) }
        }
    }
}
