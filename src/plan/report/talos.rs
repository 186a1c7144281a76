//! How far Talos has got, in the conditions and with the reasons that Sidero has.

use super::server::message;
use crate::api::{Condition, Evidence, InstallFailure, State, Step};
use crate::plan::Machine;

const LOADED: &str = "TalosConfigLoaded";
const VALIDATED: &str = "TalosConfigValidated";
const INSTALLED: &str = "TalosInstalled";

/// One of which nothing is known is left out.
pub fn conditions(machine: &Machine) -> Vec<Condition> {
    let loaded = Condition::new(LOADED, true, "Loaded", "");
    let accepted = vec![
        loaded.clone(),
        Condition::new(VALIDATED, true, "Validated", ""),
    ];
    let is_accepted = machine.record.reported.is_config_accepted;
    let failed = |r#type, reason| Condition::warning(r#type, false, reason, message(machine));
    let install_failed = failed(INSTALLED, "TalosInstallationFailed");
    let (mut conditions, installed) = match &machine.record.state {
        State::Provisioning(install) if install.fetched.is_some() && is_accepted => {
            let reason = "TalosInstallationInProgress";
            (
                accepted,
                Condition::new(INSTALLED, false, reason, message(machine)),
            )
        }
        State::Provisioned { evidence } => {
            let is_known = is_accepted || *evidence != Evidence::Unconfirmed;
            let reason = format!("{evidence:?}");
            let installed = Condition::new(INSTALLED, true, &reason, message(machine));
            (if is_known { accepted } else { Vec::new() }, installed)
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
