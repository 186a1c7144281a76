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
use crate::ui::parts;
use crate::ui::parts::{clean, number, prose, warning};

const TROUBLES_SHOWN: usize = 3;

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

/// It searches for the claim, which need not be on the first page.
pub fn link(key: &Key) -> String {
    format!("/claims?q={}#{}", key.path(), anchor(key))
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
        .with(move |overview| page(&shared, overview, &filter)))
    .await?)
}

fn page(ui: &Dashboard, overview: &Overview, filter: &Filter) -> Page {
    let fleet = ui.cache.index().fleet();
    let (is_found, total) = (
        filter.search(),
        fleet.sets.len() + fleet.metal_machines.len(),
    );
    let words = |claim: &Claim| {
        format!(
            "{} {} {}",
            claim.key,
            claim.class.unwrap_or_default(),
            claim.waits.unwrap_or_default()
        )
    };
    let mut claims =
        Vec::from_iter(Claim::all(&fleet).filter(|it| is_found(&words(it).to_lowercase())));
    claims.sort_by_key(|claim| (claim.waits.is_none(), warning(claim.conditions).is_none()));
    let mut members: HashMap<&Key, Vec<&Row>> = HashMap::new();
    for row in &overview.rows {
        if let Some(claim) = &row.claim {
            members.entry(claim).or_default().push(row);
        }
    }
    let paged = Paged::of(&claims, &filter.page);
    let body = html! {
        header.heading id="heading" {
            h1 { "Claims " span.muted { (number(total)) } }
            (parts::search_box("/claims", filter, "Search claims", "Name, namespace, class"))
        }
        section.card aria-label="Claims" {
            @if claims.is_empty() && total > 0 {
                div.empty { h2 { "No claim matches" } }
            } @else if claims.is_empty() {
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
                        (row(claim, members.get(&claim.key).map_or(&[], Vec::as_slice), overview))
                    } }
                }
                (paged.footer(|page| filter.link(|it| it.page = page.to_string()).replacen('/', "/claims", 1)))
            }
        }
    };
    Page::live(ui, Tab::Claims, "Claims", body)
}

/// The servers that match one of its classes and that it does not have, if it waits.
fn passed_over<'a>(claim: &Claim, overview: &'a Overview) -> (Vec<&'a Row>, String) {
    let selected = claim
        .selector
        .map(|it| overview.classes.selected_by(it))
        .unwrap_or_default();
    let classes = claim.class.map_or(selected, |name| vec![name.to_owned()]);
    let rows = overview
        .rows
        .iter()
        .filter(|_| claim.waits.is_some())
        .map(Arc::as_ref);
    let mut rows = Vec::from_iter(rows.filter(|row| {
        row.claim.as_ref() != Some(&claim.key) && classes.iter().any(|it| row.classes.contains(it))
    }));
    // Those in use are the least likely to be what the operator looks for.
    rows.sort_by_key(|row| row.claim.is_some());
    let only = classes.first().filter(|_| classes.len() == 1).cloned();
    (
        rows,
        Filter::default().link(|it| it.class = only.unwrap_or_default()),
    )
}

fn row(claim: &Claim, members: &[&Row], overview: &Overview) -> Markup {
    let (others, link_to_others) = passed_over(claim, overview);
    let troubled = members
        .iter()
        .filter_map(|row| Some((row, row.trouble.as_ref()?)));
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
                @for (member, trouble) in troubled.take(TROUBLES_SHOWN) {
                    p.warn { a href=(parts::server_path(member.server.name())) { (member.title) } ": " (prose(&trouble.text)) }
                }
                @if !others.is_empty() {
                    p.muted { "Passed over" }
                    (super::members::members(&others, &link_to_others))
                }
            }
            td.members data-label="Servers" { (super::members::members(members, &link)) }
        }
    }
}
