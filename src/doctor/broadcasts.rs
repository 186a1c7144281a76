//! Whether the machines' DHCP broadcasts can arrive. It is judged from the interface, since a probe
//! would have to be answered by a machine.

use std::path::Path;
use std::{env, fs};

use super::finding::{Check, Finding};
use super::links::{self, Link};
use crate::net::listen::Interface;
use crate::serve::{self, Layout};

const WITHOUT: &str =
    "or have the site's DHCP server name the boot file and give --disable-dhcp-proxy";

/// What this process runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Setting {
    Pod,
    /// Docker or Podman, whose usual network is behind NAT.
    Container,
    /// A host, a VM, or a system container such as LXC's, which is usually bridged to the LAN.
    Host,
}

impl Setting {
    fn detect() -> Self {
        let manager =
            env::var("container").or_else(|_| fs::read_to_string("/run/systemd/container"));
        let has_marker = ["/.dockerenv", "/run/.containerenv"]
            .iter()
            .any(|file| Path::new(file).exists());
        match manager.as_deref().map(str::trim) {
            _ if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => Self::Pod,
            Ok("docker" | "podman" | "oci") => Self::Container,
            Err(_) if has_marker => Self::Container,
            _ => Self::Host,
        }
    }
}

pub fn check(options: &serve::Options, layout: &Layout) -> Vec<Finding> {
    if options.network.disable_dhcp_proxy || layout.interfaces.is_empty() {
        let why = "no DHCP is answered, so the site's DHCP server must name the boot file";
        return vec![Check::Broadcasts.skip(why)];
    }
    let links = match links::read() {
        Ok(links) => links,
        Err(error) => {
            let message = format!("cannot list the network interfaces: {error}");
            return vec![Check::Broadcasts.warn(message, "allow this program netlink sockets")];
        }
    };
    let setting = Setting::detect();
    let examine = |interface: &Interface| {
        let link = links.iter().find(|link| link.name == interface.name)?;
        Some(judge(
            link,
            !interface.broadcasts.is_empty(),
            &links,
            setting,
        ))
    };
    layout.interfaces.iter().filter_map(examine).collect()
}

fn judge(link: &Link, has_subnet: bool, links: &[Link], setting: Setting) -> Finding {
    let (check, name) = (Check::Broadcasts, &link.name);
    let master = (links.iter().find(|other| Some(other.index) == link.master))
        .filter(|master| ["bridge", "bond", "team"].contains(&master.kind.as_str()));
    let mut ports = links.iter().filter(|port| port.master == Some(link.index));
    if !link.is_up {
        check.fail(
            format!("{name} is down"),
            format!("run `ip link set {name} up`"),
        )
    } else if !link.has_carrier {
        let fix = "check its cable and its switch port, or the ports of a bridge";
        check.fail(format!("{name} has no carrier"), fix)
    } else if let Some(Link {
        name: master, kind, ..
    }) = master
    {
        check.fail(
            format!("{name} is a port of the {kind} {master}, which takes all that arrives"),
            format!("move the address to {master}, and give --interface {master}"),
        )
    } else if !link.has_broadcasts {
        check.fail(
            format!("{name} carries no broadcasts, so only a DHCP relay could reach it"),
            format!(
                "give --interface with the Ethernet interface on the machines' network, {WITHOUT}"
            ),
        )
    } else if link.kind == "bridge" && ports.all(is_software_cable) {
        check.warn(
            format!("the bridge {name} has no uplink, so only this host's guests can netboot"),
            format!(
                "for other machines, add the LAN's interface to {name}, or give that as --interface"
            ),
        )
    } else if is_software_cable(link) && (link.leads_out || setting != Setting::Host) {
        judge_cable(link, has_subnet, links, setting)
    } else {
        check.ok(format!(
            "{name} has a carrier and hears its network's broadcasts"
        ))
    }
}

/// Where the other end leads cannot be seen from here.
fn judge_cable(link: &Link, has_subnet: bool, links: &[Link], setting: Setting) -> Finding {
    let name = &link.name;
    // A node that is itself a container has links for its pods, and Multus gives a pod a second.
    let is_alone = !(links.iter().filter(|other| other.index != link.index))
        .any(|other| other.kind == "bridge" || is_software_cable(other));
    let is_private =
        is_alone || !has_subnet || setting == Setting::Pod && is_pods_first(link, links);
    match setting {
        Setting::Pod if is_private => Check::Broadcasts.fail(
            format!("{name} is on the pod network, which the LAN's broadcasts do not reach"),
            format!("set `hostNetwork: true` on the pod, {WITHOUT}"),
        ),
        Setting::Container if is_private => Check::Broadcasts.fail(
            format!("{name} is on a container network, which the LAN's broadcasts do not reach"),
            format!("start the container with `--network host` or on a macvlan network, {WITHOUT}"),
        ),
        _ => Check::Broadcasts.warn(
            format!(
                "{name} is a {}, and where its other end leads cannot be seen from here",
                link.kind
            ),
            "if no machine's DHCP request is logged, bridge that end to the machines' network",
        ),
    }
}

/// Multus names a pod's further networks `net1` and so on.
fn is_pods_first(link: &Link, links: &[Link]) -> bool {
    link.name == "eth0" && links.iter().any(|other| other.name == "net1")
}

fn is_software_cable(link: &Link) -> bool {
    ["veth", "netkit", "tun"].contains(&link.kind.as_str())
}

#[cfg(test)]
mod tests {
    use super::super::finding::Status::{Fail, Ok, Warn};
    use super::Setting::{Container, Host, Pod};
    use super::*;

    /// `NAME:KIND`, which `+` makes a port of the first link. The first is the one judged.
    fn links(text: &str) -> Vec<Link> {
        let link = |(index, word): (u32, &str)| {
            let (name, kind) = word.trim_start_matches('+').split_once(':').unwrap();
            Link {
                index,
                name: name.into(),
                kind: kind.into(),
                is_up: true,
                has_carrier: true,
                has_broadcasts: kind != "wireguard",
                master: word.starts_with('+').then_some(1),
                leads_out: kind == "veth",
            }
        };
        (1..).zip(text.split(' ')).map(link).collect()
    }

    #[test]
    fn only_a_network_that_is_surely_cut_off_fails() {
        for (text, setting, status, words) in [
            ("eno1:", Host, Ok, "hears"),
            ("eno1.7:vlan eno1:", Host, Ok, "hears"),
            ("bond0:bond +eno1:", Host, Ok, "hears"),
            ("vmbr0:bridge +eno1: +tap1:tun", Host, Ok, "hears"),
            ("eth0: cni0:bridge veth1:veth", Pod, Ok, "hears"),
            ("net1:macvlan eth0:veth", Pod, Ok, "hears"),
            ("eth0:macvlan", Container, Ok, "hears"),
            ("virbr0:bridge +vnet0:tun eno1:", Host, Warn, "no uplink"),
            ("eth0:veth", Host, Warn, "other end"),
            ("eth0:veth cni0:bridge", Pod, Warn, "other end"),
            ("net1:veth eth0:veth", Pod, Warn, "other end"),
            ("eth0:veth docker0:bridge", Container, Warn, "other end"),
            ("eth0:veth tunl0:ipip", Pod, Fail, "hostNetwork"),
            ("eth0:veth net1:veth", Pod, Fail, "hostNetwork"),
            ("eth0:netkit", Pod, Fail, "hostNetwork"),
            ("eth0:veth", Container, Fail, "--network host"),
            ("tap0:tun", Container, Fail, "--network host"),
            ("wg0:wireguard", Host, Fail, "no broadcasts"),
        ] {
            let links = links(text);
            judge(&links[0], true, &links, setting).assert_is(status, words);
        }
    }

    #[test]
    fn a_port_is_told_its_bridge_and_a_vrf_is_none() {
        let bridged = links("br0:bridge +eno1:");
        judge(&bridged[1], true, &bridged, Host).assert_is(Fail, "--interface br0");
        let routed = links("blue:vrf +eno1:");
        judge(&routed[1], true, &routed, Host).assert_is(Ok, "hears");
    }
}
