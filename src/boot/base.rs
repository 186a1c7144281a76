//! What a machine's config is rendered from, as the store has it now.

use ironwake_api::{Assignment, Holder, Kind};
use ironwake_plan::config::Rendered;
use ironwake_plan::lifecycle::delivery;
use ironwake_plan::{Host, World, allocation, cluster_identity};
use ironwake_store::Error;
use ironwake_talos::Config;

use super::{Refusal, Service};
use crate::base_config;

pub struct Base {
    pub config: Config,
    holder: Holder,
    /// No other server has it.
    assignment: Option<Box<Assignment>>,
}

impl Base {
    pub fn render(&self, world: World, host: &Host) -> Result<Rendered, Refusal> {
        if host.holder() != Some(&self.holder) || host.record().assignment != self.assignment {
            return Err(Refusal::Unavailable(
                "the server's claim has just changed".to_owned(),
            ));
        }
        if !host.has_live_claim(world) {
            let claim = self.holder.key();
            return Err(Refusal::Forbidden(format!(
                "{claim} was not given this server"
            )));
        }
        // The whole error can quote a patch, so the boot network gets only its outline.
        delivery::render_as_bound(world, host, &self.config)
            .map_err(|error| Refusal::Unavailable(format!("the server {}", error.brief())))
    }
}

impl Service {
    pub(super) async fn base(&self, cached: &Host) -> Result<Result<Base, Refusal>, Error> {
        let Some(holder) = cached.holder().cloned() else {
            return Ok(Err(Refusal::Forbidden(
                "the server is not allocated".to_owned(),
            )));
        };
        let named = self.cache.index().fleet().patch_secrets.clone();
        let config =
            match base_config::read_with_values(self.cache.store(), &holder.key(), &named).await? {
                Ok(config) => config,
                Err(why) => return Ok(Err(Refusal::Unavailable(why))),
            };
        let other_cluster = cluster_identity::bars(self.cache.view().world(), cached, &config);
        Ok(match other_cluster.or(self.contest(cached).await?) {
            Some(why) => Err(Refusal::Unavailable(why)),
            None => Ok(Base {
                config,
                holder,
                assignment: cached.record().assignment.clone(),
            }),
        })
    }

    /// The last guard against two nodes with one address. It needs every binding that is older than
    /// this one, which the index has once its watch has come that far.
    async fn contest(&self, cached: &Host) -> Result<Option<String>, Error> {
        let Some(given) = &cached.record().assignment else {
            return Ok(None);
        };
        let index = self.cache.index();
        let version = index.version(&Kind::ServerBinding.named(cached.name()));
        if !version.is_some_and(|version| index.has_watched(Kind::ServerBinding, version)) {
            index.catch_up(Kind::ServerBinding).await?;
        }
        Ok(allocation::contest(&index.fleet(), cached.name(), given))
    }
}
