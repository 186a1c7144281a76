//! The flags of `serve`. Those that Sidero has keep its spellings and defaults.

mod operations;

use std::path::PathBuf;

use clap::ArgAction;
use ironwake_api::{BootFromDisk, WipeMode, parse_quantity};
use ironwake_plan::config::ClassPatches;
use ironwake_plan::{ConfigAccess, Policy};
use jiff::SignedDuration;

use super::allowed_files::AllowedFiles;
use super::{StoreArgs, assets};
use crate::assets::{DOWNLOADS_FOLDER, Downloads};
use crate::controller::PowerPolicy;
use crate::failure::Failure;
use crate::power::BootMode;
use crate::serve::{self, Dashboard, Network, Options, Replicas, Reporting};

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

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
    /// Folder for the scheduled snapshots of clusters' etcd [default: DATA_DIR/etcd-snapshots]
    #[arg(long, value_name = "DIR", env = "IRONWAKE_SNAPSHOT_DIR")]
    pub snapshot_dir: Option<PathBuf>,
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
    pub dashboard: Dashboard,
    #[command(flatten)]
    pub lifecycle: Lifecycle,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub replicas: Replicas,
    #[command(flatten)]
    pub operations: operations::Operations,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let log = args.operations.start_logging();
    serve::run(args.options(), log).await
}

impl Args {
    pub fn options(self) -> Options {
        let assets_folder =
            assets::folder_to_read(self.assets_dir.as_deref(), &self.store.data_dir);
        let mut reach = (self.allowed).reach(&assets_folder, &self.store, &self.manifests);
        reach.private.extend(self.dashboard.ui_token_file.clone());
        let snapshot_dir =
            (self.snapshot_dir).unwrap_or_else(|| self.store.data_dir.join("etcd-snapshots"));
        reach.private.push(snapshot_dir.clone());
        let of_pod =
            || (std::fs::read_to_string(POD_NAMESPACE).ok()).filter(|_| self.store.in_cluster);
        let namespace = self.namespace.or_else(of_pod).unwrap_or_default();
        Options {
            location: self.store.location(),
            downloads: Downloads::new(self.store.data_dir.join(DOWNLOADS_FOLDER), reach),
            data_dir: self.store.data_dir,
            namespace: namespace.trim().to_owned(),
            manifests: self.manifests,
            assets_folder,
            snapshot_dir,
            policy: self.lifecycle.policy(),
            power: self.lifecycle.power_policy(),
            shutdown_timeout: self.operations.shutdown_timeout,
            network: self.network,
            dashboard: self.dashboard,
            reporting: self.reporting,
            replicas: self.replicas,
        }
    }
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
            base_urls: Vec::new(),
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

fn size(given: &str) -> Result<u64, String> {
    parse_quantity(given).ok_or_else(|| "give a size such as 512Mi or 2Gi".to_owned())
}

pub fn duration(given: &str) -> Result<SignedDuration, String> {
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
