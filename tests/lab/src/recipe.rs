//! Follows a recipe of `deploy/examples` as its reader does: in a copy, with the README's commands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::proxmox::Proxmox;
use crate::{Namespace, Output, Scratch, repository, run, run_with_stdin, tool};

pub struct Recipe {
    pub readme: String,
    pub folder: Scratch,
    /// The data folder of the store that the commands use.
    pub store: PathBuf,
    binary: PathBuf,
    /// It has no link, so a command cannot reach an address that a recipe names.
    network: Namespace,
}

impl Recipe {
    /// Copies a recipe, and does its preparation for this site.
    pub fn prepare(name: &str, binary: &Path, proxmox: &Proxmox) -> Self {
        let folder = Scratch::new("recipe");
        folder.write("cluster.yaml", read(&format!("{name}/cluster.yaml")));
        folder.write("proxmox.token", make_token(proxmox) + "\n");
        let mut recipe = Self {
            readme: read(&format!("{name}/README.md")),
            store: folder.join("data"),
            folder,
            binary: binary.to_owned(),
            network: Namespace::create(),
        };
        let indented = |pem: &str| pem.trim_end().replace('\n', "\n    ");
        let placeholder = "-----BEGIN CERTIFICATE-----\nREPLACE\n-----END CERTIFICATE-----";
        recipe.replace(&indented(placeholder), &indented(&proxmox.ca_pem()));
        recipe.replace("https://192.0.2.2:8006", &proxmox.endpoint());
        recipe
    }

    pub fn manifest(&self) -> String {
        fs::read_to_string(self.folder.join("cluster.yaml")).expect("cannot read the manifest")
    }

    /// In the manifest and in the README.
    #[track_caller]
    pub fn replace(&mut self, old: &str, new: &str) {
        let manifest = self.manifest();
        assert!(
            manifest.contains(old) || self.readme.contains(old),
            "the recipe has no {old:?}"
        );
        self.folder
            .write("cluster.yaml", manifest.replace(old, new));
        self.readme = self.readme.replace(old, new);
    }

    /// The README's first code block that has `text` in it.
    #[track_caller]
    pub fn block(&self, text: &str) -> &str {
        block(&self.readme, text)
    }

    /// Runs commands in the copy, up to the first that fails.
    pub fn shell(&self, script: &str) -> Output {
        let programs = [self.binary.clone(), tool("talosctl"), tool("kubectl")];
        let path = env::join_paths(programs.iter().filter_map(|program| program.parent()));
        let mut bash = self.network.command(tool("bash"));
        bash.args(["-euo", "pipefail", "-c", script])
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", path.expect("no folder's name has a colon"))
            .env("HOME", self.folder.path())
            .env("IRONWAKE_DATA_DIR", &self.store);
        run(&mut bash)
    }
}

/// Panics unless talosctl finds this config fit for a node.
#[track_caller]
pub fn assert_valid_config(config: &str) {
    let mut talosctl = Command::new(tool("talosctl"));
    talosctl.args(["validate", "--mode", "metal", "--config", "/dev/stdin"]);
    run_with_stdin(&mut talosctl, config).success();
}

/// Carries out the manual's `pveum` commands, so that the token has no other right.
fn make_token(proxmox: &Proxmox) -> String {
    let manual = read("../../docs/proxmox.md");
    let (mut id, mut token, mut roles) = (String::new(), None, BTreeMap::new());
    for command in block(&manual, "pveum").lines() {
        let words = Vec::from_iter(command.split([' ', '"']).filter(|word| !word.is_empty()));
        match words[..] {
            ["pveum", "pool", "add", pool] => proxmox.add_pool(pool),
            ["pveum", "user", "token", "add", user, name] => {
                id = format!("{user}!{name}");
                token = Some(proxmox.add_token(&id, &[]));
            }
            ["pveum", "role", "add", role, "--privs", ref privileges @ ..] => {
                roles.insert(role, privileges.to_vec());
            }
            ["grant", path, granted] => {
                (granted.split(',')).for_each(|role| proxmox.grant(&id, path, &roles[role]));
            }
            ["pveum", "user", "add", _] | ["grant()", ..] => {}
            _ => panic!("the lab cannot carry out `{command}`"),
        }
    }
    token.expect("the manual makes no token")
}

#[track_caller]
fn block<'a>(markdown: &'a str, text: &str) -> &'a str {
    let mut blocks = markdown.split("```").skip(1).step_by(2);
    let block = blocks.find(|block| block.contains(text));
    match block.and_then(|block| block.split_once('\n')) {
        Some((_language, code)) => code,
        None => panic!("no code block has {text:?}"),
    }
}

fn read(file: &str) -> String {
    let path = repository().join("deploy/examples").join(file);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
