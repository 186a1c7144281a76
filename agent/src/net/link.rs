//! Keeps one interface configured: the sockets and the clock around [`dhcp::Client`].

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use socket2::{Domain, Socket, Type};

use super::dhcp::{self, Lease};
use super::{Nic, netlink, nics};
use crate::console::say;
use crate::sysfs;

const CLIENT_PORT: u16 = 68;
const SERVER_PORT: u16 = 67;
const TICK: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Link {
    pub nic: Nic,
    /// Of this link's routes. The lowest wins.
    pub metric: u32,
    vlan: Option<u16>,
    lease: Arc<Mutex<Option<Lease>>>,
}

impl Link {
    /// Starts a thread that gets a lease and renews it for ever.
    pub fn start(nic: Nic, vlan: Option<u16>, metric: u32) -> Self {
        let Nic { name, mac, .. } = &nic;
        let tag = vlan.map(|id| format!(", VLAN {id}")).unwrap_or_default();
        say(format_args!("asking for an address on {name} ({mac}){tag}"));
        let link = Self {
            nic,
            metric,
            vlan,
            lease: Arc::default(),
        };
        let worker = link.clone();
        thread::spawn(move || {
            loop {
                let Err(error) = worker.run();
                let name = &worker.nic.name;
                // No file appears later, and each attempt would scroll the console.
                if error.kind() == io::ErrorKind::NotFound {
                    return say(format_args!("cannot use {name}: its driver lacks firmware"));
                }
                say(format_args!("cannot use {name}: {error}"));
                thread::sleep(RETRY);
            }
        });
        link
    }

    pub fn lease(&self) -> Option<Lease> {
        self.lease.lock().ok()?.clone()
    }

    fn run(&self) -> io::Result<Infallible> {
        let nic = self.bring_up()?;
        let socket = open_socket(&nic.name)?;
        let carrier = Path::new("/sys/class/net").join(&nic.name).join("carrier");
        let mut client = dhcp::Client::new(nic.mac, crate::random());
        let (start, mut buffer) = (Instant::now(), [0; 2048]);
        loop {
            if sysfs::flag(&carrier)
                && let Some((to, packet)) = client.poll(start.elapsed())
            {
                // A packet that cannot be sent is a lost packet, which the client sends again.
                let _ = socket.send_to(&packet, (to, SERVER_PORT));
            }
            if let Ok(length) = socket.recv(&mut buffer) {
                client.handle(start.elapsed(), &buffer[..length]);
            }
            if client.lease() != self.lease().as_ref() {
                self.configure(&nic, client.lease())?;
            }
        }
    }

    /// Returns the interface that is to have the address.
    fn bring_up(&self) -> io::Result<Nic> {
        netlink::set_up(self.nic.index)?;
        let Some(id) = self.vlan else {
            return Ok(self.nic.clone());
        };
        let name = format!("{}.{id}", self.nic.name);
        netlink::add_vlan(self.nic.index, &name, id)?;
        nics::read(&Path::new("/sys/class/net").join(&name))
            .ok_or_else(|| io::Error::other(format!("{name} did not appear")))
    }

    fn configure(&self, nic: &Nic, lease: Option<&Lease>) -> io::Result<()> {
        let name = &nic.name;
        if let Some(old) = self.lease() {
            self.publish(None);
            say(format_args!("{name} gives up {}", old.address));
            netlink::remove_address(nic.index, &old)?;
        }
        let Some(lease) = lease else { return Ok(()) };
        netlink::add_address(nic.index, lease, self.metric)?;
        for route in &lease.routes {
            if let Err(error) = netlink::add_route(nic.index, route, self.metric) {
                let (to, prefix) = (route.destination, route.prefix);
                say(format_args!("cannot route to {to}/{prefix}: {error}"));
            }
        }
        write_resolver(lease, self.metric == super::BOOT_METRIC)?;
        say(format_args!(
            "{name} has {}/{}",
            lease.address, lease.prefix
        ));
        self.publish(Some(lease.clone()));
        Ok(())
    }

    fn publish(&self, lease: Option<Lease>) {
        if let Ok(mut shared) = self.lease.lock() {
            *shared = lease;
        }
    }
}

fn open_socket(interface: &str) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.bind_device(Some(interface.as_bytes()))?;
    socket.set_broadcast(true)?;
    socket.set_read_timeout(Some(TICK))?;
    socket.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, CLIENT_PORT)).into())?;
    Ok(socket.into())
}

fn write_resolver(lease: &Lease, overwrite: bool) -> io::Result<()> {
    let path = Path::new("/etc/resolv.conf");
    if lease.dns.is_empty() || (path.exists() && !overwrite) {
        return Ok(());
    }
    let servers = lease.dns.iter().map(|dns| format!("nameserver {dns}\n"));
    let search = (!lease.domain.is_empty()).then(|| format!("search {}\n", lease.domain));
    fs::create_dir_all("/etc")?;
    fs::write(path, servers.chain(search).collect::<String>())
}
