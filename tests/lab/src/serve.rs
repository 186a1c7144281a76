//! Starts `ironwake serve`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use crate::{Process, wait_until};

const PATIENCE: Duration = Duration::from_secs(300);
const BOOT_FILES: [&str; 4] = [
    "ipxe/undionly.kpxe",
    "ipxe/snp.efi",
    "agent/amd64/vmlinuz",
    "agent/amd64/initramfs",
];

/// Keeps the caller's environment from a command, since it may name a real store or a proxy.
pub fn deaf(mut command: Command) -> Command {
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("IRONWAKE_") || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    command
}

/// Fills an assets folder with stand-ins, each of which holds its own name.
pub fn write_boot_files(assets: &Path) {
    for name in BOOT_FILES {
        let path = assets.join(name);
        fs::create_dir_all(path.parent().expect("it is in a folder"))
            .expect("cannot make a folder");
        fs::write(path, name).expect("cannot write a boot file");
    }
}

/// Adds stand-ins for the Image Factory's Talos v1.13.9 with no extension, and gives their URL.
pub fn write_factory(assets: &Path) -> String {
    let stock = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";
    let release = assets.join(format!("factory/image/{stock}/v1.13.9"));
    fs::create_dir_all(&release).expect("cannot make a folder");
    for name in ["kernel-amd64", "initramfs-amd64.xz"] {
        fs::write(release.join(name), name).expect("cannot write a boot file");
    }
    format!("file://{}/factory", assets.display())
}

/// Starts the command, appends what it writes to `log`, and waits until this run says that it is ready.
#[track_caller]
pub fn start_serve(command: &Command, log: impl AsRef<Path>) -> Process {
    let earlier = fs::read(&log).unwrap_or_default().len();
    let mut process = Process::spawn("ironwake serve", command, &log);
    wait_until("serve is ready", PATIENCE, || {
        process.assert_running();
        let written = fs::read(&log).unwrap_or_default();
        let own = String::from_utf8_lossy(&written[earlier..]);
        own.contains(" ready\n") || own.contains(r#""message":"ready""#)
    });
    process
}
