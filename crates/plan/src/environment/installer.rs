//! The image that installs what an Environment boots.

use ironwake_api::{EnvironmentSpec, TalosRelease};
use ironwake_talos::Version;

use super::factory::{PUBLIC_HOST, Release, STOCK_SCHEMATIC};
use super::{booted_urls, is_uki, tag, version};

const GITHUB: &str = "ghcr.io/siderolabs/installer";
const OLD_GITHUB: &str = "ghcr.io/talos-systems/installer";

/// For `spec.talos`, and for URLs at the public Image Factory, which name a schematic too.
pub fn installer(spec: &EnvironmentSpec) -> Option<String> {
    let release = spec.talos.clone().or_else(|| release_in_url(spec))?;
    Some(Release::new(&release).ok()?.installer())
}

/// None if `present` installs what boots, as far as can be told.
pub fn installer_in_place_of(spec: &EnvironmentSpec, present: &str) -> Option<String> {
    let wanted = match installer(spec) {
        Some(wanted) if spec.talos.is_some() => wanted,
        // URLs do not say which registry the site uses, so any image of the schematic will do.
        Some(wanted) if is_uki(spec) || !is_plain_installer(&wanted) => {
            let is_alike = present.rsplit('/').next() == wanted.rsplit('/').next();
            (!is_alike || is_stock_installer(present)).then_some(wanted)?
        }
        _ => {
            let is_alike = Version::of_image(present).is_none_or(|it| Some(it) == version(spec));
            stock_installer(spec, present).filter(|_| !is_alike || is_stock_installer(present))?
        }
    };
    (wanted != present).then_some(wanted)
}

/// The extensions are in the initramfs, so its URL counts. Another host need not be a registry.
fn release_in_url(spec: &EnvironmentSpec) -> Option<TalosRelease> {
    let url = url::Url::parse(booted_urls(spec).last()?).ok()?;
    let host = url.host_str()?.trim_start_matches("pxe.");
    match Vec::from_iter(url.path_segments()?)[..] {
        ["image", schematic, version, file] if host == PUBLIC_HOST => Some(TalosRelease {
            version: version.to_owned(),
            schematic: schematic.to_owned(),
            secure_boot: file.contains("-secureboot"),
            ..TalosRelease::default()
        }),
        _ => None,
    }
}

/// Talos's plain installer of the version that boots. It is from the same registry as `like`
/// wherever that has the version, since a site may mirror only that one.
fn stock_installer(spec: &EnvironmentSpec, like: &str) -> Option<String> {
    let (tag, version) = (tag(spec)?, version(spec)?);
    let from_factory = version >= Version::new(1, 14)
        || (like.starts_with(PUBLIC_HOST) && version >= Version::new(1, 2));
    Some(if from_factory {
        format!("{PUBLIC_HOST}/metal-installer/{STOCK_SCHEMATIC}:{tag}")
    } else if version.major == 0 {
        format!("{OLD_GITHUB}:{tag}")
    } else {
        format!("{GITHUB}:{tag}")
    })
}

/// Whether `talosctl gen config` of some version writes it unasked.
pub fn is_stock_installer(image: &str) -> bool {
    let factory = format!("{PUBLIC_HOST}/metal-installer/{STOCK_SCHEMATIC}");
    let repository = image.rsplit_once(':').map(|(repository, _)| repository);
    repository.is_some_and(|it| [GITHUB, OLD_GITHUB, &factory].contains(&it))
}

/// Whether it has no extension and no kernel argument, from whichever registry.
pub fn is_plain_installer(image: &str) -> bool {
    image.contains(STOCK_SCHEMATIC) || [GITHUB, OLD_GITHUB].iter().any(|it| image.starts_with(it))
}
