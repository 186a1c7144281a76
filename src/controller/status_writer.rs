//! Writes status, and the events that go with it.

use ironwake_api::{Condition, Kind, Object, Resource, replacement};
use ironwake_plan::status;
use ironwake_store::{Error, Notice};
use serde::Serialize;
use serde_json::json;

use crate::site::Site;

/// Writes `status` if it is news. `conditions` finds a status's conditions, to date them.
pub async fn write<Spec, Status>(
    site: &Site,
    object: &Object<Spec, Status>,
    mut status: Status,
    conditions: fn(&mut Status) -> &mut Vec<Condition>,
) -> Result<(), Error>
where
    Object<Spec, Status>: Resource,
    Status: Clone + PartialEq + Serialize,
{
    let earlier = conditions(&mut object.status.clone()).clone();
    status::date(conditions(&mut status), &earlier, site.cache.now());
    replace(site, object, &status).await?;
    for warning in status::new_warnings(conditions(&mut status), &earlier) {
        notify(site, object, true, &warning.reason, &warning.message).await;
    }
    Ok(())
}

pub async fn replace<Spec, Status>(
    site: &Site,
    object: &Object<Spec, Status>,
    status: &Status,
) -> Result<(), Error>
where
    Object<Spec, Status>: Resource,
    Status: PartialEq + Serialize,
{
    if *status != object.status {
        let (old, new) = (json!(object.status), json!(status));
        let patch = json!({
            "metadata": {"resourceVersion": object.metadata.resource_version},
            "status": replacement(&old, new),
        });
        site.store().patch_status(&object.key(), patch).await?;
    }
    Ok(())
}

/// Logs, and records an event. An event that is lost is not worth another try.
pub async fn notify(
    site: &Site,
    about: &impl Resource,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let key = about.key();
    let server = (key.kind == Kind::Server).then_some(key.name.as_str());
    match is_warning {
        true => tracing::warn!(object = %key, server, reason, "{key}: {message}"),
        false => tracing::info!(object = %key, server, reason, "{key}: {message}"),
    }
    let notice = Notice {
        about: key,
        uid: about.meta().uid.clone(),
        is_warning,
        reason: reason.to_owned(),
        message: message.to_owned(),
    };
    if let Err(error) = site.store().notify(notice).await {
        tracing::debug!("cannot record an event: {error}");
    }
}
