//! Publishes the flags that bear on a wipe, so that commands preview what this process will do.

use serde_json::json;

use crate::api::{ANY_CLASS, Kind};
use crate::plan::POLICY_ANNOTATION;
use crate::site::Site;
use crate::store::Error;

pub async fn publish(site: &Site) -> Result<(), Error> {
    let Some(any) = site.index().fleet().classes.get(ANY_CLASS).cloned() else {
        return Ok(());
    };
    let wanted = site.policy.publication();
    if any.metadata.annotation(POLICY_ANNOTATION).as_deref() != wanted.as_deref() {
        let patch = json!({"metadata": {"annotations": {POLICY_ANNOTATION: wanted}}});
        site.store()
            .patch(&Kind::ServerClass.named(ANY_CLASS), patch)
            .await?;
    }
    Ok(())
}
