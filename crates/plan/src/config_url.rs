//! What follows from an Environment that says itself where Talos finds its config.

use std::collections::BTreeSet;

use ironwake_api::{Condition, Environment, Server, ServerSet};

use crate::{ConfigAccess, Machine, World, allocation, environment};

const ARG: &str = "talos.config=";
const PATH: &str = "/configdata";
/// Machines of one set are much alike, and each costs a match against the classes.
const MOST_SAMPLED: usize = 32;
const REMEDY: &str =
    "remove talos.config so that a token is used, or give `serve` --config-access=open";

/// Talos takes the first.
fn url_in(args: &[String]) -> Option<&str> {
    let mut words = args.iter().flat_map(|arg| arg.split_whitespace());
    words.find_map(|word| word.strip_prefix(ARG))
}

/// Whether these arguments may send Talos to a server other than the one at `base`.
pub fn is_foreign(args: &[String], base: &str) -> bool {
    url_in(args).is_some_and(|url| !url.starts_with(&[base, PATH].concat()))
}

/// What an operator should know before a machine boots it. It continues a sentence about the
/// Environment.
pub fn caveat(environment: &Environment) -> Option<String> {
    Some(
        match url_in(&environment.spec.kernel.args)?.contains(PATH) {
            true => format!(
                "sets talos.config, so a request for the config has no token and is known by its \
             address. Machines that share one, as behind NAT or a Kubernetes Service, get 403: \
             {REMEDY}"
            ),
            false => "sets talos.config to another server, so its machines get nothing of their \
                  claim's config, patches, install disk or address: remove talos.config if they \
                  should"
                .to_owned(),
        },
    )
}

/// The set's condition `ConfigDelivery`, while a machine has yet to boot such an Environment for it.
pub fn condition(
    world: World,
    set: &ServerSet,
    machines: &[&Machine],
    is_short: bool,
) -> Option<Condition> {
    let mut environments = world.fleet.environments.values();
    if world.policy.config_access == ConfigAccess::Open
        || !environments.any(|found| environment::names_config_url(&found.spec))
    {
        return None;
    }
    let classes = allocation::classes_of(world, set).ok()?;
    let to_install = machines.iter().filter_map(|machine| {
        let class = match machine.record().claim {
            Some(_) if machine.is_owned_by(set) && machine.record().state.awaits_fetch() => {
                machine.selected()
            }
            None if is_short => Some(world.classes.first_matching(&classes, &machine.server)?),
            _ => return None,
        };
        Some((&*machine.server, class, is_behind_nat(world, machine)))
    });
    let unknown = Server::default();
    let mut sample = Vec::from_iter(to_install.take(MOST_SAMPLED));
    if sample.is_empty() && is_short {
        sample.extend(
            classes
                .iter()
                .map(|class| (&unknown, Some(&**class), false)),
        );
    }
    let booted: BTreeSet<(bool, String)> = (sample.into_iter())
        .map(|(server, class, is_hidden)| {
            (is_hidden, world.classes.settings(server, class).environment)
        })
        .collect();
    booted.iter().rev().find_map(|(is_hidden, name)| {
        let found = environment::named(world.fleet, name)?;
        let text = format!("Environment {name} {}", caveat(&found)?);
        Some(
            match *is_hidden && url_in(&found.spec.kernel.args)?.contains(PATH) {
                true => {
                    let text = format!("its machines reach Ironwake from one address, and {text}");
                    Condition::warning("ConfigDelivery", false, "SharedAddress", text)
                }
                false => Condition::new("ConfigDelivery", true, "NoToken", text),
            },
        )
    })
}

/// Its agent came from an address that is another Server's too, and that none of its NICs has.
fn is_behind_nat(world: World, machine: &Machine) -> bool {
    let Some(address) = machine.record().address else {
        return false;
    };
    let is_own = |own: &String| own.split('/').next() == Some(&address.to_string());
    world.fleet.servers_with_address(address).nth(1).is_some()
        && !(machine.server.spec.hardware.network.interfaces.iter())
            .any(|nic| nic.addresses.iter().any(is_own))
}
