//! A simulated Proxmox VE cluster, written from the sources of Proxmox VE 9.
//!
//! It answers the part of the API that concerns VMs, over HTTPS, with the checks that Proxmox
//! makes and in their order. A test plays the site's administrator (`admin`), reads what was asked
//! of the site, and sets traps (`traps`). [`Proxmox::start`] keeps state only. In the netboot lab,
//! [`Lab::start_proxmox`](crate::netboot::Lab::start_proxmox) also runs each VM in QEMU.

mod access;
mod admin;
mod api;
mod edit;
mod guests;
mod options;
mod refusal;
mod request;
mod server;
mod site;
mod tasks;
mod traps;
mod vm;

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

pub use request::Call;
pub use traps::{Fault, Hold};
pub use vm::Vm;

use crate::{Namespace, Process, Scratch, repository, tool, wait_until};
use guests::Guests;
use server::Certificates;
use site::Site;
use traps::Traps;

/// The address of the lab's bridge.
const LAB_ADDRESS: &str = "10.77.0.1";
const LAB_PORT: &str = "8006";
const TICK: Duration = Duration::from_millis(50);

/// A handle on the cluster, which ends with its last handle.
#[derive(Clone)]
pub struct Proxmox(Arc<Cluster>);

struct Cluster {
    site: Mutex<Site>,
    traps: Mutex<Traps>,
    calls: Mutex<Vec<Call>>,
    endpoint: String,
    certificates: Certificates,
    token: String,
    _relay: Option<Process>,
    _folder: Scratch,
}

impl Proxmox {
    /// The cluster `lab` on loopback, with no VMs.
    ///
    /// Each node has 16 CPUs, 64 GiB, the bridges `vmbr0` and `vmbr1`, and the storages `local-lvm`,
    /// `ceph` (shared) and `local` (which takes no disks).
    pub fn start(nodes: &[&str]) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen");
        let address = listener.local_addr().expect("a listener has an address");
        let proxmox = Self::new(
            Site::new(nodes, None),
            format!("https://{address}"),
            None,
            Scratch::new("proxmox"),
        );
        server::spawn(proxmox.downgrade(), move || {
            let (stream, _) = listener.accept()?;
            stream.set_nodelay(true)?;
            Ok(stream)
        });
        proxmox
    }

    /// The same on the bridge of `namespace`, to which its guests are plugged.
    pub(crate) fn start_with_guests(nodes: &[&str], namespace: &Namespace) -> Self {
        let folder = Scratch::new("proxmox");
        // A thread cannot join a user namespace, so a process there passes the bytes on.
        let socket = folder.join("api");
        let listener = UnixListener::bind(&socket).expect("cannot listen");
        let mut python = namespace.command(tool("python3"));
        python
            .arg(repository().join("tests/lab/proxmox/relay.py"))
            .args([LAB_ADDRESS, LAB_PORT])
            .arg(&socket);
        let mut relay = Process::spawn("the Proxmox relay", &python, folder.join("relay.log"));
        wait_until("the relay listens", Duration::from_secs(120), || {
            relay.assert_running();
            relay.log().contains("listening")
        });
        let guests = Guests::new(namespace.id(), folder.path());
        let proxmox = Self::new(
            Site::new(nodes, Some(guests)),
            format!("https://{LAB_ADDRESS}:{LAB_PORT}"),
            Some(relay),
            folder,
        );
        server::spawn(proxmox.downgrade(), move || Ok(listener.accept()?.0));
        proxmox
    }

    fn new(mut site: Site, endpoint: String, relay: Option<Process>, folder: Scratch) -> Self {
        let token = site.access.add_administrator();
        let proxmox = Self(Arc::new(Cluster {
            site: Mutex::new(site),
            traps: Mutex::default(),
            calls: Mutex::default(),
            endpoint,
            certificates: Certificates::issue(&folder, LAB_ADDRESS),
            token,
            _relay: relay,
            _folder: folder,
        }));
        let cluster = proxmox.downgrade();
        thread::spawn(move || {
            while cluster.upgrade().map(|it| Self(it).site().tick()).is_some() {
                thread::sleep(TICK);
            }
        });
        proxmox
    }

    /// `https://ADDRESS:PORT`
    pub fn endpoint(&self) -> String {
        self.0.endpoint.clone()
    }

    /// The cluster's own CA, which nothing trusts by default.
    pub fn ca_pem(&self) -> String {
        self.0.certificates.ca_pem.clone()
    }

    /// `USER@REALM!ID=SECRET`, with every privilege. As any token, it is not `root@pam`.
    pub fn token(&self) -> String {
        self.0.token.clone()
    }

    /// Every request that has been decided, in order, the refused ones included.
    pub fn calls(&self) -> Vec<Call> {
        lock(&self.0.calls).clone()
    }

    /// Every call but the GETs.
    pub fn writes(&self) -> Vec<Call> {
        let mut calls = self.calls();
        calls.retain(|call| call.method != "GET");
        calls
    }

    pub fn writes_to(&self, vmid: u32) -> Vec<Call> {
        let mut calls = self.writes();
        calls.retain(|call| call.vmid == Some(vmid));
        calls
    }

    fn site(&self) -> MutexGuard<'_, Site> {
        lock(&self.0.site)
    }

    fn downgrade(&self) -> Weak<Cluster> {
        Arc::downgrade(&self.0)
    }
}

/// A failed assertion in one thread must not hide behind a poisoned lock in another.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Random hexadecimal digits, 16 at most.
fn random_hex(digits: usize) -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(()))[..digits].to_owned()
}

fn random_uuid() -> String {
    let [a, b, c, d, e] = [8, 4, 3, 3, 12].map(random_hex);
    format!("{a}-{b}-4{c}-9{d}-{e}")
}
