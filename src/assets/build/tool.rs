//! Runs the system's programs, and names the package of one that is missing.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ironwake_text::redact_urls;

use super::{BuildError, cannot};

#[derive(Clone, Copy)]
pub struct Tool {
    pub program: &'static str,
    package: &'static str,
}

pub const APT_CACHE: Tool = Tool::new("apt-cache", "apt");
pub const APT_GET: Tool = Tool::new("apt-get", "apt");
pub const DEPMOD: Tool = Tool::new("depmod", "kmod");
pub const DPKG_DEB: Tool = Tool::new("dpkg-deb", "dpkg");
pub const GZIP: Tool = Tool::new("gzip", "gzip");
pub const MODINFO: Tool = Tool::new("modinfo", "kmod");
pub const XZ: Tool = Tool::new("xz", "xz-utils");
pub const ZSTD: Tool = Tool::new("zstd", "zstd");

impl Tool {
    const fn new(program: &'static str, package: &'static str) -> Self {
        Self { program, package }
    }

    pub fn find(self) -> Result<PathBuf, BuildError> {
        let path = env::var_os("PATH").unwrap_or_default();
        // Debian leaves these off an ordinary user's PATH, and kmod lives there.
        let system = ["/usr/sbin", "/sbin"].map(PathBuf::from);
        (env::split_paths(&path).chain(system))
            .map(|dir| dir.join(self.program))
            .find(|file| file.is_file())
            .ok_or(BuildError::Missing {
                what: self.program,
                package: self.package,
            })
    }

    /// Gives the program's standard output.
    pub fn run(
        self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<u8>, BuildError> {
        self.run_with(|command| command.args(args))
    }

    /// As [`Self::run`], for a call that needs more than arguments.
    pub fn run_with(
        self,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Vec<u8>, BuildError> {
        let program = self.find()?;
        let mut command = Command::new(&program);
        command.env("LC_ALL", "C").stdin(Stdio::null());
        let output = (prepare(&mut command).output()).map_err(cannot("run", &program))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let message = match String::from_utf8_lossy(&output.stderr).trim() {
            "" => output.status.to_string(),
            text => redact_urls(text),
        };
        let program = self.program;
        Err(BuildError::Tool { program, message })
    }
}
