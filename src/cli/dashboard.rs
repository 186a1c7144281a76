//! `ironwake dashboard`: a link that signs in.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::Url;

use super::output::{note, print};
use super::{Failure, StoreArgs};
use crate::ui::LINK_SECONDS;
use crate::ui::link::{self, Link};

/// Print a link that signs in to the dashboard
///
/// It asks the running `ironwake serve`, so run it on that host as that user, or in that pod.
/// The link works once, within 10 minutes, and does not hold the token.
///
/// Examples:
///   ironwake dashboard
///   ironwake dashboard --url https://metal.example.com
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// Where your browser reaches the dashboard, through a tunnel or a proxy [default: where it listens]
    #[arg(long, value_name = "URL", value_parser = origin)]
    url: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
}

fn origin(given: &str) -> Result<String, &'static str> {
    let url = Url::parse(given).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    (url.map(|url| url.origin().ascii_serialization()))
        .ok_or("give a URL with no path, such as http://localhost:9000")
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let link = ask(&args.store).await.map_err(Failure::Refused)?;
    let own = format!("http://{}", reachable(link.address));
    print(&format!(
        "{}{}\n",
        args.url.as_ref().unwrap_or(&own),
        link.path
    ))?;
    let minutes = LINK_SECONDS / 60;
    note(&format!("the link signs in once, within {minutes} minutes"));
    match link.names.first() {
        _ if args.url.is_some() => {}
        Some(name) => note(&format!("for a link by name, give --url https://{name}")),
        None if args.store.in_cluster => note(&format!(
            "to reach this pod, keep `kubectl port-forward` running for its port {}",
            link.address.port()
        )),
        None => {}
    }
    Ok(())
}

async fn ask(store: &StoreArgs) -> Result<Link, String> {
    let folder = store.data_dir.display();
    match link::ask(&store.data_dir).await {
        Ok(Some(answer)) => answer.map_err(|why| format!("there is no dashboard: {why}")),
        Ok(None) => Err(format!(
            "there is no dashboard, since no `ironwake serve` is using {folder}; start it, give \
             its --data-dir, or for a pod run `kubectl -n ironwake-system exec deploy/ironwake -- \
             ironwake dashboard`"
        )),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(format!(
            "this user may not read {folder}, which guards the dashboard's token; run this as the \
             user of `ironwake serve`, or with sudo"
        )),
        Err(error) => Err(format!(
            "cannot ask `ironwake serve` in {folder}: {error}; see its log, and run this with the \
             same release"
        )),
    }
}

/// No browser opens the address that stands for all addresses.
fn reachable(address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => address,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, address.port()).into(),
    }
}
