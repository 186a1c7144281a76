//! The whole lab, and waiting for things to happen in it.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::network::Network;
use super::serve::{Serve, ironwake, probe};
use super::{Guest, Machine, boot_files};
use crate::proxmox::Proxmox;
use crate::{
    KubeApi, Namespace, Outcome, Output, Process, Scratch, repository, run, tool, wait_until,
};

const STORE_FILE: &str = "data/ironwake.redb";

/// Enough for several emulated guests to boot on a busy machine.
const DEADLINE: Duration = Duration::from_secs(600);
/// The real Talos unpacks images and starts Kubernetes, which takes far longer when emulated.
const TALOS_DEADLINE: Duration = Duration::from_secs(2400);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    /// Operated with `ironwake`.
    Embedded,
    /// Operated with `kubectl`. `serve` has only the rights of `deploy/rbac.yaml`.
    Kubernetes,
}

pub struct Lab {
    // Fields drop in this order, which is also the order of the logs after a failure.
    guests: Vec<Guest>,
    serve: RefCell<Serve>,
    mirror: Option<Process>,
    pub(super) kube: Option<KubeApi>,
    network: RefCell<Network>,
    binary: PathBuf,
    deadline: Duration,
    pub(super) folder: Scratch,
}

impl Lab {
    /// Starts the network, the store and `binary serve`, and powers the machines on.
    pub fn start(binary: &Path, store: Store, machines: &[Machine]) -> Self {
        Self::start_with_assets(binary, Some(&boot_files::assets()), store, machines)
    }

    /// With other boot files, or with those that `binary` finds by itself.
    pub fn start_with_assets(
        binary: &Path,
        assets: Option<&Path>,
        store: Store,
        machines: &[Machine],
    ) -> Self {
        let folder = Scratch::new("lab");
        let network = Network::start(folder.path());
        let kube = (store == Store::Kubernetes).then(|| KubeApi::start_in(&network.server));
        let kubeconfig = kube.as_ref().map(|kube| {
            kube.install_crds(repository().join("crds"));
            let rbac = repository().join("deploy/rbac.yaml");
            kube.kubectl(["apply", "-f", &rbac.to_string_lossy()])
                .success();
            kube.kubeconfig_for_service_account("ironwake-system", "ironwake")
        });
        let data_dir = folder.join("data");
        let (flags, deadline): (&[&str], _) = match machines.iter().any(|it| it.runs_talos) {
            true => (&[], TALOS_DEADLINE),
            false => (&["--install-grace=20s"], DEADLINE),
        };
        let serve = Serve::start(
            binary,
            &network.server,
            &data_dir,
            assets,
            kubeconfig.as_deref(),
            flags,
        );
        let guests = (machines.iter().zip(1..))
            .map(|(machine, number)| Guest::start(machine, number, &network, folder.path()))
            .collect();
        Self {
            guests,
            serve: RefCell::new(serve),
            mirror: None,
            kube,
            network: RefCell::new(network),
            binary: binary.to_owned(),
            deadline,
            folder,
        }
    }

    /// In the order of the machines that it was started with.
    pub fn guests(&self) -> &[Guest] {
        &self.guests
    }

    /// Holds the store (`data`), `ironwake.log`, and each guest's console and disks.
    pub fn folder(&self) -> &Scratch {
        &self.folder
    }

    /// Runs `ironwake` beside the server, in the lab's folder.
    pub fn ironwake(&self, args: &[&str]) -> Output {
        let mut command = ironwake(&self.binary, &self.network.borrow().server);
        run(command.current_dir(self.folder.path()).args(args))
    }

    /// A command that runs `program` in the network of `serve`.
    pub fn beside_server(&self, program: PathBuf) -> Command {
        self.network.borrow().server.command(program)
    }

    /// Another host on the boot network, at `10.77.0.66`.
    pub fn add_host(&self) -> Namespace {
        let site = &self.network.borrow().site;
        let host = site.sibling();
        site.ip(&format!(
            "link add host type veth peer name eth0 netns {}",
            host.id()
        ));
        site.ip("link set host master br0 up");
        host.ip("address add 10.77.0.66/24 dev eth0");
        host.ip("link set eth0 up");
        host
    }

    /// What `serve` has logged over all its runs.
    pub fn log(&self) -> String {
        self.serve.borrow().process.log()
    }

    /// Sends SIGKILL to `serve`, starts it again and waits until it is ready.
    pub fn crash_and_restart(&self) {
        let mut serve = self.serve.borrow_mut();
        serve.crash();
        serve.restart(&self.network.borrow().server);
    }

    /// Starts `serve` again with an empty data folder.
    pub fn lose_embedded_store(&self) {
        let mut serve = self.serve.borrow_mut();
        serve.crash();
        fs::remove_dir_all(self.folder.join("data")).expect("cannot remove the store");
        serve.restart(&self.network.borrow().server);
    }

    /// Copies the embedded store's file to `name` in the lab's folder, while `serve` is down.
    pub fn copy_embedded_store(&self, name: &str) {
        self.copy_while_down(STORE_FILE, name);
    }

    pub fn put_back_embedded_store(&self, name: &str) {
        self.copy_while_down(name, STORE_FILE);
    }

    fn copy_while_down(&self, from: &str, to: &str) {
        let mut serve = self.serve.borrow_mut();
        serve.crash();
        fs::copy(self.folder.join(from), self.folder.join(to)).expect("cannot copy the store");
        serve.restart(&self.network.borrow().server);
    }

    /// Serves the installer's files over HTTP, and returns the URL of their folder.
    pub fn start_mirror(&mut self) -> String {
        let server = &self.network.get_mut().server;
        let mut python = server.command(tool("python3"));
        python
            .args(["-m", "http.server", "--bind", "127.0.0.1", "8000"])
            .current_dir(boot_files::installer());
        let log = self.folder.join("mirror.log");
        self.mirror = Some(Process::spawn("the mirror", &python, log));
        let url = "http://127.0.0.1:8000";
        self.wait_for_url(url);
        url.to_owned()
    }

    /// Waits until `url` answers in the network of `serve`.
    pub fn wait_for_url(&self, url: &str) {
        self.wait(&format!("{url} answers"), || {
            probe(&self.network.borrow().server, url)
        });
    }

    /// A Proxmox VE cluster whose VMs run as guests on the lab's network.
    pub fn start_proxmox(&self, nodes: &[&str]) -> Proxmox {
        Proxmox::start_with_guests(nodes, &self.network.borrow().site)
    }

    /// Like [`wait_until`], but fails at once if a part of the lab has died.
    #[track_caller]
    pub fn wait<O: Outcome>(&self, what: &str, mut check: impl FnMut() -> O) -> O::Value {
        wait_until(what, self.deadline, || {
            self.network.borrow_mut().dnsmasq.assert_running();
            self.serve.borrow_mut().process.assert_running();
            self.guests.iter().for_each(Guest::assert_healthy);
            check()
        })
    }
}
