//! The classes in the order in which they apply, with their members.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use ironwake_api::{Apply, ClassSpec, LabelSelector, Phase};
use ironwake_text::list;
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::ui::Dashboard;
use crate::ui::filter::Filter;
use crate::ui::layout::{Page, Problem, Tab};
use crate::ui::overview::{Overview, Row};
use crate::ui::parts::{clean, number, prose};

pub fn link(class: &str) -> Markup {
    html! { a href={ "/classes#class-" (class) } { (clean(class)) } }
}

pub async fn show(State(ui): State<Arc<Dashboard>>) -> Result<Page, Problem> {
    let shared = ui.clone();
    Ok((ui.overview.with(move |overview| page(&shared, overview))).await?)
}

fn page(ui: &Dashboard, overview: &Overview) -> Page {
    let objects = ui.cache.index().fleet().classes.clone();
    let mut members: HashMap<&str, Vec<&Row>> = HashMap::new();
    for row in &overview.rows {
        for class in &row.classes {
            members.entry(class).or_default().push(row);
        }
    }
    let ranked = overview.classes.by_rank();
    let built_in = ClassSpec::default();
    let body = html! {
        header.heading {
            h1 { "Classes " span.muted { (number(ranked.len())) } }
            p.muted { "In layer order, broadest first. Where two set the same field, the later wins." }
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
                tbody { @for (index, (name, rank, apply)) in ranked.iter().enumerate() {
                    @let spec = objects.get(*name).map_or(&built_in, |class| &class.spec);
                    @let members: &[&Row] = members.get(name).map_or(&[], Vec::as_slice);
                    @let link = Filter::default().link(|it| it.class = (*name).to_owned());
                    @let free = members.iter().filter(|row| is_free(row)).count();
                    tr id={ "class-" (name) } {
                        td.rank title=(rank) { (index + 1) }
                        td.name {
                            a data-row href=(link) { (clean(name)) }
                            small { (number(members.len())) " matching · " (number(free)) " free" }
                            @if spec.priority != 0 { small { "Priority " (spec.priority) } }
                            @if *apply == Apply::WhenSelected { small { "Applies only when selected" } }
                        }
                        td.wide data-label="Matches" {
                            (lines(&conditions(spec), "Every server"))
                            @for problem in overview.classes.problems(name) { p.bad { (prose(&problem)) } }
                        }
                        td.wide data-label="Adds" { (lines(&effects(spec), "Nothing")) }
                        td.members data-label="Members" { (super::members::members(members, &link)) }
                    }
                } }
            }
        }
    };
    Page::live(ui, Tab::Classes, "Classes", body)
}

fn is_free(row: &Row) -> bool {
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
                .map(|it| list(leaves("", &json!(it)))),
        ),
        Vec::from_iter(
            (qualifiers.system_information.iter()).map(|it| list(leaves("", &json!(it)))),
        ),
        Vec::from_iter(
            qualifiers
                .cpu
                .iter()
                .map(|it| list(leaves("cpu", &json!(it)))),
        ),
    ];
    for group in alternatives {
        let or = std::iter::once("").chain(std::iter::repeat("or "));
        lines.extend(or.zip(group).map(|(or, text)| format!("{or}{text}")));
    }
    let expressions = qualifiers.expressions.iter();
    lines.extend(
        expressions.map(|it| format!("{} {:?} {}", it.field, it.operator, list(&it.values))),
    );
    lines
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
fn effects(spec: &ClassSpec) -> Vec<String> {
    let (layer, mut lines) = (&spec.layer, Vec::new());
    lines.extend((!spec.extends.is_empty()).then(|| format!("extends {}", list(&spec.extends))));
    lines.extend((layer.config_patches.iter()).map(|patch| format!("{} {}", patch.op, patch.path)));
    lines.extend(match layer.strategic_patches.len() {
        0 => None,
        1 => Some("1 strategic patch".to_owned()),
        patches => Some(format!("{patches} strategic patches")),
    });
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
