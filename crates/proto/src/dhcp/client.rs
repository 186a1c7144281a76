//! Tells from its options what is asking, and so what it can boot.

use super::packet::{Options, option};
use crate::Platform;

pub const PXE_CLASS: &str = "PXEClient";
pub const HTTP_CLASS: &str = "HTTPClient";
const U_BOOT_CLASS: &str = "U-Boot";

/// The features that iPXE lists in its own option.
const IPXE_HTTP: u8 = 0x13;
const IPXE_BZIMAGE: u8 = 0x18;
const IPXE_FEATURES: std::ops::RangeInclusive<u8> = 0x10..=0x4f;

/// From IANA's processor architecture types. RFC 4578 has 7 and 9 the wrong way round, and
/// firmware uses both for amd64. U-Boot runs EFI programs.
fn platform_of(architecture: u16) -> Option<Platform> {
    match architecture {
        0 => Some(Platform::Bios),
        7 | 9 | 16 => Some(Platform::UefiAmd64),
        11 | 19 | 22 | 24 => Some(Platform::UefiArm64),
        _ => None,
    }
}

/// The builds of iPXE that it runs, best first. The firmware's own driver has just proved that
/// it works, so the builds that use it lead.
pub fn binaries(platform: Platform) -> &'static [&'static str] {
    match platform {
        Platform::Bios => &["undionly.kpxe"],
        Platform::UefiAmd64 => &["snp.efi", "ipxe.efi"],
        Platform::UefiArm64 => &["snp-arm64.efi", "ipxe-arm64.efi"],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// Loads iPXE by TFTP.
    Pxe(Platform),
    /// Loads iPXE by HTTP.
    HttpBoot(Platform),
    /// Runs the boot script. Given iPXE again, it would load it for ever.
    Ipxe,
    Unsupported {
        architecture: u16,
    },
    /// Its boot EEPROM says that it is a PC, and runs neither iPXE nor any EFI program.
    RaspberryPi,
}

impl Client {
    /// None for whatever is not netbooting, such as an operating system that wants a lease.
    pub fn of(options: &Options) -> Option<Self> {
        let class = options.get(option::VENDOR_CLASS);
        let is = |name: &str| class.starts_with(name.as_bytes());
        let (listed, _) = options.get(option::ARCHITECTURE).as_chunks::<2>();
        let mut architectures: Vec<u16> = listed.iter().map(|&a| u16::from_be_bytes(a)).collect();
        if architectures.is_empty() && (is(PXE_CLASS) || is(HTTP_CLASS)) {
            // ROMs from before option 93 are all for BIOS.
            architectures.push(architecture_in(class).unwrap_or(0));
        }
        let architecture = *architectures.first()?;
        let platform = architectures.into_iter().find_map(platform_of);
        match platform {
            _ if !(is(PXE_CLASS) || is(HTTP_CLASS) || is(U_BOOT_CLASS)) => None,
            None => Some(Self::Unsupported { architecture }),
            Some(Platform::Bios) if is_raspberry_pi(options) => Some(Self::RaspberryPi),
            // A U-Boot that was built with no architecture says 0, and is no PC.
            Some(Platform::Bios) if !is(PXE_CLASS) => Some(Self::Unsupported { architecture }),
            Some(platform) if is_capable_ipxe(options, platform) => Some(Self::Ipxe),
            Some(platform) if is(HTTP_CLASS) => Some(Self::HttpBoot(platform)),
            Some(platform) => Some(Self::Pxe(platform)),
        }
    }
}

/// Its GUID starts with the model's four letters, after the byte that gives the GUID's type.
fn is_raspberry_pi(options: &Options) -> bool {
    let guid = options.get(option::UUID);
    let guid = guid.strip_prefix(&[0]).unwrap_or(guid);
    guid.starts_with(b"RPi4") || guid.starts_with(b"RPi5")
}

/// The number in `PXEClient:Arch:00007:UNDI:003016`.
fn architecture_in(class: &[u8]) -> Option<u16> {
    let field = class.split(|&byte| byte == b':').nth(2)?;
    str::from_utf8(field).ok()?.parse().ok()
}

/// Option ROMs that were cut down to fit, such as VirtualBox's, lack HTTP or Linux's image format.
/// They count as plain firmware, and so load a whole iPXE first.
fn is_capable_ipxe(options: &Options, platform: Platform) -> bool {
    let features = Options::parse(options.get(option::IPXE));
    let has = |feature| !features.get(feature).is_empty();
    if IPXE_FEATURES.into_iter().any(has) {
        return has(IPXE_HTTP) && (platform != Platform::Bios || has(IPXE_BZIMAGE));
    }
    // iPXE leaves out the length that RFC 3004 puts before a class; a relay may restore it.
    matches!(options.get(option::USER_CLASS), b"iPXE" | b"\x04iPXE")
}
