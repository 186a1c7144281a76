//! Makes the version that a machine boots the one that it installs.

use super::RenderError;
use super::draft::Draft;
use super::layer::{Origin, Source};
use crate::api::Environment;
use crate::plan::environment;

/// What `talosctl gen config` writes unasked.
const STOCK_IMAGES: [&str; 2] = [
    "ghcr.io/siderolabs/installer:",
    "ghcr.io/talos-systems/installer:",
];

/// The Environment's installer replaces the base config's. One that a layer names stays.
pub fn settle(draft: &mut Draft, booted: &Environment) -> Result<(), RenderError> {
    let Some(wanted) = environment::installer(&booted.spec) else {
        return Ok(());
    };
    let name = booted.name();
    let present = draft.config.installer_image().map(str::to_owned);
    if let Some(other) = present.filter(|image| *image != wanted) {
        if let Some(at) = draft.history.installer_author().cloned() {
            let message = format!(
                "installs {other}, although Environment {name} boots the version and extensions of {wanted}"
            );
            draft.warn(Some(&at), message);
            return Ok(());
        }
        if !STOCK_IMAGES.iter().any(|stock| other.starts_with(stock)) {
            let message = format!(
                "installs {wanted}, from Environment {name}, and not the base config's {other}; to keep that, name it in a patch"
            );
            draft.warn(None, message);
        }
    }
    let at = Origin::new(&Source::Ironwake, "the installer image");
    draft.edit(at, |config| config.set_installer_image(&wanted))
}
