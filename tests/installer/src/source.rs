//! Gets the config as Talos does: from a file or a URL, and after an OAuth grant if it is told to.

use std::io::read_to_string;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_agent::cmdline::KernelArgs;
use ironwake_agent::console::say;
use ironwake_agent::http::{self, Client, Response};
use ironwake_wire::tls::provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use ruzstd::decoding::StreamingDecoder;

use crate::config::Config;
use crate::{Result, url};

const TIMEOUT: Duration = Duration::from_secs(180);

pub struct Source {
    url: String,
    client: Client,
    /// Those of OAuth's device flow, in the order in which they are asked.
    oauth_urls: Vec<String>,
}

impl Source {
    pub fn of(args: &KernelArgs, uuid: &str, mac: &str) -> Result<Self> {
        let template = args.get("talos.config").ok_or("talos.config is not set")?;
        let early = args
            .get("talos.config.early")
            .filter(|_| template.starts_with("https:"));
        let oauth = |name| {
            args.get(&format!("talos.config.oauth.{name}"))
                .map(str::to_owned)
        };
        Ok(Self {
            url: url::fill(template, uuid, mac),
            client: Client {
                tls: early.map(trusting).transpose()?,
            },
            oauth_urls: (["device_auth_url", "token_url"].into_iter())
                .filter_map(oauth)
                .collect(),
        })
    }

    pub fn fetch(&self) -> Result<String> {
        for url in &self.oauth_urls {
            until_served(|| Client::default().post(url, "none", &[], TIMEOUT));
        }
        Ok(match self.url.strip_prefix("file://") {
            Some(path) => fs::read_to_string(path)?,
            None => until_served(|| self.client.get(&self.url, TIMEOUT)),
        })
    }
}

fn trusting(early: &str) -> Result<Arc<ClientConfig>> {
    let packed = BASE64.decode(early)?;
    let config = Config::parse(read_to_string(StreamingDecoder::new(packed.as_slice())?)?)?;
    let pem = config.trusted_roots().ok_or("no certificate is trusted")?;
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(pem.as_bytes())?)?;
    let builder = ClientConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions()?;
    Ok(builder
        .with_root_certificates(roots)
        .with_no_client_auth()
        .into())
}

/// Like Talos, it takes every refusal as a reason to try again.
fn until_served(ask: impl Fn() -> Result<Response, http::Error>) -> String {
    let mut pause = Duration::from_millis(500);
    loop {
        match ask() {
            Ok(response) => {
                let body = String::from_utf8_lossy(&response.body).into_owned();
                if response.status == 200 {
                    return body;
                }
                say(format_args!("no config yet: {} {body}", response.status));
            }
            Err(error) => say(format_args!("no config yet: {error}")),
        }
        thread::sleep(pause);
        pause *= 2;
    }
}
