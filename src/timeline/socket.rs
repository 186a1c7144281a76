//! How commands read the timeline of a running `serve`, on either store.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironwake_api::Mac;
use ironwake_plan::Host;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::BootSummary;
use super::Timeline;
use crate::local_socket::{self, Listener};

const NAME: &str = "timeline.sock";

#[derive(Serialize, Deserialize)]
pub enum Question {
    Server(String),
    Mac([u8; 6]),
    Address(IpAddr),
    /// The last step of every stranger, and of each Server that is stalled or has moved since then.
    News(Timestamp),
}

#[derive(Debug, thiserror::Error)]
pub enum Unheard {
    #[error(
        "no `ironwake serve` is using {0}; the timeline is in its memory, so run this on its host \
         or in its pod, with its --data-dir"
    )]
    NotRunning(PathBuf),
    #[error("cannot ask `ironwake serve` in {0}: {1}; run this as its user, with the same release")]
    Failed(PathBuf, io::Error),
}

pub async fn ask(folder: &Path, question: &Question) -> Result<Vec<BootSummary>, Unheard> {
    let answer = local_socket::ask(folder, NAME, question).await;
    (answer.map_err(|error| Unheard::Failed(folder.into(), error))?)
        .ok_or_else(|| Unheard::NotRunning(folder.into()))
}

pub async fn listen(folder: &Path) -> io::Result<Listener> {
    Listener::bind(folder, NAME).await
}

pub async fn serve(listener: Listener, timeline: Arc<Timeline>) {
    (listener.serve(move |question| answer(question, timeline.clone()))).await;
}

async fn answer(question: Vec<u8>, timeline: Arc<Timeline>) -> io::Result<Vec<u8>> {
    let question = serde_json::from_slice(&question)?;
    let answer =
        tokio::task::spawn_blocking(move || serde_json::to_vec(&look_up(&timeline, question)));
    Ok(answer.await??)
}

fn look_up(timeline: &Timeline, question: Question) -> Vec<BootSummary> {
    match question {
        Question::Server(name) => {
            let host = Host::named(timeline.cache.view().world(), &name);
            Vec::from_iter(host.map(|host| timeline.story_of(&host)))
        }
        Question::Mac(bytes) => vec![timeline.story_of_mac(Mac(bytes))],
        Question::Address(address) => vec![timeline.story_of_address(address)],
        Question::News(since) => [timeline.stories_since(since), timeline.strangers()].concat(),
    }
}
