//! Adds to a config, as it leaves, where Talos should report.

use ironwake_api::Sensitive;
use ironwake_plan::lifecycle::telemetry::Node;
use ironwake_plan::{Host, environment};
use ironwake_talos::Config;

use super::{Refusal, Service};

impl Service {
    pub(super) fn with_reporting(
        &self,
        host: &Host,
        config: &Config,
    ) -> Result<Sensitive, Refusal> {
        let Some(destinations) = &self.scripts.destinations else {
            return Ok(Sensitive::new(config.to_yaml()));
        };
        let node = Node {
            server: host.name(),
            base: &self.scripts.base,
            args: &self.environment_args(host).unwrap_or_default(),
        };
        let config = (destinations.borrow().added_to(config, node))
            .map_err(|error| Refusal::Unavailable(error.to_string()))?;
        Ok(Sensitive::new(config.to_yaml()))
    }

    /// Those of a schematic too, which may name a SideroLink of its own.
    fn environment_args(&self, host: &Host) -> Option<Vec<String>> {
        let view = self.cache.view();
        let found = environment::named(&view.fleet, &host.settings(view.world()).environment)?;
        let image = environment::image(
            &found.spec,
            super::ScriptRequest::default().arch(Some(host)),
        )
        .ok()?;
        Some(image.args(&self.ready_cmdline(&image).unwrap_or_default()))
    }
}
