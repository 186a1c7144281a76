//! What Talos has logged on a server. Secrets were taken out before it was written.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use axum::extract::{Path, State};
use maud::{Markup, html};
use tokio::task::spawn_blocking;

use crate::ui::Dashboard;
use crate::ui::layout::Problem;
use crate::ui::parts::{clean, section, server_path};

const SHOWN: usize = 200;

/// `name` must be a Server's, since it becomes part of a path.
async fn read(ui: &Dashboard, name: &str) -> std::io::Result<String> {
    let mut reader = ui.journal.reader(name);
    spawn_blocking(move || Ok(String::from_utf8_lossy(&reader.read()?).into_owned())).await?
}

pub async fn whole(
    State(ui): State<Arc<Dashboard>>,
    Path(name): Path<String>,
) -> Result<String, Problem> {
    if !ui.cache.index().fleet().servers.contains_key(&name) {
        return Err(Problem::no_server(&name));
    }
    Ok(read(&ui, &name).await?)
}

pub async fn card(ui: &Dashboard, name: &str) -> Markup {
    let body = match read(ui, name).await {
        Err(error) => html! { p.note.bad { "The log cannot be read: " (error) } },
        Ok(text) if text.is_empty() => html! {
            p.note.muted { "Nothing yet. Talos logs here once it has booted, if it reaches this replica." }
        },
        Ok(text) => html! {
            div.log tabindex="0" role="region" aria-label="The end of the log" { div { (tail(&text)) } }
            p.note { a href={ (server_path(name)) "/log" } { "The whole log, as text" } }
        },
    };
    section("log", "Talos log", "", body)
}

/// A line keeps its id as the log grows, so that the script leaves it, and a selection in it, alone.
fn tail(text: &str) -> Markup {
    let mut repeats: HashMap<&str, usize> = HashMap::new();
    let mut lines = Vec::from_iter(text.lines().rev().take(SHOWN));
    lines.reverse();
    let lines = lines.into_iter().map(|line| {
        let mut hasher = DefaultHasher::new();
        (
            line,
            *repeats.entry(line).and_modify(|it| *it += 1).or_default(),
        )
            .hash(&mut hasher);
        (hasher.finish(), line.split_once(' ').unwrap_or(("", line)))
    });
    html! { @for (id, (time, rest)) in lines {
        p.bad[rest.starts_with("err")] id={ "line-" (id) } {
            span.muted { (clean(time)) } " " (clean(rest))
        }
    } }
}
