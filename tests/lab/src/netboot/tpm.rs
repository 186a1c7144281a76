//! A guest's TPM, which swtpm plays.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::QemuOption;
use crate::{Process, tool, wait_until};

pub struct Tpm {
    /// Its seeds are in there.
    state: PathBuf,
}

impl Tpm {
    pub fn in_folder(state: &Path) -> Self {
        let state = state.to_owned();
        Self { state }
    }

    /// Makes it another TPM from the next power-on.
    pub fn replace(&self) {
        fs::remove_dir_all(&self.state).expect("the TPM has never been on");
    }

    /// It serves one run of QEMU, with these options.
    pub fn power_on(&self) -> (Process, [QemuOption; 3]) {
        fs::create_dir_all(&self.state).expect("cannot make a folder");
        let socket = self.state.join("socket");
        drop(fs::remove_file(&socket));
        let (state, path) = (self.state.display(), socket.display());
        let mut swtpm = Command::new(tool("swtpm"));
        swtpm.args(["socket", "--tpm2"]).args([
            format!("--tpmstate=dir={state}"),
            format!("--ctrl=type=unixio,path={path}"),
        ]);
        let process = Process::spawn("swtpm", &swtpm, self.state.join("log"));
        wait_until("the TPM listens", Duration::from_secs(120), || {
            socket.exists()
        });
        let options = [
            ("-chardev", format!("socket,id=tpm,path={path}")),
            ("-tpmdev", "emulator,id=tpm,chardev=tpm".to_owned()),
            ("-device", "tpm-tis,tpmdev=tpm".to_owned()),
        ];
        (process, options)
    }
}
