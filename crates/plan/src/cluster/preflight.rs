//! Accepts a TalosCluster's spec whole, or refuses it before anything is written.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ironwake_api::{
    CLUSTER_IDENTITY_ANNOTATION, CONTROL_PLANE_GROUP, Key, NodeSpec, ROLE_ANNOTATION, Resource,
    Server, ServerSet, TalosCluster, schema,
};
use ironwake_fleet::Fleet;
use ironwake_talos::SecretValues;
use ironwake_talos::{Component, Config, Generator, Secrets, Version};
use ironwake_text::list;
use serde_json::json;

use super::versions::{self, tag};
use super::{
    Children, Founding, Kubernetes, Release, Schematic, State, adoption, members, removal,
};
use crate::allocation::Scheme;
use crate::config::RenderError;
use crate::config::{Case, Member, Problem, patched_base};
use crate::lifecycle::delivery;
use crate::{World, environment};

const OLDEST_TALOS: Version = Version::new(1, 9);
/// Its name is the value of a label.
const LONGEST_NAME: usize = 63;

pub struct Accepted {
    pub state: State,
    pub children: Children,
    talos: Version,
}

/// `sample` is a control-plane config of a cluster that is taken over.
pub fn accept(
    fleet: &Fleet,
    cluster: &TalosCluster,
    (secrets, sample): (&Secrets, Option<&Config>),
    state: &State,
) -> Result<Accepted, String> {
    let talos = check_spec(cluster)?;
    check_names(fleet, cluster)?;
    check_environment(fleet, cluster)?;
    let state = settled(fleet, cluster, (secrets, sample), state, talos)?;
    let children = Children::of(fleet, cluster, secrets, &state)?;
    Ok(Accepted {
        state,
        children,
        talos,
    })
}

impl Accepted {
    /// Renders every member's config as it would be, so it is for when the children are to change.
    /// `running` has the version of Talos on each Server, where that is known.
    pub fn check(
        &self,
        world: World,
        cluster: &TalosCluster,
        running: &BTreeMap<String, String>,
        secret_values: &Arc<SecretValues>,
    ) -> Result<(), String> {
        let mut fleet = world.fleet.clone();
        self.children.put_into(&mut fleet);
        let world = World {
            fleet: &fleet,
            ..world
        };
        for ((name, group), set) in cluster.groups().zip(&self.children.sets) {
            let base = &self
                .children
                .base_of(set)
                .clone()
                .with_secret_values(secret_values.clone());
            let own = NodeSpec {
                config_patches: group.config_patches.clone(),
                strategic_patches: group.strategic_patches.clone(),
                ..NodeSpec::default()
            };
            (check_group(world, cluster, (set, &own), base))
                .map_err(|why| format!("group {name}: {why}"))?;
            check_members(world, cluster, set, base, (self.talos, running))?;
        }
        Ok(())
    }
}

/// What to upgrade a cluster's node to. The error continues "the server".
pub fn release_for(cluster: &TalosCluster, rendered: &Config) -> Result<Option<Release>, String> {
    let wanted = tag(&cluster.spec.talos.release.version);
    match Release::of(rendered) {
        Some(Release { image, version, .. }) if version != wanted => Err(format!(
            "would install {image}, and not Talos {wanted}; correct the patch that names it"
        )),
        release => Ok(release),
    }
}

fn check_spec(cluster: &TalosCluster) -> Result<Version, String> {
    let (spec, talos) = (&cluster.spec, &cluster.spec.talos);
    let version = Version::parse(&talos.release.version).filter(|it| *it >= OLDEST_TALOS);
    let version = version.ok_or(format!(
        "spec.talos.version must be {OLDEST_TALOS} or later"
    ))?;
    let is_extension = |name: &&String| {
        name.contains('/')
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    };
    if let Some(name) = talos.extensions.iter().find(|it| !is_extension(it)) {
        return Err(format!(
            "spec.talos.extensions has {name:?}; name each as the factory does, such as siderolabs/iscsi-tools"
        ));
    }
    let backup = spec.etcd_backup.as_ref();

    let faults = [
        (
            cluster.name().len() > LONGEST_NAME,
            "its name is longer than 63 characters",
        ),
        (
            !talos.release.schematic.is_empty() && Schematic::of(talos).is_some(),
            "spec.talos has a schematic, and extensions or kernelArgs too; give one or the other",
        ),
        (
            spec.control_plane.replicas == Some(0),
            "a cluster needs a control-plane node",
        ),
        (
            backup.is_some_and(|it| it.interval().is_none()),
            "spec.etcdBackup.interval must be a time with its unit, such as 30m or 6h",
        ),
        (
            backup.is_some_and(|it| !it.has_own_folder()),
            "spec.etcdBackup.folder must be a relative path; it lies within --snapshot-dir of `serve`",
        ),
    ];
    match faults.into_iter().find(|(holds, _)| *holds) {
        Some((_, fault)) => Err(fault.to_owned()),
        None => adoption::check(cluster).map(|()| version),
    }
}

/// The cluster writes over no object that is somebody else's, and leaves no node behind.
fn check_names(fleet: &Fleet, cluster: &TalosCluster) -> Result<(), String> {
    let (mut names, mut keys) = (BTreeSet::new(), BTreeSet::new());
    for (name, group) in cluster.groups() {
        let key = cluster.set_of(name, group);
        if !names.insert(name) || !keys.insert(key.clone()) {
            return Err(format!(
                "two groups have the name {name} or the set {}; rename one",
                key.name
            ));
        }
        if let Some(why) = fleet.malformed.get(&key) {
            return Err(format!(
                "{key} cannot be read ({why}); correct or delete it"
            ));
        }
        match fleet.sets.get(&key).map(|it| &it.metadata) {
            Some(meta) if meta.is_deleting() => return Err(format!("{key} is being deleted")),
            Some(meta) if cluster.has_made(meta) => {}
            Some(meta) if meta.labels.contains_key(ironwake_api::CLUSTER_LABEL) => {
                return Err(format!(
                    "{key} belongs to another cluster; give group {name} another serverSet"
                ));
            }
            Some(_) if group.server_set.is_empty() => {
                return Err(format!(
                    "{key} exists; to take it over, name it in serverSet of group {name}"
                ));
            }
            _ => {}
        }
    }
    if let Some(set) = dropped_sets(fleet, cluster).find(|it| has_members(fleet, &it.key())) {
        return Err(format!(
            "{} has nodes, and no group any more; scale its group to 0 before you remove that, or if \
             the group was renamed, give it serverSet: {}",
            set.key(),
            set.name()
        ));
    }
    let own = cluster.own_environment();
    match fleet.environments.get(&own.name) {
        Some(found) if !cluster.has_made(&found.metadata) => Err(format!(
            "{own} exists, and this cluster needs its name; rename one of them"
        )),
        _ => Ok(()),
    }
}

/// The sets that the cluster has made, and has no group for any more.
pub fn dropped_sets<'a>(
    fleet: &'a Fleet,
    cluster: &TalosCluster,
) -> impl Iterator<Item = &'a Arc<ServerSet>> {
    own_sets(fleet, cluster).filter(|set| {
        !cluster
            .groups()
            .any(|(name, group)| cluster.set_of(name, group) == set.key())
    })
}

pub fn own_sets<'a>(
    fleet: &'a Fleet,
    cluster: &TalosCluster,
) -> impl Iterator<Item = &'a Arc<ServerSet>> {
    let namespace = cluster.key().namespace;
    (fleet.sets.values())
        .filter(move |set| cluster.has_made(&set.metadata) && set.key().namespace == namespace)
}

pub fn has_nodes(fleet: &Fleet, cluster: &TalosCluster) -> bool {
    let named = cluster
        .groups()
        .map(|(name, group)| cluster.set_of(name, group));
    named
        .chain(own_sets(fleet, cluster).map(|it| it.key()))
        .any(|set| has_members(fleet, &set))
}

fn has_members(fleet: &Fleet, set: &Key) -> bool {
    fleet.bindings_of(set).next().is_some()
}

fn endpoint(cluster: &TalosCluster) -> Result<String, String> {
    let spec = &cluster.spec;
    if spec.endpoint.is_empty() {
        let vip: IpAddr = (spec.vip.trim().parse())
            .map_err(|_| "spec.vip must be one address, such as 192.0.2.10".to_owned())?;
        return Ok(format!("https://{}", SocketAddr::new(vip, 6443)));
    }
    let is_plain =
        |url: url::Url| url.scheme() == "https" && url.has_host() && url.username().is_empty();
    match url::Url::parse(&spec.endpoint).is_ok_and(is_plain) {
        true => Ok(spec.endpoint.clone()),
        false => Err("spec.endpoint must be a URL such as https://k8s.example.com:6443".to_owned()),
    }
}

/// The state of a cluster with this spec. What is fixed at creation stays so while it has nodes.
fn settled(
    fleet: &Fleet,
    cluster: &TalosCluster,
    (secrets, sample): (&Secrets, Option<&Config>),
    state: &State,
    talos: Version,
) -> Result<State, String> {
    let has_nodes = has_nodes(fleet, cluster);
    let (endpoint, digest) = (endpoint(cluster)?, secrets.digest());
    let asked = Some(&cluster.spec.kubernetes_version)
        .filter(|it| !it.is_empty())
        .map(|it| tag(it));
    if has_nodes && !state.secrets.is_empty() && state.secrets != digest {
        return Err(format!(
            "{} has other keys than the cluster's nodes; put back the secrets that it was made with",
            cluster.secrets_source()
        ));
    }
    let is_unused = !has_nodes && matches!(state.founding, Founding::Due { .. });
    let mut state = state.clone();
    if state.secrets != digest || is_unused {
        let default = versions::default_kubernetes(talos).map(str::to_owned);
        let kept = (state.secrets == digest).then(|| state.kubernetes.lowest().to_owned());
        let found = sample
            .and_then(|it| it.tag_of(Component::ApiServer))
            .map(str::to_owned);
        let version = found.or(asked.clone()).or(kept).or(default).ok_or_else(|| {
            format!("Ironwake does not know which Kubernetes Talos {talos} has; give kubernetesVersion")
        })?;
        let is_new = !has_nodes && cluster.groups().all(|(_, it)| it.adopt.is_empty());
        state = State {
            secrets: digest,
            cluster_name: sample
                .map_or(cluster.name(), Config::cluster_name)
                .to_owned(),
            endpoint: sample
                .and_then(Config::endpoint)
                .filter(|_| !is_new)
                .unwrap_or(&endpoint)
                .to_owned(),
            contract: (sample.map(Config::contract))
                .unwrap_or(talos.series().min(Generator::LATEST_CONTRACT))
                .to_string(),
            kubernetes: Kubernetes::at(asked.as_ref().filter(|_| is_new).unwrap_or(&version)),
            founding: match is_new {
                true => Founding::Due {
                    uid: cluster.metadata.uid.clone(),
                },
                false => Founding::Unknown,
            },
            schematic: state.schematic,
            ..State::default()
        };
    }
    if state.endpoint != endpoint {
        return Err(format!(
            "the cluster's endpoint is {}, and its tokens would not work at {endpoint}; put that back",
            state.endpoint
        ));
    }
    if Version::parse(&state.contract) > Some(talos.series()) {
        return Err(format!(
            "Talos {talos} cannot read this cluster's configs, which are for {}",
            state.contract
        ));
    }
    if let Some(asked) = &asked {
        state.kubernetes.check_step(asked)?;
        if state.founding != Founding::Done && !matches!(state.founding, Founding::Unknown) {
            // There is no etcd yet, and so nothing to upgrade step by step.
            state.kubernetes = Kubernetes::at(asked);
        }
    }
    for version in asked.iter().chain(&state.kubernetes.tags) {
        versions::check_support(talos, version)?;
    }
    Ok(state)
}

fn check_environment(fleet: &Fleet, cluster: &TalosCluster) -> Result<(), String> {
    let talos = &cluster.spec.talos;
    let Some(name) = talos.environment_ref.target() else {
        return Ok(());
    };
    let found = environment::named(fleet, name)
        .ok_or_else(|| format!("Environment {name} does not exist; create it"))?;
    let wanted = tag(&talos.release.version);
    if let Some(other) = environment::tag(&found.spec).filter(|it| *it != wanted) {
        return Err(format!(
            "Environment {name} boots Talos {other}, and the cluster has {wanted}; give both one version"
        ));
    }
    match found.spec.talos.is_some() && Schematic::of(talos).is_some() {
        true => Err(format!(
            "Environment {name} names its own installer, so spec.talos.extensions and kernelArgs \
             would be lost; put them in its schematic"
        )),
        false => Ok(()),
    }
}

/// Finds what would meet any node of the group. `own` has the group's patches without the cluster's.
fn check_group(
    world: World,
    cluster: &TalosCluster,
    (set, own): (&ServerSet, &NodeSpec),
    base: &Config,
) -> Result<(), String> {
    let (key, spec) = (set.key(), &set.spec.node);
    // A rule on each group's selector would cost more than an API server allows a CRD.
    let mut object =
        json!({"metadata": {"name": key.name, "namespace": key.namespace}, "spec": set.spec});
    schema::admit(key.kind, &mut object).map_err(list)?;
    let shared = NodeSpec {
        config_patches: cluster.spec.config_patches.clone(),
        strategic_patches: cluster.spec.strategic_patches.clone(),
        ..NodeSpec::default()
    };
    // Each list is read alone first, so that a message counts patches as the manifest does.
    patched_base(&key, &shared, None).map_err(list)?;
    let of_group = |it: Problem| {
        format!(
            "its {}: {}",
            it.field.trim_start_matches("spec."),
            it.message
        )
    };
    patched_base(&key, own, None).map_err(|problems| list(problems.into_iter().map(of_group)))?;
    Scheme::of(&key, spec, Some(base)).map_err(list)?;
    let case = Case {
        classes: &crate::config::Classes::new(&BTreeMap::new(), Default::default()),
        server: &Server {
            metadata: set.metadata.clone(),
            ..Server::default()
        },
        selected: None,
        member: Member {
            claim: Some((&key, spec)),
            ..Member::default()
        },
        protected: &[],
        environments: &world.fleet.environments,
    };
    // With no base config, only what no class could put right is a fault.
    let is_general = |error: &RenderError| !matches!(error, RenderError::NoValue { .. });
    match case
        .attempt(None)
        .map(|it| it.errors.into_iter().find(is_general))
    {
        Ok(None) => Ok(()),
        Ok(Some(error)) | Err(error) => Err(format!("each node {error}")),
    }
}

fn check_members(
    world: World,
    cluster: &TalosCluster,
    set: &ServerSet,
    base: &Config,
    (talos, running): (Version, &BTreeMap<String, String>),
) -> Result<(), String> {
    let identity = base.cluster_identity();
    let role = crate::role::role(base);
    for member in members(world, &[&Arc::new(set.clone())]) {
        let (host, name) = (&member.host, member.host.name());
        if !removal::is_node(host) || member.removal(world, None).is_some() {
            continue;
        }
        let recorded = |key: &str| host.binding.as_ref()?.metadata.annotation(key);
        if recorded(CLUSTER_IDENTITY_ANNOTATION).is_some_and(|it| Some(it) != identity.as_deref()) {
            return Err(format!(
                "server {name} was installed with other CAs than {} has; name the cluster's own \
                 secrets or its control-plane config in secretsRef",
                cluster.secrets_source()
            ));
        }
        if let Some(other) = recorded(ROLE_ANNOTATION).filter(|it| *it != role) {
            return Err(format!(
                "server {name} is a {other} node, and {} is for {role} nodes; only {CONTROL_PLANE_GROUP} has the first kind",
                set.key()
            ));
        }
        let rendered = delivery::render_as_bound(world, host, base)
            .map_err(|error| format!("server {name} {error}"))?;
        if rendered.config.cluster_identity() != identity {
            return Err(format!(
                "a patch gives server {name} other CAs than the cluster has; remove that"
            ));
        }
        release_for(cluster, &rendered.config).map_err(|why| format!("server {name} {why}"))?;
        if let Some(from) = running.get(name).and_then(|it| Version::parse(it)) {
            versions::check_talos_step(from, talos)
                .map_err(|why| format!("server {name}: {why}"))?;
        }
    }
    Ok(())
}
