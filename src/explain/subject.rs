//! The server that `render` or `explain` is asked about, with its class and its base config.

use std::sync::Arc;

use ironwake_api::{
    Assignment, DiskId, Holder, Key, Kind, NodeSpec, Resource, Server, ServerBinding, ServerSet,
};
use ironwake_plan::config::{Attempt, BaseOrigin, Case, Member, RenderError, suggestion};
use ironwake_store::manifest::Severity;
use ironwake_text::{count, list};

use super::given_bases;
use super::preview;
use super::sources::{Base, Sources};
use crate::ops::lookup::{LookupError, find_server};

/// How the server is supposed to be allocated. What is absent is as it is, or as it would be.
#[derive(Default)]
pub struct Supposition {
    pub class: Option<String>,
    pub set: Option<Key>,
    pub index: Option<u16>,
}

/// Why nothing can be said about the server.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("the files hold no Server")]
    NoServers,
    #[error("no ServerClass is named {class:?}{hint}")]
    UnknownClass { class: String, hint: String },
    #[error("there is no {set}; the sets are [{known}]")]
    UnknownSet { set: Key, known: String },
    #[error("the manifests have {}", count(*.0, "error"))]
    FaultyManifests(usize),
    #[error("{class} cannot be read: {why}")]
    UnreadableClass { class: Key, why: String },
}

pub struct Subject<'a> {
    pub sources: &'a Sources,
    pub server: &'a Server,
    pub binding: Option<&'a ServerBinding>,
    /// The set that holds the server, or the only one that could allocate it.
    pub set: Option<&'a ServerSet>,
    pub selected: Option<String>,
    /// The error says why there is none.
    pub base: Result<Arc<Base>, String>,
    /// The set or the MetalMachine.
    claim: Option<Key>,
    /// What it has, or would get. The error continues a sentence that starts with its name.
    pub assignment: Result<Option<Assignment>, String>,
    /// Why no claim's patches and assignment are shown, although some claim has such fields.
    pub unclaimed: Option<String>,
    index: Option<u32>,
    protected: Vec<DiskId>,
}

impl<'a> Subject<'a> {
    pub async fn find(
        sources: &'a Sources,
        name: &str,
        member: &Supposition,
    ) -> Result<Self, Error> {
        let class = member.class.as_deref();
        refuse_unreadable(sources)?;
        let fleet = &sources.fleet;
        let server = match (find_server(fleet, name), sources.manifests()) {
            (Err(_), Some(_)) if fleet.servers.is_empty() => {
                return Err(Error::NoServers);
            }
            (found, _) => found?.as_ref(),
        };
        if let Some(class) =
            class.filter(|class| sources.classes.names().all(|name| name != *class))
        {
            let hint = suggestion(class, sources.classes.names());
            let class = class.to_owned();
            return Err(Error::UnknownClass { class, hint });
        }
        let binding = fleet.bindings.get(server.name()).map(Arc::as_ref);
        let bound_class = binding.and_then(|binding| binding.spec.server_class_ref.target());
        let held_by = binding.map(|binding| Holder::of(binding).key());
        let claim = match (
            member
                .set
                .clone()
                .filter(|set| Some(set) != held_by.as_ref()),
            binding,
        ) {
            (Some(set), _) => Ok(named_claimant(sources, server, set)?),
            (_, Some(binding)) if class.is_none() || class == bound_class => {
                holder(sources, binding)
            }
            _ => only_claimant(sources, server, class),
        };
        let key = claim.as_ref().ok().map(|(key, _)| key.clone());
        let has_fields = fleet
            .sets
            .values()
            .any(|set| set.spec.node != NodeSpec::default());
        let unclaimed = claim.as_ref().err().filter(|_| has_fields).cloned();
        let is_held = held_by.is_some() && (key.is_none() || key == held_by);
        let bound_index = binding.and_then(|it| Holder::of(it).index());
        let (assignment, index) = match (
            key.as_ref().and_then(|key| with_spec(sources, key)),
            member.index,
        ) {
            (Some(claim), index) if !is_held => match preview::offer(sources, claim, index) {
                Ok(offer) => (
                    offer.assignment_of(fleet, server),
                    Some(offer.index).filter(|_| claim.0.kind == Kind::ServerSet),
                ),
                Err(why) => (Err(why), None),
            },
            (_, None) => (Ok(preview::assigned(sources, server)), bound_index),
            (_, Some(_)) if is_held => {
                (Err("is allocated, so its index is fixed".to_owned()), None)
            }
            (_, Some(_)) => (Err("is in no set; name one with --set".to_owned()), None),
        };
        let set = (claim.as_ref().ok()).and_then(|(key, _)| fleet.sets.get(key).map(Arc::as_ref));
        let through = claim.as_ref().ok().and_then(|(_, class)| class.as_deref());
        let selected = class
            .or(bound_class.filter(|_| is_held))
            .or(through)
            .map(str::to_owned);
        let own = match claim {
            Ok((key, _)) => sources.base_of(&key).await.map_err(|lack| lack.to_string()),
            Err(why) => Err(why),
        };
        let vip = key
            .as_ref()
            .and_then(|it| fleet.node_spec(it))
            .map_or("", |it| &it.vip);
        let role = given_bases::is_control_plane(vip, own.as_deref().ok());
        let base = (sources.given_bases.for_only(key.as_ref(), role))
            .map_or(own, |given| Ok(sources.base_for(key.as_ref(), given)));
        Ok(Self {
            sources,
            server,
            binding,
            set,
            selected,
            base,
            claim: key,
            unclaimed,
            assignment,
            index,
            protected: sources.fleet.safeguarded_disks(server),
        })
    }

    /// Whether the server is allocated through the class that is selected here.
    pub fn is_as_bound(&self) -> bool {
        (self.binding).is_some_and(|binding| {
            binding.spec.server_class_ref.target() == self.selected.as_deref()
        })
    }

    pub fn member(&self) -> Member<'_> {
        Member {
            claim: (self.claim.as_ref()).and_then(|key| with_spec(self.sources, key)),
            assignment: self.assignment.as_ref().ok().and_then(Option::as_ref),
            nic: preview::boot_nic(self.sources, self.server),
            index: self.index,
        }
    }

    pub fn attempt(&self) -> Result<Attempt, Box<RenderError>> {
        let case = Case {
            classes: &self.sources.classes,
            server: self.server,
            selected: self.selected.as_deref(),
            member: self.member(),
            protected: &self.protected,
            environments: &self.sources.fleet.environments,
        };
        let origin = base_origin(self.binding.filter(|_| self.is_as_bound()));
        Ok(case.attempt(self.base.as_ref().ok().map(|base| (&base.config, origin)))?)
    }
}

/// A base config is taken for talosctl's unless the server is bound to a Cluster API machine.
fn base_origin(binding: Option<&ServerBinding>) -> BaseOrigin {
    match binding {
        Some(binding) if binding.spec.server_set_ref.is_none() => BaseOrigin::ClusterApi,
        _ => BaseOrigin::ServerSet,
    }
}

/// An object that cannot be read might be a class that applies, so any answer would be a guess.
fn refuse_unreadable(sources: &Sources) -> Result<(), Error> {
    let diagnostics = sources
        .manifests()
        .map_or(&[][..], |files| &files.diagnostics);
    let errors = diagnostics
        .iter()
        .filter(|found| found.severity == Severity::Error)
        .count();
    if errors > 0 {
        return Err(Error::FaultyManifests(errors));
    }
    match (sources.fleet.malformed.iter()).find(|(key, _)| key.kind == Kind::ServerClass) {
        Some((key, why)) => Err(Error::UnreadableClass {
            class: key.clone(),
            why: why.clone(),
        }),
        None => Ok(()),
    }
}

/// A ServerSet or a MetalMachine, and the class through which it would allocate the server.
type Claim = (Key, Option<String>);

fn with_spec<'k>(sources: &'k Sources, claim: &'k Key) -> Option<(&'k Key, &'k NodeSpec)> {
    Some((claim, sources.fleet.node_spec(claim)?))
}

fn named_claimant(sources: &Sources, server: &Server, key: Key) -> Result<Claim, Error> {
    let sets = &sources.fleet.sets;
    let set = sets.get(&key).ok_or_else(|| {
        let known = list(sets.keys().map(Key::path));
        Error::UnknownSet {
            set: key.clone(),
            known,
        }
    })?;
    let (classes, matching) = (sources.classes_of(set), sources.classes.matching(server));
    let through = classes.iter().find(|class| matching.contains(class));
    Ok((key, through.or(classes.first()).cloned()))
}

fn holder(sources: &Sources, binding: &ServerBinding) -> Result<Claim, String> {
    let (fleet, key) = (&sources.fleet, Holder::of(binding).key());
    match key.kind {
        _ if fleet.sets.contains_key(&key) || fleet.metal_machines.contains_key(&key) => {
            Ok((key, None))
        }
        Kind::MetalMachine if sources.manifests().is_some() => {
            Err("it is bound to a Cluster API machine".to_owned())
        }
        _ => Err(format!("there is no {key}")),
    }
}

fn only_claimant(sources: &Sources, server: &Server, class: Option<&str>) -> Result<Claim, String> {
    let usable = class.map_or_else(
        || sources.classes.matching(server),
        |class| vec![class.to_owned()],
    );
    let mut claims: Vec<Claim> = (sources.fleet.sets.values())
        .filter_map(|set| {
            let through = sources
                .classes_of(set)
                .into_iter()
                .find(|name| usable.contains(name))?;
            Some((set.key(), Some(through)))
        })
        .collect();
    if claims.len() > 1 {
        let names = list(claims.iter().map(|(set, _)| set.path()));
        return Err(format!(
            "several ServerSets could allocate it ({names}), and --set names none"
        ));
    }
    claims.pop().ok_or_else(|| match class {
        Some(class) => format!("no ServerSet allocates through class {class}"),
        None => "no ServerSet could allocate it".to_owned(),
    })
}
