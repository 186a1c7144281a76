//! Picks servers for a claim, with preflight, and says why the others will not do.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

use ironwake_api::{
    Holder, Key, Kind, LabelSelector, Meta, NodeSpec, OWNER_ANNOTATION, Phase, REVISION_ANNOTATION,
    ServerSet,
};
use ironwake_talos::Config;
use ironwake_text::list;
use serde_json::json;

use super::{Offer, Roster, Step, assignment};
use crate::config::{BaseOrigin, BothPolicies, Member};
use crate::lifecycle::claim;
use crate::lifecycle::delivery;
use crate::{Host, World, environment, leftovers, wipe};

/// A condition's message stays readable with this many different reasons.
const REASONS_SHOWN: usize = 6;
const NOT_WIPED: &str = "must netboot to be wiped";
const IN_USE: &str = "is in use";
const BEING_WIPED: &str = "is being wiped";
/// In one round, of servers that cannot be taken yet. Such a preflight only names a fault sooner.
const MOST_EARLY_PREFLIGHTS: usize = 64;

/// Counts the configs that one round renders.
#[derive(Default)]
pub struct Preflights {
    all: Cell<usize>,
    early: Cell<usize>,
}

impl Preflights {
    pub fn count(&self) -> usize {
        self.all.get()
    }

    /// A server that could be chosen always gets one.
    fn admit(&self, host: &Host) -> bool {
        if host.phase() != Phase::Available && !host.record().is_dormant {
            if self.early.get() >= MOST_EARLY_PREFLIGHTS {
                return false;
            }
            self.early.update(|count| count + 1);
        }
        self.all.update(|count| count + 1);
        true
    }
}

pub enum Choice<'a> {
    Take {
        host: &'a Host,
        class: Option<String>,
    },
    /// It is known only from Sidero, and nothing says which disk to install to or which NIC boots.
    NeedsInventory(&'a Host),
    /// It is dormant, and must netboot before it can be taken.
    Wake(&'a Host),
}

impl<'a> Choice<'a> {
    pub fn host(&self) -> &'a Host {
        match self {
            Self::Take { host, .. } | Self::NeedsInventory(host) | Self::Wake(host) => host,
        }
    }

    /// `owner` is the ServerSet or the MetalMachine.
    pub fn step(
        self,
        owner: &Meta,
        place: impl FnOnce() -> Option<(Holder, Offer)>,
    ) -> Option<Step> {
        let mut host = self.host().clone();
        match self {
            Self::Take { class, .. } => {
                let (holder, offer) = place()?;
                let mut binding = holder.binding(host.name(), class.as_deref());
                if let Some(given) = &offer.assignment {
                    json_patch::merge(&mut binding["spec"], &assignment::binding_fields(given));
                }
                binding["metadata"]["annotations"] = json!({
                    REVISION_ANNOTATION: host.record().stamp(),
                    OWNER_ANNOTATION: owner.uid,
                });
                let server = host.name().to_owned();
                return Some(Step::Bind { server, binding });
            }
            Self::NeedsInventory(_) => claim::ask_for_inventory(&mut host).then_some(())?,
            Self::Wake(_) => claim::wake(&mut host),
        }
        Some(Step::Save(Box::new(host)))
    }

    /// Why the server cannot be taken yet. It continues a sentence that starts with "one".
    fn delay(&self) -> Option<&'static str> {
        match self {
            Self::Take { .. } => None,
            Self::NeedsInventory(_) => Some("must netboot for a new inventory"),
            Self::Wake(_) => Some(NOT_WIPED),
        }
    }
}

/// What a claim brings to the choice.
pub struct Demand<'d> {
    pub claim: &'d Key,
    pub spec: &'d NodeSpec,
    pub base: &'d Config,
    /// The next one, which stands for all of them.
    pub offer: Option<&'d Offer>,
    /// A label and its value, which make the failure domain that the server must be in.
    pub label: Option<(&'d str, &'d str)>,
}

/// Whether a server that looks free is meant for another claim, and the round's preflights.
type Rivalry<'r> = (&'r dyn Fn(&str) -> bool, &'r Preflights);

impl Demand<'_> {
    /// Choices for `missing` servers, and why there are no more if there are too few.
    pub fn among<'a>(
        &self,
        world: World,
        classes: &[String],
        hosts: impl Iterator<Item = &'a Host>,
        missing: usize,
        rivalry: Rivalry,
    ) -> (Vec<Choice<'a>>, Option<String>) {
        let (mut choices, mut dormant, mut reasons) = (Vec::new(), Vec::new(), Vec::new());
        let (mut unlisted, mut in_use, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
        for host in hosts {
            if choices.len() == missing {
                break;
            }
            if host.record().claim.is_some() {
                in_use.push(host);
                continue;
            }
            let Some(class) = world.classes.first_matching(classes, &host.server) else {
                continue;
            };
            match consider(world, host, Some(class), self, rivalry) {
                Ok(Choice::Take { .. })
                    if let Some(name) =
                        self.offer.and_then(|it| it.exclusive_name(&host.server))
                        && !names.insert(name.clone()) =>
                {
                    reasons.push(format!("would be named {name}, as another server is"));
                }
                Ok(choice) => {
                    reasons.extend(choice.delay().map(str::to_owned));
                    match choice {
                        Choice::Wake(_) => dormant.push(choice),
                        Choice::NeedsInventory(_) => unlisted.push(choice),
                        Choice::Take { .. } => choices.push(choice),
                    }
                }
                Err(reason) => reasons.push(reason),
            }
        }
        let shortage = (choices.len() < missing).then(|| {
            in_use.retain(|it| world.classes.first_matching(classes, &it.server).is_some());
            reasons.extend(in_use.iter().map(|_| IN_USE.to_owned()));
            summarise(classes, &reasons)
        });
        // Those that must netboot first come last, since they may never do so.
        unlisted.truncate(missing - choices.len());
        choices.append(&mut unlisted);
        if choices.len() < missing {
            choices.append(&mut dormant);
        }
        (choices, shortage)
    }

    /// The same for a server that the claim names, which need not match `class`.
    pub fn exactly<'a>(
        &self,
        world: World,
        host: &'a Host,
        class: Option<&str>,
        is_chosen: bool,
    ) -> (Vec<Choice<'a>>, Option<String>) {
        // One preflight for each claim needs no bound.
        let outcome = consider(
            world,
            host,
            class,
            self,
            (&|_| is_chosen, &Preflights::default()),
        );
        let reason = match &outcome {
            Ok(choice) => choice.delay(),
            Err(reason) => Some(reason.as_str()),
        };
        let shortage = reason.map(|reason| format!("server {} {reason}", host.name()));
        (Vec::from_iter(outcome), shortage)
    }
}

/// The classes that a set allocates through, narrowest first.
pub fn classes_of(world: World, set: &ServerSet) -> Result<Vec<String>, String> {
    let named = (set.spec.server_class_ref.as_ref()).and_then(|class| class.target());
    classes_for(world, named, set.spec.server_class_selector.as_ref())
}

pub fn classes_for(
    world: World,
    named: Option<&str>,
    selector: Option<&LabelSelector>,
) -> Result<Vec<String>, String> {
    let classes = match (named, selector) {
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

/// Why nothing at all is allocated, if that is so.
pub fn pause(world: World, roster: &Roster) -> Option<String> {
    // A binding that cannot be read may be the claim's own.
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
    let mut bound = roster.bound_by_sidero().peekable();
    bound.peek()?;
    let both = BothPolicies::new(&world.fleet.classes);
    let (affected, difference) = bound
        .find_map(|host| Some((host, both.difference(&host.server, host.selected(), None)?)))?;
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
    host: &'a Host,
    class: Option<&str>,
    demand: &Demand,
    (is_promised, preflights): Rivalry,
) -> Result<Choice<'a>, String> {
    let (server, is_for_set) = (&host.server, demand.claim.kind == Kind::ServerSet);
    if let Some((label, domain)) = demand.label
        && server
            .metadata
            .labels
            .get(label)
            .is_none_or(|it| it != domain)
    {
        return Err(format!("is not in the failure domain {domain}"));
    }
    let obstacle = match host.phase() {
        _ if host.record().claim.is_some() => Some(IN_USE),
        _ if server.metadata.is_deleting() => Some("is being deleted"),
        _ if !server.spec.accepted => Some("is not accepted"),
        _ if server.spec.cordoned => Some("is cordoned"),
        _ if is_promised(host.name()) && is_for_set => Some(IN_USE),
        _ if is_promised(host.name()) => Some("is meant for another MetalMachine"),
        Phase::Provisioning | Phase::Provisioned => Some(IN_USE),
        Phase::Held => Some("is held"),
        Phase::Failed => Some("has failed"),
        _ if preflights.admit(host) => None,
        Phase::Discovered => Some(NOT_WIPED),
        Phase::Wiping | Phase::Available => Some(BEING_WIPED),
    };
    if let Some(obstacle) = obstacle {
        return Err(obstacle.to_owned());
    }
    if let Some(leftover) = leftovers::describe(world, host) {
        return Err(leftover);
    }
    let origin = match is_for_set {
        true => BaseOrigin::ServerSet,
        false => BaseOrigin::ClusterApi,
    };
    let given = demand
        .offer
        .map_or(Ok(None), |it| it.assignment_of(world.fleet, server))?;
    let member = Member {
        claim: Some((demand.claim, demand.spec)),
        assignment: given.as_ref(),
        nic: None,
        index: demand.offer.filter(|_| is_for_set).map(|it| it.index),
    };
    let rendered = delivery::render(world, host, class, demand.base, origin, member);
    let lacks_inventory = host.record().agent.is_some() && !wipe::is_inventory_current(host)
        || host.record().agent.is_none()
            && match &rendered {
                Ok(rendered) => rendered.install_disk.is_default_choice && server.disks().len() > 1,
                Err(error) => error.needs_inventory(),
            };
    if let (Err(error), false) = (rendered, lacks_inventory) {
        return Err(error.brief());
    }
    let wanted = world
        .classes
        .settings(server, class, Some(demand.spec))
        .environment;
    let misfit = match environment::named(world.fleet, &wanted) {
        Some(found) => environment::misfit(&found.spec, &server.spec.hardware),
        None => Some("does not exist".to_owned()),
    };
    if let Some(misfit) = misfit {
        return Err(format!("needs Environment {wanted}, which {misfit}"));
    }
    let is_settled = host.is_stored()
        && host.pending_action().is_none()
        && !world.fleet.bindings.contains_key(host.name());
    match host.phase() {
        Phase::Discovered if host.record().is_dormant => Ok(Choice::Wake(host)),
        Phase::Discovered => Err(NOT_WIPED.to_owned()),
        Phase::Available if is_settled && (lacks_inventory || host.awaits_look()) => {
            Ok(Choice::NeedsInventory(host))
        }
        Phase::Available if is_settled => Ok(Choice::Take {
            host,
            class: class.map(str::to_owned),
        }),
        _ => Err(BEING_WIPED.to_owned()),
    }
}

/// A reason is written of one server, and starts with its verb.
fn in_plural(reason: &str) -> String {
    let (verb, rest) = reason.split_once(' ').unwrap_or((reason, ""));
    let verb = match verb {
        "is" => "are",
        "has" => "have",
        _ => verb.trim_end_matches('s'),
    };
    format!("{verb} {rest}")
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
            _ => format!("{number} {}", in_plural(reason)),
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

#[cfg(test)]
mod tests {
    use super::in_plural;

    #[test]
    fn only_the_verb_of_a_reason_changes_for_several_servers() {
        for (one, several) in [
            ("is held", "are held"),
            (
                "has an error in class is-gpu",
                "have an error in class is-gpu",
            ),
            ("needs class gpus", "need class gpus"),
            ("cannot take a patch", "cannot take a patch"),
        ] {
            assert_eq!(in_plural(one), several);
        }
    }
}
