//! Downloads and unpacks Debian's packages.
//!
//! apt checks the signatures. It works on a private state, so it needs no privilege and leaves the
//! machine's own lists and packages alone.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use ironwake_text::redact_urls;

use super::tool::{APT_CACHE, APT_GET, DPKG_DEB, Tool};
use super::{Architecture, BuildError, Cache, Transfer, create_dir, files_below, write};

const DEFAULT_MIRROR: &str = "http://deb.debian.org/debian";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const RECHECK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Package<'a> {
    /// The generic kernel. The cloud kernel lacks e1000, AHCI and IPMI.
    Kernel {
        suite: &'a str,
        arch: Architecture,
    },
    Ipxe,
}

impl<'a> Package<'a> {
    fn name(self) -> &'static str {
        match self {
            Self::Kernel { arch, .. } => match arch {
                Architecture::Amd64 => "linux-image-amd64",
                Architecture::Arm64 => "linux-image-arm64",
            },
            Self::Ipxe => "ipxe",
        }
    }

    fn architecture(self) -> Architecture {
        match self {
            Self::Kernel { arch, .. } => arch,
            // Every architecture lists the one package, which has all the builds.
            Self::Ipxe => Architecture::Amd64,
        }
    }

    fn suite(self) -> &'a str {
        match self {
            Self::Kernel { suite, .. } => suite,
            // Earlier releases have an iPXE of 2019, with no arm64 build and no `autoexec.ipxe`.
            Self::Ipxe => "trixie",
        }
    }
}

pub struct Archive<'a> {
    pub cache: &'a Cache,
    pub mirror: Option<&'a str>,
    pub refresh: bool,
    pub say: &'a dyn Fn(&str),
    pub transfer: Transfer<'a>,
}

impl Archive<'_> {
    /// The package's file in the cache, downloaded first if need be.
    pub fn fetch(&self, package: Package) -> Result<PathBuf, BuildError> {
        let entry = format!("packages/{}-{}", package.name(), package.suite());
        let entry = self.cache.dir.join(entry);
        if self.refresh || package_in(&entry).is_err() {
            self.download(package, &entry)
                .map_err(|source| BuildError::Download {
                    package: package.name(),
                    suite: package.suite().to_owned(),
                    source: Box::new(source),
                })?;
        }
        let file = package_in(&entry)?;
        (self.say)(&format!("Using {}", file.display()));
        Ok(file)
    }

    fn download(&self, package: Package, entry: &Path) -> Result<(), BuildError> {
        APT_GET.find()?;
        if !Path::new(KEYRING).exists() {
            return Err(BuildError::Missing {
                what: KEYRING,
                package: "debian-archive-keyring",
            });
        }
        let mirror = self.mirror.map_or_else(own_mirror, str::to_owned);
        (self.say)(&format!(
            "Downloading {} from Debian {} at {}",
            package.name(),
            package.suite(),
            redact_urls(&mirror)
        ));
        let scratch = self.cache.scratch()?;
        let apt = PrivateApt::create(scratch.path(), &mirror, package)?;
        apt.run(APT_GET, &["update", "--error-on=any"])?;
        let name = match package {
            Package::Ipxe => package.name().to_owned(),
            // The kernel's own package has its version in its name.
            Package::Kernel { .. } => {
                let depends = apt.run(APT_CACHE, &["depends", package.name()])?;
                let image = kernel_package(&depends).ok_or(BuildError::Tool {
                    program: APT_CACHE.program,
                    message: format!("{} depends on no kernel", package.name()),
                })?;
                image.to_owned()
            }
        };
        apt.download(&name, self.transfer)?;
        Cache::keep(&apt.downloads, entry)
    }
}

struct PrivateApt {
    config: PathBuf,
    downloads: PathBuf,
}

impl PrivateApt {
    fn create(dir: &Path, mirror: &str, package: Package) -> Result<Self, BuildError> {
        let (suite, arch) = (package.suite(), package.architecture().name());
        for folder in ["lists/partial", "cache", "empty", "downloads"] {
            create_dir(&dir.join(folder))?;
        }
        let source = format!("deb [arch={arch} signed-by={KEYRING}] {mirror} {suite} main\n");
        write(&dir.join("sources.list"), source.as_bytes())?;
        write(&dir.join("status"), b"")?;
        // This is read after the machine's settings: its proxy stays, and its hooks, which would
        // act on the machine, and its extra indexes go.
        let settings = format!(
            r#"Dir::Etc::SourceList "{dir}/sources.list";
Dir::Etc::SourceParts "{dir}/empty";
Dir::Etc::Preferences "{dir}/empty/none";
Dir::Etc::PreferencesParts "{dir}/empty";
Dir::State::Lists "{dir}/lists";
Dir::State::status "{dir}/status";
Dir::Cache "{dir}/cache";
APT::Architecture "{arch}";
APT::Default-Release "";
Acquire::Languages "none";
Acquire::Retries "3";
#clear APT::Architectures;
#clear APT::Update;
#clear Acquire::IndexTargets::deb::CNF;
#clear Acquire::IndexTargets::deb::Contents-deb;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::DEP-11-icons;
#clear Acquire::IndexTargets::deb::DEP-11-icons-small;
"#,
            dir = dir.display()
        );
        let config = dir.join("apt.conf");
        write(&config, settings.as_bytes())?;
        let downloads = dir.join("downloads");
        Ok(Self { config, downloads })
    }

    /// apt tells its progress only to a terminal, so the growing file is watched.
    fn download(&self, name: &str, transfer: Transfer) -> Result<(), BuildError> {
        // `'URL' FILE SIZE CHECKSUM`
        let line = self.run(APT_GET, &["download", "--print-uris", name])?;
        let mut words = line.split_whitespace().skip(1);
        let file = self.downloads.join(words.next().unwrap_or_default());
        let total = words.next().and_then(|size| size.parse().ok()).unwrap_or(0);
        thread::scope(|scope| {
            let apt = scope.spawn(|| self.run(APT_GET, &["download", name]));
            while !apt.is_finished() {
                transfer(file.metadata().map_or(0, |file| file.len()), total);
                thread::sleep(RECHECK);
            }
            transfer(total, total);
            let outcome = apt
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.map(drop)
        })
    }

    fn run(&self, tool: Tool, args: &[&str]) -> Result<String, BuildError> {
        let output = tool.run_with(|command| {
            command.current_dir(&self.downloads);
            command.arg("-c").arg(&self.config).args(args)
        })?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}

/// The mirror in this machine's own sources, since a site may allow no other.
fn own_mirror() -> String {
    let format = "$(RELEASE) $(REPO_URI)";
    let targets = APT_GET.run(["indextargets", "--no-release-info", "--format", format]);
    let targets = String::from_utf8_lossy(&targets.unwrap_or_default()).into_owned();
    debian_mirror(&targets).unwrap_or(DEFAULT_MIRROR).to_owned()
}

/// Picks Debian's archive from lines of `SUITE URL`. Vendors use Debian's suite names too, but
/// only Debian has `-updates` beside them.
fn debian_mirror(targets: &str) -> Option<&str> {
    const SUITES: [&str; 7] = [
        "bullseye",
        "bookworm",
        "trixie",
        "forky",
        "oldstable",
        "stable",
        "testing",
    ];
    targets.lines().find_map(|line| {
        let (suite, url) = line.split_once(' ')?;
        let suite = suite.strip_suffix("-updates")?;
        SUITES.contains(&suite).then_some(url)
    })
}

fn kernel_package(depends: &str) -> Option<&str> {
    (depends.lines())
        .filter_map(|line| line.trim().strip_prefix("Depends: "))
        .find(|name| name.starts_with("linux-image-"))
}

fn package_in(folder: &Path) -> Result<PathBuf, BuildError> {
    (files_below(folder)?.into_iter())
        .find(|file| file.extension().is_some_and(|ending| ending == "deb"))
        .map(|file| folder.join(file))
        .ok_or_else(|| BuildError::input(folder, "holds no package"))
}

/// A package's files, in a folder that goes when this is dropped.
pub struct Unpacked {
    dir: tempfile::TempDir,
    files: Vec<PathBuf>,
}

impl Unpacked {
    pub fn new(package: &Path, cache: &Cache) -> Result<Self, BuildError> {
        let dir = cache.scratch()?;
        DPKG_DEB.run_with(|command| command.args(["-x", "--"]).arg(package).arg(dir.path()))?;
        let files = files_below(dir.path())?;
        Ok(Self { dir, files })
    }

    /// The first regular file with such a name, in any folder. A link would not do: it may lead to
    /// this machine's own files.
    pub fn find(&self, wanted: impl Fn(&str) -> bool) -> Option<PathBuf> {
        let name_fits = |file: &&PathBuf| {
            (file.file_name().and_then(|name| name.to_str())).is_some_and(&wanted)
        };
        Some(self.dir.path().join(self.files.iter().find(name_fits)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_debians_own_archive_counts_as_a_mirror() {
        let others = "bookworm https://vendor.example/linux/debian/\n\
                      bookworm-security http://mirror.example/debian-security/\n\
                      noble-updates http://mirror.example/ubuntu/\n";
        assert_eq!(debian_mirror(others), None);
        let with_debian = format!("{others}bookworm-updates http://mirror.example/debian/\n");
        assert_eq!(
            debian_mirror(&with_debian),
            Some("http://mirror.example/debian/")
        );
    }

    #[test]
    fn the_kernel_is_the_metapackages_dependency() {
        let depends = "linux-image-amd64\n  Depends: kmod\n  Depends: linux-image-6.1.0-9-amd64\n";
        assert_eq!(kernel_package(depends), Some("linux-image-6.1.0-9-amd64"));
    }
}
