//! Takes the steps that were planned for a claim.

use super::status;
use crate::api::{Kind, Resource};
use crate::plan::allocation::Step;
use crate::site::Site;
use crate::store::Error;

pub async fn take(site: &Site, claim: &impl Resource, steps: Vec<Step>) -> Result<(), Error> {
    let kind = claim.key().kind;
    let is_last_release =
        claim.meta().is_deleting() && matches!(steps.first(), Some(Step::Release(_)));
    if is_last_release && site.store().is_being_uninstalled(kind).await? {
        return Err(Error::Unavailable(format!(
            "the {kind} CRD is being deleted, which is no order to wipe, so nothing is released; \
             remove the finalizers of each {kind} to let it go, and their servers will be held"
        )));
    }
    for step in steps {
        match step {
            Step::PatchClaim(patch) => drop(site.store().patch(&claim.key(), patch).await?),
            Step::Save(mut machine) => site.save(&mut machine).await?,
            Step::Release(mut machine) => {
                site.save(&mut machine).await?;
                let message = format!("released server {}", machine.name());
                status::notify(site, claim, false, "Released", &message).await;
            }
            Step::Bind { server, binding } => {
                let key = Kind::ServerBinding.named(&server);
                site.store().create(&key, binding).await?;
                let message = format!("allocated server {server}");
                status::notify(site, claim, false, "Allocated", &message).await;
            }
        }
    }
    Ok(())
}
