//! What `/metrics` says. Every label takes its values from a table here, so none is unbounded.
//!
//! Counters belong to the process, and each series exists from the start, so that a rule sees its
//! first rise. Gauges are worked out from the index for each scrape.

mod fleet;
mod limits;
mod text;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use ironwake_api::Phase;
use ironwake_store as store;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

pub use fleet::FleetState;
use limits::LIMITS;
pub use limits::Limit;
pub use text::{Dialect, scrape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Dhcp,
    Tftp,
    /// Files.
    Http,
    Ipxe,
    /// Registrations.
    Agent,
    Config,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Served,
    Refused,
    Missing,
    Aborted,
    /// Told to wait and ask again.
    Deferred,
}

const REQUESTS: [(Protocol, &str, &[Outcome]); 6] = {
    use Outcome::{Aborted, Deferred, Missing, Refused, Served};
    [
        (Protocol::Dhcp, "dhcp", &[Served, Refused, Missing]),
        (Protocol::Tftp, "tftp", &[Served, Missing, Aborted]),
        (Protocol::Http, "http", &[Served, Missing, Aborted]),
        (Protocol::Ipxe, "ipxe", &[Served, Missing, Deferred]),
        (Protocol::Agent, "agent", &[Served, Refused]),
        (Protocol::Config, "config", &[Served, Refused, Missing]),
    ]
};

/// From a quick wipe to a week on the shelf.
const PHASE_SECONDS: [f64; 11] = [
    5., 15., 60., 120., 300., 600., 1200., 3600., 14_400., 86_400., 604_800.,
];

type Labels = Vec<(&'static str, String)>;

fn label(name: &'static str, value: impl ToString) -> Labels {
    vec![(name, value.to_string())]
}

/// A family whose series are found by a key, with no lock and no hashing.
struct Counters<K> {
    family: Family<Labels, Counter>,
    by_key: Vec<(K, Counter)>,
}

impl<K: PartialEq> Counters<K> {
    fn new(series: impl IntoIterator<Item = (K, Labels)>) -> Self {
        let family = Family::<Labels, Counter>::default();
        let by_key = (series.into_iter())
            .map(|(key, labels)| (key, family.get_or_create_owned(&labels)))
            .collect();
        Self { family, by_key }
    }

    fn count(&self, key: K) {
        if let Some((_, counter)) = self.by_key.iter().find(|(known, _)| *known == key) {
            counter.inc();
        }
    }
}

struct Metrics {
    requests: Counters<(Protocol, Outcome)>,
    refusals: Counters<Limit>,
    bmc_errors: Counters<&'static str>,
    reconcile_errors: Counters<&'static str>,
    phases: Family<Labels, Histogram>,
    /// Controllers that are running. A new term's may start before the last has been dropped.
    controllers: AtomicUsize,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let requests = REQUESTS.into_iter().flat_map(|(protocol, name, outcomes)| {
        outcomes.iter().map(move |outcome| {
            let result = label("result", format!("{outcome:?}").to_lowercase());
            (
                (protocol, *outcome),
                [label("protocol", name), result].concat(),
            )
        })
    });
    let by_cause = |causes: &[&'static str]| {
        Counters::new(causes.iter().map(|cause| (*cause, label("cause", cause))))
    };
    let phases =
        Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(PHASE_SECONDS));
    for phase in Phase::ALL {
        drop(phases.get_or_create(&label("phase", phase)));
    }
    Metrics {
        requests: Counters::new(requests),
        refusals: Counters::new(
            (LIMITS.iter()).map(|(limit, name)| (*limit, label("limit", name))),
        ),
        bmc_errors: by_cause(&["transient", "settings"]),
        reconcile_errors: by_cause(&["conflict", "invalid", "unavailable"]),
        phases,
        controllers: AtomicUsize::new(0),
    }
});

fn register_counters(registry: &mut Registry) {
    let families = [
        (
            "boot_requests",
            "Requests from machines, by how they ended",
            &METRICS.requests.family,
        ),
        (
            "limit_refusals",
            "Requests and records that were turned away or dropped at a limit",
            &METRICS.refusals.family,
        ),
        (
            "bmc_errors",
            "Power readings and actions that failed",
            &METRICS.bmc_errors.family,
        ),
        (
            "reconcile_errors",
            "Steps of the controller that failed and are tried again",
            &METRICS.reconcile_errors.family,
        ),
    ];
    for (name, help, family) in families {
        registry.register(name, help, family.clone());
    }
    let help = "Time that Servers spent in a phase, observed by the leader as they leave it";
    registry.register("phase_duration_seconds", help, METRICS.phases.clone());
}

pub fn request(protocol: Protocol, outcome: Outcome) {
    METRICS.requests.count((protocol, outcome));
}

pub fn refused(limit: Limit) {
    METRICS.refusals.count(limit);
}

pub fn bmc_error(needs_a_person: bool) {
    METRICS.bmc_errors.count(match needs_a_person {
        true => "settings",
        false => "transient",
    });
}

pub fn reconcile_error(error: &store::Error) {
    METRICS.reconcile_errors.count(match error {
        store::Error::Unavailable(_) => "unavailable",
        store::Error::Invalid(..) => "invalid",
        _ => "conflict",
    });
}

/// Every replica sees a phase end, and a sum over them must count it once.
pub fn phase_ended(phase: Phase, seconds: f64) {
    if is_leading() {
        (METRICS.phases.get_or_create(&label("phase", phase))).observe(seconds);
    }
}

fn is_leading() -> bool {
    METRICS.controllers.load(Ordering::Relaxed) > 0
}

/// This process counts as the leader while one of these lives.
pub struct Leading(());

impl Leading {
    pub fn begin() -> Self {
        METRICS.controllers.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Leading {
    fn drop(&mut self) {
        METRICS.controllers.fetch_sub(1, Ordering::Relaxed);
    }
}
