//! The fleet: what needs a person, and then every server.

use std::sync::Arc;

use axum::extract::{Query, State};
use ironwake_api::{Phase, format_bytes};
use ironwake_text::count;
use jiff::Timestamp;
use maud::{Markup, html};

use super::attention;
use super::paging::Paged;
use super::timeline;
use crate::ui::Dashboard;
use crate::ui::filter::{ATTENTION, Filter};
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::overview::{Overview, Row};
use crate::ui::parts::{self, clean, number, prose, server_path};
use crate::ui::{bulk, operation};

const ARRIVALS_SHOWN: usize = 10;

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
    let now = ui.cache.now();
    let mut rows = filter.narrow(overview.rows.iter().map(Arc::as_ref));
    let (stalled, arriving): (Vec<_>, Vec<_>) =
        (timeline::strangers(overview, filter).into_iter()).partition(|it| it.diagnosis.is_some());
    let attention = attention::List::of(&ui.cache, &rows, stalled, filter);
    let phases = phases(&rows, filter, attention.count());
    filter.arrange(&mut rows);
    let paged = Paged::of(&rows, &filter.page);
    let body = html! {
        header.heading id="heading" {
            h1 { "Servers " span.muted { (number(overview.rows.len())) } }
            (parts::search_box("/", filter, "Search servers", "Name, MAC, address, serial, class, label"))
        }
        (attention.render(filter, now))
        section.card id="fleet" aria-label="Servers" {
            (phases)
            @if overview.rows.is_empty() {
                div.empty {
                    h2 { "No machine has registered yet" }
                    @if ui.has_interface {
                        p {
                            "Boot one from the network that " code { "--interface" } " names, and it "
                            "appears here. Nothing on it is touched until you accept it. If nothing "
                            "happens, run " code { "ironwake doctor" } "."
                        }
                    } @else {
                        p {
                            "None can: " code { "serve" } " names no interface, so it listens on loopback only. "
                            "Start it with " code { "--interface NAME" } "."
                        }
                    }
                }
            } @else if rows.is_empty() {
                div.empty { h2 { "No server matches" } p { a href="/" { "Show all servers" } } }
            } @else {
                (selection(filter, rows.len()))
                (table(paged.items, filter, now))
                (paged.footer(|page| filter.link(|it| it.page = page.to_string())))
            }
        }
        @if !arriving.is_empty() {
            (parts::section("unregistered", "Not registered yet", &number(arriving.len()), html! {
                ul.list {
                    @for story in arriving.iter().take(ARRIVALS_SHOWN) { (timeline::stranger(story, now)) }
                    @if arriving.len() > ARRIVALS_SHOWN {
                        li.more { a href=(timeline::STRANGERS) { "All unregistered machines" } }
                    }
                }
            }))
        }
    };
    let title = match attention.count() {
        0 => "Servers".to_owned(),
        waiting => format!("({}) Servers", number(waiting)),
    };
    Page::live(ui, Tab::Servers, &title, body).with_notice(operation::notice(&filter.done))
}

/// `troubled` counts all that needs attention, as the card above does.
fn phases(rows: &[&Row], filter: &Filter, troubled: usize) -> Markup {
    let chip = |value: &str, total: usize, label: Markup| {
        let is_current = filter.phase.eq_ignore_ascii_case(value);
        html! {
            a.chip.zero[total == 0] id={ "phase-" (value) }
                href=(filter.link(|it| value.clone_into(&mut it.phase)))
                aria-current=[is_current.then_some("true")] { (label) " " b { (number(total)) } }
        }
    };

    html! {
        nav.chips id="phases" aria-label="Filter by phase" {
            (chip("", rows.len(), html! { "All" }))
            @for phase in Phase::ALL {
                @let total = rows.iter().filter(|row| row.phase() == Some(phase)).count();
                (chip(&phase.to_string(), total, parts::phase(Some(phase))))
            }
            @if troubled > 0 || filter.phase == ATTENTION {
                (chip(ATTENTION, troubled, html! { span.warn { "Need attention" } }))
            }
            @if !filter.class.is_empty() {
                a.chip.set href=(filter.link(|it| it.class.clear())) title="Remove this filter" {
                    "Class " (clean(&filter.class))
                }
            }
            @if !filter.claim.is_empty() {
                a.chip.set href=(filter.link(|it| it.claim.clear())) title="Remove this filter" {
                    (clean(&filter.claim))
                }
            }
        }
    }
}

fn selection(filter: &Filter, matching: usize) -> Markup {
    html! {
        form.selection id="selection" method="post" action=(bulk::ASK) {
            input type="hidden" name="back" value=(filter.link(|_| ()));
            label { input type="checkbox" id="pick-all" name="all"; " All " (number(matching)) " that match" }
            select name="operation" aria-label="Action" {
                @for operation in bulk::OPERATIONS { option value=(operation.slug()) { (operation.label()) } }
            }
            button id="act" { "Apply to selected…" }
        }
    }
}

fn table(rows: &[&Row], filter: &Filter, now: Timestamp) -> Markup {
    let sortable = |class: &str, name: &str, sort: &str| {
        html! {
            th class=(class) scope="col" aria-sort=[(filter.sort == sort).then_some("ascending")] {
                a href=(filter.link(|it| sort.clone_into(&mut it.sort))) { (name) }
            }
        }
    };
    html! {
        table.rows.servers id="servers" {
            thead { tr {
                th.pick scope="col" { input id="pick-page" type="checkbox" aria-label="Select this page" hidden; }
                    (sortable("name", "Server", ""))
                (sortable("state", "Phase", "phase"))
                th.switch scope="col" { "Power" }
                th.class scope="col" { "Class" }
                th.disk scope="col" { "Disk" }
                (sortable("claim", "Claim", "claim"))
                th.status scope="col" { "Status" }
                (sortable("since", "For", "since"))
            } }
            tbody { @for one in rows { (row(one, filter, now)) } }
        }
    }
}

fn row(row: &Row, filter: &Filter, now: Timestamp) -> Markup {
    let (server, status) = (&row.server, &row.server.status);
    let path = server_path(server.name());
    let back = form_urlencoded::Serializer::new(String::new())
        .append_pair("back", &filter.link(|_| ()))
        .finish();
    let classes = clean(&Vec::from_iter(row.shown_classes()).join(", "));
    let claim = row.holder.as_ref().map(|it| clean(&it.to_string()));
    let install_disk = (row.binding.as_ref()).map_or("", |it| it.status.install_disk.as_str());
    let size = (server.disks().iter()).fold(0, |sum, disk| disk.size.saturating_add(sum));
    html! {
        tr id={ "server-" (server.name()) } {
            td.pick { input type="checkbox" form="selection" name="server" value=(server.name()) aria-label={ "Select " (row.title) }; }
            td.name {
                a data-row href=(path) title=(server.name()) { (row.title) }
                small { (row.model()) }
                small.mono { (row.marks()) }
            }
            td.state {
                (parts::phase(row.phase()))
                @if server.spec.cordoned { small { "Cordoned" } }
            }
            td.switch { (parts::power(server)) }
            td.class title=(classes) { span.clamp { (classes) } }
            td.disk {
                @if !install_disk.is_empty() { span.mono { (clean(install_disk)) } }
                @if size > 0 {
                    small { (count(server.disks().len(), "disk")) " · " (format_bytes(size)) }
                }
            }
            td.claim title=[&claim] {
                @if let Some(claim) = &claim { span.clamp { (claim.trim_start_matches("default/")) } }
            }
            td.status {
                @if let Some(trouble) = &row.trouble {
                    span.clamp.warn.bad[trouble.is_failure] { (prose(&trouble.text)) }
                } @else if let Some(percent) = status.wipe_percent {
                    (parts::progress(percent.into())) span.muted { " " (percent) "% wiped" }
                } @else if row.phase() == Some(Phase::Discovered) && !server.spec.accepted {
                    a.button.small href={ (path) "/accept?" (back) } { "Accept…" }
                } @else {
                    span.clamp.muted { (prose(&status.message)) }
                }
            }
            td.since { @if let Some(since) = row.since { (parts::age(since, now)) } }
        }
    }
}
