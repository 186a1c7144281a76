//! A config's layers, and the fields that each one set.
//!
//! Values are left to `ironwake explain`. Redaction goes by the names of keys, which is enough for
//! someone who can read the store anyway, and not for a page.

use ironwake_plan::config::Change;
use ironwake_text::list;
use maud::{Markup, html};

use super::classes;
use crate::explain::Report;
use crate::ui::parts::{clean, prose, section};

pub fn card(report: Result<&Report, &String>) -> Markup {
    let (note, body) = match report {
        Ok(report) => (note(report), layers(report)),
        Err(why) => ("", html! { p.note.warn { (prose(why)) } }),
    };
    section("layers", "Config layers", note, body)
}

fn note(report: &Report) -> &'static str {
    match (&report.claim, &report.delivered) {
        (None, _) => "As they would be if it were allocated",
        (_, Some(delivered)) if delivered.up_to_date && delivered.has_same_layers => "As delivered",
        (_, Some(_)) => "As they are now, which is not as delivered",
        _ => "In order; the later wins",
    }
}

fn layers(report: &Report) -> Markup {
    let is_class = |name: &str| (report.classes.iter()).any(|it| it.applies && it.name == name);
    let others = Vec::from_iter(report.classes.iter().filter(|class| !class.matches));
    html! {
        @for error in &report.errors { p.note.bad { (prose(&format!("it {error}"))) } }
        @if report.delivered.as_ref().is_some_and(|delivered| !delivered.up_to_date) {
            p.note.warn {
                "These have changed since the install. A config is delivered once; "
                "reprovisioning installs the current one."
            }
        }
        @if let Some(delivered) = report.delivered.as_ref().filter(|it| !it.has_same_layers || !it.up_to_date) {
            p.note.muted {
                "It was installed to " span.mono { (clean(&delivered.install_disk)) }
                " with the layers [" (clean(&list(&delivered.layers))) "]."
            }
        }
        ol.layers { @for layer in &report.layers {
            li {
                div {
                    @if is_class(&layer.name) { (classes::link(&layer.name)) } @else { b { (clean(&layer.name)) } }
                    // A class's rank follows its role, and matters less.
                    small title=(clean(&layer.reason)) { (prose(layer.reason.split("; priority").next().unwrap_or_default())) }
                }
                ul { @for change in report.changes.iter().filter(|it| it.layer.name() == layer.name) {
                    li { (field(change)) }
                } }
            }
        } }
        @for warning in &report.warnings {
            p.note.muted { (prose(&format!("it {warning}"))) }
        }
        @if !others.is_empty() {
            details id="unmatched" {
                summary { "Classes that do not match " span.muted { (others.len()) } }
                dl.facts { @for class in others {
                    div { dt { (classes::link(&class.name)) } dd { (clean(&class.reason)) } }
                } }
            }
        }
    }
}

fn field(change: &Change) -> Markup {
    let earlier = change.overrode.iter().map(|it| it.layer.name());
    html! {
        span.mono { (clean(&change.field.to_string())) }
        span.muted {
            @if change.value.is_none() { " removed" } @else if change.appends { " added to" }
            @if !change.overrode.is_empty() { " over " (clean(&list(earlier))) }
        }
    }
}
