//! A temporary folder that is removed even if this process is killed.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Waits for its input to close, which happens however the owner ends. It tries more than once
/// because processes that die with the owner may still be writing.
const JANITOR: &str = r#"read -r _; for _ in 1 2 3; do rm -rf -- "$0" && break; sleep 1; done"#;

/// A temporary folder.
pub struct Scratch {
    path: PathBuf,
    janitor: Child,
}

impl Scratch {
    /// Makes a folder whose name contains `purpose`.
    pub fn new(purpose: &str) -> Self {
        let path = tempfile::Builder::new()
            .prefix(&format!("ironwake-{purpose}-"))
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .expect("cannot make a temporary folder")
            .keep();
        let janitor = Command::new("sh")
            .args(["-c", JANITOR])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of Ctrl-C.
            .process_group(0)
            .spawn()
            .expect("cannot run sh");
        Self { path, janitor }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        std::fs::write(&path, contents)
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the janitor's input.
        let _ = self.janitor.wait();
    }
}
