//! Makes the system that a machine installs the one that it boots.

use ironwake_api::{Environment, Server};
use ironwake_talos::{Component, Config, Version};

use super::draft::BaseOrigin;
use super::draft::Draft;
use super::layer::{Origin, Source};
use super::{Member, RenderError, kernel_args};
use crate::environment;

pub fn settle(
    draft: &mut Draft,
    booted: &Environment,
    server: &Server,
    member: &Member,
) -> Result<(), RenderError> {
    settle_image(draft, booted)?;
    let installed = (draft.config.installer_image().and_then(Version::of_image))
        .or_else(|| environment::version(&booted.spec));
    check_boot_order(draft, installed, server);
    check_kubelet(draft);
    // Only the UKI's stub hands Talos what unseals a key, and a kexec skips the stub.
    if draft.config.seals_keys_in_tpm() {
        let at = Origin::new(&Source::Ironwake, "the sysctl that turns kexec off");
        draft.edit(at, Config::disable_kexec)?;
    }
    kernel_args::settle(draft, booted, installed, server, member)
}

/// The Environment's installer replaces the base config's. One that a patch names stays.
fn settle_image(draft: &mut Draft, booted: &Environment) -> Result<(), RenderError> {
    let (name, spec) = (booted.name(), &booted.spec);
    let present = draft.config.installer_image().map(str::to_owned);
    let Some(present) = present else {
        // With none named, Talos takes the plain installer of its own version.
        return environment::installer(spec).map_or(Ok(()), |wanted| set_image(draft, &wanted));
    };
    let Some(wanted) = environment::installer_in_place_of(spec, &present) else {
        return Ok(());
    };

    let author = draft.history.installer_author().cloned();
    // A bootstrap provider names an image only when a patch tells it to.
    let is_cluster_api = draft.origin() == Some(BaseOrigin::ClusterApi);
    let is_unasked = environment::is_stock_installer(&present) && !is_cluster_api;
    let outranks_base = match &spec.talos {
        Some(_) => !(is_cluster_api && booted.has_built_in_release()),
        None => is_unasked,
    };
    if author.is_some() || !outranks_base {
        let message = format!(
            "installs {present}, although Environment {name} boots the version and extensions of {wanted}"
        );
        draft.warn(author.as_ref(), message);
        return Ok(());
    }
    if !is_unasked {
        let message = format!(
            "installs {wanted}, from Environment {name}, and not the base config's {present}; to keep that, name it in a patch"
        );
        draft.warn(None, message);
    }
    set_image(draft, &wanted)
}

fn set_image(draft: &mut Draft, image: &str) -> Result<(), RenderError> {
    let at = Origin::new(&Source::Ironwake, "the installer image");
    draft.edit(at, |config| config.set_installer_image(image))
}

/// No setting stops these releases, and Ironwake is not asked at a boot that skips the network.
fn check_boot_order(draft: &mut Draft, installed: Option<Version>, server: &Server) {
    let releases = Version::release(1, 11, 0)..=Version::release(1, 11, 5);
    if let Some(version) = installed.filter(|it| releases.contains(it))
        && &*server.spec.hardware.firmware != "bios"
    {
        let message = format!(
            "installs Talos {version}, which puts itself first in the UEFI boot order, so that \
             only a BMC or a person can make the machine netboot again; use v1.11.6 or later"
        );
        draft.warn(None, message);
    }
}

/// A JSON patch that adds `/machine/kubelet` drops the image, and with it the Kubernetes version.
fn check_kubelet(draft: &mut Draft) {
    let config = &draft.config;
    let pinned = Component::ALL.into_iter().find_map(|it| config.tag_of(it));
    if let (None, Some(version)) = (
        config.image_of(Component::Kubelet),
        pinned.or(draft.base_kubelet.as_deref()),
    ) {
        let message = format!(
            "has no machine.kubelet.image, so its kubelet is Talos's default and not {version}; a JSON patch that adds /machine/kubelet replaces all of it, so add the fields below it"
        );
        draft.warn(None, message);
    }
}
