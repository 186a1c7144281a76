//! Network namespaces that have no name and vanish with their processes.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use crate::{Process, Scratch, run, tool, wait_until};

/// A network namespace with loopback up and no link to the host's network.
///
/// Without root it lies in a user namespace, in which its commands are root.
pub struct Namespace {
    holder: Process,
    _folder: Scratch,
}

impl Namespace {
    pub fn create() -> Self {
        let mut unshare = Command::new(tool("unshare"));
        if !is_root() {
            unshare.args(["--user", "--map-root-user"]);
        }
        Self::held_by(unshare)
    }

    /// Another namespace, which a veth pair can join to this one.
    pub fn sibling(&self) -> Self {
        Self::held_by(self.command(tool("unshare")))
    }

    fn held_by(mut unshare: Command) -> Self {
        let folder = Scratch::new("namespace");
        unshare.args(["--net", "sh", "-c", "echo entered; exec sleep infinity"]);
        let mut holder = Process::spawn("unshare", &unshare, folder.join("log"));
        // Until then the holder is still on the host's network, and so would our commands be.
        wait_until("a namespace exists", Duration::from_secs(60), || {
            assert!(
                holder.exit_status().is_none(),
                "cannot make a network namespace: run `make test`, which uses sudo if it must"
            );
            holder.log().contains("entered")
        });
        let namespace = Self {
            holder,
            _folder: folder,
        };
        namespace.ip("link set lo up");
        namespace
    }

    /// The process id by which `ip` can name this namespace.
    pub fn id(&self) -> u32 {
        self.holder.id()
    }

    /// A command that runs `program` inside.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        enter(self.id(), program)
    }

    /// Runs `ip` inside, with arguments that are separated by spaces.
    #[track_caller]
    pub fn ip(&self, arguments: &str) {
        run(self.command(tool("ip")).args(arguments.split(' '))).success();
    }
}

/// A command that runs `program` in the namespace with this id.
pub(crate) fn enter(id: u32, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(tool("nsenter"));
    command.args(["--target", &id.to_string(), "--net"]);
    if !is_root() {
        command.args(["--user", "--preserve-credentials"]);
    }
    command.arg("--").arg(program);
    command
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
