//! `serve` on loopback, and requests to its dashboard.

use std::fs;
use std::process::Command;
use std::sync::OnceLock;

use ironwake_lab::proxmox::Proxmox;
use ironwake_lab::{KubeApi, repository, start_serve, write_boot_files};
use ironwake_lab::{Output, Process, Scratch, free_port, run, run_with_stdin, tool, wait_until};
use serde_json::{Value, json};

use crate::PATIENCE;

/// Each secret that the tests plant has this in it.
pub const SECRET: &str = "hunter2";
pub const TOKEN: &str = "hunter2-opens-the-dashboard";
/// Under this lease, a busy test machine does not change the leader.
pub const AS_REPLICA: &str = "--namespace default --leader-lease-duration 10m";

/// A folder with boot files and manifests, and the ports that its `serve` is given.
pub struct Site {
    pub folder: Scratch,
    pub boot_port: u16,
    pub log_port: u16,
    pub ui_port: u16,
    /// The flags that name its store.
    pub store: Vec<String>,
    pub cookie: OnceLock<String>,
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let version = match kind {
        "ServerSet" | "ProxmoxSite" | "ProxmoxPool" | "TalosCluster" => "ironwake.dev/v1alpha1",
        _ => "metal.sidero.dev/v1alpha2",
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

impl Site {
    /// Its set `nodes` wants no server, and its class `keeps-data` protects the disk `DATA`.
    pub fn new() -> Self {
        let folder = Scratch::new("dashboard");
        write_boot_files(&folder.join("assets"));
        let asset =
            json!({"url": format!("file://{}", folder.write("assets/talos", "talos").display())});
        let base = format!(
            "version: v1alpha1\nmachine:\n  type: worker\n  token: {SECRET}\n  ca: {{crt: Y3J0}}\n  \
            install: {{disk: /dev/sda}}\ncluster:\n  controlPlane: {{endpoint: https://192.0.2.99:6443}}\n"
        );
        let patch = format!("machine:\n  nodeLabels:\n    harmless: {SECRET}\n");
        let manifests = json!([
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "base"}, "stringData": {"value": base}},
            object("Environment", "default", json!({"kernel": asset, "initrd": asset})),
            object("ServerClass", "keeps-data", json!({"wipe": {"protect": [{"serial": "DATA"}]}})),
            object("ServerClass", "bios", json!({
                "qualifiers": {"hardware": [{"firmware": "bios"}]},
                "strategicPatches": [patch],
            })),
            object("ServerSet", "nodes", json!({
                "replicas": 0, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"},
            })),
        ]);
        folder.write("fleet.json", manifests.to_string());
        Self {
            folder,
            boot_port: free_port(),
            log_port: free_port(),
            ui_port: free_port(),
            store: Vec::new(),
            cookie: OnceLock::new(),
        }
    }

    /// Two on one API server, each to be served [`AS_REPLICA`].
    pub fn replicas() -> (KubeApi, [Self; 2]) {
        let api = KubeApi::start();
        api.install_crds(repository().join("crds"));
        let sites = [(); 2].map(|()| Self {
            store: vec![format!("--kubeconfig={}", api.kubeconfig().display())],
            ..Self::new()
        });
        // Replicas are given the same manifests.
        let [from, to] = sites.each_ref().map(|site| site.folder.join("fleet.json"));
        fs::copy(from, to).unwrap();
        (api, sites)
    }

    /// Deaf to the caller's environment, which may name a real store.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(tool("env"));
        command.args(["-i", env!("CARGO_BIN_EXE_ironwake")]);
        command.current_dir(self.folder.path());
        command.args(line.split_whitespace()).args(&self.store);
        command
    }

    pub fn run(&self, line: &str) -> Output {
        run(&mut self.command(line))
    }

    pub fn apply(&self, manifest: &Value) {
        run_with_stdin(&mut self.command("apply -f -"), &manifest.to_string()).success();
    }

    /// The ProxmoxSite `lab`, and its pool `burst`.
    pub fn add_pool(&self, pve: &Proxmox, min: u32) {
        self.apply(&json!([
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pve"}, "stringData": {"token": pve.token()}},
            object("ProxmoxSite", "lab", json!({
                "endpoint": pve.endpoint(),
                "caBundle": pve.ca_pem(),
                "tokenSecretRef": {"namespace": "default", "name": "pve", "key": "token"},
            })),
            object("ProxmoxPool", "burst", json!({
                "siteRef": {"name": "lab"}, "min": min, "max": 4, "disks": [{"storage": "local-lvm", "size": "32Gi"}],
            })),
        ]));
    }

    pub fn get(&self, object: &str) -> Value {
        self.run(&format!("get {object} -o json")).json()
    }

    /// All of `serve` but the dashboard's flags.
    pub fn serve_line(&self) -> String {
        let Self {
            boot_port,
            log_port,
            ..
        } = self;
        format!(
            "serve --manifests fleet.json --assets-dir assets --http-port {boot_port} --log-port {log_port}"
        )
    }

    pub fn serve(&self, flags: &str) -> Process {
        let address = format!("--ui-addr 127.0.0.1:{}", self.ui_port);
        self.start(&self.command(&format!("{} {address} {flags}", self.serve_line())))
    }

    pub fn start(&self, command: &Command) -> Process {
        start_serve(command, self.folder.write("log", ""))
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.ui_port)
    }

    /// From `ironwake dashboard`.
    pub fn link(&self) -> String {
        self.run("dashboard").success().trim_end().to_owned()
    }

    /// The token that `serve` has made.
    pub fn own_token(&self) -> String {
        let text = fs::read_to_string(self.folder.join("ironwake-data/ui-token"));
        text.unwrap().trim_end().to_owned()
    }

    /// With no cookie or token but what `args` have.
    pub fn ask(&self, path: &str, args: &[&str]) -> Reply {
        curl(&format!("{}{path}", self.origin()), args)
    }

    /// As a browser that has signed in by a link.
    pub fn request(&self, path: &str, args: &[&str]) -> Reply {
        let cookie = (self.cookie).get_or_init(|| curl(&self.link(), &[]).cookie());
        self.ask(path, &[&["-b", cookie.as_str()], args].concat())
    }

    /// Sends a form as the dashboard's own page would.
    pub fn post(&self, path: &str, form: &str) -> Reply {
        self.request(
            path,
            &["-H", &format!("Origin: {}", self.origin()), "-d", form],
        )
    }

    /// Reads the question, and says yes to it.
    #[track_caller]
    pub fn confirm(&self, path: &str) -> Reply {
        self.post(path, &self.request(path, &[]).form())
    }

    /// The page, once its text has `wanted`.
    #[track_caller]
    pub fn wait_for(&self, path: &str, wanted: &str) -> Reply {
        wait_until(&format!("{path} has {wanted:?}"), PATIENCE, || {
            let reply = self.request(path, &[]);
            let text = reply.text();
            text.contains(wanted).then_some(reply).ok_or(text)
        })
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

pub fn curl(url: &str, args: &[&str]) -> Reply {
    let mut curl = Command::new(tool("curl"));
    curl.args([
        "-sSig",
        "--noproxy",
        "*",
        "--path-as-is",
        "--max-time",
        "120",
        "-H",
        "Expect:",
    ]);
    let output = run(curl.args(args).arg(url)).success();
    let (head, body) = output.split_once("\r\n\r\n").unwrap();
    Reply {
        status: head.split(' ').nth(1).unwrap().parse().unwrap(),
        head: head.to_owned(),
        body: body.to_owned(),
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        let start = format!("{name}: ");
        (self.head.lines().find_map(|line| line.strip_prefix(&start))).unwrap_or_default()
    }

    /// The one that it sets, as a browser sends it back.
    #[track_caller]
    pub fn cookie(&self) -> String {
        let (cookie, _) = self.header("set-cookie").split_once(';').unwrap();
        cookie.to_owned()
    }

    /// Without tags, and with one space between words.
    pub fn text(&self) -> String {
        let pieces =
            (self.body.split('<')).map(|piece| piece.split_once('>').map_or(piece, |it| it.1));
        Vec::from_iter(pieces.flat_map(str::split_whitespace)).join(" ")
    }

    /// What the form of a confirmation sends.
    #[track_caller]
    pub fn form(&self) -> String {
        let Some((_, rest)) = self.body.split_once(r#"name="seen" value=""#) else {
            panic!("no question: {}", self.text());
        };
        format!("seen={}", rest.split('"').next().unwrap())
    }
}
