//! `ironwake diff`, which is also `ironwake apply --dry-run`.

use std::path::PathBuf;

use ironwake_api::{Key, Kind, Resource, Secret};
use ironwake_plan::World;
use ironwake_plan::cluster::preview::{Fate, Forecast, forecast};
use ironwake_plan::config::Classes;
use ironwake_store::manifest::{self, Manifest, Outcome};
use ironwake_store::{self as store, Store};
use ironwake_text::one_line;
use serde_json::json;

use super::output::{Format, FormatArg};
use super::selection::reference;
use super::{Failure, StoreArgs, apply, output};
use crate::cache::View;
use crate::cluster::preview::expand;
use crate::cluster::stored::{SecretCache, secrets_of};

/// Show what applying manifests would do to each node
///
/// It names the fields that change, and says whether a node is rebooted, upgraded, added or wiped.
/// Secrets are redacted, and nothing is changed. It ends with 1 if the change would be refused.
///
/// Example:
///   ironwake diff -f cluster.yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A file, a folder, or - for standard input; repeatable
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    store: StoreArgs,
}

pub struct Diff {
    objects: Vec<(Key, Outcome)>,
    nodes: Vec<Forecast>,
    /// Of the clusters in the manifests.
    pub refusals: Vec<String>,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let manifests = apply::read_valid(&args.files, &args.store)?;
    Diff::of(&*args.store.connect().await?, &manifests)
        .await?
        .print(args.format.output)
}

impl Diff {
    pub async fn of(store: &dyn Store, manifests: &[Manifest]) -> Result<Self, store::Error> {
        let (view, applied) = (
            View::read(store).await?,
            manifest::dry_run(store, manifests).await?,
        );
        let mut old = (*view.fleet).clone();
        store::read_into(&mut old, store, [Kind::TalosCluster]).await?;
        let mut new = old.clone();
        applied
            .iter()
            .for_each(|(key, _, object)| new.put(key, object));
        let (mut old_secrets, mut new_secrets) = (SecretCache::default(), SecretCache::default());
        for (fleet, secrets) in [(&old, &mut old_secrets), (&new, &mut new_secrets)] {
            let of_clusters = fleet
                .talos_clusters
                .values()
                .flat_map(|it| secrets_of(fleet, it));
            secrets
                .load(
                    store,
                    fleet
                        .sets
                        .values()
                        .map(|it| it.config_secret().0)
                        .chain(of_clusters)
                        .chain(
                            fleet
                                .sets
                                .keys()
                                .flat_map(|it| fleet.patch_secrets.in_namespace(&it.namespace)),
                        )
                        .collect(),
                )
                .await?;
        }
        for (key, _, object) in applied.iter().filter(|(key, ..)| key.kind == Kind::Secret) {
            new_secrets.put(key.clone(), store::typed::<Secret>(key, object)?);
        }
        let before = World {
            fleet: &old,
            ..view.world()
        };
        let classes = Classes::new(
            &new.classes,
            before.policy.class_patches.unwrap_or_default(),
        );
        let (new, mut refusals) = expand(
            World {
                fleet: &new,
                classes: &classes,
                ..before
            },
            &mut new_secrets,
        );
        let after = World {
            fleet: &new,
            classes: &classes,
            ..before
        };
        let was_refused = |key: &Key| {
            old.talos_clusters
                .get(key)
                .is_some_and(|it| it.status.phase == Some(ironwake_api::ClusterPhase::Refused))
        };
        refusals.retain(|key, _| applied.iter().any(|it| it.0 == *key) || !was_refused(key));
        let mut nodes = Vec::new();
        for (key, set) in &new.sets {
            let (old_base, new_base) = (
                old_secrets.base_of(&old, key).ok(),
                new_secrets.base_of(&new, key).ok(),
            );
            let upgrades = new
                .talos_clusters
                .values()
                .any(|it| it.has_made(&set.metadata) && it.key().namespace == key.namespace);
            nodes.extend(forecast(
                (before, old_base.as_ref()),
                (after, new_base.as_ref()),
                set,
                upgrades,
            ));
        }
        Ok(Self {
            objects: applied
                .into_iter()
                .map(|(key, outcome, _)| (key, outcome))
                .collect(),
            nodes,
            refusals: refusals
                .into_iter()
                .map(|(key, why)| format!("{key} is refused: {why}"))
                .collect(),
        })
    }

    pub fn print(&self, format: Format) -> Result<(), Failure> {
        match format {
            Format::Json => output::print_json(&json!({
                "objects": apply::as_json(&self.objects),
                "nodes": self.nodes,
                "refusals": self.refusals,
            }))?,
            Format::Text => output::print(&self.text())?,
        }
        match self.refusals.is_empty() {
            true => Ok(()),
            false => Err(Failure::Refused(self.refusals.join("; "))),
        }
    }

    fn text(&self) -> String {
        let mut lines = Vec::from_iter(
            self.objects
                .iter()
                .map(|(key, outcome)| format!("{} {outcome} (dry run)", reference(key))),
        );
        for (position, node) in self.nodes.iter().enumerate() {
            let is_like_last = position
                .checked_sub(1)
                .is_some_and(|last| self.nodes[last].fields == node.fields);
            lines.push(one_line(&headline(node)));
            if is_like_last && !node.fields.is_empty() {
                lines.push("    the same fields".to_owned());
                continue;
            }
            lines.extend(
                node.fields
                    .iter()
                    .map(|write| match (&write.old, &write.new) {
                        (Some(old), Some(new)) => format!("  ~ {}: {old} -> {new}", write.field),
                        (None, Some(new)) => format!("  + {}: {new}", write.field),
                        (_, None) => format!("  - {}", write.field),
                    })
                    .map(|line| one_line(&line)),
            );
        }
        if self.nodes.is_empty() && self.refusals.is_empty() {
            lines.push("no node changes".to_owned());
        }
        lines.join("\n") + "\n"
    }
}

fn headline(node: &Forecast) -> String {
    let subject = match node.name.as_str() {
        "" => format!("server {}", node.server),
        name => format!("{name} (server {})", node.server),
    };
    let (set, reason) = (&node.server_set, &node.reason);
    match node.fate {
        Fate::Added => format!("ServerSet {set} gains {reason}"),
        Fate::ChangedInPlace => format!("{subject} is changed in place"),
        Fate::Rebooted => format!("{subject} is drained and rebooted: {reason}"),
        Fate::Upgraded => format!("{subject} is drained and upgraded: {reason}"),
        Fate::Wiped => format!("{subject} is removed and WIPED: {reason}"),
        Fate::Outdated => format!("{subject} changes only if it is reprovisioned: {reason}"),
        Fate::Broken => format!("{subject} gets no config: {reason}"),
    }
}
