//! What is stuck and why, which the fleet view shows before all else.

use ironwake_api::{Key, Resource};
use jiff::Timestamp;
use maud::{Markup, html};

use super::{claims, timeline};
use crate::cache::Cache;
use crate::timeline::BootSummary;
use crate::ui::filter::{ATTENTION, Filter};
use crate::ui::overview::Row;
use crate::ui::parts::{self, clean, number, prose, server_path};

/// Of each kind, so that the fleet stays in sight.
const SHOWN: usize = 5;
const MOST_SHOWN: usize = 200;

pub struct List<'a> {
    /// Failures first.
    servers: Vec<&'a Row>,
    strangers: Vec<&'a BootSummary>,
    claims: Vec<(Key, String)>,
    /// Of Proxmox's sites and pools.
    faults: Vec<(Key, String)>,
    unreadable: Vec<Key>,
}

impl<'a> List<'a> {
    pub fn of(
        cache: &Cache,
        rows: &[&'a Row],
        strangers: Vec<&'a BootSummary>,
        filter: &Filter,
    ) -> Self {
        let mut servers = Vec::from_iter(rows.iter().copied().filter(|it| it.trouble.is_some()));
        servers.sort_by_key(|row| row.trouble.as_ref().map(|it| !it.is_failure));
        let is_found = filter.search();
        let is_wanted = |key: &Key| {
            filter.class.is_empty()
                && filter.claim.is_empty()
                && is_found(&key.to_string().to_lowercase())
        };
        let fleet = cache.index().fleet();
        let sites = (fleet.proxmox_sites.values()).map(|it| (it.key(), &it.status.conditions));
        let pools = (fleet.proxmox_pools.values()).map(|it| (it.key(), &it.status.conditions));
        let faults = (sites.chain(pools).filter(|(key, _)| is_wanted(key))).filter_map(
            |(key, conditions)| Some((key, parts::warning(conditions)?.message.clone())),
        );
        Self {
            faults: faults.collect(),
            servers,
            strangers,
            claims: (claims::waiting(&fleet).filter(|(key, _)| is_wanted(key))).collect(),
            unreadable: Vec::from_iter(fleet.malformed.keys().filter(|it| is_wanted(it)).cloned()),
        }
    }

    pub fn count(&self) -> usize {
        self.servers.len()
            + self.strangers.len()
            + self.claims.len()
            + self.faults.len()
            + self.unreadable.len()
    }

    pub fn render(&self, filter: &Filter, now: Timestamp) -> Markup {
        let more = |total: usize, what: &str, link: String| {
            html! { @if total > SHOWN {
                li.more { a href=(link) { "All " (number(total)) " " (what) } }
            } }
        };
        // The filter of that name is where the rest is shown. Servers are then in the table below.
        let shown = if filter.phase == ATTENTION {
            MOST_SHOWN
        } else {
            SHOWN
        };
        let all = filter.link(|it| ATTENTION.clone_into(&mut it.phase));
        html! { @if self.count() > 0 {
            section.card.attention id="attention" aria-label="Needs attention" {
                header { h2 { "Needs attention" } span.muted { (number(self.count())) } }
                ul.list {
                    @for row in self.servers.iter().take(SHOWN) { (server(row, now)) }
                    (more(self.servers.len(), "servers that need attention", all.clone()))
                    @for story in self.strangers.iter().take(SHOWN) { (timeline::stranger(story, now)) }
                    (more(self.strangers.len(), "machines that never registered", timeline::STRANGERS.to_owned()))
                    @for (key, why) in self.claims.iter().take(SHOWN) {
                        li id={ "waiting-" (claims::anchor(key)) } {
                            a data-row href=(claims::link(key)) { (clean(&key.name)) }
                            span.kind { (key.kind) }
                            p { (prose(why)) }
                        }
                    }
                    (more(self.claims.len(), "claims that wait", "/claims".to_owned()))
                    @for (key, why) in self.faults.iter().take(shown) {
                        li id={ "fault-" (key.kind) "-" (key.name) } {
                            a data-row href={ "/proxmox#" (key.kind) "-" (key.name) } { (key.name) }
                            span.kind { (key.kind) }
                            p { (prose(why)) }
                        }
                    }
                    @if self.faults.len() > shown { (more(self.faults.len(), "faults in Proxmox", "/proxmox".to_owned())) }
                        @if self.unreadable.len() > shown { (more(self.unreadable.len(), "objects that cannot be read", all)) }
                        // Why it cannot be read is left out, since that may quote a password.
                    @for key in self.unreadable.iter().take(shown) {
                        li {
                            b { (clean(&key.path())) }
                            span.kind { (key.kind) }
                            p { (prose("it cannot be read and is left alone; `ironwake check` says why")) }
                        }
                    }
                }
            }
        } }
    }
}

fn server(row: &Row, now: Timestamp) -> Markup {
    let name = row.server.name();
    html! {
        li id={ "stuck-" (name) } {
            a data-row href=(server_path(name)) { (row.title) }
            (parts::phase(row.phase()))
            @if let Some(trouble) = &row.trouble { p { (prose(&trouble.text)) } }
            @if let Some(since) = row.trouble.as_ref().and_then(|it| it.since).or(row.since) { (parts::age(since, now)) }
        }
    }
}
