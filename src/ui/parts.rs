//! Small pieces that several pages have.
//!
//! maud escapes whatever it is given. Text from a machine or a manifest also goes through
//! [`clean`], so that it can neither reorder what is around it nor fill the page.

use ironwake_api::{Condition, Phase, Server, ServerBinding};
use ironwake_text::one_line;
use ironwake_text::redact_urls;
use jiff::Timestamp;
use maud::{Markup, html};

use super::filter::Filter;

const LONGEST: usize = 2000;

pub fn clean(text: &str) -> String {
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

/// The pieces that are not empty, with a dot between them.
pub fn joined<T: AsRef<str>>(pieces: impl IntoIterator<Item = T>) -> String {
    let pieces = pieces.into_iter().map(|piece| clean(piece.as_ref().trim()));
    Vec::from_iter(pieces.filter(|piece| !piece.is_empty())).join(" · ")
}

/// A message as a sentence, with what it has between backticks as code.
pub fn prose(message: &str) -> Markup {
    let mut text = clean(&redact_urls(message));
    // A name such as `esxi-guest` or `spec.bmc` must keep its spelling.
    let word = text.split([' ', ';', ',']).next().unwrap_or_default();
    if (word.trim_end_matches(':').bytes()).all(|letter| letter.is_ascii_lowercase())
        && let Some(first) = text.get_mut(..1)
    {
        first.make_ascii_uppercase();
    }
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

pub fn server_path(name: &str) -> String {
    format!("/servers/{name}")
}

/// What people call it: its node's hostname, else the one that the agent found, else its name.
pub fn title_of(server: &Server, binding: Option<&ServerBinding>) -> String {
    let hostnames = binding.map(|it| &it.spec.hostname).into_iter();
    (hostnames.chain([&server.spec.hostname]))
        .map(|hostname| clean(hostname).trim().to_owned())
        .find(|hostname| !hostname.is_empty())
        .unwrap_or_else(|| server.name().to_owned())
}

pub fn phase_name(phase: Option<Phase>) -> String {
    phase.map_or("Pending".to_owned(), |phase| phase.to_string())
}

pub fn phase(phase: Option<Phase>) -> Markup {
    html! { span.phase data-phase=(phase_name(phase)) { (phase_name(phase)) } }
}

pub fn power(server: &Server) -> Markup {
    match server.status.power.as_str() {
        "on" => html! { span.power.on { "On" } },
        "off" => html! { span.power { "Off" } },
        _ => html! { span.muted { "Unknown" } },
    }
}

pub fn progress(percent: u64) -> Markup {
    html! { progress max="100" value=(percent) { (percent) "%" } }
}

pub fn age(since: Timestamp, now: Timestamp) -> Markup {
    let moment = format!("{since:.0}");
    html! { time datetime=(moment) title=(moment) { (ironwake_text::age(since, now)) } }
}

/// `12,345`.
pub fn number(value: usize) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// The first condition that a person should look at.
pub fn warning(conditions: &[Condition]) -> Option<&Condition> {
    (conditions.iter()).find(|condition| !condition.severity.is_empty())
}

/// A row of a `dl`, unless there is nothing to say.
pub fn fact(name: &str, value: &str) -> Markup {
    html! { @if !value.trim().is_empty() { div { dt { (name) } dd { (clean(value)) } } } }
}

pub fn search_box(path: &str, filter: &Filter, label: &str, hint: &str) -> Markup {
    let kept = (filter.fields()).filter(|(name, _)| !matches!(*name, "q" | "page"));
    html! {
        form.search id="find" role="search" action=(path) {
            input id="search" type="search" name="q" value=(filter.q) aria-label=(label)
                placeholder=(hint)
                autocomplete="off" spellcheck="false";
            kbd aria-hidden="true" { "/" }
            @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
        }
    }
}

/// A titled card. `note` stands beside the title.
pub fn section(id: &str, title: &str, note: &str, body: Markup) -> Markup {
    html! {
        section.card id=(id) aria-label=(title) {
            header { h2 { (title) } @if !note.is_empty() { span.muted { (clean(note)) } } }
            (body)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_stays_text_and_loses_its_credentials() {
        assert_eq!(
            prose("cannot fetch https://me:pw@host/a?sig=1 <b>\u{202e}; run `x <y>`").into_string(),
            "Cannot fetch https://host/a &lt;b&gt; ; run <code>x &lt;y&gt;</code>"
        );
        assert_eq!(prose("spec.bmc é").into_string(), "spec.bmc é");
        assert_eq!(clean(&"é".repeat(9000)).chars().count(), LONGEST + 1);
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 10_007].map(number), ["0", "999", "10,007"]);
    }
}
