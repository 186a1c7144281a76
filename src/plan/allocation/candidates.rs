//! Picks servers for a set, with preflight, and says why the others will not do.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::api::{Kind, Phase, Resource, ServerSet};
use crate::plan::config::BothPolicies;
use crate::plan::{Machine, World, delivery, environment, wipe};
use crate::talos::Config;
use crate::text::list;

/// A condition's message stays readable with this many different reasons.
const REASONS_SHOWN: usize = 6;

pub enum Choice<'a> {
    Take {
        machine: &'a Machine,
        class: String,
    },
    /// Its disks are known only from Sidero, and nothing says which to install to.
    NeedsInventory(&'a Machine),
}

/// Up to `missing` choices, and why there are no more if there are too few.
pub fn choose<'a>(
    world: World,
    set: &ServerSet,
    machines: &[&'a Machine],
    base: &Config,
    missing: usize,
) -> Result<(Vec<Choice<'a>>, Option<String>), String> {
    let classes = classes_of(world, set)?;
    if let Some(pause) = pause(world, machines) {
        return Err(pause);
    }
    let key = set.key();
    let others = (machines.iter().copied())
        .filter(|machine| machine.holder().and_then(|holder| holder.set()).as_ref() != Some(&key));
    let (mut choices, mut reasons) = (Vec::new(), Vec::new());
    for machine in others {
        if choices.len() == missing {
            break;
        }
        let matching = world.classes.matching(&machine.server);
        let mut through = classes.iter().filter(|class| matching.contains(class));
        let Some(class) = through.next() else {
            continue;
        };
        match consider(world, machine, class, base) {
            Ok(choice @ Choice::Take { .. }) => choices.push(choice),
            Ok(choice @ Choice::NeedsInventory(_)) => {
                reasons.push("must netboot to list its disks".to_owned());
                choices.push(choice);
            }
            Err(reason) => reasons.push(reason),
        }
    }
    let taken = choices
        .iter()
        .filter(|choice| matches!(choice, Choice::Take { .. }));
    let shortage = (taken.count() < missing).then(|| summarise(&classes, &reasons));
    Ok((choices, shortage))
}

/// The classes to allocate through, narrowest first.
pub fn classes_of(world: World, set: &ServerSet) -> Result<Vec<String>, String> {
    let named = set
        .spec
        .server_class_ref
        .as_ref()
        .and_then(|class| class.target());
    let classes = match (named, &set.spec.server_class_selector) {
        (Some(name), _) if world.classes.names().any(|known| known == name) => {
            vec![name.to_owned()]
        }
        (Some(name), _) => return Err(format!("ServerClass {name} does not exist; create it")),
        (None, Some(selector)) => world.classes.selected_by(selector),
        (None, None) => Vec::new(),
    };
    if classes.is_empty() {
        return Err("no ServerClass has the labels that serverClassSelector asks for".to_owned());
    }
    Ok(classes)
}

fn pause(world: World, machines: &[&Machine]) -> Option<String> {
    // A binding that cannot be read may be one of this set's replicas.
    let unreadable = (world.fleet.malformed.iter())
        .find(|(key, _)| matches!(key.kind, Kind::ServerBinding | Kind::ServerClass));
    if let Some((key, why)) = unreadable {
        return Some(format!(
            "{key} cannot be read ({why}); correct or delete it"
        ));
    }
    if world.policy.class_patches.is_some() {
        return None;
    }
    let mut bound = machines
        .iter()
        .filter(|machine| machine.is_bound_by_sidero())
        .peekable();
    bound.peek()?;
    let both = BothPolicies::new(&world.fleet.classes);
    let (affected, difference) = bound.find_map(|machine| {
        Some((
            machine,
            both.difference(&machine.server, machine.selected(), None)?,
        ))
    })?;
    Some(format!(
        "allocation is paused: Sidero bound server {}, whose config would now differ \
         ({difference}); give --class-patches=selected to keep Sidero's behaviour, or \
         --class-patches=matched",
        affected.name()
    ))
}

/// The reason continues a sentence that starts with "one".
fn consider<'a>(
    world: World,
    machine: &'a Machine,
    class: &str,
    base: &Config,
) -> Result<Choice<'a>, String> {
    let server = &machine.server;
    let obstacle = match machine.phase() {
        _ if machine.record.claim.is_some() => Some("is in use"),
        _ if server.metadata.is_deleting() => Some("is being deleted"),
        _ if !server.spec.accepted => Some("is not accepted"),
        _ if server.spec.cordoned => Some("is cordoned"),
        Phase::Provisioning | Phase::Provisioned => Some("is in use"),
        Phase::Held => Some("is held"),
        Phase::Failed => Some("has failed"),
        Phase::Discovered | Phase::Wiping | Phase::Available => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(obstacle.to_owned());
    }
    let rendered = delivery::render(world, machine, Some(class), base);
    let lacks_inventory = machine.record.agent.is_some() && !wipe::is_inventory_current(machine)
        || machine.record.agent.is_none()
            && match &rendered {
                Ok(rendered) => rendered.install_disk.is_default_choice && server.disks().len() > 1,
                Err(error) => error.needs_inventory(),
            };
    if let (Err(error), false) = (rendered, lacks_inventory) {
        return Err(error.brief());
    }
    let wanted = world.classes.settings(server, Some(class)).environment;
    let misfit = match environment::named(world.fleet, &wanted) {
        Some(found) => environment::misfit(&found.spec, &server.spec.hardware),
        None => Some("does not exist".to_owned()),
    };
    if let Some(misfit) = misfit {
        return Err(format!("needs Environment {wanted}, which {misfit}"));
    }
    let is_settled = machine.is_stored()
        && machine.pending_action().is_none()
        && !world.fleet.bindings.contains_key(machine.name());
    match machine.phase() {
        Phase::Discovered => Err("must netboot to be wiped".to_owned()),
        Phase::Available if is_settled && lacks_inventory => Ok(Choice::NeedsInventory(machine)),
        Phase::Available if is_settled => Ok(Choice::Take {
            machine,
            class: class.to_owned(),
        }),
        _ => Err("is being wiped".to_owned()),
    }
}

fn summarise(classes: &[String], reasons: &[String]) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for reason in reasons {
        *counts.entry(reason).or_default() += 1;
    }
    let mut groups = Vec::from_iter(counts);
    groups.sort_by_key(|(_, number)| Reverse(*number));
    let mut parts: Vec<String> = (groups.iter().take(REASONS_SHOWN))
        .map(|(reason, number)| match number {
            1 => format!("one {reason}"),
            _ => format!("each of {number} {reason}"),
        })
        .collect();
    let rest: usize = groups
        .iter()
        .skip(REASONS_SHOWN)
        .map(|(_, number)| number)
        .sum();
    if rest > 0 {
        parts.push(format!("and {rest} more; `ironwake check` lists them"));
    }
    match reasons {
        [] => format!(
            "no free server matches class {}; `ironwake explain SERVER` says why one does not",
            classes.join(" or ")
        ),
        [reason] => format!("1 server matches: it {reason}"),
        _ => format!("{} servers match: {}", reasons.len(), list(parts)),
    }
}
