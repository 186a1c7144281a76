//! The flags of `serve`. Those that Sidero has keep its spellings and defaults.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::ArgAction;
use ironwake_api::{BootFromDisk, WipeMode, parse_quantity};
use ironwake_plan::config::ClassPatches;
use ironwake_plan::{ConfigAccess, Policy};
use jiff::SignedDuration;

use super::replicas::Replicas;
use crate::assets::{DOWNLOADS_FOLDER, Downloads};
use crate::boot::dhcp::{MacPattern, Ports};
use crate::cli::allowed_files::AllowedFiles;
use crate::cli::{StoreArgs, assets};
use crate::controller::PowerPolicy;
use crate::power::BootMode;

/// Run the boot service and the controller
///
/// Without --interface or --api-endpoint it listens on loopback alone and answers no DHCP.
/// Each flag is also an environment variable, in which commas part the values of a repeatable one.
///
/// Examples:
///   ironwake serve --interface eth0 --manifests fleet.yaml
///   ironwake serve --interface eth0 --kubeconfig ~/.kube/config --health-addr :9440
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// Apply this file or folder at the start and when it changes; repeatable
    #[arg(long, value_name = "PATH")]
    pub manifests: Vec<PathBuf>,
    /// Folder with the boot files [default: DATA_DIR/assets, else those that came with this program]
    #[arg(long, value_name = "DIR", env = "IRONWAKE_ASSETS_DIR")]
    pub assets_dir: Option<PathBuf>,
    #[command(flatten)]
    allowed: AllowedFiles,
    /// Namespace of the signing key and the Leases, the same for all replicas [default: the pod's, else default]
    #[arg(long, value_name = "NAME", env = "IRONWAKE_NAMESPACE")]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub store: StoreArgs,
    #[command(flatten)]
    pub network: Network,
    #[command(flatten)]
    pub dashboard: super::dashboard::Dashboard,
    #[command(flatten)]
    pub lifecycle: Lifecycle,
    #[command(flatten)]
    pub reporting: super::reports::Reporting,
    #[command(flatten)]
    pub replicas: Replicas,
    #[command(flatten)]
    pub operations: super::operations::Operations,
}

impl Args {
    pub fn assets_folder(&self) -> PathBuf {
        assets::folder_to_read(self.assets_dir.as_deref(), &self.store.data_dir)
    }

    pub fn downloads(&self) -> Downloads {
        let mut reach = (self.allowed).reach(&self.assets_folder(), &self.store, &self.manifests);
        reach.private.extend(self.dashboard.ui_token_file.clone());
        Downloads::new(self.store.data_dir.join(DOWNLOADS_FOLDER), reach)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
pub struct Network {
    /// An interface on which machines boot; repeatable
    #[arg(
        long,
        value_name = "NAME",
        env = "IRONWAKE_INTERFACE",
        value_delimiter = ','
    )]
    pub interface: Vec<String>,
    /// The address or name by which machines reach this server [default: the interface's]
    #[arg(long, value_name = "HOST", env = "IRONWAKE_API_ENDPOINT", default_value = "", hide_default_value = true, value_parser = host)]
    pub api_endpoint: String,
    /// The HTTP port that machines are told [default: --http-port]
    #[arg(long, value_name = "PORT", default_value = "0", hide_default_value = true, value_parser = port)]
    pub api_port: u16,
    /// The address on which HTTP and TFTP listen [default: the interface's]
    #[arg(long, value_name = "ADDR")]
    pub bind: Option<IpAddr>,
    #[arg(long, value_name = "PORT", default_value_t = 8081)]
    /// For scripts, kernels, the agent and configs
    pub http_port: u16,
    /// For iPXE itself [default: 69, or none on loopback]
    #[arg(long, value_name = "PORT")]
    pub tftp_port: Option<u16>,
    /// Serve /healthz, /readyz and /metrics here, such as :9440
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    pub health_addr: Option<SocketAddr>,
    /// Leave the boot file to the site's DHCP server
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub disable_dhcp_proxy: bool,
    /// The UDP ports on which ProxyDHCP answers
    #[arg(long, value_name = "PORTS", default_value = "both")]
    pub dhcp_ports: Ports,
    /// Answer DHCP only for this MAC, or a start such as 52:54:00:*; repeatable
    #[arg(long, value_name = "MAC")]
    pub allow_mac: Vec<MacPattern>,
    /// Never answer DHCP for this MAC; repeatable
    #[arg(long, value_name = "MAC")]
    pub deny_mac: Vec<MacPattern>,
    /// Added to the agent's kernel command line
    #[arg(long, value_name = "ARGS", default_value = "", hide_default_value = true, allow_hyphen_values = true, value_parser = text)]
    pub extra_agent_kernel_args: String,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Lifecycle")]
pub struct Lifecycle {
    /// Accept, and so wipe, every new machine that netboots and holds no Talos
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    auto_accept_servers: bool,
    /// Wipe in Fast mode where nothing names one; false means Full
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    insecure_wipe: bool,
    /// Have the agent create a BMC user on accepted servers that have no credentials
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    auto_bmc_setup: bool,
    /// Where nothing names one: ipxe-exit, http-404 or ipxe-sanboot
    #[arg(long, value_name = "METHOD", default_value = "ipxe-exit")]
    boot_from_disk_method: BootFromDisk,
    /// Whom a class with no `apply` patches: matched servers, or as in Sidero, selected ones [default: matched]
    #[arg(long, value_name = "WHEN")]
    class_patches: Option<ClassPatches>,
    /// token, or open: serve a config to anyone who knows the UUID, as Sidero does
    #[arg(long, value_name = "MODE", default_value = "token")]
    config_access: ConfigAccess,
    /// How long a config is served after Talos has fetched it
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    config_window: SignedDuration,
    /// How long after the fetch an install with no evidence raises a warning
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    install_grace: SignedDuration,
    /// How long a new machine that has an OS waits to be accepted before it boots that OS
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = duration)]
    discovery_wait: SignedDuration,
    /// How long a wipe order waits for its machine to netboot
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = duration)]
    wipe_order_lifetime: SignedDuration,
    /// How long a machine may take to netboot before it is tried again
    #[arg(long, value_name = "TIME", default_value = "20m", value_parser = duration)]
    server_reboot_timeout: SignedDuration,
    /// The boot mode to ask of a BMC where neither Server nor inventory tells: uefi or bios
    #[arg(long, value_name = "MODE", default_value = "uefi")]
    ipmi_pxe_method: BootMode,
    /// How many machines may be powered on within 15 seconds
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    max_power_ons: u16,
    /// Register no new machine while this many are not accepted
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_unaccepted_servers: usize,
    /// Register no new machine while there are this many Servers
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_servers: usize,
    /// Register no new machine while the inventories of all Servers take this much
    #[arg(long, value_name = "SIZE", default_value = "512Mi", value_parser = size)]
    max_inventory_size: u64,
}

impl Lifecycle {
    pub fn policy(&self) -> Policy {
        Policy {
            auto_accept: self.auto_accept_servers,
            auto_bmc_setup: self.auto_bmc_setup,
            wipe_mode: if self.insecure_wipe {
                WipeMode::Fast
            } else {
                WipeMode::Full
            },
            boot_from_disk: self.boot_from_disk_method,
            class_patches: self.class_patches,
            config_access: self.config_access,
            config_window: self.config_window,
            install_grace: self.install_grace,
            discovery_wait: self.discovery_wait,
            order_lifetime: self.wipe_order_lifetime,
            reboot_timeout: self.server_reboot_timeout,
            max_unaccepted: self.max_unaccepted_servers,
            max_servers: self.max_servers,
            max_inventory_size: self.max_inventory_size,
        }
    }

    pub fn power_policy(&self) -> PowerPolicy {
        PowerPolicy {
            boot_mode: self.ipmi_pxe_method,
            max_power_ons: self.max_power_ons.into(),
        }
    }
}

/// Sidero's manifests write `-` for nothing.
fn text(given: &str) -> Result<String, String> {
    Ok(if given == "-" { "" } else { given }.to_owned())
}

pub fn host(given: &str) -> Result<String, String> {
    let is_name = given
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if !is_name {
        return Err(
            "give an IPv4 address or a host name alone; the port goes in --api-port".to_owned(),
        );
    }
    text(given)
}

fn port(given: &str) -> Result<u16, String> {
    match given {
        "-" | "" => Ok(0),
        _ => given
            .parse()
            .map_err(|_| "give a port from 1 to 65535".to_owned()),
    }
}

pub fn socket_address(given: &str) -> Result<SocketAddr, String> {
    let bare_port = given.strip_prefix(':').and_then(|port| port.parse().ok());
    (bare_port.map(|port: u16| (Ipv4Addr::UNSPECIFIED, port).into()))
        .or(given.replace("localhost", "127.0.0.1").parse().ok())
        .ok_or_else(|| "give ADDRESS:PORT, or :PORT for every address".to_owned())
}

fn size(given: &str) -> Result<u64, String> {
    parse_quantity(given).ok_or_else(|| "give a size such as 512Mi or 2Gi".to_owned())
}

fn duration(given: &str) -> Result<SignedDuration, String> {
    (given.parse().ok().filter(SignedDuration::is_positive))
        .ok_or_else(|| "give a time above zero with its unit, such as 90s, 20m or 1h30m".to_owned())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Serve {
        #[command(flatten)]
        args: Args,
    }

    fn parse(line: &str) -> Args {
        Serve::try_parse_from(line.split(' ')).unwrap().args
    }

    #[test]
    fn commands_assume_the_defaults_of_the_flags() {
        assert_eq!(parse("serve").lifecycle.policy(), Policy::default());
    }

    #[test]
    fn sideros_flags_are_read_as_its_manifests_write_them() {
        let args = parse(
            "serve --api-endpoint=- --api-port=- --http-port=8081 --health-addr=:9440 \
             --extra-agent-kernel-args=- --boot-from-disk-method=ipxe-sanboot \
             --auto-accept-servers=true --insecure-wipe=false --auto-bmc-setup=false \
             --server-reboot-timeout=20m0s --ipmi-pxe-method=bios --disable-dhcp-proxy \
             --enable-leader-election",
        );
        let (network, policy) = (&args.network, args.lifecycle.policy());
        assert_eq!((network.api_endpoint.as_str(), network.api_port), ("", 0));
        assert_eq!(network.health_addr.unwrap().to_string(), "0.0.0.0:9440");
        assert!(network.disable_dhcp_proxy && network.extra_agent_kernel_args.is_empty());
        assert!(policy.auto_accept && !policy.auto_bmc_setup);
        assert_eq!(policy.wipe_mode, WipeMode::Full);
        assert_eq!(policy.reboot_timeout, SignedDuration::from_mins(20));
    }
}
