//! The flags of the dashboard, and the port that they open.

use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use axum::http::uri::Authority;

use super::args::socket_address;
use super::ports::Port;
use super::sockets::Sockets;
use crate::boot::listen;
use crate::cli::{Failure, StoreArgs};
use crate::ui::{Door, Guard, Token};

/// Far from the ports that a second `serve` on this host would be given.
const DEFAULT_PORT: u16 = 8469;
/// It has no flag, since any local user can read a command line.
const TOKEN_VARIABLE: &str = "IRONWAKE_UI_TOKEN";

#[derive(clap::Args)]
#[command(next_help_heading = "Dashboard")]
pub struct Dashboard {
    /// Serve the dashboard here, or nowhere with `off`; beyond loopback it needs a token [default: 127.0.0.1:8469, if that is free; in a pod, only with a token]
    #[arg(long, value_name = "ADDR", value_parser = place)]
    ui_addr: Option<Place>,
    /// A file with the token that signs in to the dashboard [default: the token in IRONWAKE_UI_TOKEN]
    #[arg(long, value_name = "FILE")]
    ui_token_file: Option<PathBuf>,
    /// A name by which browsers reach the dashboard, such as a reverse proxy's; repeatable
    #[arg(long, value_name = "NAME[:PORT]", value_delimiter = ',', value_parser = authority)]
    ui_host: Vec<Authority>,
}

#[derive(Clone, Copy)]
enum Place {
    Off,
    At(SocketAddr),
}

fn place(given: &str) -> Result<Place, String> {
    match given {
        "off" | "-" | "" => Ok(Place::Off),
        _ => (socket_address(given).map(Place::At)).map_err(|how| format!("{how}, or off")),
    }
}

fn authority(given: &str) -> Result<Authority, &'static str> {
    let is_plain = |found: &Authority| {
        let port = found
            .port()
            .map_or(String::new(), |port| format!(":{port}"));
        let host = found.host();
        !host.is_empty() && !host.contains('*') && format!("{host}{port}") == given
    };
    (given.parse().ok().filter(is_plain)).ok_or(
        "give what the browser shows between // and the next /, such as ironwake.example.com",
    )
}

impl Dashboard {
    /// Only one that was given can keep `serve` from starting.
    pub fn port(&self) -> Option<Port> {
        match self.ui_addr? {
            Place::Off => None,
            Place::At(address) => Some(Port::tcp(
                "dashboard",
                address,
                "choose another with --ui-addr",
            )),
        }
    }

    /// Comes after the boot service's ports, so that it takes none of theirs.
    pub fn open(&self, sockets: &Sockets, store: &StoreArgs) -> Result<Option<Door>, Failure> {
        let address = match self.ui_addr {
            Some(Place::Off) => return Ok(None),
            Some(Place::At(address)) => address,
            None => (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(),
        };
        let token = self.token()?;
        if !self.is_wanted(store, token.as_ref()) {
            tracing::info!(
                "there is no dashboard: in a pod it needs a token in {TOKEN_VARIABLE}, or --ui-addr"
            );
            return Ok(None);
        }
        let is_public = !address.ip().to_canonical().is_loopback();
        if is_public && token.is_none() {
            return Err(Failure::Usage(format!(
                "--ui-addr {address} lets other hosts wipe servers, so it needs a token; make one \
                 with `openssl rand -hex 32`, and give it in --ui-token-file or {TOKEN_VARIABLE}"
            )));
        }
        let mut boot_ports = std::iter::once(&sockets.first).chain(&sockets.others);
        let opened = match boot_ports.any(|web| web.address.port() == address.port()) {
            true => Err(format!(
                "machines boot from port {}; choose another for the dashboard with --ui-addr",
                address.port()
            )),
            false => listen::tcp(address, "--ui-addr").map_err(|error| error.to_string()),
        };
        let listener = match opened {
            Ok(listener) => listener,
            Err(why) if self.ui_addr.is_some() => return Err(Failure::Refused(why)),
            Err(why) => {
                tracing::warn!("there is no dashboard: {why}");
                return Ok(None);
            }
        };
        let access = match token {
            Some(_) => "for those who have the token",
            None => "for every user of this host",
        };
        let address = listener.local_addr()?;
        tracing::info!("the dashboard is on http://{address} {access}");
        if token.is_none() && !self.ui_host.is_empty() {
            tracing::warn!(
                "the dashboard has no token, so the proxy of --ui-host must sign users in"
            );
        }
        let guard = Guard {
            is_public,
            names: self.ui_host.clone(),
            token,
        };
        Ok(Some(Door { listener, guard }))
    }

    /// A pod on the host's network shares its loopback with other pods, to which RBAC gives no wipes.
    fn is_wanted(&self, store: &StoreArgs, token: Option<&Token>) -> bool {
        !store.in_cluster || self.ui_addr.is_some() || token.is_some()
    }

    fn token(&self) -> Result<Option<Token>, Failure> {
        let (source, bytes) = match (&self.ui_token_file, std::env::var_os(TOKEN_VARIABLE)) {
            (Some(file), _) => {
                // The path is not repeated: it may be the token itself, given by mistake.
                let bytes = read_start(file).map_err(|error| {
                    Failure::Refused(format!("cannot read the file of --ui-token-file: {error}"))
                })?;
                ("the file of --ui-token-file", bytes)
            }
            (None, Some(text)) => (TOKEN_VARIABLE, text.into_encoded_bytes()),
            (None, None) => return Ok(None),
        };
        let token = Token::new(&bytes).map_err(|fault| {
            Failure::Usage(format!(
                "the token in {source} {fault}; make one with `openssl rand -hex 32`"
            ))
        })?;
        Ok(Some(token))
    }
}

/// Enough to tell that a file is too long for a token, even one that never ends.
fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    (std::fs::File::open(path)?.take(4096)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        dashboard: Dashboard,
        #[command(flatten)]
        store: StoreArgs,
    }

    #[test]
    fn a_pod_has_no_dashboard_that_nobody_asked_for() {
        let is_wanted = |line: &str, token| {
            let flags = Flags::try_parse_from(line.split(' ')).unwrap();
            flags.dashboard.is_wanted(&flags.store, token)
        };
        let token = Token::new(b"0123456789abcdef0123").ok();
        assert!(is_wanted("serve", None));
        assert!(!is_wanted("serve --in-cluster", None));
        assert!(is_wanted("serve --in-cluster", token.as_ref()));
        assert!(is_wanted(
            "serve --in-cluster --ui-addr 127.0.0.1:8469",
            None
        ));
    }
}
