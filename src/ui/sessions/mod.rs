//! Links that sign in once, and the sessions that follow. Both are tickets: a signed id that holds
//! while the ledger in the store lists it.

mod ledger;
mod memory;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use ironwake_api::{Key, Kind, Secret};
use ironwake_store::{Error, Store};
use parking_lot::Mutex;
use serde_json::json;

use super::token::{Purpose, Token, random_word};
use crate::cache::TimeSource;
use ledger::Ledger;
use memory::Memory;

pub const SESSION_SECONDS: i64 = 12 * 3600;
pub const LINK_SECONDS: i64 = 10 * 60;

const SECRET_NAME: &str = "ironwake-dashboard-sessions";
const SECRET_ENTRY: &str = "sessions";
/// Less than `ironwake dashboard` and a page wait for their answers.
const PATIENCE: Duration = Duration::from_secs(8);
const ROUND: Duration = Duration::from_secs(60);

pub struct Sessions {
    pub token: Token,
    store: Arc<dyn Store>,
    key: Key,
    clock: TimeSource,
    memory: Mutex<Memory>,
    /// One call is at the store at a time, so that memory never goes back to an older ledger.
    turn: tokio::sync::Mutex<()>,
}

impl Sessions {
    pub fn new(token: Token, store: Arc<dyn Store>, namespace: &str, clock: TimeSource) -> Self {
        Self {
            token,
            store,
            key: Kind::Secret.key(namespace, SECRET_NAME),
            clock,
            memory: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        }
    }

    /// A new ticket. It does without the store, whose failure is a reason to look at the dashboard.
    pub async fn open(&self, purpose: Purpose) -> Result<String, Error> {
        let id = random_word()?;
        let end = self.now().saturating_add(match purpose {
            Purpose::Link => LINK_SECONDS,
            Purpose::Session => SESSION_SECONDS,
        });
        let stored = self.change(|ledger| ledger.add(&id, end)).await;
        if let Err(error) = &stored {
            tracing::warn!("a sign-in to the dashboard holds for this process alone: {error}");
        }
        self.memory.lock().add(&id, end, stored.is_ok(), self.now());
        Ok(self.token.sign(purpose, &id))
    }

    /// Whether a link's code is good, which it is once.
    pub async fn redeem(&self, code: &str) -> Result<bool, Error> {
        let Some(id) = self.token.verify(Purpose::Link, code) else {
            return Ok(false);
        };
        {
            let (mut memory, now) = (self.memory.lock(), self.now());
            if memory.is_settled(id, now) {
                let is_open = memory.admit(id, now);
                memory.end(id);
                return Ok(is_open);
            }
        }
        (self.change(|ledger| ledger.tickets.remove(id).is_some())).await
    }

    /// While the store is away, a page that was open goes on showing what was last seen. Nothing
    /// else is let in, since the session may have ended on another replica.
    pub async fn is_open(&self, session: &str, only_reads: bool) -> Result<bool, Error> {
        let Some(id) = self.token.verify(Purpose::Session, session) else {
            return Ok(false);
        };
        let refreshed = self.refresh().await;
        let (mut memory, now) = (self.memory.lock(), self.now());
        if !(memory.is_settled(id, now) || only_reads && memory.is_in_use(id)) {
            refreshed?;
        }
        Ok(memory.admit(id, now))
    }

    /// After an error it has ended here, and [`Self::keep`] goes on trying to tell the store.
    pub async fn end(&self, session: &str) -> Result<(), Error> {
        let Some(id) = self.token.verify(Purpose::Session, session) else {
            return Ok(());
        };
        let outcome = self.change(|ledger| ledger.tickets.remove(id)).await;
        let (mut memory, now) = (self.memory.lock(), self.now());
        if outcome.is_err() && !memory.is_settled(id, now) {
            memory.add(id, now, true, now);
        }
        memory.end(id);
        outcome.map(drop)
    }

    /// Notes in the ledger how time passes while tickets are open, for a process that starts later.
    pub async fn keep(&self) {
        let mut is_read = false;
        loop {
            let is_idle = is_read && self.memory.lock().is_empty();
            if !is_idle {
                is_read = self.refresh().await.is_ok();
            }
            tokio::time::sleep(ROUND).await;
        }
    }

    /// Succeeds if the ledger was read, also where a full disk keeps it from being tidied.
    async fn refresh(&self) -> Result<(), Error> {
        let mut is_read = false;
        let outcome = self.change(|_| is_read = true).await;
        if is_read { Ok(()) } else { outcome }
    }

    async fn change<T>(&self, mut edit: impl FnMut(&mut Ledger) -> T) -> Result<T, Error> {
        let attempts = async {
            let _turn = self.turn.lock().await;
            loop {
                let (stored, version) = self.read().await?;
                let (mut ledger, now) = (stored.clone(), self.now());
                if stored.is_from_the_future(now) && !stored.tickets.is_empty() {
                    tracing::warn!(
                        "the clock has stepped back, or is behind another replica's, so every \
                         session of the dashboard ends; keep the clocks in step with NTP"
                    );
                }
                self.memory.lock().reconcile(&mut ledger, now);
                let result = edit(&mut ledger);
                let Some(ledger) = ledger.in_place_of(&stored, now) else {
                    return Ok(result);
                };
                match self.write(&ledger, version).await {
                    Err(Error::Conflict(_) | Error::AlreadyExists(_)) => {}
                    written => return written.map(|()| result),
                }
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, attempts).await;
        outcome.unwrap_or_else(|_| {
            let why = "the store does not answer; the log of `serve` says why";
            Err(Error::Unavailable(why.to_owned()))
        })
    }

    /// With the Secret's resource version, if there is a Secret.
    async fn read(&self) -> Result<(Ledger, Option<String>), Error> {
        let Some(secret) = self.store.read::<Secret>(&self.key).await? else {
            return Ok((Ledger::default(), None));
        };
        let text = secret.text(SECRET_ENTRY).unwrap_or_default();
        let ledger = Ledger::parse(text.expose()).ok_or_else(|| {
            let why = "it is damaged or from a newer release; delete it, which ends all sessions";
            Error::Invalid(self.key.clone(), why.to_owned())
        })?;
        Ok((ledger, Some(secret.metadata.resource_version)))
    }

    async fn write(&self, ledger: &Ledger, version: Option<String>) -> Result<(), Error> {
        let secret = Secret::manifest(&self.key, &[(SECRET_ENTRY, &json!(ledger).to_string())]);
        let Some(version) = version else {
            return self.store.create(&self.key, secret).await.map(drop);
        };
        let patch = json!({"metadata": {"resourceVersion": version}, "data": secret["data"]});
        self.store.patch(&self.key, patch).await.map(drop)
    }

    fn now(&self) -> i64 {
        (self.clock)().as_second()
    }
}
