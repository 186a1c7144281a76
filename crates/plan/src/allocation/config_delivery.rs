//! Warns a set whose machines will ask for their configs without a token.

use std::collections::BTreeSet;

use ironwake_api::{Condition, Resource, Server, ServerSet};

use super::{Round, classes_of};
use crate::config_url::{PATH, caveat, is_kept, url_in};
use crate::{ConfigAccess, Host, World, environment, peer};

/// Machines of one set are much alike, and each costs a match against the classes.
const MOST_SAMPLED: usize = 32;

/// The set's condition `ConfigDelivery`, while a machine has yet to boot such an Environment for it.
pub fn condition(round: &Round, set: &ServerSet, is_short: bool) -> Option<Condition> {
    let world = round.world;
    let mut environments = world.fleet.environments.values();
    if world.policy.config_access == ConfigAccess::Open
        || !environments.any(|found| is_kept(world.policy, &found.spec))
    {
        return None;
    }
    let classes = classes_of(world, set).ok()?;
    let to_install = round
        .roster
        .members(&set.key())
        .chain(round.candidates().filter(|it| it.holder().is_none()))
        .filter_map(|host| {
            let class = match host.record().claim {
                Some(_) if host.is_owned_by(set) && host.record().state.awaits_fetch() => {
                    host.selected()
                }
                None if is_short => Some(world.classes.first_matching(&classes, &host.server)?),
                _ => return None,
            };
            Some((&*host.server, class, is_behind_nat(world, host)))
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
            (
                is_hidden,
                world
                    .classes
                    .settings(server, class, Some(&set.spec.node))
                    .environment,
            )
        })
        .collect();
    booted.iter().rev().find_map(|(is_hidden, name)| {
        let found =
            environment::named(world.fleet, name).filter(|it| is_kept(world.policy, &it.spec))?;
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
fn is_behind_nat(world: World, host: &Host) -> bool {
    let Some(address) = host.record().address else {
        return false;
    };
    world.fleet.servers_with_address(address).nth(1).is_some()
        && !peer::has_address(&host.server.spec.hardware, address)
}
