//! Every address and hostname that is in use, and by whom.
//!
//! It is derived each time. A binding holds an assignment from the write that allocates, and the
//! Server's record holds it from before the binding goes until the wipe is done.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ironwake_api::{Assignment, Kind, NodeSpec, Phase};
use ironwake_fleet::Fleet;

use crate::Host;

#[derive(Clone, Debug, PartialEq)]
enum Use {
    /// To this server.
    Assigned(String),
    /// This server's node was heard to have it.
    Seen(String),
    Vip {
        server: String,
        cluster: String,
    },
    /// A claim's VIP, gateway or nameserver.
    Reserved,
    /// A Talos answers there that may be on no record, as after an old store was put back.
    Taken,
}

#[derive(Clone, Default)]
pub struct Ledger {
    addresses: BTreeMap<IpAddr, Vec<Use>>,
    hostnames: BTreeMap<String, Vec<Use>>,
    /// An object that may hold an address and cannot be read.
    pub unreadable: Option<String>,
}

impl Ledger {
    /// A claim that has nothing to do with assignments is spared the cost of a ledger.
    pub fn is_needed(spec: &NodeSpec, members: &[&Host]) -> bool {
        spec.network.is_some()
            || !spec.vip.is_empty()
            || !spec.hostname.is_empty()
            || members.iter().any(|it| it.record().assignment.is_some())
    }

    pub fn of<'a>(fleet: &Fleet, hosts: impl IntoIterator<Item = &'a Host>) -> Self {
        let mut ledger = Self::default();
        for (server, binding) in fleet.bindings.iter() {
            let spec = &binding.spec;
            (spec.assignment.iter()).for_each(|given| ledger.add(server, given));
            for address in &spec.addresses {
                ledger.note(address, Use::Seen(server.clone()));
            }
            ledger.note_name(&spec.hostname, Use::Seen(server.clone()));
        }
        for host in hosts {
            let (server, record) = (host.name(), host.record());
            (record.assignment.iter()).for_each(|given| ledger.add(server, given));
            for address in &record.taken_addresses {
                ledger.note(&address.to_string(), Use::Taken);
            }
            let may_be_node = !matches!(host.phase(), Phase::Discovered | Phase::Available);
            if let Some(address) = record.node_address().filter(|_| may_be_node) {
                ledger.note(&address.to_string(), Use::Seen(server.to_owned()));
            }
        }
        let of_sets = fleet.sets.values().map(|set| &set.spec.node);
        let of_machines = fleet.metal_machines.values().map(|claim| &claim.spec.node);
        of_sets
            .chain(of_machines)
            .for_each(|spec| ledger.reserve(spec));
        ledger.unreadable = (fleet.malformed.iter())
            .find(|(key, _)| {
                matches!(
                    key.kind,
                    Kind::Server | Kind::ServerSet | Kind::MetalMachine
                )
            })
            .map(|(key, why)| {
                format!(
                    "{key} may hold an address, and cannot be read ({why}); correct or delete it"
                )
            });
        ledger
    }

    /// Of the assignments in bindings that have this one's address or hostname, and nothing else.
    pub fn of_rivals(fleet: &Fleet, given: &Assignment) -> Self {
        let mut ledger = Self::default();
        for binding in fleet.bindings_that_assign(given) {
            (binding.spec.assignment.iter()).for_each(|other| ledger.add(binding.name(), other));
        }
        ledger
    }

    fn reserve(&mut self, spec: &NodeSpec) {
        let of_network = (spec.network.iter())
            .flat_map(|network| network.nameservers.iter().chain([&network.gateway]));
        for address in of_network.chain([&spec.vip]) {
            self.note(address, Use::Reserved);
        }
    }

    pub fn add(&mut self, server: &str, given: &Assignment) {
        self.note(&given.address, Use::Assigned(server.to_owned()));
        self.note_name(&given.hostname, Use::Assigned(server.to_owned()));
        let (server, cluster) = (server.to_owned(), given.cluster.clone());
        self.note(&given.vip, Use::Vip { server, cluster });
        for address in given.nameservers.iter().chain([&given.gateway]) {
            self.note(address, Use::Reserved);
        }
    }

    /// For a server that never had it in a config.
    pub fn remove(&mut self, server: &str, given: &Assignment) {
        let of_address = given
            .ip()
            .and_then(|address| self.addresses.get_mut(&address));
        for uses in of_address
            .into_iter()
            .chain(self.hostnames.get_mut(&given.hostname))
        {
            uses.retain(|used| !used.is_by(server));
        }
    }

    fn note(&mut self, address: &str, used: Use) {
        if let Ok(address) = address.trim().parse() {
            add_once(self.addresses.entry(address).or_default(), used);
        }
    }

    fn note_name(&mut self, hostname: &str, used: Use) {
        if !hostname.is_empty() {
            add_once(
                self.hostnames.entry(hostname.to_lowercase()).or_default(),
                used,
            );
        }
    }

    fn uses(&self, address: IpAddr) -> &[Use] {
        self.addresses.get(&address).map_or(&[], Vec::as_slice)
    }

    fn uses_of_name(&self, hostname: &str) -> &[Use] {
        self.hostnames.get(hostname).map_or(&[], Vec::as_slice)
    }

    /// Whether nothing but `server` uses it.
    pub fn is_free(&self, address: IpAddr, server: &str) -> bool {
        self.uses(address).iter().all(|used| used.is_by(server))
    }

    pub fn is_taken(&self, address: IpAddr) -> bool {
        self.uses(address).contains(&Use::Taken)
    }

    pub fn is_name_free(&self, hostname: &str, server: &str) -> bool {
        self.uses_of_name(hostname)
            .iter()
            .all(|used| used.is_by(server))
    }

    /// Those that the server's node has now.
    pub fn seen_on(&self, server: &str) -> impl Iterator<Item = IpAddr> {
        let seen = Use::Seen(server.to_owned());
        (self.addresses.iter())
            .filter_map(move |(address, uses)| uses.contains(&seen).then_some(*address))
    }

    /// A server other than this one to which the address is assigned.
    pub fn rival(&self, address: IpAddr, server: &str) -> Option<&str> {
        other_assignee(self.uses(address), server)
    }

    pub fn rival_for_name(&self, hostname: &str, server: &str) -> Option<&str> {
        other_assignee(self.uses_of_name(hostname), server)
    }

    /// A server that shares this VIP within another cluster, and that cluster's name.
    pub fn foreign_vip(&self, vip: IpAddr, own: &str) -> Option<(&str, &str)> {
        self.uses(vip).iter().find_map(|used| match used {
            Use::Vip { server, cluster } if cluster != own => Some((&**server, &**cluster)),
            _ => None,
        })
    }
}

impl Use {
    fn is_by(&self, name: &str) -> bool {
        matches!(self, Self::Assigned(server) | Self::Seen(server) if server == name)
    }
}

fn add_once(uses: &mut Vec<Use>, used: Use) {
    if !uses.contains(&used) {
        uses.push(used);
    }
}

fn other_assignee<'a>(uses: &'a [Use], own: &str) -> Option<&'a str> {
    uses.iter().find_map(|used| match used {
        Use::Assigned(server) if server != own => Some(server.as_str()),
        _ => None,
    })
}
