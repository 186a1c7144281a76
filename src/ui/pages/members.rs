//! The servers of a class, a claim or a pool, in one cell.

use maud::{Markup, html};

use crate::ui::overview::Row;
use crate::ui::parts::phase_name;
use crate::ui::parts::{number, server_path};

/// The first few servers, and a link to all of them.
pub fn members(rows: &[&Row], link_to_all: &str) -> Markup {
    const SHOWN: usize = 6;
    html! {
        div.tags {
            @for row in rows.iter().take(SHOWN) {
                a.tag.phase data-phase=(phase_name(row.phase())) title=(phase_name(row.phase()))
                    href=(server_path(row.server.name())) { (row.title) }
            }
            @if rows.len() > SHOWN { a href=(link_to_all) { "All " (number(rows.len())) } }
            @if rows.is_empty() { span.muted { "No server" } }
        }
    }
}
