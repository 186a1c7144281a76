//! What the buttons on a server's page do.

use ironwake_api::{Action, Phase};
use ironwake_plan::{Host, World, wipe};

use crate::ops;
use crate::ops::{OperatorRequest, Preview};
use crate::power::{BootMode, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    PowerOn,
    PowerOff,
    PowerCycle,
    Netboot,
    Cordon,
    Uncordon,
    Adopt,
    Reprovision,
    Release,
    Wipe,
    AcceptAndWipe,
    Accept,
    AcceptHardware,
}

/// In the order of the buttons.
const ALL: [Operation; 13] = [
    Operation::PowerOn,
    Operation::PowerOff,
    Operation::PowerCycle,
    Operation::Netboot,
    Operation::Cordon,
    Operation::Uncordon,
    Operation::Adopt,
    Operation::Reprovision,
    Operation::Release,
    Operation::Wipe,
    Operation::AcceptAndWipe,
    Operation::Accept,
    Operation::AcceptHardware,
];

pub enum Means {
    Store(OperatorRequest),
    Power(Request),
}

impl Operation {
    pub fn named(slug: &str) -> Option<Self> {
        ALL.into_iter().find(|operation| operation.slug() == slug)
    }

    /// The last part of its path, its button, and what is said once it is done. A power command
    /// has a report of its own.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::PowerOn => ("power-on", "Power on", ""),
            Self::PowerOff => ("power-off", "Power off", ""),
            Self::PowerCycle => ("restart", "Restart", ""),
            Self::Netboot => ("netboot", "Netboot", ""),
            Self::Cordon => ("cordon", "Cordon", "Cordoned. No claim will take it."),
            Self::Uncordon => ("uncordon", "Uncordon", "Uncordoned. Claims may take it."),
            Self::Adopt => ("adopt", "Adopt", "Adopted. Its disks stay as they are."),
            Self::Reprovision => (
                "reprovision",
                "Reprovision",
                "The wipe and the new install are ordered.",
            ),
            Self::Release => ("release", "Release", "Released. The wipe is ordered."),
            Self::Wipe => ("wipe", "Wipe", "The wipe is ordered."),
            Self::AcceptAndWipe => (
                "accept-and-wipe",
                "Accept and wipe",
                "Accepted. The wipe is ordered.",
            ),
            Self::Accept => ("accept", "Accept", "Accepted."),
            Self::AcceptHardware => (
                "accept-hardware",
                "Accept new hardware",
                "The change is accepted.",
            ),
        }
    }

    pub fn slug(self) -> &'static str {
        self.words().0
    }

    pub fn label(self) -> &'static str {
        self.words().1
    }

    pub fn done(self) -> &'static str {
        self.words().2
    }

    pub fn means(self, mode: BootMode) -> Means {
        match self {
            Self::PowerOn => Means::Power(Request::On),
            Self::PowerOff => Means::Power(Request::Off),
            Self::PowerCycle => Means::Power(Request::Cycle),
            Self::Netboot => Means::Power(Request::Netboot(mode)),
            Self::Cordon => Means::Store(OperatorRequest::Cordon(true)),
            Self::Uncordon => Means::Store(OperatorRequest::Cordon(false)),
            Self::Adopt => Means::Store(OperatorRequest::Act(Action::Adopt)),
            Self::Reprovision => Means::Store(OperatorRequest::Act(Action::Reprovision)),
            Self::Release => Means::Store(OperatorRequest::Act(Action::Release)),
            Self::Wipe => Means::Store(OperatorRequest::Act(Action::Wipe)),
            Self::AcceptAndWipe => Means::Store(OperatorRequest::AcceptAndWipe),
            Self::Accept => Means::Store(OperatorRequest::Accept),
            Self::AcceptHardware => Means::Store(OperatorRequest::AcceptHardware),
        }
    }

    pub fn request(self) -> Option<OperatorRequest> {
        match self.means(BootMode::Uefi) {
            Means::Store(request) => Some(request),
            Means::Power(_) => None,
        }
    }

    pub fn is_power(self) -> bool {
        self.request().is_none()
    }

    pub fn accepts(self) -> bool {
        matches!(
            self,
            Self::Accept | Self::AcceptAndWipe | Self::AcceptHardware
        )
    }

    pub fn asks_first(self) -> bool {
        !matches!(self, Self::PowerOn | Self::Cordon | Self::Uncordon)
    }

    pub fn wipes(self, host: &Host) -> bool {
        self.request().is_some_and(|request| request.wipes(host))
    }

    pub fn ends_in_hold(self, world: World, host: &Host) -> bool {
        self.request()
            .is_some_and(|request| request.ends_in_hold(world, host))
    }

    /// Refuses what the controller or the power driver would.
    pub fn check(self, world: World, host: &Host) -> Result<(), ops::Error> {
        let spec = &host.server.spec;
        let can_switch_off = spec.bmc.is_some()
            || spec.redfish.is_some()
            || spec.management_api.is_some()
            || host.server.vm_to_switch().is_some();
        let why = match self.request() {
            Some(request) => return request.check(world, host),
            None if !host.server.has_power_driver() => "the server has no power driver",
            None if self != Self::PowerOn && !can_switch_off => {
                "Wake-on-LAN can only power a machine on"
            }
            None => return Ok(()),
        };
        Err(ops::Error::Refused(why.to_owned()))
    }

    /// Those that make sense now. One that would be refused stays if the refusal names another way.
    pub fn offered(world: World, host: &Host) -> Vec<Self> {
        let (spec, phase) = (&host.server.spec, host.phase());
        let has_claim = spec.accepted && host.holder().is_some();
        let has_talos = phase == Phase::Discovered && !wipe::with_talos(host).is_empty();
        let is_offered = |operation: &Self| match operation {
            Self::PowerOn | Self::PowerOff | Self::PowerCycle | Self::Netboot => {
                operation.check(world, host).is_ok()
            }
            Self::Cordon => !spec.cordoned,
            Self::Uncordon => spec.cordoned,
            Self::Adopt => has_talos || phase == Phase::Held,
            Self::Reprovision => has_claim && !host.has_lost_its_claim(),
            Self::Release => has_claim,
            Self::Wipe => {
                !has_claim
                    && phase != Phase::Wiping
                    && OperatorRequest::Act(Action::Wipe)
                        .check(world, host)
                        .is_ok()
            }
            Self::AcceptAndWipe => !spec.accepted && has_talos,
            Self::Accept => !spec.accepted,
            Self::AcceptHardware => !host.server.status.hardware_change.is_empty(),
        };
        ALL.into_iter().filter(is_offered).collect()
    }

    /// Stands for the question and all that it shows.
    pub fn fingerprint(self, world: World, host: &Host) -> String {
        let shown = Preview::fingerprint(world, host, self.request());
        format!("{}.{shown}", self.slug())
    }
}

pub const PENDING: &str = "pending";

/// What to say on the page that an action has led to.
pub fn notice(done: &str) -> Option<&'static str> {
    let pending = "Asked, and not answered yet. This page shows what comes of it.";
    (Operation::named(done)
        .map(Operation::done)
        .filter(|it| !it.is_empty()))
    .or((done == PENDING).then_some(pending))
}
