//! What Talos's Image Factory calls a release's files, and the arguments that each version boots with.

use std::ops::Range;

use ironwake_api::{Arch, Asset, TalosRelease};
use ironwake_talos::Version;

use super::Files;

pub const PUBLIC_HOST: &str = "factory.talos.dev";
/// The schematic with no extension and no argument.
pub const STOCK_SCHEMATIC: &str =
    "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";

const FIRST: Version = Version::new(0, 0);
const LAST: Version = Version::new(u32::MAX, 0);

const fn v1(minor: u32) -> Version {
    Version::new(1, minor)
}

#[derive(Clone, Copy, PartialEq)]
enum For {
    All,
    Only(Arch),
    SecureBoot,
}

/// As Talos's own images have them. The last console gets the output of init.
const ARGS: [(&str, Range<Version>, For); 13] = [
    ("talos.platform=metal", FIRST..LAST, For::All),
    ("console=ttyS0", FIRST..v1(8), For::Only(Arch::Amd64)),
    ("console=ttyAMA0", FIRST..LAST, For::Only(Arch::Arm64)),
    ("console=tty0", FIRST..LAST, For::All),
    ("init_on_alloc=1", FIRST..v1(14), For::All),
    ("slab_nomerge pti=on consoleblank=0", FIRST..LAST, For::All),
    ("nvme_core.io_timeout=4294967295", FIRST..v1(14), For::All),
    ("printk.devkmsg=on", FIRST..LAST, For::All),
    (
        "ima_template=ima-ng ima_appraise=fix ima_hash=sha512",
        FIRST..v1(11),
        For::All,
    ),
    ("selinux=1", v1(10)..LAST, For::All),
    ("module.sig_enforce=1", v1(12)..LAST, For::All),
    ("proc_mem.force_override=never", v1(13)..LAST, For::All),
    ("lockdown=confidentiality", FIRST..v1(14), For::SecureBoot),
];

/// Whether some release boots with it.
pub fn is_stock_arg(arg: &str) -> bool {
    let usual = ARGS.iter().filter(|(.., whom)| *whom != For::SecureBoot);
    (usual.flat_map(|(args, ..)| args.split(' '))).any(|stock| stock == arg)
}

pub struct Release<'a> {
    spec: &'a TalosRelease,
    version: Version,
    /// The whole version, with its `v`.
    pub tag: String,
    schematic: &'a str,
}

impl<'a> Release<'a> {
    pub fn new(spec: &'a TalosRelease) -> Result<Self, String> {
        let bare = spec.version.trim_start_matches('v');
        let version = Version::parse(bare).ok_or("needs a spec.talos.version such as v1.13.9")?;
        Ok(Self {
            spec,
            version,
            tag: format!("v{bare}"),
            schematic: match spec.schematic.as_str() {
                "" => STOCK_SCHEMATIC,
                given => given,
            },
        })
    }

    pub fn files(&self, arch: Arch) -> Files {
        if self.spec.secure_boot {
            return Files::Uki(self.file(&format!("metal-{arch}-secureboot-uki.efi")));
        }
        Files::Linux {
            kernel: self.file(&format!("kernel-{arch}")),
            initramfs: self.file(&format!("initramfs-{arch}.xz")),
            cmdline: (self.has_cmdline_file()).then(|| self.file(&format!("cmdline-metal-{arch}"))),
        }
    }

    pub fn args(&self, arch: Arch) -> Vec<String> {
        let applies = |whom: For| match whom {
            For::All => true,
            For::Only(only) => only == arch,
            For::SecureBoot => self.spec.secure_boot,
        };
        (ARGS.iter())
            .filter(|(_, versions, whom)| versions.contains(&self.version) && applies(*whom))
            .map(|(args, ..)| (*args).to_owned())
            .collect()
    }

    pub fn installer(&self) -> String {
        let name = match self.spec.secure_boot {
            true => "metal-installer-secureboot",
            false => "metal-installer",
        };
        format!("{}/{name}/{}:{}", self.registry(), self.schematic, self.tag)
    }

    /// Only the factory knows which arguments a schematic adds. A UKI holds its own.
    fn has_cmdline_file(&self) -> bool {
        self.schematic != STOCK_SCHEMATIC && !self.spec.secure_boot
    }

    fn file(&self, name: &str) -> Asset {
        let factory = match self.spec.factory.trim_end_matches('/') {
            "" => &format!("https://{PUBLIC_HOST}"),
            given => given,
        };
        Asset {
            url: format!("{factory}/image/{}/{}/{name}", self.schematic, self.tag),
            sha512: String::new(),
        }
    }

    /// A factory is a registry too. Its password must not reach a config.
    fn registry(&self) -> String {
        if !self.spec.registry.is_empty() {
            return self.spec.registry.clone();
        }
        let url = url::Url::parse(&self.spec.factory).ok();
        let url = url.filter(|url| url.scheme() != "file");
        match url.as_ref().map(|url| (url.host_str(), url.port())) {
            Some((Some(host), Some(port))) => format!("{host}:{port}"),
            Some((Some(host), None)) => host.to_owned(),
            _ => PUBLIC_HOST.to_owned(),
        }
    }
}
