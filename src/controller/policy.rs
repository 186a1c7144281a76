//! Publishes the flags that bear on a wipe, so that commands preview what this process will do.

use ironwake_api::{ANY_CLASS, Kind};
use ironwake_plan::POLICY_ANNOTATION;
use ironwake_store::Error;
use serde_json::json;

use crate::cache::Cache;

pub async fn publish(cache: &Cache) -> Result<(), Error> {
    let Some(any) = cache.index().fleet().classes.get(ANY_CLASS).cloned() else {
        return Ok(());
    };
    let wanted = cache.policy.publication();
    if any.metadata.annotation(POLICY_ANNOTATION) != wanted.as_deref() {
        let patch = json!({"metadata": {"annotations": {POLICY_ANNOTATION: wanted}}});
        cache
            .store()
            .patch(&Kind::ServerClass.named(ANY_CLASS), patch)
            .await?;
    }
    Ok(())
}
