//! Lists a kind and follows its changes, for ever.
//!
//! A watch that ends in the normal way is resumed where it stopped. After a failure the kind is
//! listed again, since the cluster may have been restored to an earlier state meanwhile.

use std::io;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt};
use ironwake_api::Kind;
use kube::api::WatchParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::errors::Fault;
use super::{Kubernetes, REQUEST_LIMIT, slim_object};
use crate::{Change, Error, meta_text};

/// The API server is asked to end a watch after this long, so a longer silence is a dead link.
const WATCH_SECONDS: u32 = 60;
const SILENCE_LIMIT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 15);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

struct Watch {
    cluster: Kubernetes,
    kind: Kind,
    state: State,
    /// How long to wait before the next list. It doubles until a watch runs its course.
    pause: Duration,
}

enum State {
    Lost,
    Between {
        version: String,
    },
    Following {
        version: String,
        lines: BoxStream<'static, io::Result<String>>,
        since: Instant,
    },
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub fn start(cluster: Kubernetes, kind: Kind) -> BoxStream<'static, Result<Change, Error>> {
    let watch = Watch {
        cluster,
        kind,
        state: State::Lost,
        pause: Duration::ZERO,
    };
    futures::stream::unfold(watch, |mut watch| async move {
        Some((watch.next().await, watch))
    })
    .boxed()
}

impl Watch {
    async fn next(&mut self) -> Result<Change, Error> {
        loop {
            let step = match std::mem::replace(&mut self.state, State::Lost) {
                State::Lost => return self.list().await,
                State::Between { version } => self.resume(version).await.map(|()| None),
                State::Following {
                    version,
                    lines,
                    since,
                } => self.read(version, lines, since).await,
            };
            match step {
                Ok(Some(change)) => return Ok(change),
                Ok(None) => {}
                Err(fault) if fault.is_expired() => {
                    tracing::debug!("the watch of {} has expired; listing again", self.kind);
                }
                Err(fault) => return Err(fault.for_kind(self.kind, &self.cluster.address)),
            }
        }
    }

    async fn list(&mut self) -> Result<Change, Error> {
        sleep(self.pause).await;
        self.pause = (self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let listed = self.cluster.list_pages(self.kind).await;
        let (objects, version) =
            listed.map_err(|fault| fault.for_kind(self.kind, &self.cluster.address))?;
        self.state = version.map_or(State::Lost, |version| State::Between { version });
        Ok(Change::Listed(objects))
    }

    async fn resume(&mut self, version: String) -> Result<(), Fault> {
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let Some(collection) = self.cluster.collection(self.kind, "").await? else {
            return Ok(());
        };
        let request = collection.watch(&params, &version);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let body = timeout(REQUEST_LIMIT, self.cluster.client.request_stream(request)).await??;
        let (lines, since) = (body.lines().boxed(), Instant::now());
        self.state = State::Following {
            version,
            lines,
            since,
        };
        Ok(())
    }

    async fn read(
        &mut self,
        version: String,
        mut lines: BoxStream<'static, io::Result<String>>,
        since: Instant,
    ) -> Result<Option<Change>, Fault> {
        let line = timeout(SILENCE_LIMIT, lines.next()).await?;
        if since.elapsed() > LONGEST_PAUSE {
            self.pause = Duration::ZERO;
        }
        let Some(line) = line else {
            // A proxy that ends every watch at once must not make this spin.
            sleep_until(since + SHORTEST_PAUSE).await;
            self.state = State::Between { version };
            return Ok(None);
        };
        let line = line.map_err(|error| Fault::Unreachable(error.to_string()))?;
        let event: Event = serde_json::from_str(&line).map_err(|_| Fault::NotKubernetes)?;
        let object = slim_object(event.object.get()).ok_or(Fault::NotKubernetes)?;
        let version = meta_text(&object, "resourceVersion").to_owned();
        let change = match event.r#type {
            EventType::Added | EventType::Modified => Some(Change::Put(object)),
            EventType::Deleted => Some(Change::Deleted(object)),
            EventType::Bookmark => None,
            EventType::Error => {
                let status = serde_json::from_value(object);
                return Err(status.map_or(Fault::NotKubernetes, Fault::Refused));
            }
        };
        self.state = State::Following {
            version,
            lines,
            since,
        };
        Ok(change)
    }
}
