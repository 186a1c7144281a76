//! One write of an object's status, with its events.

use ironwake_api::{Condition, Key, Kind, Object, Resource, replacement};
use ironwake_plan::status;
use ironwake_store::{Error, Notice, Store};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::hosts::Hosts;

pub struct Report {
    key: Key,
    uid: String,
    patch: Value,
    /// Each with whether it is worth an event, or only a line in the log.
    notices: Vec<(Notice, bool)>,
}

impl Report {
    /// `None` if the object has this status. `conditions` finds a status's conditions, to date them.
    pub fn of<Spec, Status>(
        object: &Object<Spec, Status>,
        mut status: Status,
        conditions: fn(&mut Status) -> &mut Vec<Condition>,
        now: Timestamp,
    ) -> Option<Self>
    where
        Object<Spec, Status>: Resource,
        Status: Clone + PartialEq + Serialize,
    {
        let earlier = std::mem::take(conditions(&mut object.status.clone()));
        status::date(conditions(&mut status), &earlier, now);
        let mut report = Self::undated(object, &status)?;
        for warning in status::new_warnings(conditions(&mut status), &earlier) {
            report.warn(&warning.reason, &warning.message);
        }
        Some(report)
    }

    /// For a status whose conditions have no times.
    pub fn undated<Spec, Status>(object: &Object<Spec, Status>, status: &Status) -> Option<Self>
    where
        Object<Spec, Status>: Resource,
        Status: PartialEq + Serialize,
    {
        (*status != object.status).then(|| Self {
            key: object.key(),
            uid: object.metadata.uid.clone(),
            patch: json!({
                "metadata": {"resourceVersion": object.metadata.resource_version},
                "status": replacement(&json!(object.status), json!(status)),
            }),
            notices: Vec::new(),
        })
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn size(&self) -> usize {
        self.patch.to_string().len()
    }

    pub fn warn(&mut self, reason: &str, message: &str) {
        let notice = notice((&self.key, &self.uid), true, reason, message);
        self.notices.push((notice, true));
    }

    pub fn announce(&mut self, reason: &str, message: &str, is_event: bool) {
        let notice = notice((&self.key, &self.uid), false, reason, message);
        self.notices.push((notice, is_event));
    }

    pub async fn write(self, hosts: &Hosts) -> Result<(), Error> {
        // A change that is under way would lose its compare-and-swap, and outdates this status anyway.
        let lock = matches!(self.key.kind, Kind::Server | Kind::ServerBinding)
            .then(|| hosts.write_limiter.try_lock(&self.key.name));
        if matches!(lock, Some(None)) {
            return Err(Error::Conflict(self.key));
        }
        let store = hosts.cache.store();
        store.patch_status(&self.key, self.patch).await?;
        drop(lock);
        for (notice, is_event) in self.notices {
            log(&notice);
            if is_event {
                record(store, notice).await;
            }
        }
        Ok(())
    }
}

/// Logs something that has happened to an object, and records it as an event.
pub async fn notify(
    store: &dyn Store,
    about: &impl Resource,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    notify_of(
        store,
        (&about.key(), &about.meta().uid),
        is_warning,
        reason,
        message,
    )
    .await;
}

/// The same, for the object of this key and UID.
pub async fn notify_of(
    store: &dyn Store,
    about: (&Key, &str),
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let notice = notice(about, is_warning, reason, message);
    log(&notice);
    record(store, notice).await;
}

fn notice((key, uid): (&Key, &str), is_warning: bool, reason: &str, message: &str) -> Notice {
    Notice {
        about: key.clone(),
        uid: uid.to_owned(),
        is_warning,
        reason: reason.to_owned(),
        message: message.to_owned(),
    }
}

fn log(notice: &Notice) {
    let (key, reason, message) = (&notice.about, notice.reason.as_str(), &notice.message);
    let server = (key.kind == Kind::Server).then_some(key.name.as_str());
    match notice.is_warning {
        true => tracing::warn!(object = %key, server, reason, "{key}: {message}"),
        false => tracing::info!(object = %key, server, reason, "{key}: {message}"),
    }
}

/// An event that is lost is not worth another try.
async fn record(store: &dyn Store, notice: Notice) {
    if let Err(error) = store.notify(notice).await {
        tracing::debug!("cannot record an event: {error}");
    }
}
