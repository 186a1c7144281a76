//! The flags of the dashboard, and the port that they open.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::uri::Authority;
use ironwake_store::{Location, Store};
use jiff::Timestamp;
use tokio::net::TcpListener;

use super::ports::Port;
use super::sockets::Sockets;
use super::values::socket_address;
use crate::failure::Failure;
use crate::net::listen;
use crate::ui::{Guard, Sessions, Token, Unstarted, own_token, read_start};

/// Far from the ports that a second `serve` on this host would be given.
const DEFAULT_PORT: u16 = 8469;
/// It has no flag, since any local user can read a command line.
const TOKEN_VARIABLE: &str = "IRONWAKE_UI_TOKEN";

#[derive(clap::Args)]
#[command(next_help_heading = "Dashboard")]
pub struct Dashboard {
    /// Serve the dashboard here, or nowhere with `off` [default: 127.0.0.1:8469, if that is free]
    #[arg(long, value_name = "ADDR", value_parser = place)]
    ui_addr: Option<Place>,
    /// A file with the token that signs in to the dashboard [default: the token in IRONWAKE_UI_TOKEN, else one that is made in DATA_DIR/ui-token]
    #[arg(long, value_name = "FILE")]
    pub ui_token_file: Option<PathBuf>,
    /// A name by which browsers reach the dashboard, such as a reverse proxy's; repeatable
    #[arg(long, value_name = "NAME[:PORT]", value_delimiter = ',', value_parser = authority)]
    ui_host: Vec<Authority>,
}

/// The dashboard's port, which answers nobody yet.
pub struct Opened {
    listener: TcpListener,
    given: Option<Token>,
}

/// The error says why there is no dashboard, and `serve` goes on without one.
type Optional<T> = Result<T, String>;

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
    pub fn open(&self, sockets: &Sockets) -> Result<Optional<Opened>, Failure> {
        let address = match self.ui_addr {
            Some(Place::Off) => {
                let why = "`ironwake serve` runs with --ui-addr off; start it without";
                return Ok(Err(why.to_owned()));
            }
            Some(Place::At(address)) => address,
            None => (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(),
        };
        let given = self.token()?;
        let mut boot_ports = std::iter::once(&sockets.first).chain(&sockets.others);
        let opened = match boot_ports.any(|web| web.address.port() == address.port()) {
            true => Err(format!(
                "machines boot from port {}; choose another for the dashboard with --ui-addr",
                address.port()
            )),
            false => listen::tcp(address, "--ui-addr").map_err(|error| error.to_string()),
        };
        match opened {
            Ok(listener) => Ok(Ok(Opened { listener, given })),
            Err(why) => self.do_without(why),
        }
    }

    /// Comes after the store is open, so that a `serve` which is refused the folder changes no token.
    pub async fn lock(
        &self,
        opened: Optional<Opened>,
        store: Arc<dyn Store>,
        (location, data_dir): (&Location, &Path),
        namespace: &str,
    ) -> Result<Optional<Unstarted>, Failure> {
        let Opened { listener, given } = match opened {
            Ok(opened) => opened,
            Err(why) => return Ok(Err(why)),
        };
        let token = match (given, location) {
            (Some(token), _) => Ok(token),
            (None, Location::Embedded(folder)) => own_token::of_folder(folder),
            (None, _) => own_token::of_cluster(&*store, namespace, data_dir).await,
        };
        let token = match token {
            Ok(token) => token,
            Err(error) => return self.do_without(error.to_string()),
        };
        let address = listener.local_addr()?;
        tracing::info!(
            "the dashboard is on http://{address} and `ironwake dashboard` prints a link that signs in"
        );
        Ok(Ok(Unstarted {
            listener,
            address,
            guard: Guard {
                is_public: !address.ip().to_canonical().is_loopback(),
                names: self.ui_host.clone(),
            },
            sessions: Sessions::new(token, store, namespace, Box::new(Timestamp::now)),
        }))
    }

    /// A dashboard that nobody asked for must not keep machines from booting.
    fn do_without<T>(&self, why: String) -> Result<Optional<T>, Failure> {
        if self.ui_addr.is_some() {
            return Err(Failure::Refused(why));
        }
        tracing::warn!("there is no dashboard: {why}");
        Ok(Err(why))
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
