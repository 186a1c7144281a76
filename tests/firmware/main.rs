//! Real firmware on each network layout of `docs/network.md`, and under Secure Boot.
#![cfg(test)]

mod agent;
mod provisioning;
mod scripts;
mod secure_boot;
mod site;

use ironwake_lab::{run, tool};
use site::Firmware::{BiosRom, UefiPxe, UefiRom};
use site::{Site, documented};

#[test]
fn every_firmware_boots_although_the_lease_names_a_wrong_next_server() {
    let site = Site::new("dhcp-boot=,,10.77.0.99");
    let serve = site.serve(&site.network.server, "--interface eth0");
    let transfers = |file: &str| {
        let log = serve.log();
        let is_transfer = |line: &&str| line.contains("sent by TFTP") && line.contains(file);
        log.lines().filter(is_transfer).count()
    };
    site.boot(BiosRom);
    assert_eq!(transfers(""), 0);
    site.boot(UefiPxe);
    assert_eq!(transfers("snp.efi"), 1);
    site.boot(UefiRom);
    assert!(!serve.log().contains("TFTP client stopped"));
}

#[test]
fn machines_install_through_a_relay_and_through_nat() {
    let site = Site::new("dhcp-option=tag:br0,option:router,10.77.0.2");
    let router = &site.network.server;
    let far = router.sibling();
    let id = far.id();
    router.ip(&format!(
        "link add eth1 type veth peer name eth0 netns {id}"
    ));
    router.ip("address add 10.78.0.1/24 dev eth1");
    router.ip("link set eth1 up");
    far.ip("address add 10.78.0.2/24 dev eth0");
    far.ip("link set eth0 up");
    far.ip("route add default via 10.78.0.1");
    let forward = ["-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"];
    run(router.command(tool("sh")).args(forward)).success();
    let relay =
        "dnsmasq --no-daemon --conf-file=/dev/null --port=0 --dhcp-relay=10.77.0.2,10.78.0.2";
    let _relay = site.spawn(router, "relay", relay);
    let _serve = site.serve(&far, provisioning::UNATTENDED);
    // The hardest case: a UKI has no token, and the router hides the machine's MAC.
    let uki = secure_boot::build_uki(&site, &far, "10.78.0.2");
    let url = format!("file://{}", uki.display());
    site.ask_for(1, &serde_json::json!({"uki": {"url": url}}));
    site.with_disk(UefiPxe, "").wait_for_its_config();

    let nat = "add table nat; add chain nat out { type nat hook postrouting priority 100; }; \
               add rule nat out oif eth1 tcp dport 8081 masquerade";
    run(router.command(tool("nft")).arg(nat)).success();
    site.ask_for(2, &site.factory(0));
    assert_eq!(site.with_disk(BiosRom, "").wait_for_its_config(), 1);
    assert_eq!(
        site.server(BiosRom)["status"]["addresses"][0]["address"],
        "10.78.0.1"
    );
}

#[test]
fn port_4011_is_enough_on_the_dhcp_servers_host() {
    let site = Site::new(&documented("same-host"));
    let _serve = site.serve(&site.network.site, "--interface br0 --dhcp-ports 4011");
    site.boot(BiosRom);
    site.boot(UefiPxe);
}

#[test]
fn dnsmasq_can_stand_in_for_the_proxy() {
    let site = Site::new(&documented("no-proxy"));
    let flags = "--interface eth0 --disable-dhcp-proxy";
    let serve = site.serve(&site.network.server, flags);
    site.boot(BiosRom);
    site.boot(UefiPxe);
    assert!(!serve.log().contains("answered DHCP"));
}

#[test]
fn uefi_does_not_loop_where_dhcp_always_names_ipxe() {
    let site = Site::new("dhcp-boot=snp.efi,,10.77.0.2");
    let flags = "--interface eth0 --disable-dhcp-proxy";
    let _serve = site.serve(&site.network.server, flags);
    assert!(site.boot(UefiPxe).contains("autoexec.ipxe"));
}
