//! Finds Environments, says which files and arguments each stands for, and holds the built-in one.

mod factory;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::api::{
    Arch, Asset, DEFAULT_ENVIRONMENT, Environment, EnvironmentSpec, Fleet, Kernel, Kind,
    StoredHardware,
};
use factory::Release;

const RELEASE: &str = "https://github.com/siderolabs/talos/releases/download/v1.12.6";

/// Talos refuses to run without `talos.platform`, `slab_nomerge` and `pti`.
const ARGS: [&str; 8] = [
    "talos.platform=metal",
    "console=tty0",
    "console=ttyS0",
    "init_on_alloc=1",
    "slab_nomerge",
    "pti=on",
    "consoleblank=0",
    "printk.devkmsg=on",
];

/// What the Environment `default` is until an operator changes it.
pub fn built_in() -> EnvironmentSpec {
    let asset = |file: &str| Asset {
        url: format!("{RELEASE}/{file}"),
        sha512: String::new(),
    };
    EnvironmentSpec {
        kernel: Kernel {
            asset: asset("vmlinuz-amd64"),
            args: ARGS.map(str::to_owned).into(),
        },
        initrd: asset("initramfs-amd64.xz"),
        ..EnvironmentSpec::default()
    }
}

/// Whether it would fetch from a host that the operator did not name.
pub fn is_built_in(environment: &Environment) -> bool {
    let own = assets(&built_in());
    environment.name() == DEFAULT_ENVIRONMENT
        && (assets(&environment.spec).iter()).any(|asset| own.contains(asset))
}

pub fn named(fleet: &Fleet, name: &str) -> Option<Arc<Environment>> {
    let is_unreadable = fleet.malformed.contains_key(&Kind::Environment.named(name));
    fleet.environments.get(name).cloned().or_else(|| {
        (name == DEFAULT_ENVIRONMENT && !is_unreadable).then(|| {
            let mut environment = Environment::default();
            environment.metadata.name = name.to_owned();
            environment.spec = built_in();
            Arc::new(environment)
        })
    })
}

/// The last part of each file's path below `/env/`. The first two are Sidero's.
pub const KERNEL: &str = "vmlinuz";
pub const INITRAMFS: &str = "initramfs.xz";
pub const UKI: &str = "uki.efi";
const CMDLINE: &str = "cmdline";

const CONFIG_ARG: &str = "talos.config=";

/// What a machine of one architecture boots.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub files: Files,
    /// The release's arguments, unless a file holds them.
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
            Files::Uki(_) => None,
        }
    }

    /// The kernel's arguments, a word each.
    pub fn args(&self, cmdline: &str) -> Vec<String> {
        let own = || words(&self.own_args);
        let is_replaced = |arg: &str| {
            let name = arg.split('=').next();
            own().any(|own| own == arg || own.strip_prefix('-') == name)
        };
        // A schematic may have been made for another netboot server, or for this one's UKIs.
        let stock: Vec<&str> = (words(&self.stock_args).chain(cmdline.split_whitespace()))
            .filter(|arg| !arg.starts_with(CONFIG_ARG))
            .collect();
        let added = own().filter(|arg| stock.is_empty() || !arg.starts_with('-'));
        let kept = stock.iter().copied().filter(|arg| !is_replaced(arg));
        kept.chain(added).map(str::to_owned).collect()
    }
}

fn words(args: &[String]) -> impl Iterator<Item = &str> {
    args.iter().flat_map(|arg| arg.split_whitespace())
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
        None if arch != Arch::Amd64 && spec.kernel.asset == built_in().kernel.asset => {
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
pub fn misfit(spec: &EnvironmentSpec, hardware: &StoredHardware) -> Option<String> {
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

/// The image that installs what the Environment boots, if that is known.
pub fn installer(spec: &EnvironmentSpec) -> Option<String> {
    Some(Release::new(spec.talos.as_ref()?).ok()?.installer())
}

/// Whether the Environment's own arguments say where the config is.
pub fn names_config_url(spec: &EnvironmentSpec) -> bool {
    words(&spec.kernel.args).any(|arg| arg.starts_with(CONFIG_ARG))
}

/// Whether no token can be added. Under Secure Boot, a UKI takes no arguments but its own.
pub fn fixes_config_url(environment: &Environment) -> bool {
    let spec = &environment.spec;
    let is_uki = (spec.talos.as_ref()).map_or(!spec.uki.url.is_empty(), |talos| talos.secure_boot);
    is_uki || names_config_url(spec)
}
