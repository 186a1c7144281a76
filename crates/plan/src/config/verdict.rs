//! Asks whether Talos would take a finished config, and finds the layer behind each fault.

use ironwake_talos::{Config, Extent, Version};

use super::RenderError;
use super::changes::History;
use super::error::Reader;
use super::layer::{Origin, Source};

/// What the booted Talos refuses or, if that is nothing, what the installed one does.
pub fn refusals(
    config: &Config,
    extent: Extent,
    history: &History,
    booted: Option<Version>,
) -> Vec<RenderError> {
    let refused_by = |reader, version| {
        let faults = config.faults(version, extent).into_iter();
        Vec::from_iter(faults.map(|fault| {
            RenderError::Refused {
                at: (history.culprit(&fault.fields).cloned())
                    .unwrap_or_else(|| Origin::new(&Source::Base, "")),
                reader,
                fault: fault.to_string(),
            }
        }))
    };
    let refusals = refused_by(Reader::Booted(booted), booted);
    match config.installer_image().and_then(Version::of_image) {
        Some(installed) if refusals.is_empty() && booted != Some(installed) => {
            refused_by(Reader::Installed(installed), Some(installed))
        }
        _ => refusals,
    }
}
