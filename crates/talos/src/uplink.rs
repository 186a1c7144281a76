//! Finds the link that takes a node's address: the NIC that netboots, or a bond, bridge or VLAN.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ironwake_text::{fits_glob, one_line};
use ironwake_wire::Interface;
use ironwake_wire::Mac;
use ironwake_yaml::Node;

use super::links::{Kind, Link, Port};
use super::{Config, selector, tree};
use crate::links::{Nic, is_true};

/// Why the link cannot be told. Each holds the name of the one in question.
#[derive(Debug, PartialEq)]
pub enum Doubt {
    /// The NIC that netboots may or may not be a port of this bond or bridge.
    Port(String),
    /// The NIC netboots on another subnet, so the address may be meant for this link.
    Subnet(String),
}

/// The MACs of the machine's NICs that a name or a selector means, if that can be known.
type Meaning = Option<Vec<String>>;

struct Machine<'a> {
    config: &'a Config,
    links: &'a [Link<'a>],
    nics: &'a [Interface],
    /// In order, and spelt as in Talos.
    macs: Vec<String>,
}

/// The position of a link in `links`. None is the NIC itself.
pub(super) fn find(
    config: &Config,
    links: &[Link],
    nic: &Nic,
    nics: &[Interface],
) -> Result<Option<usize>, Doubt> {
    let is_port = |link: &Link| links.iter().any(|master| master.has_port(&link.name));
    let tops =
        (0..links.len()).filter(|at| links[*at].kind != Kind::Plain && !is_port(&links[*at]));
    let tops = Vec::from_iter(tops);
    let (subnet, gateway) = nic.address.unzip();
    let shows_itself = |at: &&usize| match subnet {
        Some(subnet) => links[**at].is_on(subnet, gateway),
        None => nic.vip.is_some_and(|vip| links[**at].reaches(vip)),
    };
    if let [only] = Vec::from_iter(tops.iter().filter(shows_itself))[..] {
        return Ok(Some(*only));
    }

    let untagged = Machine::new(config, links, nic, nics).master_of(&nic.mac)?;
    let leases = (nics
        .iter()
        .filter(|it| mac_of(it).as_ref() == Some(&nic.mac)))
    .flat_map(|it| &it.addresses)
    .filter_map(|address| address.split('/').next()?.parse::<IpAddr>().ok());
    let leases = Vec::from_iter(leases.filter(IpAddr::is_ipv4));
    let boots_elsewhere = subnet.is_some_and(|subnet| {
        let is_comparable = subnet.addr().is_ipv4() && !leases.is_empty();
        is_comparable && !leases.iter().any(|lease| subnet.contains(lease))
    });
    let is_rival = |at: &usize| Some(*at) != untagged && links[*at].addresses().next().is_none();
    match tops.into_iter().find(is_rival).filter(|_| boots_elsewhere) {
        Some(rival) => Err(Doubt::Subnet(one_line(&links[rival].name))),
        None => Ok(untagged),
    }
}

/// The bond or bridge that has the NIC as a port.
pub(super) fn master<'a>(
    config: &Config,
    links: &'a [Link<'a>],
    nic: &Nic,
    nics: &[Interface],
) -> Result<Option<&'a Link<'a>>, Doubt> {
    let at = Machine::new(config, links, nic, nics).master_of(&nic.mac)?;
    Ok(at.map(|at| &links[at]))
}

impl<'a> Machine<'a> {
    fn new(config: &'a Config, links: &'a [Link<'a>], nic: &Nic, nics: &'a [Interface]) -> Self {
        let macs = nics.iter().filter_map(mac_of).chain([nic.mac.clone()]);
        Self {
            config,
            links,
            nics,
            macs: Vec::from_iter(BTreeSet::from_iter(macs)),
        }
    }

    /// The bond or bridge that has the NIC as a port, or the bridge above that.
    fn master_of(&self, mac: &str) -> Result<Option<usize>, Doubt> {
        let verdicts = Vec::from_iter(self.links.iter().map(|link| self.includes(link, mac)));
        let Some(mut at) = verdicts.iter().position(|it| *it == Some(true)) else {
            return match verdicts.iter().position(Option::is_none) {
                Some(at) => Err(Doubt::Port(one_line(&self.links[at].name))),
                None => Ok(None),
            };
        };
        // Bounded, since a config may name two links as each other's ports.
        for _ in self.links {
            match (self.links.iter()).position(|link| link.has_port(&self.links[at].name)) {
                Some(above) => at = above,
                None => break,
            }
        }
        Ok(Some(at))
    }

    fn includes(&self, link: &Link, mac: &str) -> Option<bool> {
        let meanings = Vec::from_iter(link.ports.iter().map(|port| match port {
            Port::Named(name) => self.named(name),
            Port::Selected(selector) => self.selected(selector),
        }));
        let known = BTreeSet::from_iter(meanings.iter().flatten().flatten().map(String::as_str));
        match meanings.iter().filter(|it| it.is_none()).count() {
            _ if known.contains(mac) => Some(true),
            0 => Some(false),
            // It has as many ports as the machine has NICs.
            unknown => (known.len() + unknown >= self.macs.len()).then_some(true),
        }
    }

    fn named(&self, name: &str) -> Meaning {
        if (self.links.iter()).any(|link| link.name == name && link.kind != Kind::Plain) {
            return Some(Vec::new());
        }
        if let Some(digits) = name.strip_prefix("enx") {
            return self.fitting(|mac| Some(mac.replace(':', "") == digits));
        }
        for alias in self.config.documents_of("LinkAliasConfig") {
            let own = tree::find_text(alias, &["name"]).unwrap_or_default();
            let expression = tree::find_text(alias, &["selector", "match"]).unwrap_or_default();
            let matches = || self.fitting(|mac| holds(expression, mac));
            // A name with `%d` numbers the NICs that it matches in the order of their MACs.
            let number = own.split_once("%d").and_then(|(before, after)| {
                name.strip_prefix(before)?.strip_suffix(after)?.parse().ok()
            });
            match number {
                Some(number) => return Some(Vec::from_iter(matches()?.into_iter().nth(number))),
                None if own == name => return matches(),
                None => {}
            }
        }
        let listed = self.nics.iter().find(|nic| nic.name == name)?;
        Some(Vec::from_iter(mac_of(listed)))
    }

    /// The inventory has no NIC's driver or bus.
    fn selected(&self, selector: &Node) -> Meaning {
        self.fitting(|mac| {
            all(selector.entries().iter().map(|entry| {
                match (entry.key.text(), tree::find_text(&entry.value, &[])) {
                    (_, None) => Some(true),
                    ("hardwareAddr" | "permanentAddr", Some(glob)) => Some(fits_glob(glob, mac)),
                    ("physical", _) => Some(is_true(Some(&entry.value))),
                    _ => None,
                }
            }))
        })
    }

    fn fitting(&self, fits: impl Fn(&str) -> Option<bool>) -> Meaning {
        let verdicts = self
            .macs
            .iter()
            .map(|mac| Some(fits(mac)?.then(|| mac.clone())));
        Some(
            verdicts
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect(),
        )
    }
}

fn mac_of(nic: &Interface) -> Option<String> {
    Mac::parse(&nic.mac).map(|mac| mac.to_string())
}

/// Judges an alias's expression, of which terms on the MAC are understood.
fn holds(expression: &str, mac: &str) -> Option<bool> {
    let is_mac =
        |text: &str| ["mac(link.permanent_addr)", "mac(link.hardware_addr)"].contains(&text.trim());
    let term = |term: &str| match term.trim() {
        "true" => Some(true),
        term => match term.strip_prefix("glob(") {
            Some(arguments) => {
                let (glob, subject) = arguments.strip_suffix(')')?.rsplit_once(',')?;
                is_mac(subject).then_some(fits_glob(&selector::string(glob)?, mac))
            }
            None => {
                let (subject, value) = term.split_once("==")?;
                is_mac(subject).then_some(selector::string(value)? == mac)
            }
        },
    };
    // A term that is not understood may hold a bracket, which would regroup the others.
    let choices = expression.split("||").map(|choice| {
        let terms: Option<Vec<bool>> = choice.split("&&").map(term).collect();
        Some(!terms?.contains(&false))
    });
    Some(choices.collect::<Option<Vec<_>>>()?.contains(&true))
}

/// False if one is, and otherwise unknown if one is.
fn all(verdicts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let verdicts = Vec::from_iter(verdicts);
    match verdicts.contains(&Some(false)) {
        true => Some(false),
        false => (!verdicts.contains(&None)).then_some(true),
    }
}
