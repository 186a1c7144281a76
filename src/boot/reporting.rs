//! Adds to a config, as it leaves, where Talos should report.

use ironwake_api::Sensitive;
use ironwake_plan::lifecycle::telemetry::Node;
use ironwake_plan::{Machine, environment};
use ironwake_talos::Config;

use super::{Refusal, Service};

impl Service {
    pub(super) fn with_reporting(
        &self,
        machine: &Machine,
        config: &Config,
    ) -> Result<Sensitive, Refusal> {
        let Some(destinations) = &self.scripts.destinations else {
            return Ok(Sensitive::new(config.to_yaml()));
        };
        let node = Node {
            server: machine.name(),
            base: &self.scripts.base,
            args: &self.environment_args(machine).unwrap_or_default(),
        };
        let config = (destinations.borrow().added_to(config, node))
            .map_err(|error| Refusal::Unavailable(error.to_string()))?;
        Ok(Sensitive::new(config.to_yaml()))
    }

    /// Those of a schematic too, which may name a SideroLink of its own.
    fn environment_args(&self, machine: &Machine) -> Option<Vec<String>> {
        let view = self.site.cache.view();
        let found = environment::named(&view.fleet, &machine.settings(view.world()).environment)?;
        let image = environment::image(
            &found.spec,
            super::ScriptRequest::default().arch(Some(machine)),
        )
        .ok()?;
        Some(image.args(&self.ready_cmdline(&image).unwrap_or_default()))
    }
}
