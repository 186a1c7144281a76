//! Turns each change into the work that follows from it. This is the controller's only knowledge of
//! which object depends on which.

use std::collections::BTreeSet;
use std::sync::Arc;

use ironwake_api::{Condition, Holder, Key, Kind, RESTORED_ANNOTATION, Server};
use ironwake_fleet::Fleet;
use ironwake_plan::config::Classes;
use ironwake_plan::{Host, World, status};
use ironwake_store::Feed;
use jiff::{SignedDuration, Timestamp};

use super::Controller;
use super::status::Urgency;
use crate::cache::{Cache, View};

/// Everything is looked at this often, in case a dependency is missing here.
const RESYNC: SignedDuration = SignedDuration::from_mins(10);

pub struct Changes {
    pub objects: Arc<Feed<Key>>,
    /// The UIDs of Servers that have been heard from.
    pub presences: Arc<Feed<String>>,
    /// The rest is as it was when changes were last taken in.
    rules: Rules,
    classes: Option<Arc<Classes>>,
    stepped_back: Option<Timestamp>,
    resynced: Timestamp,
}

/// What bears on every host, apart from the classes.
#[derive(Default, PartialEq)]
struct Rules {
    malformed: Vec<(Key, String)>,
    /// The UID and generation of each Environment, and why its download has failed.
    environments: Vec<(String, i64, Vec<String>)>,
    /// The generation of each ProxmoxSite and whether it is ready, on which its VMs' power depends.
    sites: Vec<(i64, bool)>,
}

impl Changes {
    pub fn new(cache: &Cache) -> Self {
        Self {
            objects: cache.index().feed(),
            presences: cache.presence_feed(),
            rules: Rules::default(),
            classes: None,
            stepped_back: None,
            resynced: cache.now(),
        }
    }
}

impl Rules {
    fn of(fleet: &Fleet) -> Self {
        let environments = fleet.environments.values().map(|found| {
            let failed = (found.status.conditions.iter()).filter(|file| file.reason == "Failed");
            let (meta, why) = (&found.metadata, failed.map(|file| file.message.clone()));
            (meta.uid.clone(), meta.generation, why.collect())
        });
        Self {
            malformed: Vec::from_iter(fleet.malformed.clone()),
            environments: environments.collect(),
            sites: Vec::from_iter(fleet.proxmox_sites.values().map(|site| {
                (
                    site.metadata.generation,
                    site.status.conditions.first().is_some_and(Condition::holds),
                )
            })),
        }
    }
}

impl Controller {
    /// Has the next pass look at every object, as if all had changed.
    #[cfg(test)]
    pub fn resync(&mut self) {
        self.changes.classes = None;
    }

    /// Brings the roster up to date with the index, and queues what must be looked at. Gives the
    /// view that the roster now agrees with.
    pub(super) fn take_in_changes(&mut self) -> View {
        let (keys, fleet) = self.cache.index().take_changes(&self.changes.objects);
        let view = self.cache.view_of(fleet);
        let (world, changes) = (view.world(), &mut self.changes);
        let rules = Rules::of(world.fleet);
        let has_new_rules = !(changes.classes.as_ref())
            .is_some_and(|old| Arc::ptr_eq(old, &view.classes))
            || rules != changes.rules
            || view.stepped_back != changes.stepped_back
            || world.has_passed(RESYNC, changes.resynced);
        let mut hosts = BTreeSet::new();
        for key in &keys {
            self.follow_object(world, key, &mut hosts);
        }
        for name in hosts {
            self.refresh_host(world, &name, Urgency::Prompt);
        }
        if has_new_rules {
            let changes = &mut self.changes;
            (changes.rules, changes.classes) = (rules, Some(view.classes.clone()));
            (changes.stepped_back, changes.resynced) = (view.stepped_back, world.now);
            self.refresh_all(world);
        }
        for claim in std::mem::take(&mut self.bases.changed) {
            for member in self.roster.members(&claim) {
                self.servers.add_in_bulk(member.name());
            }
            self.claims.add(claim);
        }
        for uid in self.changes.presences.take() {
            if let Some(server) = world.fleet.server_with_uid(&uid) {
                self.servers.add_heard(server.name());
            }
        }
        view
    }

    /// Adds the Servers that have changed to `hosts`.
    fn follow_object(&mut self, world: World, key: &Key, hosts: &mut BTreeSet<String>) {
        let (fleet, now) = (world.fleet, world.now);
        match key.kind {
            Kind::Server | Kind::ServerBinding => {
                hosts.insert(key.name.clone());
                // A restore writes Secrets just before bindings, and Secrets are not watched.
                if let Some(binding) = fleet.bindings.get(&key.name)
                    && binding.status.phase.is_none()
                    && binding.metadata.annotation(RESTORED_ANNOTATION).is_some()
                {
                    self.bases.read_again(&Holder::of(binding).key());
                }
                // A binding without a Server still counts for its claim.
                if !fleet.servers.contains_key(&key.name) {
                    self.claims.add_all_sets(fleet);
                }
            }
            Kind::ServerSet | Kind::MetalMachine => self.follow_claim(world, key),
            Kind::Machine | Kind::Cluster => {
                for claim in fleet.metal_machines_of(key) {
                    self.follow_claim(world, &claim);
                }
                if key.kind == Kind::Cluster {
                    let own =
                        (fleet.metal_clusters.keys()).filter(|it| it.namespace == key.namespace);
                    self.metal_clusters.extend(own.cloned());
                }
            }
            Kind::MetalCluster => {
                self.metal_clusters.add(key.clone());
                let cluster = fleet
                    .metal_clusters
                    .get(key)
                    .and_then(|it| it.metadata.cluster());
                self.claims
                    .extend(cluster.iter().flat_map(|it| fleet.metal_machines_of(it)));
            }
            Kind::MetalMachineTemplate => self.status.mark(key.clone(), Urgency::Prompt, now),
            Kind::ProxmoxPool => self.mark_offers(world),
            Kind::ServerClass => self.status.mark(key.clone(), Urgency::Routine, now),
            // There are few Environments and sites, and each pass looks at them all.
            _ => {}
        }
    }

    fn follow_claim(&mut self, world: World, claim: &Key) {
        self.bases.follow(world.fleet, claim);
        self.claims.add(claim.clone());
        let meta = world.fleet.claim_meta(claim);
        if !self
            .claims
            .note_spec(claim, meta, self.cache.index().moment())
        {
            return;
        }
        // A set's steps depend on other sets too: one that it was renamed from, or that shares its etcd.
        if claim.kind == Kind::ServerSet {
            self.claims.add_all_sets(world.fleet);
        }
        for name in Vec::from_iter(self.roster.members(claim).map(|it| it.name().to_owned())) {
            self.refresh_host(world, &name, Urgency::Routine);
        }
    }

    fn refresh_all(&mut self, world: World) {
        for name in world.fleet.servers.keys() {
            self.refresh_host(world, name, Urgency::Routine);
        }
        for name in world.fleet.classes.keys() {
            (self.status).mark(Kind::ServerClass.named(name), Urgency::Prompt, world.now);
        }
        self.claims.add_all(world.fleet);
        self.mark_offers(world);
        self.metal_clusters
            .extend(world.fleet.metal_clusters.keys().cloned());
    }

    /// What Cluster API is told of the servers as a whole: capacities and failure domains.
    fn mark_offers(&mut self, World { fleet, now, .. }: World) {
        let with_domains = (fleet.metal_clusters.iter())
            .filter(|(_, it)| !it.spec.failure_domain_label.is_empty());
        for key in fleet
            .machine_templates
            .keys()
            .chain(with_domains.map(|it| it.0))
        {
            self.status.mark(key.clone(), Urgency::Routine, now);
        }
    }

    /// `urgency` is routine where the change is not the host's own, and may be one of thousands.
    fn refresh_host(&mut self, world: World, name: &str, urgency: Urgency) {
        let new = Host::named(world, name);
        let old = self.roster.set(name, new.as_ref());
        let (old, new) = (old.as_deref(), new.as_ref());
        match urgency {
            Urgency::Prompt => self.servers.add(name),
            Urgency::Routine => self.servers.add_in_bulk(name),
        }
        self.catalogue.note_install(world, name, new);
        let both = || old.into_iter().chain(new);
        for host in both() {
            self.claims.extend(host.holder().map(Holder::key));
        }
        if old
            .zip(new)
            .is_some_and(|(old, new)| is_unchanged(old, new))
        {
            return;
        }
        self.claims.note_other_hosts_changed();
        let [offered, offers] = [old, new].map(|host| {
            let Server { metadata, spec, .. } = &*host?.server;
            spec.accepted
                .then_some((&metadata.labels, &spec.hardware, spec.cordoned))
        });
        if offered != offers {
            self.mark_offers(world);
        }
        for given in both().filter_map(|host| host.record().assignment.as_deref()) {
            let rivals = world.fleet.bindings_that_assign(given);
            self.claims.extend(rivals.map(|it| Holder::of(it).key()));
        }
        let [was_listed, is_listed] = [old, new].map(|host| {
            let host = host?;
            Some((
                status::standing_of(host),
                world.classes.matching(&host.server),
            ))
        });
        if was_listed != is_listed {
            for class in [was_listed, is_listed]
                .into_iter()
                .flatten()
                .flat_map(|it| it.1)
            {
                (self.status).mark(Kind::ServerClass.named(&class), Urgency::Routine, world.now);
            }
        }
        let [protected, protects] =
            [old, new].map(|it| it.map_or(&[][..], |it| &it.record().safeguards.protected));
        if protected != protects {
            let sharers = (protected.iter().chain(protects))
                .flat_map(|disk| world.fleet.servers_with_disk(disk));
            for other in sharers.filter(|other| other.name() != name) {
                self.roster.set(other.name(), Some(&Host::of(world, other)));
                self.servers.add_in_bulk(other.name());
            }
        }
    }
}

/// Whether only status has changed, on which no other object depends.
fn is_unchanged(old: &Host, new: &Host) -> bool {
    old.has_objects_of(new) && old.record() == new.record()
}
