//! The version of a Talos release.

use std::fmt;

/// A pre-release such as `v1.14.0-rc.1` counts as its release. `v1.13` sorts before `v1.13.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: Option<u32>,
}

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self {
            major,
            minor,
            patch: None,
        }
    }

    pub const fn release(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch: Some(patch),
        }
    }

    /// Reads `v1.13.9`, `1.13` or `v1.14.0-rc.1`.
    pub fn parse(tag: &str) -> Option<Self> {
        let bare = tag.strip_prefix('v').unwrap_or(tag);
        let mut numbers = bare.split(['-', '+']).next()?.split('.').map(str::parse);
        let version = Self {
            major: numbers.next()?.ok()?,
            minor: numbers.next()?.ok()?,
            patch: numbers.next().transpose().ok()?,
        };
        numbers.next().is_none().then_some(version)
    }

    /// The tag of an image such as `factory.talos.dev/metal-installer/ID:v1.13.9@sha256:…`.
    pub fn of_image(image: &str) -> Option<Self> {
        let name = image.split('@').next()?.rsplit('/').next()?;
        let tag = name.split_once(':')?.1;
        Self::parse(tag).filter(|it| tag.starts_with('v') && it.patch.is_some())
    }

    /// The last folder in a URL that is named as a release, as at GitHub and the Image Factory.
    pub fn of_url(url: &str) -> Option<Self> {
        let path = url.split(['?', '#']).next()?;
        let folders = path.rsplit('/').skip(1).filter(|it| it.starts_with('v'));
        folders
            .filter_map(Self::parse)
            .find(|it| it.patch.is_some())
    }

    /// Without its patch number.
    pub const fn series(self) -> Self {
        Self::new(self.major, self.minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "v{}.{}", self.major, self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(out, ".{patch}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_read_and_ordered() {
        let read = |tag| Version::parse(tag).map(|it| it.to_string());
        assert_eq!(read("v1.14.0-rc.1").as_deref(), Some("v1.14.0"));
        assert_eq!(read("1.13").as_deref(), Some("v1.13"));
        for tag in ["", "latest", "v1", "v1.x", "v1.2.3.4", "v1.2."] {
            assert_eq!(read(tag), None, "{tag}");
        }
        assert!(Version::release(1, 9, 6) < Version::new(1, 10));
        assert!(Version::new(1, 10) < Version::release(1, 10, 0));
    }

    #[test]
    fn images_and_urls_name_their_release() {
        let release = Some(Version::release(1, 13, 9));
        assert_eq!(Version::of_image("r:5000/i:v1.13.9@sha256:00"), release);
        assert_eq!(Version::of_image("r:5000/installer"), None);
        assert_eq!(Version::of_image("r/installer:2024.1"), None);
        assert_eq!(Version::of_url("https://h/image/ab/v1.13.9/k?v1"), release);
        assert_eq!(Version::of_url("http://10.0.0.1/v1/vmlinuz"), None);
    }
}
