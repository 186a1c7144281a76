//! Adds to a config, as it leaves, where Talos should report.

use ironwake_api::Sensitive;
use ironwake_plan::Host;
use ironwake_plan::lifecycle::telemetry::Node;
use ironwake_talos::Config;

use super::{Refusal, Service};

impl Service {
    /// `args` are those of its Environment.
    pub(super) fn with_reporting(
        &self,
        host: &Host,
        config: &Config,
        args: &[String],
    ) -> Result<Sensitive, Refusal> {
        let Some(destinations) = &self.scripts.destinations else {
            return Ok(Sensitive::new(config.to_yaml()));
        };
        let node = Node {
            server: host.name(),
            base: &self.scripts.base,
            args,
        };
        let config = (destinations.borrow().added_to(config, node))
            .map_err(|error| Refusal::Unavailable(error.to_string()))?;
        Ok(Sensitive::new(config.to_yaml()))
    }
}
