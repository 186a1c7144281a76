//! Remembers each member's config and how its node's differs, since a round needs both for all.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{Key, Resource};
use ironwake_plan::Host;
use ironwake_plan::cluster::{Comparison, Member};
use ironwake_plan::config::{Classes, Rendered};
use ironwake_plan::lifecycle::delivery::render_as_bound;
use ironwake_talos::Config;

use crate::cache::View;
use crate::cluster::stored::SecretCache;

#[derive(Default)]
pub struct Renders {
    classes: Option<Arc<Classes>>,
    /// Each set's base config, with a text that changes when any of its members' configs may.
    bases: BTreeMap<Key, (String, Result<Config, String>)>,
    by_server: BTreeMap<String, Render>,
}

pub struct Render {
    host: Host,
    /// The error continues "the server".
    pub rendered: Result<Rendered, String>,
    compared: Option<(Arc<Config>, Arc<Comparison>)>,
}

impl Renders {
    pub fn follow(&mut self, view: &View, secrets: &SecretCache, members: &[Member]) {
        let (mut old, mut old_bases) = (
            std::mem::take(&mut self.by_server),
            std::mem::take(&mut self.bases),
        );
        if !self
            .classes
            .replace(view.classes.clone())
            .is_some_and(|it| Arc::ptr_eq(&it, &view.classes))
        {
            old.clear();
        }
        let environments = Vec::from_iter(
            view.fleet
                .environments
                .values()
                .map(|it| (&it.metadata.uid, it.metadata.generation)),
        );
        for Member { set, host, .. } in members {
            let (_, base) = self.bases.entry(set.key()).or_insert_with_key(|key| {
                let named = view.fleet.patch_secrets.in_namespace(&key.namespace);
                let sources = named.into_iter().chain([set.config_secret().0]);
                let secret = ironwake_text::list(sources.map(|it| secrets.version(&it).to_owned()));
                let edition = format!(
                    "{} {} {secret} {environments:?}",
                    set.metadata.uid, set.metadata.generation
                );
                old_bases
                    .remove(key)
                    .filter(|it| it.0 == edition)
                    .unwrap_or_else(|| {
                        old.retain(|_, it| {
                            it.host.holder().is_some_and(|holder| holder.key() != *key)
                        });
                        (edition, secrets.base_of(&view.fleet, key))
                    })
            });
            let is_current = |it: &Render| {
                it.host
                    .server
                    .metadata
                    .differs_in_version_at_most(&host.server.metadata)
                    && it.host.record() == host.record()
            };
            let render = old
                .remove(host.name())
                .filter(is_current)
                .unwrap_or_else(|| Render {
                    host: host.clone(),
                    rendered: (base
                        .as_ref()
                        .map_err(|why| format!("has no base config: {why}")))
                    .and_then(|base| {
                        render_as_bound(view.world(), host, base).map_err(|it| it.to_string())
                    }),
                    compared: None,
                });
            self.by_server.insert(host.name().to_owned(), render);
        }
    }

    pub fn of(&self, server: &str) -> Option<&Render> {
        self.by_server.get(server)
    }

    pub fn base_of(&self, set: &Key) -> Option<&Config> {
        self.bases.get(set)?.1.as_ref().ok()
    }

    /// Any, since they all have the cluster's keys.
    pub fn control_plane_base(&self) -> Option<&Config> {
        self.bases
            .values()
            .flat_map(|it| &it.1)
            .find(|it| it.is_control_plane())
    }

    pub fn compare(&mut self, server: &str, running: &Arc<Config>) -> Option<Arc<Comparison>> {
        let render = self.by_server.get_mut(server)?;
        let wanted = &render.rendered.as_ref().ok()?.config;
        render
            .compared
            .take_if(|(old, _)| !Arc::ptr_eq(old, running));
        let compare = || (running.clone(), Arc::new(Comparison::new(running, wanted)));
        Some(render.compared.get_or_insert_with(compare).1.clone())
    }
}
