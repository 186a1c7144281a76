//! What a change of manifests would do to each member of a set.

use std::collections::BTreeSet;
use std::sync::Arc;

use ironwake_api::ServerSet;
use ironwake_talos::{Config, Effect, Write};
use serde::Serialize;

use super::{Release, members, removal};
use crate::lifecycle::delivery::render_as_bound;
use crate::{Host, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Added,
    ChangedInPlace,
    Rebooted,
    Upgraded,
    Wiped,
    /// Its set delivers once, so only a reprovision brings it the change.
    Outdated,
    /// Its config cannot be rendered.
    Broken,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub server_set: String,
    /// Empty for a node that is to be added.
    pub server: String,
    pub name: String,
    pub fate: Fate,
    pub reason: String,
    /// With secrets redacted.
    pub fields: Vec<Write>,
}

/// A world, and the set's base config in it.
pub type Side<'a> = (World<'a>, Option<&'a Config>);

/// `set` is as it will be. `upgrades` says that a TalosCluster has it.
pub fn forecast(before: Side, after: Side, set: &Arc<ServerSet>, upgrades: bool) -> Vec<Forecast> {
    let all = members(after.0, &[set]);
    let entry = |host: Option<&Host>, fate, reason: String, fields| Forecast {
        server_set: set.name().to_owned(),
        server: host.map(|it| it.name().to_owned()).unwrap_or_default(),
        name: (host.and_then(|it| it.binding.as_ref()))
            .map(|it| it.spec.hostname.clone())
            .unwrap_or_default(),
        fate,
        reason,
        fields,
    };
    let mut forecasts = Vec::new();
    for member in &all {
        let host = &member.host;
        let render = |(world, base): Side| {
            Some(render_as_bound(
                world,
                &Host::named(world, host.name())?,
                base?,
            ))
        };
        let (fate, reason, fields) = match (render(before), render(after)) {
            _ if member.removal(after.0, None).is_some() => (
                Fate::Wiped,
                format!("the set is to have {}", set.replicas()),
                Vec::new(),
            ),
            (_, Some(Err(error))) => (Fate::Broken, format!("it {error}"), Vec::new()),
            (Some(Ok(old)), Some(Ok(new))) if removal::is_node(host) => {
                let fields = old.config.differences(&new.config);
                let releases = Release::of(&old.config)
                    .zip(Release::of(&new.config))
                    .filter(|_| upgrades);
                let upgrade =
                    releases.and_then(|(old, new)| new.against(&old.version, old.schematic()));
                let rebooting = BTreeSet::from_iter(
                    fields
                        .iter()
                        .map(|it| &it.field)
                        .filter(|it| it.effect() == Effect::Reboot),
                );
                let (fate, reason) = match (upgrade, rebooting.first()) {
                    _ if fields.is_empty() => continue,
                    _ if set.spec.talosconfig_ref.is_none() => {
                        (Fate::Outdated, "its set has no talosconfigRef".to_owned())
                    }
                    (Some(why), _) => (Fate::Upgraded, why),
                    (None, Some(field)) => (Fate::Rebooted, format!("{field} needs that")),
                    (None, None) => (Fate::ChangedInPlace, String::new()),
                };
                (fate, reason, fields)
            }
            _ => continue,
        };
        forecasts.push(entry(Some(host), fate, reason, fields));
    }
    let had = before
        .0
        .fleet
        .sets
        .get(&ironwake_api::Resource::key(&**set))
        .map_or(0, |it| it.replicas() as usize);
    let added = (set.replicas() as usize).saturating_sub(all.len().max(had));
    if added > 0 {
        forecasts.push(entry(
            None,
            Fate::Added,
            ironwake_text::count(added, "node"),
            Vec::new(),
        ));
    }
    forecasts
}
