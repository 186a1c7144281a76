//! The settings that say where machines reach this server.

use std::net::{IpAddr, SocketAddr};

use clap::ArgAction;

use super::values::{host, port, socket_address, text};
use crate::boot::dhcp::{MacPattern, Ports};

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
