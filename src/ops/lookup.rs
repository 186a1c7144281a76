//! Finds the Server that an operator means.

use std::sync::Arc;

use ironwake_api::{Mac, Server, Uuid};
use ironwake_fleet::Fleet;
use ironwake_text::{list, one_line};

const CANDIDATES_SHOWN: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(
        "no Server has the name, hostname, serial number or MAC {0:?}; `ironwake get servers` lists them"
    )]
    Unknown(String),
    #[error("{wanted:?} could be any of {candidates}; give the whole name")]
    Ambiguous { wanted: String, candidates: String },
}

/// By name, hostname, serial number, MAC or the start of its name. It may follow `server/`, as in the
/// output of `get -o name`.
pub fn find_server<'a>(fleet: &'a Fleet, wanted: &str) -> Result<&'a Arc<Server>, LookupError> {
    lookup_server(fleet, wanted)?.ok_or_else(|| LookupError::Unknown(wanted.to_owned()))
}

/// As [`find_server`], for a caller with words of its own for finding none.
pub fn lookup_server<'a>(
    fleet: &'a Fleet,
    wanted: &str,
) -> Result<Option<&'a Arc<Server>>, LookupError> {
    let is_of_server = |kind: &str| {
        ["server", "srv"]
            .iter()
            .any(|it| kind.to_lowercase().starts_with(it))
    };
    let wanted = match wanted.split_once('/') {
        // Such a name is whole, and must not stand for another that it begins.
        Some((kind, name))
            if is_of_server(kind) && !kind.contains("class") && !kind.contains("set") =>
        {
            return Ok(fleet.servers.get(name));
        }
        _ => wanted,
    };
    let name = Uuid::parse(wanted).map_or_else(|| wanted.to_lowercase(), |uuid| uuid.to_string());
    let exact = fleet.servers.get(wanted).or(fleet.servers.get(&name));
    if exact.is_some() || wanted.is_empty() {
        return Ok(exact);
    }
    let mac = Mac::parse(wanted);
    let is_host = |own: &str| own.eq_ignore_ascii_case(wanted);
    // A machine chooses its hostname, so that must not outrank the start of another's name.
    let found: Vec<&Arc<Server>> = (fleet.servers.values())
        .filter(|server| {
            server.name().starts_with(&name)
                || hostnames(fleet, server).any(is_host)
                || is_host(server.spec.hardware.system.serial_number.trim())
                || server.macs().any(|own| Some(own) == mac)
        })
        .collect();
    if found.len() < 2 {
        return Ok(found.first().copied());
    }
    let describe = |server: &&Arc<Server>| match hostnames(fleet, server).next() {
        Some(hostname) => format!("{} ({})", server.name(), one_line(hostname)),
        None => server.name().to_owned(),
    };
    let more = match found.len().saturating_sub(CANDIDATES_SHOWN) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Err(LookupError::Ambiguous {
        wanted: wanted.to_owned(),
        candidates: list(found.iter().take(CANDIDATES_SHOWN).map(describe)) + &more,
    })
}

/// The one that it has as a node, and the one that the agent reported.
fn hostnames<'a>(fleet: &'a Fleet, server: &'a Server) -> impl Iterator<Item = &'a str> {
    let binding = fleet.bindings.get(server.name());
    let of_node = binding.map(|binding| binding.spec.hostname.as_str());
    (of_node.into_iter().chain([server.spec.hostname.as_str()])).filter(|name| !name.is_empty())
}
