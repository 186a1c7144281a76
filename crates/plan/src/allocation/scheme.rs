//! A claim's `network`, `vip` and `hostname`, and the assignments that follow from them.

use std::net::IpAddr;

use ironwake_api::{Assignment, Key, NodeSpec};
use ironwake_talos::Config;

use super::Fault;
use super::hostname::Pattern;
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
    /// From the base config, if that is known.
    cluster: Option<String>,
}

/// What the next node of a claim gets.
#[derive(Clone, Debug)]
pub struct Offer {
    pub index: u32,
    /// `None` if the claim assigns nothing.
    pub assignment: Option<Assignment>,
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
        let hostname = (!spec.hostname.is_empty()).then(|| Pattern::parse(&spec.hostname));
        let scheme = Self {
            vip: vip.and_then(|it| it.map_err(|why| refuse("spec.vip", why)).ok()),
            hostname: hostname.and_then(|it| it.map_err(|why| refuse("spec.hostname", why)).ok()),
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
        self.network.is_none() && self.vip.is_none() && self.hostname.is_none()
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
        (self.free_names(ledger, NOBODY, indexes)).map_while(move |(index, hostname)| {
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
            Some(Offer { index, assignment })
        })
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
        server: &str,
        index: u32,
        mut given: Assignment,
    ) -> Result<Assignment, Problem> {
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
        if let Some(pattern) = self.hostname.as_ref().filter(|_| needs_name) {
            let mut names =
                self.free_names(ledger, server, [index].into_iter().chain(0..=u32::MAX));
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
        } else if self.hostname.is_some() && given.hostname.is_empty() {
            Some("has no name from hostname")
        } else if current.vip != given.vip {
            Some("was not given the present vip")
        } else {
            (current != *given).then_some("has an earlier prefix, gateway or nameservers")
        }
    }

    /// What a member keeps although the claim no longer gives it.
    pub fn leftover<'a>(&self, given: &'a Assignment) -> Option<&'a str> {
        let is_offered = |address| self.network.as_ref().is_some_and(|it| it.offers(address));
        let is_named = self
            .hostname
            .as_ref()
            .is_some_and(|it| it.gives(&given.hostname));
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

    /// Names are empty if there is no pattern.
    fn free_names(
        &self,
        ledger: &Ledger,
        server: &str,
        indexes: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = (u32, String)> {
        let pattern = self.hostname.as_ref();
        let is_single = pattern.is_some_and(|pattern| !pattern.has_index());
        (indexes.take(if is_single { 1 } else { usize::MAX }))
            .map(move |index| (index, pattern.map(|it| it.name(index)).unwrap_or_default()))
            .filter(move |(_, name)| ledger.is_name_free(name, server))
    }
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
