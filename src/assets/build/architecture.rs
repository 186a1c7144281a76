//! The architectures that the agent runs on, and how their kernels are recognised.

use super::bytes::bytes_at;

#[derive(Clone, Copy)]
pub enum Architecture {
    Amd64,
    Arm64,
}

impl Architecture {
    /// Debian's name, which is also that of its folder among the assets.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    pub fn kernel_format(self) -> &'static str {
        match self {
            Self::Amd64 => "a bzImage",
            Self::Arm64 => "an uncompressed Image",
        }
    }

    /// What `uname -r` will say, if `image` is a kernel for this architecture.
    pub fn kernel_release(self, image: &[u8]) -> Option<&str> {
        let version = match self {
            Self::Amd64 => x86_version(image),
            Self::Arm64 => arm64_version(image),
        };
        let mut words = version?.split(|byte| matches!(byte, b' ' | 0));
        let release = str::from_utf8(words.next()?).ok()?;
        // It becomes a folder's name.
        let plain = release.starts_with(|c: char| c.is_ascii_digit()) && !release.contains('/');
        plain.then_some(release)
    }
}

/// From the header that Linux's x86 boot protocol describes.
fn x86_version(image: &[u8]) -> Option<&[u8]> {
    if bytes_at(image, 0x202)? != *b"HdrS" {
        return None;
    }
    image.get(0x200 + usize::from(u16::from_le_bytes(bytes_at(image, 0x20e)?))..)
}

/// This header has no version, so it comes from the banner that the kernel prints.
fn arm64_version(image: &[u8]) -> Option<&[u8]> {
    if bytes_at(image, 0x38)? != *b"ARM\x64" {
        return None;
    }
    let banner = regex::bytes::Regex::new("Linux version ([0-9])").ok()?;
    image.get(banner.captures(image)?.get(1)?.start()..)
}
