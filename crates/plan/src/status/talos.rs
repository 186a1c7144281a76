//! How far Talos has got, in the conditions and with the reasons that Sidero has.

use ironwake_api::{Condition, InstallFailure, State, Step};

use super::message::message;
use super::server::installed;
use crate::Host;

const LOADED: &str = "TalosConfigLoaded";
const VALIDATED: &str = "TalosConfigValidated";
const INSTALLED: &str = "TalosInstalled";

/// One of which nothing is known is left out.
pub fn conditions(host: &Host) -> Vec<Condition> {
    let loaded = Condition::new(LOADED, true, "Loaded", "");
    let accepted = vec![
        loaded.clone(),
        Condition::new(VALIDATED, true, "Validated", ""),
    ];
    let is_accepted = host.record().reported.is_config_accepted;
    let failed = |r#type, reason| Condition::warning(r#type, false, reason, message(host));
    let install_failed = failed(INSTALLED, "TalosInstallationFailed");
    let (mut conditions, installed) = match &host.record().state {
        _ if host.record().is_unconfirmed() => {
            let known = accepted.into_iter().filter(|_| is_accepted);
            return known.chain(installed(host)).collect();
        }
        State::Provisioning(install) if install.began().is_some() && is_accepted => {
            let reason = "TalosInstallationInProgress";
            (
                accepted,
                Condition::new(INSTALLED, false, reason, message(host)),
            )
        }
        State::Provisioned { .. } => {
            return accepted.into_iter().chain(installed(host)).collect();
        }
        State::Failed(InstallFailure::Reported { step, .. }) => match step {
            Step::Load => return vec![failed(LOADED, "TalosConfigLoadFailed")],
            Step::Validate => {
                return vec![loaded, failed(VALIDATED, "TalosConfigValidationFailed")];
            }
            Step::Install => (accepted, install_failed),
        },
        State::Failed(_) => (Vec::new(), install_failed),
        _ => return Vec::new(),
    };
    conditions.push(installed);
    conditions
}
