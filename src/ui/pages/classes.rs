//! The classes in the order in which they apply, with their members.

use std::collections::HashMap;
use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::State;
use ironwake_api::{Apply, ClassSpec, LabelSelector, Phase};
use ironwake_plan::config::Ranked;
use ironwake_plan::environment;
use ironwake_text::list;
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::check::Outcome;
use crate::ui::Dashboard;
use crate::ui::filter::Filter;
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::overview::{Overview, Row};
use crate::ui::parts::{clean, number, prose};

const FIELDS_SHOWN: usize = 12;
const ERRORS_SHOWN: usize = 5;

pub fn link(class: &str) -> Markup {
    html! { a href={ "/classes#class-" (class) } { (clean(class)) } }
}

pub async fn show(State(ui): State<Arc<Dashboard>>) -> Result<Page, Problem> {
    let (shared, checked) = (ui.clone(), ui.checker.check(&ui.cache).await);
    Ok((ui
        .overview
        .with(move |overview| page(&shared, overview, checked.0.as_deref(), checked.1)))
    .await?)
}

fn page(ui: &Dashboard, overview: &Overview, checked: Option<&Outcome>, is_current: bool) -> Page {
    let objects = ui.cache.index().fleet().classes.clone();
    let mut members: HashMap<&str, Vec<&Row>> = HashMap::new();
    for row in &overview.rows {
        for class in &row.classes {
            members.entry(class).or_default().push(row);
        }
    }
    let ranked = overview.classes.in_order();
    let errors_of = |class: &str| {
        checked
            .and_then(|it| it.class_errors.get(class))
            .map_or(&[][..], Vec::as_slice)
    };
    let fleet = ui.cache.index().fleet();
    let lacks_environment = |row: &Row| {
        environment::named(
            &fleet,
            &overview
                .classes
                .settings(&row.server, None, None)
                .environment,
        )
        .is_none()
    };
    let is_broken = |row: &Row| {
        (overview.classes.placements(&row.server, None).iter())
            .any(|it| !overview.classes.problems(&it.class).is_empty())
    };
    let is_unfit = |row: &Row| {
        checked.is_some_and(|it| it.unfit_servers.contains(row.server.name()))
            || lacks_environment(row)
            || is_broken(row)
    };
    let usable = overview
        .rows
        .iter()
        .filter(|it| is_idle(it) && !is_unfit(it));
    let free_rows = HashSet::<&str>::from_iter(usable.map(|it| it.server.name()));
    let built_in = ClassSpec::default();
    let body = html! {
        header.heading {
            h1 { "Classes " span.muted { (number(ranked.len())) } }
            p.muted {
                "In layer order. Where two set the same field, the later wins."
                @if !is_current { " Checking the latest changes…" }
            }
        }
        section.card aria-label="Classes" {
            table.rows.classes {
                thead { tr {
                    th.rank scope="col" { "#" }
                    th.name scope="col" { "Class" }
                    th scope="col" { "Matches" }
                    th scope="col" { "Adds" }
                    th.members scope="col" { "Members" }
                } }
                tbody { @for (index, Ranked { name, apply, rank, children, ties, outline }) in ranked.iter().enumerate() {
                    @let spec = objects.get(*name).map_or(&built_in, |class| &class.spec);
                    @let members: &[&Row] = members.get(name).map_or(&[], Vec::as_slice);
                    @let link = Filter::default().link(|it| it.class = (*name).to_owned());
                    @let free = members.iter().filter(|row| free_rows.contains(row.server.name())).count();
                    tr id={ "class-" (name) } {
                        td.rank title=(rank) { (index + 1) }
                        td.name {
                            a data-row href=(link) { (clean(name)) }
                            small { (number(members.len())) " matching · " (number(free)) " free" }
                            @if spec.priority != 0 { small { "Priority " (spec.priority) } }
                            @if *apply == Apply::WhenSelected { small { "Applies only when selected" } }
                                @if !children.is_empty() { small { "Always before " (clean(&list(children))) } }
                                @if !ties.is_empty() {
                                    small title="The one that a server is allocated through wins. Otherwise they must agree." { "Ties with " (clean(&list(ties))) }
                                }
                                @if !errors_of(name).is_empty() { span.tag.danger { "Error" } }
                        }
                        td.wide data-label="Matches" {
                            (lines(&conditions(spec), "Every server"))
                            @for error in errors_of(name).iter().take(ERRORS_SHOWN) { p.bad { (prose(error)) } }
                        }
                        td.wide data-label="Adds" { (lines(&effects(spec, outline), "Nothing")) }
                        td.members data-label="Members" { (super::members::members(members, &link)) }
                    }
                } }
            }
        }
    };
    Page::live(ui, Tab::Classes, "Classes", body)
}

fn is_idle(row: &Row) -> bool {
    let spec = &row.server.spec;
    row.phase() == Some(Phase::Available) && spec.accepted && !spec.cordoned
}

fn lines(lines: &[String], otherwise: &str) -> Markup {
    html! {
        @for line in lines { p.mono { (clean(line)) } }
        @if lines.is_empty() { span.muted { (otherwise) } }
    }
}

pub fn requirements(selector: &LabelSelector) -> Vec<String> {
    let labels = (selector.match_labels.iter()).map(|(name, value)| format!("{name}={value}"));
    let others = (selector.match_expressions.iter())
        .map(|it| format!("{} {} {}", it.key, it.operator, list(&it.values)));
    labels.chain(others).map(|text| clean(&text)).collect()
}

fn conditions(spec: &ClassSpec) -> Vec<String> {
    let qualifiers = &spec.qualifiers;
    let mut lines = requirements(&spec.selector);
    let pairs = qualifiers.label_selectors.iter().flatten();
    let alternatives: [Vec<String>; 4] = [
        pairs
            .map(|(name, value)| format!("{name}={value}"))
            .collect(),
        Vec::from_iter(
            qualifiers
                .hardware
                .iter()
                .map(|it| leaves("", &json!(it)).join(" and ")),
        ),
        Vec::from_iter(
            (qualifiers.system_information.iter()).map(|it| leaves("", &json!(it)).join(" and ")),
        ),
        Vec::from_iter(
            qualifiers
                .cpu
                .iter()
                .map(|it| leaves("cpu", &json!(it)).join(" and ")),
        ),
    ];
    for group in alternatives.into_iter().filter(|it| !it.is_empty()) {
        lines.push(match group.as_slice() {
            [only] => only.clone(),
            _ => format!("({})", group.join(") or (")),
        });
    }
    let expressions = qualifiers.expressions.iter();
    lines.extend(
        expressions.map(|it| format!("{} {:?} {}", it.field, it.operator, list(&it.values))),
    );
    let bracketed = |line: &String| {
        if lines.len() > 1 && line.contains(") or (") {
            format!("({line})")
        } else {
            line.clone()
        }
    };
    let and = std::iter::once("").chain(std::iter::repeat("and "));
    and.zip(&lines)
        .map(|(and, line)| format!("{and}{}", bracketed(line)))
        .collect()
}

/// `path: value` for each value that is given.
fn leaves(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => (fields.iter())
            .flat_map(|(name, value)| {
                leaves(format!("{path}.{name}").trim_start_matches('.'), value)
            })
            .collect(),
        Value::Array(items) => items.iter().flat_map(|item| leaves(path, item)).collect(),
        Value::String(text) => vec![format!("{path}: {text}")],
        other => vec![format!("{path}: {other}")],
    }
}

/// Never the values of patches, which may be secrets.
fn effects(spec: &ClassSpec, outline: &[String]) -> Vec<String> {
    let (layer, mut lines) = (&spec.layer, Vec::new());
    lines.extend((!spec.extends.is_empty()).then(|| format!("extends {}", list(&spec.extends))));
    lines.extend(outline.iter().take(FIELDS_SHOWN).cloned());
    lines.extend(
        (outline.len() > FIELDS_SHOWN)
            .then(|| format!("and {} more", outline.len() - FIELDS_SHOWN)),
    );
    lines.extend(
        spec.bmc_credentials
            .as_ref()
            .map(|_| "BMC credentials".to_owned()),
    );
    lines.extend(
        layer
            .install_disk
            .iter()
            .map(|rule| format!("installDisk {rule}")),
    );
    lines.extend(
        layer
            .wipe
            .protect
            .iter()
            .map(|rule| format!("protect {rule}")),
    );
    lines.extend(layer.wipe.mode.map(|mode| format!("wipe mode {mode:?}")));
    lines.extend(
        layer
            .wipe
            .scope
            .map(|scope| format!("wipe scope {scope:?}")),
    );
    lines.extend((layer.environment_ref.target()).map(|name| format!("Environment {name}")));
    let method = &layer.boot_from_disk_method;
    lines.extend((!method.is_empty()).then(|| format!("boot from disk by {method}")));
    lines.extend(layer.kexec.map(|kexec| format!("kexec {kexec}")));
    lines.extend((layer.agent_kernel_args.iter()).map(|arg| format!("agent argument {arg}")));
    lines.extend(
        layer
            .ipxe_binaries
            .iter()
            .map(|file| format!("iPXE {file}")),
    );
    lines
}
