//! A cluster's files as the real talosctl writes them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ironwake_lab::{Output, Scratch, run, tool};

use crate::VIP;

pub struct Generated {
    folder: Scratch,
}

impl Generated {
    /// `talos` is the version of its installer, and `flags` go to `talosctl gen config`.
    pub fn new(name: &str, talos: &str, flags: &[&str]) -> Self {
        let generated = Self {
            folder: Scratch::new("talosctl"),
        };
        // An older contract spares the search for an RSA key.
        generated
            .run(&["gen", "secrets", "--talos-version=v1.6"])
            .success();
        let (endpoint, image) = (
            format!("https://{VIP}:6443"),
            format!("--install-image=ghcr.io/siderolabs/installer:{talos}"),
        );
        let call = [
            "gen",
            "config",
            name,
            &endpoint,
            &image,
            "--with-secrets=secrets.yaml",
            "--kubernetes-version=v1.34.3",
        ];
        generated.run(&[&call, flags].concat()).success();
        generated
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Such as `controlplane.yaml`, `worker.yaml`, `secrets.yaml` or `talosconfig`.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("talosctl has written the file")
    }

    /// Runs talosctl in the folder, with its talosconfig.
    pub fn run(&self, args: &[&str]) -> Output {
        let mut talosctl = Command::new(tool("talosctl"));
        talosctl
            .env_clear()
            .env("HOME", self.folder.path())
            .env("TALOSCONFIG", self.path("talosconfig"));
        run(talosctl.current_dir(self.folder.path()).args(args))
    }
}
