//! The flags for what Talos reports, and the parts that they start.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use clap::ArgAction;
use ipnet::IpNet;
use ironwake_plan::lifecycle::telemetry::{Destinations, Link, probe};
use socket2::SockRef;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Port;
use super::values::host;
use crate::admission::Admission;
use crate::failure::Failure;
use crate::hosts::Hosts;
use crate::net::connections::Routes;
use crate::net::listen;
use crate::siderolink::{self, SideroLink};
use crate::telemetry::{
    InstallWatcher, Journal, NodePorts, Reports, Transport, events, kernel_log,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Talos's reports")]
pub struct Reporting {
    /// For Talos's kernel log [default: 4001, or none on loopback]
    #[arg(long, value_name = "PORT")]
    log_port: Option<u16>,
    /// Add nothing about events, logs or SideroLink to kernel arguments and configs
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    disable_talos_reports: bool,
    /// TCP ports whose opening shows that a machine is installed, or 0 to try none [default: 10250,50001, or none on loopback]
    #[arg(long, value_name = "PORTS", value_delimiter = ',')]
    node_ports: Option<Vec<u16>>,
    /// Keep nodes' addresses in these networks, such as a virtual IP, off their bindings
    #[arg(long, value_name = "CIDRS", value_delimiter = ',', value_parser = network)]
    negative_address_filter: Vec<Filter>,
    /// Have Talos report through a WireGuard tunnel [default: while the Secret default/siderolink exists]
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    siderolink: Option<bool>,
    /// The address or name by which nodes reach the tunnel [default: the one that they asked at]
    #[arg(long, value_name = "HOST", default_value = "", hide_default_value = true, value_parser = host)]
    wireguard_endpoint: String,
    /// The tunnel's UDP port
    #[arg(long, value_name = "PORT", default_value_t = 51821)]
    wireguard_port: u16,
}

/// Sidero's manifests write `-` for none.
#[derive(Clone)]
struct Filter(Option<IpNet>);

fn network(given: &str) -> Result<Filter, &'static str> {
    match given {
        "-" | "" => Ok(Filter(None)),
        _ => (given.parse().map(|net| Filter(Some(net))))
            .map_err(|_| "give a network, such as 192.0.2.0/24 or 192.0.2.7/32"),
    }
}

/// What the boot service needs of the parts that have been started.
pub struct Started {
    /// For the HTTP port.
    pub routes: Routes,
    pub destinations: Option<watch::Receiver<Destinations>>,
}

impl Reporting {
    fn log_port(&self, bind: IpAddr) -> Option<u16> {
        let is_wanted = !bind.is_loopback() && !self.disable_talos_reports;
        self.log_port.or(is_wanted.then_some(Link::LOG_PORT))
    }

    fn node_ports(&self, bind: IpAddr) -> NodePorts {
        let usual = probe::NODE_PORTS
            .into_iter()
            .filter(|_| !bind.is_loopback());
        let mut ports = self.node_ports.clone().unwrap_or_else(|| usual.collect());
        ports.retain(|port| *port != 0);
        NodePorts {
            ports,
            includes_loopback: self.node_ports.is_some(),
        }
    }

    pub fn log_listener(&self, bind: IpAddr) -> Option<Port> {
        let address = SocketAddr::new(bind, self.log_port(bind)?);
        Some(Port::tcp(
            "Talos's log",
            address,
            "choose another port with --log-port",
        ))
    }

    pub fn tunnel_listener(&self, bind: IpAddr, has_secret: bool) -> Option<Port> {
        let address = SocketAddr::new(bind, self.wireguard_port);
        let port = Port::udp(
            "SideroLink",
            address,
            "choose another port with --wireguard-port",
        );
        self.siderolink.unwrap_or(has_secret).then_some(port)
    }

    /// HTTP listens on `bind`, and on `others` if there are several interfaces.
    pub async fn start(
        &self,
        (hosts, admission): (Arc<Hosts>, Arc<Admission>),
        (bind, others): (IpAddr, &[IpAddr]),
        data_dir: &Path,
        parts: &mut JoinSet<()>,
    ) -> Result<Started, Failure> {
        let ignored = self.negative_address_filter.iter().filter_map(|net| net.0);
        let reports = Reports::new(hosts, admission, Journal::new(data_dir), ignored.collect());
        parts.spawn(reports.clone().prune_logs());
        parts.spawn(InstallWatcher::new(reports.clone(), self.node_ports(bind)).run());

        let mut log_port = None;
        if let Some(port) = self.log_port(bind) {
            let listener = listen::tcp(SocketAddr::new(bind, port), "--log-port")?;
            let address = listener.local_addr()?;
            tracing::info!("Talos's kernel log is received on {address}");
            log_port = Some(address.port());
            parts.spawn(receive_logs(listener, reports.clone()));
            for &other in others {
                let listener = listen::tcp(SocketAddr::new(other, address.port()), "--log-port")?;
                parts.spawn(receive_logs(listener, reports.clone()));
            }
        }

        let (destinations, announced) = watch::channel(Destinations {
            log_port,
            link: None,
        });
        let options = siderolink::Options {
            is_wanted: self.siderolink,
            bind: SocketAddr::new(bind, self.wireguard_port),
            endpoint: Some(self.wireguard_endpoint.clone()).filter(|host| !host.is_empty()),
        };
        let link = SideroLink::new(reports.clone(), options, destinations);
        // Unless the tunnel was asked for, its fault must not keep machines from booting.
        link.follow_secret()
            .await
            .or_else(|error| match self.siderolink {
                Some(true) => Err(error),
                _ => Ok(()),
            })?;
        parts.spawn(link.clone().run());
        Ok(Started {
            routes: Routes {
                tls: None,
                router: events::routes(reports.clone(), Transport::Direct).merge(link.routes()),
                gate: Some(Arc::new(move |slot| reports.admit(slot))),
            },
            destinations: (!self.disable_talos_reports).then_some(announced),
        })
    }
}

/// Connections end in a reset. After an orderly close, Talos's next line would be written and lost.
async fn receive_logs(listener: TcpListener, reports: Arc<Reports>) {
    let listener =
        listener.tap_io(|stream| drop(SockRef::from(&*stream).set_linger(Some(Duration::ZERO))));
    kernel_log::serve(listener, reports, Transport::Direct).await;
}
