//! What `get servers` adds from the timeline of a running `serve`.

use std::collections::BTreeMap;
use std::path::Path;

use ironwake_api::Condition;
use ironwake_plan::diagnosis::Diagnosis;
use ironwake_text::one_line;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::table::aligned;
use crate::timeline::BootSummary;
use crate::timeline::socket::{self, Question, Unheard};

const STRANGERS_SHOWN: usize = 20;

#[derive(Default)]
pub struct Boots {
    pub servers: BTreeMap<String, BootSummary>,
    /// The latest comes first.
    pub strangers: Vec<BootSummary>,
}

impl Boots {
    /// Of Servers, it has those that are stalled or have taken a step since then.
    pub async fn ask(folder: &Path, since: Timestamp) -> Result<Self, Unheard> {
        let mut boots = Self::default();
        for story in socket::ask(folder, &Question::News(since)).await? {
            match story.server.clone() {
                Some(name) => drop(boots.servers.insert(name, story)),
                None => boots.strangers.push(story),
            }
        }
        Ok(boots)
    }

    /// The timeline's, which counts the tries, or else the one in the Server's status.
    pub fn diagnosis(&self, name: &str, server: &Value) -> Option<String> {
        let live = (self.servers.get(name)).and_then(|story| story.diagnosis.clone());
        let stored = || {
            let conditions = Vec::<Condition>::deserialize(&server["status"]["conditions"]).ok()?;
            Diagnosis::among(&conditions)
        };
        live.or_else(stored).map(|found| stalled(&found))
    }

    pub fn about_strangers(&self) -> Option<String> {
        let header = ["NOT REGISTERED", "ADDRESS", "BOOT"].map(str::to_owned);
        let rows = (self.strangers.iter().take(STRANGERS_SHOWN)).map(|story| {
            let address = story.address.map_or("-".to_owned(), |at| at.to_string());
            vec![story.name(), address, headline(story)]
        });
        let table = aligned(&Vec::from_iter([header.to_vec()].into_iter().chain(rows)));
        let more = match self.strangers.len().saturating_sub(STRANGERS_SHOWN) {
            0 => String::new(),
            more => format!("and {more} more, which -o json lists; "),
        };
        (!self.strangers.is_empty())
            .then(|| format!("\n{table}{more}`ironwake explain MAC` shows each step"))
    }
}

/// The diagnosis, or else the last step.
pub fn headline(story: &BootSummary) -> String {
    match (&story.diagnosis, story.entries.last()) {
        (Some(diagnosis), _) => stalled(diagnosis),
        (None, Some(entry)) => one_line(&entry.to_string()),
        (None, None) => "-".to_owned(),
    }
}

fn stalled(diagnosis: &Diagnosis) -> String {
    one_line(&format!("STALLED, {}", diagnosis.message))
}
