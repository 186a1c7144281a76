//! A claim's `network`, `vip` and `hostname`, and the assignments that follow from them.

use std::net::IpAddr;

use ironwake_api::{Assignment, Key, NodeSpec};
use ironwake_api::{LinkSpec, Server};
use ironwake_fleet::Fleet;
use ironwake_talos::Config;

use super::Fault;
use super::hostname::Pattern;
use super::hostname::Template;
use super::ledger::Ledger;
use super::network::{self, Network};
use crate::config::{Problem, VIP_ON_WORKER, patched_base};

/// Stands for a server that is not chosen yet.
const NOBODY: &str = "";
const UNTIL_WIPED: &str = "a released or held server keeps its own until it is wiped";

#[derive(Clone, Debug, Default)]
pub struct Scheme {
    network: Option<Network>,
    vip: Option<IpAddr>,
    hostname: Option<Pattern>,
    /// In place of `hostname`. Such a name is given once the server is bound.
    template: Option<Template>,
    link: LinkSpec,
    /// From the base config, if that is known.
    cluster: Option<String>,
}

/// What the next node of a claim gets.
#[derive(Clone, Debug)]
pub struct Offer {
    pub index: u32,
    /// `None` if the claim assigns nothing.
    pub assignment: Option<Assignment>,
    template: Option<Template>,
}

impl Offer {
    /// The assignment with the hostname that this server would get. The error continues a sentence
    /// that starts with its name.
    pub fn assignment_of(
        &self,
        fleet: &Fleet,
        server: &Server,
    ) -> Result<Option<Assignment>, String> {
        let (Some(template), Some(given)) = (&self.template, &self.assignment) else {
            return Ok(self.assignment.clone());
        };
        let pattern = template.of(server)?;
        let named = Assignment {
            hostname: pattern.name(self.index),
            ..Assignment::default()
        };
        match fleet
            .bindings_that_assign(&named)
            .find(|it| it.name() != server.name())
        {
            Some(rival) if !pattern.has_index() => Err(format!(
                "would be named {}, as server {} is",
                named.hostname,
                rival.name()
            )),
            _ => Ok(Some(Assignment {
                hostname: named.hostname,
                ..given.clone()
            })),
        }
    }

    /// The hostname that no other server of the same round may get, if only a server decides it.
    pub fn exclusive_name(&self, server: &Server) -> Option<String> {
        let pattern = self.template.as_ref()?.of(server).ok()?;
        (!pattern.has_index()).then(|| pattern.name(0))
    }
}

impl Scheme {
    /// From the three fields alone.
    pub fn parse(spec: &NodeSpec) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        let network = (spec.network.as_ref()).and_then(|spec| {
            Network::parse(spec)
                .map_err(|found| problems.extend(found))
                .ok()
        });
        let mut refuse = |field, why: String| problems.push(Problem::new(field, why));
        let vip = (!spec.vip.is_empty()).then(|| parse_vip(&spec.vip, network.as_ref()));
        let template = Template::is_one(&spec.hostname).then(|| Template::parse(&spec.hostname));
        let hostname = (!spec.hostname.is_empty() && template.is_none())
            .then(|| Pattern::parse(&spec.hostname));
        let scheme = Self {
            vip: vip.and_then(|it| it.map_err(|why| refuse("spec.vip", why)).ok()),
            hostname: hostname.and_then(|it| it.map_err(|why| refuse("spec.hostname", why)).ok()),
            template: template.and_then(|it| it.map_err(|why| refuse("spec.hostname", why)).ok()),
            link: spec
                .network
                .as_ref()
                .map(|it| it.link.clone())
                .unwrap_or_default(),
            network,
            cluster: None,
        };
        problems.is_empty().then_some(scheme).ok_or(problems)
    }

    /// Finds every fault that would meet each node of the claim, whichever server it gets.
    pub fn of(claim: &Key, spec: &NodeSpec, base: Option<&Config>) -> Result<Self, Vec<Problem>> {
        let (scheme, config) = match (Self::parse(spec), patched_base(claim, spec, base)) {
            (Ok(scheme), Ok(config)) => (scheme, config),
            (scheme, config) => {
                return Err(scheme
                    .err()
                    .into_iter()
                    .chain(config.err())
                    .flatten()
                    .collect());
            }
        };
        if scheme.vip.is_some() && config.as_ref().is_some_and(|it| !it.is_control_plane()) {
            return Err(vec![Problem::new("spec.vip", VIP_ON_WORKER)]);
        }
        let cluster = config.map(|config| config.cluster_name().to_owned());
        Ok(Self { cluster, ..scheme })
    }

    /// As [`Self::of`], and it must not conflict with what others hold.
    pub fn checked(
        claim: &Key,
        spec: &NodeSpec,
        base: Option<&Config>,
        ledger: &Ledger,
    ) -> Result<Self, Fault> {
        let scheme = Self::of(claim, spec, base).map_err(Fault::invalid)?;
        match scheme.conflict(ledger) {
            Some(problem) => Err(Fault::invalid([problem])),
            None => Ok(scheme),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.network.is_none() && self.vip.is_none() && !self.gives_names()
    }

    fn gives_names(&self) -> bool {
        self.hostname.is_some() || self.template.is_some()
    }

    fn pattern_of(&self, server: &Server) -> Result<Option<Pattern>, Problem> {
        let Some(template) = &self.template else {
            return Ok(self.hostname.clone());
        };
        let refuse = |why| Problem::new("spec.hostname", format!("server {} {why}", server.name()));
        template.of(server).map(Some).map_err(refuse)
    }

    /// What keeps it from assigning anything, given what others hold.
    pub fn conflict(&self, ledger: &Ledger) -> Option<Problem> {
        if let Some(unreadable) = ledger
            .unreadable
            .as_ref()
            .filter(|_| self.network.is_some())
        {
            return Some(Problem::new("spec.network", unreadable));
        }
        let vip = self.vip?;
        let user = match ledger.rival(vip, NOBODY) {
            Some(server) => format!("is the address of server {server}"),
            None => {
                let (server, cluster) = ledger.foreign_vip(vip, self.cluster.as_ref()?)?;
                format!("is the VIP of another cluster, {cluster:?}, on server {server}")
            }
        };
        Some(Problem::new(
            "spec.vip",
            format!("{vip} {user}; choose another"),
        ))
    }

    /// One for each new node, as long as addresses and hostnames last. An index whose hostname is
    /// in use is passed over.
    pub fn offers(
        &self,
        ledger: &Ledger,
        indexes: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = Offer> {
        let mut addresses = self.free_addresses(ledger, NOBODY);
        free_names(self.hostname.as_ref(), ledger, NOBODY, indexes).map_while(
            move |(index, hostname)| {
                let address = match self.network {
                    Some(_) => addresses.next()?.to_string(),
                    None => String::new(),
                };
                let bare = Assignment {
                    address,
                    hostname,
                    ..Assignment::default()
                };
                let assignment = (!self.is_empty()).then(|| self.with_settings(bare));
                Some(Offer {
                    index,
                    assignment,
                    template: self.template.clone(),
                })
            },
        )
    }

    /// Why there are no more offers than `made`.
    pub fn exhaustion(&self, ledger: &Ledger, made: usize) -> Problem {
        match (
            &self.hostname,
            self.free_addresses(ledger, NOBODY).nth(made),
        ) {
            (Some(pattern), next) if next.is_some() || self.network.is_none() => no_name(pattern),
            _ => no_address(),
        }
    }

    /// What a member has, with what it lacks. Only an address or a name that another server was
    /// given too, or that another Talos has, is taken from it.
    pub fn completed(
        &self,
        ledger: &Ledger,
        member: &Server,
        index: u32,
        mut given: Assignment,
    ) -> Result<Assignment, Problem> {
        let server = member.name();
        let is_contested =
            |address| ledger.rival(address, server).is_some() || ledger.is_taken(address);
        if let Some(network) =
            (self.network.as_ref()).filter(|_| given.ip().is_none_or(is_contested))
        {
            let own = (ledger.seen_on(server))
                .find(|address| network.offers(*address) && ledger.is_free(*address, server));
            let address = own.or_else(|| self.free_addresses(ledger, server).next());
            given.address = address.ok_or_else(no_address)?.to_string();
        }
        let needs_name =
            given.hostname.is_empty() || ledger.rival_for_name(&given.hostname, server).is_some();
        if needs_name && let Some(pattern) = &self.pattern_of(member)? {
            let mut names = free_names(
                Some(pattern),
                ledger,
                server,
                [index].into_iter().chain(0..=u32::MAX),
            );
            given.hostname = names.next().ok_or_else(|| no_name(pattern))?.1;
        }
        Ok(self.with_settings(given))
    }

    /// What a member would have to be installed again for. It continues "server NAME".
    pub fn lack(&self, given: &Assignment) -> Option<&'static str> {
        let current = Assignment {
            cluster: given.cluster.clone(),
            ..self.with_settings(given.clone())
        };
        if self.network.is_some() && given.address.is_empty() {
            Some("has no address from network")
        } else if self.gives_names() && given.hostname.is_empty() {
            Some("has no name from hostname")
        } else if current.vip != given.vip {
            Some("was not given the present vip")
        } else {
            (current != *given)
                .then_some("has an earlier prefix, gateway, nameservers, bond, vlan or mtu")
        }
    }

    /// What a member keeps although the claim no longer gives it.
    pub fn leftover<'a>(&self, server: &Server, given: &'a Assignment) -> Option<&'a str> {
        let is_offered = |address| self.network.as_ref().is_some_and(|it| it.offers(address));
        let is_named = matches!(self.pattern_of(server), Ok(Some(it)) if it.gives(&given.hostname));
        match given.ip() {
            Some(address) if !is_offered(address) => Some(&given.address),
            _ => (!given.hostname.is_empty() && !is_named).then_some(&given.hostname),
        }
    }

    /// An address outside the subnet keeps the settings that it came with, or it could reach nothing.
    fn with_settings(&self, mut given: Assignment) -> Assignment {
        let address = given.ip();
        let is_within = |network: &Network| address.is_some_and(|it| network.subnet.contains(&it));
        match &self.network {
            Some(network) if is_within(network) => {
                given.prefix = network.subnet.prefix_len();
                given.link = self.link.clone();
                given.gateway = network.gateway.to_string();
                given.nameservers = network.nameservers.iter().map(IpAddr::to_string).collect();
            }
            Some(_) if address.is_some() => return given,
            _ => {}
        }
        given.vip = self.vip.map(|vip| vip.to_string()).unwrap_or_default();
        given.cluster =
            (self.vip.and(self.cluster.clone().or(Some(given.cluster)))).unwrap_or_default();
        given
    }

    fn free_addresses(&self, ledger: &Ledger, server: &str) -> impl Iterator<Item = IpAddr> {
        (self.network.iter().flat_map(Network::addresses))
            .filter(move |address| Some(*address) != self.vip && ledger.is_free(*address, server))
    }
}

/// Names are empty if there is no pattern.
fn free_names(
    pattern: Option<&Pattern>,
    ledger: &Ledger,
    server: &str,
    indexes: impl Iterator<Item = u32>,
) -> impl Iterator<Item = (u32, String)> {
    let is_single = pattern.is_some_and(|pattern| !pattern.has_index());
    (indexes.take(if is_single { 1 } else { usize::MAX }))
        .map(move |index| (index, pattern.map(|it| it.name(index)).unwrap_or_default()))
        .filter(move |(_, name)| ledger.is_name_free(name, server))
}

fn parse_vip(text: &str, network: Option<&Network>) -> Result<IpAddr, String> {
    let vip = network::address(text)?;
    match network {
        Some(network) if vip == network.gateway => Err(format!("{vip} is the gateway")),
        Some(network) => network.check_host(vip).map(|()| vip),
        None => Ok(vip),
    }
}

fn no_address() -> Problem {
    let message = format!("every address is in use, so add some; {UNTIL_WIPED}");
    Problem::new("spec.network.addresses", message)
}

fn no_name(pattern: &Pattern) -> Problem {
    let name = pattern.name(0);
    let message = format!("only one node can be named {name}, so add {{index}}; {UNTIL_WIPED}");
    Problem::new("spec.hostname", message)
}
