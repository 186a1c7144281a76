//! Adds to a config, as it leaves, where Talos should report.

use ironwake_api::Sensitive;
use ironwake_plan::Host;
use ironwake_plan::lifecycle::telemetry::Node;
use ironwake_talos::Config;
use ironwake_talos::Reporting;

use super::{Refusal, Service};

impl Service {
    /// `args` are those of its Environment.
    pub(super) fn reporting(&self, host: &Host, config: &Config, args: &[String]) -> Reporting {
        let node = Node {
            server: host.name(),
            base: &self.scripts.base,
            args,
        };
        (self.scripts.destinations.as_ref())
            .map(|it| it.borrow().for_config(config, node))
            .unwrap_or_default()
    }

    pub(super) fn with_reporting(
        &self,
        host: &Host,
        config: &Config,
        args: &[String],
    ) -> Result<Sensitive, Refusal> {
        let config = config.with_reporting(&self.reporting(host, config, args));
        Ok(Sensitive::new(
            config
                .map_err(|error| Refusal::Unavailable(error.to_string()))?
                .to_yaml(),
        ))
    }
}
