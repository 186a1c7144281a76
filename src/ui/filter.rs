//! Which servers the fleet view lists, as its address says.

use std::cmp::Reverse;

use axum::extract::Query;
use ironwake_api::{Key, Mac};
use reqwest::Url;
use serde::Deserialize;

use super::overview::Row;
use super::parts::phase_name;

/// In place of a phase: the servers that need a person.
pub const ATTENTION: &str = "attention";
const MOST_WORDS: usize = 16;

/// Each field is text, so that no address is an error.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub q: String,
    pub phase: String,
    pub class: String,
    /// As [`claim_name`] writes it.
    pub claim: String,
    pub sort: String,
    pub page: String,
    /// The action that has led here.
    pub done: String,
}

pub fn claim_name(claim: &Key) -> String {
    format!("{} {}", claim.kind, claim.path())
}

impl Filter {
    /// From what [`Self::link`] gave. Anything else gives the whole list.
    pub fn parse(query: &str) -> Self {
        let uri = format!("/{}", query.trim_start_matches('/'))
            .parse()
            .unwrap_or_default();
        Query::try_from_uri(&uri)
            .map(|Query(filter)| filter)
            .unwrap_or_default()
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let fields = [
            ("q", &self.q),
            ("phase", &self.phase),
            ("class", &self.class),
            ("claim", &self.claim),
            ("sort", &self.sort),
            ("page", &self.page),
        ];
        (fields.into_iter())
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name, value.as_str()))
    }

    /// The address of this list after a change, at its first page unless the change names one.
    pub fn link(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut changed = self.clone();
        changed.page.clear();
        change(&mut changed);
        let url = Url::parse_with_params("http://localhost/", changed.fields());
        match url.as_ref().ok().and_then(Url::query) {
            None | Some("") => "/".to_owned(),
            Some(query) => format!("/?{query}"),
        }
    }

    /// Every word must be found. A MAC may be spelled in any usual way.
    pub fn search(&self) -> impl Fn(&str) -> bool + use<> {
        let spell =
            |word: &str| Mac::parse(word).map_or(word.to_lowercase(), |mac| mac.to_string());
        let words = Vec::from_iter(self.q.split_whitespace().take(MOST_WORDS).map(spell));
        move |text| words.iter().all(|word| text.contains(word.as_str()))
    }

    /// The rows that all but the phase lets through, from which each phase is counted.
    pub fn narrow<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Vec<&'a Row> {
        let is_found = self.search();
        let is_claim = |claim: &Key| claim_name(claim) == self.claim;
        rows.filter(|row| self.class.is_empty() || row.classes.contains(&self.class))
            .filter(|row| self.claim.is_empty() || row.claim.as_ref().is_some_and(is_claim))
            .filter(|row| is_found(&row.words))
            .collect()
    }

    /// Keeps those of the phase, in the order that was asked for.
    pub fn arrange(&self, rows: &mut Vec<&Row>) {
        match self.phase.as_str() {
            "" => {}
            ATTENTION => rows.retain(|row| row.trouble.is_some()),
            phase => rows.retain(|row| phase_name(row.phase()).eq_ignore_ascii_case(phase)),
        }
        match self.sort.as_str() {
            "phase" => rows.sort_by_key(|row| row.phase().map(|phase| phase as u8)),
            "claim" => rows.sort_by_key(|&row| (row.claim.is_none(), &row.claim)),
            "since" => rows.sort_by_key(|row| Reverse(row.since)),
            _ => {}
        }
    }
}
