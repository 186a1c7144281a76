//! A Server with its record, brought up to date, and the write that stores it.

use std::collections::BTreeSet;
use std::sync::Arc;

use ironwake_api::{
    ACCEPT_HARDWARE_ANNOTATION, ACTION_ANNOTATION, Action, AgentBoot, Bmc, DiskId, Hardware, Hold,
    Holder, Key, Kind, MetalMachine, Object, Phase, PowerActions, RECORD_ANNOTATION,
    RECORD_VERSION, Record, Reported, Server, ServerBinding, ServerSet, State, replacement,
};
use ironwake_fleet::Fleet;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Transition;
use crate::config::Settings;
use crate::{World, labels};

/// Sidero's name, so that Servers taken over from it can be deleted.
const FINALIZER: &str = "storage.finalizers.server.k8s.io";

#[derive(Clone, Debug)]
pub struct Host {
    pub server: Arc<Server>,
    /// Not one that was released and awaits its deletion.
    pub binding: Option<Arc<ServerBinding>>,
    pub(super) record: Record,
    /// Those of its disks that another Server protects.
    pub protected_elsewhere: Vec<DiskId>,
    /// The Server as the store has it.
    stored_server: Arc<Server>,
    stored_binding: Option<Arc<ServerBinding>>,
    /// Whether the record in it is valid. A whole fleet of these is kept, so no second copy is.
    has_stored_record: bool,
    is_request_consumed: bool,
    is_hardware_acceptance_consumed: bool,
    now: Timestamp,
}

impl Host {
    /// `has_stored_record` says whether the record is the Server's own, or stands in for a void one.
    pub(super) fn new(
        (server, binding): (&Arc<Server>, Option<&Arc<ServerBinding>>),
        record: Record,
        has_stored_record: bool,
        now: Timestamp,
    ) -> Self {
        Self {
            server: server.clone(),
            binding: (binding.cloned()).filter(|found| {
                record.released_binding.is_empty() || found.metadata.uid != record.released_binding
            }),
            record,
            protected_elsewhere: Vec::new(),
            stored_server: server.clone(),
            stored_binding: binding.cloned(),
            has_stored_record,
            is_request_consumed: false,
            is_hardware_acceptance_consumed: false,
            now,
        }
    }

    /// The claims that a Server's state depends on, if the fleet has that Server.
    pub fn claims_of(fleet: &Fleet, name: &str) -> Option<BTreeSet<Key>> {
        let record = Record::stored(fleet.servers.get(name)?);
        let recorded = record.and_then(|record| Some(record.claim?.holder));
        let bound = fleet.bindings.get(name).map(|binding| Holder::of(binding));
        Some(recorded.iter().chain(&bound).map(Holder::key).collect())
    }

    /// Whether both were made from the same versions of a Server and its binding, apart from status.
    pub fn has_objects_of(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|host| host.stored_server.as_ref());
        let same_binding = match (&self.stored_binding, &other.stored_binding) {
            (Some(own), Some(others)) => own.metadata.differs_in_version_at_most(&others.metadata),
            (own, others) => own.is_none() && others.is_none(),
        };
        same_binding
            && own.metadata.differs_in_version_at_most(&others.metadata)
            && self.has_stored_record == other.has_stored_record
    }

    /// Takes on what was planned for another copy of this host, unless the objects have changed since.
    pub fn follow(&mut self, planned: &Self) -> bool {
        let is_same = self.has_objects_of(planned);
        if is_same {
            (self.record, self.binding) = (planned.record.clone(), planned.binding.clone());
            self.is_request_consumed = planned.is_request_consumed;
            self.is_hardware_acceptance_consumed = planned.is_hardware_acceptance_consumed;
        }
        is_same
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn name(&self) -> &str {
        self.server.name()
    }

    pub fn is_accepted(&self) -> bool {
        self.server.spec.accepted
    }

    pub fn as_if_accepted(&self) -> Self {
        let mut host = self.clone();
        Arc::make_mut(&mut host.server).spec.accepted = true;
        host
    }

    pub fn phase(&self) -> Phase {
        self.record.state.phase()
    }

    /// The class through which it was allocated.
    pub fn selected(&self) -> Option<&str> {
        self.record.claim.as_ref()?.class.as_deref()
    }

    pub fn settings(&self, world: World) -> Settings {
        let claim = self
            .holder()
            .and_then(|it| world.fleet.node_spec(&it.key()));
        world.classes.settings(&self.server, self.selected(), claim)
    }

    pub fn holder(&self) -> Option<&Holder> {
        self.record.claim.as_ref().map(|claim| &claim.holder)
    }

    pub fn set<'a>(&self, world: World<'a>) -> Option<&'a Arc<ServerSet>> {
        world.fleet.sets.get(&self.holder()?.set()?)
    }

    /// The MetalMachine that owns it.
    pub fn metal_machine<'a>(&self, world: World<'a>) -> Option<&'a Arc<MetalMachine>> {
        let named = world.fleet.metal_machines.get(&self.holder()?.key());
        named.filter(|claim| self.is_owned_by(claim))
    }

    pub fn is_for_cluster_api(&self) -> bool {
        matches!(self.holder(), Some(Holder::MetalMachine { .. }))
    }

    /// Whether there is a ServerSet or a MetalMachine to take a base config from.
    pub fn has_live_claim(&self, world: World) -> bool {
        self.set(world).is_some()
            || (self.metal_machine(world)).is_some_and(|claim| claim.may_use(self.name()))
    }

    pub fn is_owned_by<Spec, Status>(&self, owner: &Object<Spec, Status>) -> bool {
        let claim = self.record.claim.as_ref();
        claim.is_some_and(|claim| claim.owner.as_ref() == Some(&owner.metadata.uid))
    }

    pub fn is_bound_by_sidero(&self) -> bool {
        (self.binding.as_ref()).is_some_and(|binding| binding.is_from_sidero())
    }

    /// Names this machine until its next action, so that a copy kept elsewhere goes stale.
    pub fn mark(&self) -> String {
        format!("{}:{}", self.record.uid, self.record.cycle)
    }

    /// The agent's boot, unless it has been sent away.
    pub fn running_agent(&self) -> Option<&AgentBoot> {
        self.record
            .agent
            .as_ref()
            .filter(|boot| boot.left.is_none())
    }

    /// What is known of its disks comes from a backup. It may have been installed since.
    pub fn awaits_look(&self) -> bool {
        self.record.is_restored && self.record.agent.is_none()
    }

    /// What an operator has asked for and the controller has not answered.
    pub fn pending_action(&self) -> Option<Action> {
        Action::requested(&self.server, self.record.cycle)?.ok()
    }

    /// An object that bears on this machine and cannot be read. Nothing is destroyed in doubt.
    pub fn blocking_error(&self, world: World) -> Option<String> {
        if let Some(fault) = world.classes.lost_parent(&self.server) {
            return Some(fault);
        }
        let binding = Kind::ServerBinding.named(self.name());
        let claim = self.holder().map(Holder::key);
        let (key, why) = (world.fleet.malformed.iter()).find(|(key, _)| {
            key.kind == Kind::ServerClass || **key == binding || Some(*key) == claim.as_ref()
        })?;
        Some(format!(
            "{key} cannot be read ({why}); correct or delete it"
        ))
    }

    /// The one place where a record gets another state.
    pub(super) fn enter(&mut self, transition: Transition, state: State) {
        let before = self.phase();
        let has_no_config = match &state {
            State::Available { .. } => true,
            State::Provisioning(install) => !install.may_have_talos(),
            _ => false,
        };
        if has_no_config {
            self.record.reported = Reported::default();
            self.record.static_addresses.clear();
        }
        if !matches!(state, State::Wiping(_)) {
            self.record.wipe_list = None;
        }
        if !matches!(
            state,
            State::Provisioning(_) | State::Held(Hold::Vanished { .. })
        ) {
            self.record.disk_change = None;
        }
        self.record.is_acceptance_spent = false;
        self.record.state = state;
        self.record.since = self.now;
        self.record.is_dormant = false;
        self.record.power = PowerActions::default();
        self.check(transition, before);
    }

    /// Holds the code to the table in every test and model run. A release must not panic.
    pub(super) fn check(&self, transition: Transition, from: Phase) {
        let to = self.phase();
        debug_assert!(
            transition.leads(from, to),
            "{transition:?} from {from} to {to}"
        );
    }

    /// The controller deletes the binding once this is stored.
    pub(super) fn give_up_claim(&mut self) {
        self.record.claim = None;
        if let Some(binding) = self.binding.take() {
            self.record.released_binding = binding.metadata.uid.clone();
        }
    }

    /// Whether its claim may wipe it without an operator's word on this very machine.
    pub fn is_wiped_on_release(&self) -> bool {
        self.is_accepted() && self.phase() != Phase::Held
    }

    pub fn has_lost_its_claim(&self) -> bool {
        matches!(self.record.state, State::Held(Hold::Vanished { .. }))
    }

    pub(super) fn send_agent_away(&mut self) {
        if let Some(boot) = &mut self.record.agent {
            boot.left.get_or_insert(self.now);
        }
    }

    /// Makes every request that names the present cycle stale.
    pub fn advance_cycle(&mut self, refusal: String) {
        self.record.cycle = self.record.cycle.wrapping_add(1);
        self.record.refusal = refusal;
        self.drop_request();
    }

    pub fn drop_request(&mut self) {
        self.is_request_consumed = self.server.metadata.annotation(ACTION_ANNOTATION).is_some();
    }

    pub(super) fn drop_hardware_acceptance(&mut self) {
        self.is_hardware_acceptance_consumed = true;
    }

    pub(super) fn set_inventory(&mut self, hardware: Hardware, hostname: &str) {
        let Server { metadata, spec, .. } = Arc::make_mut(&mut self.server);
        labels::update(&mut metadata.labels, &hardware);
        let reported = hardware.into();
        if spec.hardware != reported {
            spec.hardware = reported;
        }
        if spec.hostname.is_empty() {
            hostname.clone_into(&mut spec.hostname);
        }
    }

    pub fn set_bmc(&mut self, bmc: Bmc) {
        Arc::make_mut(&mut self.server).spec.bmc = Some(bmc.into());
    }

    pub fn has_stored_record(&self) -> bool {
        self.has_stored_record
    }

    pub fn is_stored(&self) -> bool {
        self.has_stored_record
            && Record::stored(&self.stored_server).as_ref() == Some(&self.record)
            && !self.is_request_consumed
            && !self.is_hardware_acceptance_consumed
            && self.finalizers().is_none()
            && (Arc::ptr_eq(&self.server, &self.stored_server)
                || (self.server.spec == self.stored_server.spec
                    && self.server.metadata.labels == self.stored_server.metadata.labels))
    }

    /// Whether its record has yet to say that a claim has allocated it.
    pub fn is_newly_allocated(&self) -> bool {
        let stored = || Record::stored(&self.stored_server).map(|record| record.state.phase());
        self.phase() == Phase::Provisioning
            && self.has_stored_record
            && stored() == Some(Phase::Available)
    }

    /// Takes the Server that the store returned for [`Self::patch`].
    pub fn mark_stored(&mut self, server: Arc<Server>) {
        self.record = self.next_record();
        self.has_stored_record = true;
        self.server = server;
        self.stored_server = self.server.clone();
        (
            self.is_request_consumed,
            self.is_hardware_acceptance_consumed,
        ) = (false, false);
    }

    fn next_record(&self) -> Record {
        Record {
            version: RECORD_VERSION,
            revision: self.record.revision.saturating_add(1),
            ..self.record.clone()
        }
    }

    /// A compare-and-swap on the Server.
    pub fn patch(&self) -> Value {
        let mut patch = json!({"metadata": {
            "resourceVersion": self.server.metadata.resource_version,
            "annotations": {RECORD_ANNOTATION: self.next_record().into_annotation()},
        }});
        if self.is_request_consumed {
            patch["metadata"]["annotations"][ACTION_ANNOTATION] = Value::Null;
        }
        if self.is_hardware_acceptance_consumed {
            patch["metadata"]["annotations"][ACCEPT_HARDWARE_ANNOTATION] = Value::Null;
        }
        if let Some(finalizers) = self.finalizers() {
            patch["metadata"]["finalizers"] = json!(finalizers);
        }
        let [old, new] = [&self.stored_server, &self.server].map(|server| &server.metadata.labels);
        if old != new {
            patch["metadata"]["labels"] = replacement(&json!(old), json!(new));
        }
        let (old, new) = (&self.stored_server.spec, &self.server.spec);
        if old.hardware != new.hardware {
            patch["spec"]["hardware"] = replacement(&json!(old.hardware), json!(new.hardware));
        }
        if old.bmc != new.bmc {
            patch["spec"]["bmc"] = json!(new.bmc);
        }
        if old.hostname != new.hostname {
            patch["spec"]["hostname"] = json!(new.hostname);
        }
        patch
    }

    /// The Server's finalizers, if they must change. Its deletion waits for release and wipe,
    /// unless acceptance is taken back, which stops that wipe.
    fn finalizers(&self) -> Option<Vec<String>> {
        let meta = &self.server.metadata;
        let is_needed = self.binding.is_some()
            || matches!(&self.record.state, State::Wiping(order) if self.now < order.expires && (self.is_accepted() || !meta.is_deleting()));
        meta.finalizers_with(FINALIZER, is_needed)
    }
}

/// The request is from a boot that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionOver;
