//! The objects that a TalosCluster stands for.

use std::sync::Arc;

use ironwake_api::{
    CLUSTER_LABEL, CONTROL_PLANE_GROUP, ClusterSecret, ConfigSecretRef, Environment,
    EnvironmentSpec, Group, Key, Meta, NodeSpec, ObjectRef, REPLICAS_ANNOTATION, Resource,
    SecretEntry, ServerSet, SetSpec, TalosCluster,
};
use ironwake_fleet::Fleet;
use ironwake_talos::{Config, Generator, Secrets, Version};

use super::{Schematic, State};
use crate::environment;

pub const WORKER_ENTRY: &str = "worker";

pub struct Children {
    pub control_plane: Config,
    pub worker: Config,
    /// Unless the cluster names one of its own.
    pub environment: Option<Environment>,
    /// One for each group. Each has the metadata of the stored set, if there is one.
    pub sets: Vec<ServerSet>,
}

impl Children {
    pub(super) fn of(
        fleet: &Fleet,
        cluster: &TalosCluster,
        secrets: &Secrets,
        state: &State,
    ) -> Result<Self, String> {
        let talos = &cluster.spec.talos;
        let mut release = talos.release.clone();
        if let Some(schematic) = Schematic::of(talos) {
            release.schematic = schematic.answer(state).unwrap_or(&schematic.id).clone();
        }
        let spec = EnvironmentSpec {
            talos: Some(release),
            ..EnvironmentSpec::default()
        };
        let generator = Generator {
            cluster_name: &state.cluster_name,
            endpoint: &state.endpoint,
            contract: Version::parse(&state.contract).unwrap_or(Generator::LATEST_CONTRACT),
            installer: &environment::installer(&spec).unwrap_or_default(),
            kubernetes: &state.kubernetes.tags,
            secrets,
        };
        let config = |is_control_plane| {
            generator
                .config(is_control_plane)
                .map_err(|it| it.to_string())
        };
        let own = cluster.own_environment();
        let stored = fleet.environments.get(&own.name).map(|it| &it.metadata);
        let environment = talos
            .environment_ref
            .target()
            .is_none()
            .then(|| Environment {
                metadata: metadata(cluster, &own, stored),
                spec,
                status: Default::default(),
            });
        let boots = talos.environment_ref.target().unwrap_or(&own.name);
        Ok(Self {
            control_plane: config(true)?,
            worker: config(false)?,
            sets: (cluster
                .groups()
                .map(|(name, group)| set(fleet, cluster, (name, group), boots)))
            .collect(),
            environment,
        })
    }

    /// The base config of one of its sets.
    pub fn base_of(&self, set: &ServerSet) -> &Config {
        match set.spec.config_secret_ref.key == WORKER_ENTRY {
            true => &self.worker,
            false => &self.control_plane,
        }
    }

    /// The texts of the Secret `NAME-config`, by key.
    pub fn configs(&self) -> [(&'static str, String); 2] {
        [
            (ClusterSecret::Config.entry(), self.control_plane.to_yaml()),
            (WORKER_ENTRY, self.worker.to_yaml()),
        ]
    }

    /// Makes the fleet what it is once these are stored.
    pub fn put_into(&self, fleet: &mut Fleet) {
        for environment in self.environment.iter().cloned() {
            fleet
                .environments
                .insert(environment.name().to_owned(), Arc::new(environment));
        }
        fleet.sets.extend(
            self.sets
                .iter()
                .map(|set| (set.key(), Arc::new(set.clone()))),
        );
    }
}

fn metadata(cluster: &TalosCluster, key: &Key, stored: Option<&Meta>) -> Meta {
    let mut meta = stored.cloned().unwrap_or_default();
    (meta.name, meta.namespace) = (key.name.clone(), key.namespace.clone());
    meta.labels
        .insert(CLUSTER_LABEL.to_owned(), cluster.name().to_owned());
    meta
}

fn set(
    fleet: &Fleet,
    cluster: &TalosCluster,
    (name, group): (&str, &Group),
    boots: &str,
) -> ServerSet {
    let (key, spec) = (cluster.set_of(name, group), &cluster.spec);
    let (stored, is_control_plane) = (fleet.sets.get(&key), name == CONTROL_PLANE_GROUP);
    let adopted = u32::try_from(group.adopt.len()).unwrap_or(u32::MAX);
    let replicas = (group.replicas.or(stored.map(|it| it.replicas()))).unwrap_or(adopted.max(1));
    let replicas = replicas.max(is_control_plane.into());
    let mut metadata = metadata(cluster, &key, stored.map(|it| &it.metadata));
    (metadata.annotations).insert(REPLICAS_ANNOTATION.to_owned(), replicas.to_string());
    let entry = if is_control_plane {
        ClusterSecret::Config.entry()
    } else {
        WORKER_ENTRY
    };
    let spec = SetSpec {
        replicas: Some(replicas),
        // So that deleting a set, by a slip or by a prune, costs no node.
        deletion_policy: None,
        server_class_ref: group.server_class_ref.clone(),
        server_class_selector: group.server_class_selector.clone(),
        config_secret_ref: ConfigSecretRef {
            name: cluster.secret(ClusterSecret::Config).name,
            key: entry.to_owned(),
        },
        talosconfig_ref: Some(SecretEntry {
            name: cluster.secret(ClusterSecret::Talosconfig).name,
            key: String::new(),
        }),
        rollout: spec.rollout,
        node: NodeSpec {
            network: group.network.clone().or_else(|| spec.network.clone()),
            vip: if is_control_plane {
                spec.vip.clone()
            } else {
                String::new()
            },
            hostname: group.hostname.clone(),
            environment_ref: ObjectRef::to(boots),
            config_patches: [&*spec.config_patches, &group.config_patches].concat(),
            strategic_patches: [&*spec.strategic_patches, &group.strategic_patches].concat(),
        },
    };
    ServerSet {
        metadata,
        spec,
        status: Default::default(),
    }
}

/// A group whose set has been scaled, as a release does, with its new size. Unless its spec follows,
/// the cluster would take another server in the released one's place.
pub fn rescaled<'a>(fleet: &Fleet, cluster: &'a TalosCluster) -> Option<(&'a str, u32)> {
    cluster.groups().find_map(|(name, group)| {
        let set = fleet.sets.get(&cluster.set_of(name, group))?;
        let given: u32 = set.metadata.annotation(REPLICAS_ANNOTATION)?.parse().ok()?;
        let size = set
            .spec
            .replicas
            .filter(|it| *it > 0 || name != CONTROL_PLANE_GROUP)?;
        (cluster.has_made(&set.metadata) && group.replicas == Some(given) && size != given)
            .then_some((name, size))
    })
}
