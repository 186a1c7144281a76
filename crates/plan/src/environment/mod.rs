//! Finds Environments, and says which files, arguments and installer each stands for.

mod args;
mod built_in;
mod factory;
mod installer;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{
    Arch, Asset, DEFAULT_ENVIRONMENT, Environment, EnvironmentSpec, Hardware, Kind,
};
use ironwake_fleet::Fleet;
use ironwake_talos::Version;

use args::words;
pub use args::{arg_name, lasting_args};
pub use built_in::{built_in, built_in_specs, is_built_in};
use factory::Release;
pub use factory::{PUBLIC_HOST, STOCK_SCHEMATIC};
pub use installer::{installer, installer_in_place_of, is_plain_installer, is_stock_installer};

pub fn named(fleet: &Fleet, name: &str) -> Option<Arc<Environment>> {
    let is_unreadable = fleet.malformed.contains_key(&Kind::Environment.named(name));
    among(&fleet.environments, name).filter(|_| !is_unreadable)
}

/// The built-in one stands in for a `default` that is not there.
pub fn among(
    environments: &BTreeMap<String, Arc<Environment>>,
    name: &str,
) -> Option<Arc<Environment>> {
    (environments.get(name).cloned()).or_else(|| (name == DEFAULT_ENVIRONMENT).then(built_in))
}

/// The release of Talos that it boots, if its spec or a URL tells.
pub fn version(spec: &EnvironmentSpec) -> Option<Version> {
    Version::parse(&tag(spec)?)
}

/// The same as images are tagged, such as `v1.14.0-rc.1`.
pub fn tag(spec: &EnvironmentSpec) -> Option<String> {
    if let Some(talos) = &spec.talos {
        return Some(Release::new(talos).ok()?.tag);
    }
    booted_urls(spec).find_map(|url| {
        let version = Version::of_url(url)?;
        let folders = url.split(['?', '#']).next()?.split('/');
        let mut tags = folders.filter(|folder| folder.starts_with('v'));
        (tags.rfind(|folder| Version::parse(folder) == Some(version))).map(str::to_owned)
    })
}

/// Of an Environment without `spec.talos`.
fn booted_urls(spec: &EnvironmentSpec) -> impl Iterator<Item = &str> {
    let files = match is_uki(spec) {
        true => vec![&spec.uki],
        false => vec![&spec.kernel.asset, &spec.initrd],
    };
    files.into_iter().map(|file| file.url.as_str())
}

pub fn is_uki(spec: &EnvironmentSpec) -> bool {
    (spec.talos.as_ref()).map_or(!spec.uki.url.is_empty(), |talos| talos.secure_boot)
}

/// The last part of each file's path below `/env/`. The first two are Sidero's.
pub const KERNEL: &str = "vmlinuz";
pub const INITRAMFS: &str = "initramfs.xz";
pub const UKI: &str = "uki.efi";
const CMDLINE: &str = "cmdline";

/// What a machine of one architecture boots.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub files: Files,
    /// The release's arguments, for when no file holds them.
    stock_args: Vec<String>,
    own_args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Files {
    Linux {
        kernel: Asset,
        initramfs: Asset,
        /// A schematic's arguments are in neither of the others.
        cmdline: Option<Asset>,
    },
    Uki(Asset),
}

impl Files {
    /// Each file, with the name under which it is served.
    pub fn named(&self) -> Vec<(&'static str, &Asset)> {
        match self {
            Self::Linux {
                kernel,
                initramfs,
                cmdline,
            } => [(KERNEL, kernel), (INITRAMFS, initramfs)]
                .into_iter()
                .chain(cmdline.iter().map(|file| (CMDLINE, file)))
                .collect(),
            Self::Uki(file) => vec![(UKI, file)],
        }
    }
}

impl Image {
    /// The file whose text [`Self::args`] needs.
    pub fn cmdline(&self) -> Option<&Asset> {
        match &self.files {
            Files::Linux { cmdline, .. } => cmdline.as_ref(),
            Files::Uki(file) => Some(file),
        }
    }

    /// The kernel's arguments, a word each. None means that a UKI keeps its own.
    pub fn args(&self, cmdline: &str) -> Vec<String> {
        let is_uki = matches!(self.files, Files::Uki(_));
        if is_uki && self.stock_args.is_empty() && self.own_args.is_empty() {
            return Vec::new();
        }
        let mut stock = Vec::from_iter(cmdline.split_whitespace());
        if stock.is_empty() {
            stock.extend(words(&self.stock_args));
        }
        args::with_required(args::merged(&stock, &self.own_args))
    }
}

/// The error continues a sentence that starts with the Environment's name. URLs name no
/// architecture, so they are taken to suit any.
pub fn image(spec: &EnvironmentSpec, arch: Arch) -> Result<Image, String> {
    let (files, stock_args) = match &spec.talos {
        Some(talos) if !talos.architectures.is_empty() && !talos.architectures.contains(&arch) => {
            return Err(format!("has no {arch} in spec.talos.architectures"));
        }
        Some(talos) => {
            let release = Release::new(talos)?;
            (release.files(arch), release.args(arch))
        }
        None if !spec.uki.url.is_empty() => (Files::Uki(spec.uki.clone()), Vec::new()),
        None if arch != Arch::Amd64 && built_in::has_first_kernel(spec) => {
            return Err(format!(
                "is for amd64 alone; with spec.talos it boots {arch} too"
            ));
        }
        None => {
            let files = Files::Linux {
                kernel: spec.kernel.asset.clone(),
                initramfs: spec.initrd.clone(),
                cmdline: None,
            };
            (files, Vec::new())
        }
    };
    Ok(Image {
        files,
        stock_args,
        own_args: spec.kernel.args.clone(),
    })
}

/// Every file of every architecture, once.
pub fn assets(spec: &EnvironmentSpec) -> Vec<Asset> {
    let mut images = Vec::from_iter(Arch::ALL.iter().filter_map(|arch| image(spec, *arch).ok()));
    images.dedup();
    let files = images.iter().flat_map(|image| image.files.named());
    files.map(|(_, asset)| asset.clone()).collect()
}

/// Why a machine cannot boot it, as far as the inventory tells. It reads as [`image`]'s error does.
pub fn misfit(spec: &EnvironmentSpec, hardware: &Hardware) -> Option<String> {
    let is_bios = &*hardware.firmware == "bios";
    let arch = Arch::named(&hardware.architecture).or(is_bios.then_some(Arch::Amd64))?;
    match image(spec, arch) {
        Ok(Image {
            files: Files::Uki(_),
            ..
        }) if is_bios => Some(NEEDS_UEFI.to_owned()),
        image => image.err(),
    }
}

pub const NEEDS_UEFI: &str = "is a unified kernel image and needs UEFI";
