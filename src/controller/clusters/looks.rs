//! Keeps the latest look at each node. Looks run beside the rounds, so a dead node holds up nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use ironwake_plan::cluster::Seen;
use rustls::ClientConfig;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Shared;
use crate::talos_api::{Look, Target};

const HEALTHY: Duration = Duration::from_secs(30);
const UNHEALTHY: Duration = Duration::from_secs(2);
const CHANGING: Duration = Duration::from_millis(400);
/// A look that is older than this is no ground for taking a node down.
const FRESH: Duration = Duration::from_secs(1);
/// Each look costs a control plane several TLS handshakes, which must not be all that a slow one does.
const PAUSE_PER_LOOK: u32 = 5;
const AT_ONCE: usize = 256;

pub type Outcome = Result<Look, String>;

pub struct Looks {
    shared: Arc<Shared>,
    by_server: BTreeMap<String, Entry>,
    under_way: JoinSet<Option<(String, Instant, Outcome)>>,
}

struct Entry {
    /// Another install on the same Server is another node.
    install: String,
    target: Target,
    began: Instant,
    /// How long the node needed for its last answer.
    took: Duration,
    is_under_way: bool,
    outcome: Outcome,
    /// The last look that succeeded.
    last: Option<Look>,
}

pub struct Wanted {
    pub server: String,
    pub install: String,
    pub target: Target,
    /// It is being changed, or a change depends on it.
    pub is_urgent: bool,
}

impl Looks {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            by_server: BTreeMap::new(),
            under_way: JoinSet::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.by_server.len()
    }

    pub fn knows(&self, server: &str) -> bool {
        self.by_server.contains_key(server)
    }

    pub fn of(&self, server: &str) -> Result<&Look, String> {
        let entry = self.by_server.get(server).ok_or("it has not been asked")?;
        entry.outcome.as_ref().map_err(String::clone)
    }

    /// Also of a node that no longer answers.
    pub fn last_of(&self, server: &str) -> Option<&Look> {
        self.by_server.get(server)?.last.as_ref()
    }

    /// Whether a Node has been Ready although its config names no CNI.
    pub fn have_found_cni(&self) -> bool {
        (self.by_server.values().flat_map(|it| &it.last))
            .any(|it| it.has_cni && it.config.has_no_cni())
    }

    pub fn versions(&self) -> impl Iterator<Item = (String, String)> {
        (self.by_server.iter()).filter_map(|(server, it)| {
            Some((server.clone(), it.last.as_ref()?.seen.version.clone()))
        })
    }

    /// Forgets all other nodes, waits for a first look at new ones, and starts the looks that are due.
    pub async fn follow(&mut self, wanted: Vec<Wanted>, tls: &Arc<ClientConfig>) {
        while let Some(ended) = self.under_way.try_join_next() {
            if let Ok(Some((server, began, outcome))) = ended {
                self.note(&server, began, outcome);
            }
        }
        let (mut old, mut new) = (std::mem::take(&mut self.by_server), Vec::new());
        for Wanted {
            server,
            install,
            target,
            is_urgent,
        } in wanted
        {
            let Some(mut entry) = old.remove(&server).filter(|it| it.install == install) else {
                let outcome = Err(String::new());
                let entry = Entry {
                    install,
                    target,
                    began: Instant::now(),
                    took: Duration::ZERO,
                    is_under_way: false,
                    outcome,
                    last: None,
                };
                self.by_server.insert(server.clone(), entry);
                new.push(server);
                continue;
            };
            entry
                .last
                .iter_mut()
                .for_each(|last| last.has_cni |= target.has_cni);
            entry.target = target;
            let pause = match &entry.outcome {
                _ if is_urgent => CHANGING,
                Ok(look) if look.seen.healthy_since.is_some() => HEALTHY,
                _ => UNHEALTHY,
            };
            let pause = pause.max((entry.took * PAUSE_PER_LOOK).min(HEALTHY));
            if !entry.is_under_way && entry.began.elapsed() >= pause {
                entry.is_under_way = true;
                self.shared.spawn(
                    &mut self.under_way,
                    look(&self.shared, &server, &entry, tls),
                );
            }
            self.by_server.insert(server, entry);
        }
        self.look_at(new, tls).await;
    }

    /// Asks again each node that counts as up. One that counts as down can only be better than that.
    pub async fn refresh(&mut self, tls: &Arc<ClientConfig>) {
        let stale = (self.by_server.iter())
            .filter(|(_, it)| it.outcome.is_ok() && it.began.elapsed() > FRESH);
        self.look_at(stale.map(|(server, _)| server.clone()).collect(), tls)
            .await;
    }

    pub async fn look_at(&mut self, servers: Vec<String>, tls: &Arc<ClientConfig>) {
        let looks = (servers.iter())
            .filter_map(|it| Some(look(&self.shared, it, self.by_server.get(it)?, tls)));
        let mut looks = futures::stream::iter(Vec::from_iter(looks)).buffer_unordered(AT_ONCE);
        while let Some((server, began, outcome)) = looks.next().await {
            self.note(&server, began, outcome);
        }
    }

    /// Waits until a look has found something new.
    pub async fn news(&mut self) {
        while let Some(ended) = self.under_way.join_next().await {
            if ended
                .into_iter()
                .flatten()
                .any(|(server, began, it)| self.note(&server, began, it))
            {
                return;
            }
        }
        std::future::pending().await
    }

    /// Says whether it differs from the last.
    pub fn note(&mut self, server: &str, began: Instant, outcome: Outcome) -> bool {
        let Some(entry) = self.by_server.get_mut(server) else {
            return false;
        };
        entry.is_under_way = false;
        if began < entry.began {
            return false;
        }
        let is_same = match (&entry.outcome, &outcome) {
            (Ok(old), Ok(new)) => {
                Arc::ptr_eq(&old.config, &new.config)
                    && Seen {
                        at: old.seen.at,
                        ..new.seen.clone()
                    } == old.seen
            }
            (old, new) => old.is_err() && new.is_err(),
        };
        match &outcome {
            Ok(look) => entry.last = Some(look.clone()),
            Err(_) => entry
                .last
                .iter_mut()
                .for_each(|last| last.seen.healthy_since = None),
        }
        entry.took = outcome.as_ref().map_or(Duration::ZERO, |_| began.elapsed());
        (entry.began, entry.outcome) = (began, outcome);
        !is_same
    }
}

fn look(
    shared: &Shared,
    server: &str,
    entry: &Entry,
    tls: &Arc<ClientConfig>,
) -> impl Future<Output = (String, Instant, Outcome)> + use<> {
    let (api, server, target, tls) = (
        shared.api,
        server.to_owned(),
        entry.target.clone(),
        tls.clone(),
    );
    let (last, is_connected) = (entry.last.clone(), entry.outcome.is_ok());
    async move {
        let began = Instant::now();
        if let Some(last) = last.as_ref().filter(|_| is_connected)
            && let Ok(look) = last.again().await
        {
            return (server, began, Ok(look));
        }
        (server, began, api.look(&target, &tls, last.as_ref()).await)
    }
}
