//! The part of `explain` that comes from the timeline of a running `serve`.

use std::path::Path;

use ironwake_api::{Mac, Server};
use ironwake_plan::diagnosis::Diagnosis;
use ironwake_text::one_line;

use crate::timeline::BootSummary;
use crate::timeline::socket::{self, Question, Unheard};

#[derive(Default)]
pub struct Boot {
    pub diagnosis: Option<Diagnosis>,
    /// None if no `serve` could be asked.
    pub timeline: Option<BootSummary>,
    lack: Option<Unheard>,
}

impl Boot {
    /// Without a `serve` at hand, the Server's status still has the leader's diagnosis.
    pub async fn of_server(folder: &Path, server: &Server) -> Self {
        let answer = socket::ask(folder, &Question::Server(server.name().to_owned())).await;
        let mut boot = match answer {
            Ok(mut stories) => stories.pop().map(Self::from).unwrap_or_default(),
            Err(why) => Self {
                lack: Some(why),
                ..Self::default()
            },
        };
        boot.diagnosis = (boot.diagnosis).or_else(|| Diagnosis::among(&server.status.conditions));
        boot
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        if let Some(why) = &self.lack {
            text += &format!("\nTimeline\n  Not known: {why}\n");
        }
        if let Some(story) = &self.timeline {
            text += "\nTimeline\n";
            if story.entries.is_empty() {
                let start = story.recorded_since;
                text += &format!("  Nothing since `ironwake serve` started, at {start:.0}\n");
            }
            for entry in &story.entries {
                let since = match entry.first.as_second() == entry.last.as_second() {
                    true => String::new(),
                    false => format!(", first at {:.0}", entry.first),
                };
                text += &format!(
                    "  {:.0}  {}{since}\n",
                    entry.last,
                    one_line(&entry.to_string())
                );
            }
        }
        if let Some(Diagnosis {
            reason, message, ..
        }) = &self.diagnosis
        {
            text += &format!("\nDiagnosis\n  {reason}: {}\n", one_line(message));
        }
        text
    }
}

impl From<BootSummary> for Boot {
    fn from(story: BootSummary) -> Self {
        Self {
            diagnosis: story.diagnosis.clone(),
            timeline: Some(story),
            lack: None,
        }
    }
}

/// For a MAC or an address that no Server lists. It may still turn out to be a Server's.
pub async fn of_unlisted(folder: &Path, wanted: &str) -> Result<Option<BootSummary>, Unheard> {
    // An address with twelve digits would pass for a MAC.
    let question = match (wanted.parse(), Mac::parse(wanted)) {
        (Ok(address), _) => Question::Address(address),
        (_, Some(mac)) => Question::Mac(mac.0),
        _ => return Ok(None),
    };
    Ok(socket::ask(folder, &question).await?.pop())
}

pub fn heading(story: &BootSummary) -> String {
    let place = (story.mac.as_ref().and(story.address))
        .map_or_else(String::new, |address| format!("; it was last at {address}"));
    format!("Machine {} has no Server{place}\n", story.name())
}
