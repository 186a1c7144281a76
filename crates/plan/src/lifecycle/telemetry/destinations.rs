//! Where Talos is told to report: by kernel arguments, and by documents in its config.

use std::net::{Ipv6Addr, SocketAddr};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ironwake_talos::{Config, Reporting};
use ring::hmac;
use url::Url;

const LINK_ARG: &str = "siderolink.api=";
const EVENTS_ARG: &str = "talos.events.sink=";
const LOGS_ARG: &str = "talos.logging.kernel=";

/// What a node is told. Events and SideroLink's provisioning share the HTTP port.
#[derive(Clone, Debug)]
pub struct Destinations {
    pub log_port: Option<u16>,
    pub link: Option<Link>,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub server: &'a str,
    /// Where it finds HTTP, such as `http://192.0.2.1:8081`.
    pub base: &'a str,
    /// Its Environment's kernel arguments.
    pub args: &'a [String],
}

/// The server's end of the tunnel.
#[derive(Clone, Debug)]
pub struct Link {
    pub address: Ipv6Addr,
    token_key: hmac::Key,
}

impl Link {
    /// Sidero's ports within the tunnel, which the nodes that it installed keep dialling.
    pub const LOG_PORT: u16 = 4001;
    pub const EVENT_PORT: u16 = 4002;

    pub fn new(address: Ipv6Addr, private_key: &[u8]) -> Self {
        let label = hmac::Key::new(hmac::HMAC_SHA256, b"ironwake join token");
        Self {
            address,
            token_key: hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&label, private_key).as_ref()),
        }
    }

    /// It stays in the node's config, so it never expires. It names the Server, as a UUID may not.
    pub fn join_token(&self, server: &str) -> String {
        let tag = hmac::sign(&self.token_key, server.as_bytes());
        format!("{server}.{}", BASE64.encode(tag))
    }

    pub fn server_of<'a>(&self, join_token: &'a str) -> Option<&'a str> {
        let (server, tag) = join_token.rsplit_once('.')?;
        let tag = BASE64.decode(tag).ok()?;
        hmac::verify(&self.token_key, server.as_bytes(), &tag).ok()?;
        Some(server)
    }
}

impl Destinations {
    pub fn kernel_args(&self, node: Node) -> Vec<String> {
        let Reporting { link, events, logs } = self.reporting(node, false);
        [(LINK_ARG, link), (EVENTS_ARG, events), (LOGS_ARG, logs)]
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}{}", value?)))
            .collect()
    }

    /// This is no part of a render, so that a new address does not make every config outdated.
    pub fn for_config(&self, config: &Config, node: Node) -> Reporting {
        let (ours, own) = (self.reporting(node, config.names_a_link()), own(node.args));
        Reporting {
            link: ours.link.or(own.link),
            events: ours.events.or(own.events),
            logs: ours.logs.or(own.logs),
        }
    }

    /// Where Ironwake listens, less what the Environment has a setting of its own for.
    fn reporting(&self, node: Node, has_other_link: bool) -> Reporting {
        let is_free = |name: &str| {
            !(node.args.iter().flat_map(|arg| arg.split_whitespace()))
                .any(|arg| arg.starts_with(name))
        };
        // A node has one tunnel. If that leads elsewhere, ours is out of its reach.
        let link = (self.link.as_ref()).filter(|_| is_free(LINK_ARG) && !has_other_link);
        let api = node.base.trim_start_matches("http://");
        let host = api.rsplit_once(':').map_or(api, |(host, _)| host);
        let within = |port| link.map(|link| SocketAddr::from((link.address, port)).to_string());
        let logs = within(Link::LOG_PORT).or(self.log_port.map(|port| format!("{host}:{port}")));
        Reporting {
            link: link
                .map(|link| format!("grpc://{api}?jointoken={}", link.join_token(node.server))),
            events: is_free(EVENTS_ARG).then(|| within(Link::EVENT_PORT).unwrap_or(api.to_owned())),
            logs: (logs.filter(|_| is_free(LOGS_ARG))).map(|address| format!("tcp://{address}")),
        }
    }
}

/// The Environment's own destinations. An installed system has its installer image's arguments, so
/// these last only as documents. One that Talos would refuse in a document is left out.
fn own(args: &[String]) -> Reporting {
    let value = |name: &str| {
        let mut words = args.iter().flat_map(|arg| arg.split_whitespace());
        // Only iPXE knows what its variables stand for.
        (words.find_map(|word| word.strip_prefix(name))).filter(|value| !value.contains("${"))
    };
    let url = |text: &str, schemes: &[&str]| {
        let url = Url::parse(text).ok()?;
        (schemes.contains(&url.scheme()) && url.has_host() && matches!(url.path(), "" | "/"))
            .then_some(url)
    };
    let has_port = |text: &str| url(text, &["tcp", "udp"]).is_some_and(|url| url.port().is_some());
    let link = value(LINK_ARG).map(|api| match api.contains("://") {
        true => api.to_owned(),
        false => format!("grpc://{api}"),
    });
    Reporting {
        link: link.filter(|api| url(api, &["grpc", "https"]).is_some()),
        events: (value(EVENTS_ARG).filter(|sink| has_port(&format!("tcp://{sink}"))))
            .map(str::to_owned),
        logs: value(LOGS_ARG).filter(|it| has_port(it)).map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1_3: &str =
        include_str!("../../../../../tests/data/talos-patches/bases/v1.3-worker.yaml");
    const V1_9: &str =
        include_str!("../../../../../tests/data/talos-patches/bases/v1.9-worker.yaml");

    fn destinations(has_link: bool) -> Destinations {
        Destinations {
            log_port: Some(4001),
            link: has_link.then(|| Link::new("fd00::1".parse().unwrap(), b"key")),
        }
    }

    fn node(args: &[String]) -> Node<'_> {
        Node {
            server: "a",
            base: "http://boot:8081",
            args,
        }
    }

    /// What is appended to `base`, on one line.
    fn added(has_link: bool, base: &str, args: &str) -> String {
        let config = Config::parse(base).unwrap();
        let served = config
            .with_reporting(&destinations(has_link).for_config(&config, node(&[args.into()])));
        let text = served.unwrap().to_yaml();
        let rest = text.strip_prefix(&config.to_yaml()).unwrap();
        let rest = rest.replace("---\napiVersion: v1alpha1\n", "");
        rest.lines().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn arguments_are_added_unless_the_environment_has_them() {
        let direct = "talos.events.sink=boot:8081 talos.logging.kernel=tcp://boot:4001";
        let token = destinations(true).link.unwrap().join_token("a");
        let tunnelled = format!(
            "siderolink.api=grpc://boot:8081?jointoken={token} talos.events.sink=[fd00::1]:4002 \
             talos.logging.kernel=tcp://[fd00::1]:4001"
        );
        for (has_link, own, expected) in [
            (false, "pti=on", direct),
            (true, "pti=on", &tunnelled),
            (true, "pti=on siderolink.api=https://other", direct),
            (
                false,
                "talos.events.sink=x:1 talos.logging.kernel=udp://x:2",
                "",
            ),
        ] {
            let args = destinations(has_link).kernel_args(node(&[own.into()]));
            assert_eq!(args.join(" "), expected, "{own}");
        }
    }

    #[test]
    fn documents_suit_the_generation_and_override_nothing() {
        let events = "kind: EventSinkConfig endpoint: boot:8081";
        let logs = "kind: KmsgLogConfig name: ironwake url: tcp://boot:4001";
        let with = |document| format!("{V1_9}---\napiVersion: v1alpha1\n{document}\n");
        assert_eq!(added(true, V1_3, ""), "");
        assert_eq!(added(false, V1_9, ""), format!("{events} {logs}"));
        assert_eq!(
            added(false, &with("kind: EventSinkConfig\nendpoint: x:1"), ""),
            logs
        );
        let linked = with("kind: SideroLinkConfig\napiUrl: https://other");
        assert_eq!(added(true, &linked, ""), format!("{events} {logs}"));
    }

    #[test]
    fn an_environments_own_destinations_become_documents_if_talos_takes_them() {
        let own = "siderolink.api=omni:8090?jointoken=t talos.events.sink=x:1 \
                   talos.logging.kernel=udp://x:2/";
        let documents = "kind: SideroLinkConfig apiUrl: grpc://omni:8090?jointoken=t \
                         kind: EventSinkConfig endpoint: x:1 \
                         kind: KmsgLogConfig name: ironwake url: udp://x:2/";
        assert_eq!(added(true, V1_9, own), documents);
        for unfit in [
            "siderolink.api=http://x:1 talos.events.sink=x talos.logging.kernel=tcp://x",
            "siderolink.api=https://x/y talos.events.sink=${next-server}:1 talos.logging.kernel=",
        ] {
            assert_eq!(added(true, V1_9, unfit), "", "{unfit}");
        }
    }

    #[test]
    fn a_join_token_holds_for_its_server_and_key_alone() {
        let link = |key: &[u8]| Link::new(Ipv6Addr::LOCALHOST, key);
        let token = link(b"one").join_token("rack.a");
        assert_eq!(link(b"one").server_of(&token), Some("rack.a"));
        assert_eq!(link(b"two").server_of(&token), None);
        assert_eq!(
            link(b"one").server_of(&token.replacen("rack.a", "rack.b", 1)),
            None
        );
    }
}
