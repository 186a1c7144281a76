//! The two namespaces, the bridge between them, and the site's own DHCP server.

use std::path::Path;

use crate::{Namespace, Process, tool};

/// The interface on which `ironwake serve` listens.
pub const SERVER_INTERFACE: &str = "eth0";

pub struct Network {
    pub dnsmasq: Process,
    pub site: Namespace,
    pub server: Namespace,
}

impl Network {
    pub fn start(folder: &Path) -> Self {
        Self::start_with(folder, &[])
    }

    /// With more flags for dnsmasq.
    pub fn start_with(folder: &Path, flags: &[String]) -> Self {
        let site = Namespace::create();
        let server = site.sibling();
        // Left alone, a bridge changes its MAC as ports join.
        site.ip("link add br0 address 02:00:00:77:00:01 type bridge");
        site.ip("address add 10.77.0.1/24 dev br0");
        site.ip("address add fd77::1/64 dev br0 nodad");
        site.ip(&format!(
            "link add uplink type veth peer name {SERVER_INTERFACE} netns {}",
            server.id()
        ));
        site.ip("link set uplink master br0 up");
        site.ip("link set br0 up");
        server.ip(&format!("address add 10.77.0.2/24 dev {SERVER_INTERFACE}"));
        server.ip(&format!("link set {SERVER_INTERFACE} up"));

        // It hands out addresses and knows nothing of netbooting.
        let mut dnsmasq = site.command(tool("dnsmasq"));
        dnsmasq.args([
            "--no-daemon",
            "--conf-file=/dev/null",
            "--port=0",
            "--interface=br0",
            "--bind-dynamic",
            "--no-ping",
            "--leasefile-ro",
            "--dhcp-range=10.77.0.100,10.77.0.250,12h",
            "--dhcp-option=option:router",
            // Without router advertisements each of iPXE's DHCP rounds stalls for seconds.
            "--dhcp-range=fd77::,ra-only",
            "--ra-param=br0,0,0",
            "--quiet-ra",
        ]);
        dnsmasq.args(flags);
        Self {
            dnsmasq: Process::spawn("dnsmasq", &dnsmasq, folder.join("dnsmasq.log")),
            site,
            server,
        }
    }

    pub fn add_tap(&self, name: &str) {
        self.site.ip(&format!("tuntap add {name} mode tap"));
        self.site.ip(&format!("link set {name} master br0 up"));
    }
}
