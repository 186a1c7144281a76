//! The limits on what a client can grow. `docs/monitoring.md` lists them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Connections,
    Transfers,
    Bodies,
    Registrations,
    Calls,
    Timelines,
}

/// Each with the value of its label.
pub const LIMITS: &[(Limit, &str)] = &[
    (Limit::Connections, "connections"),
    (Limit::Transfers, "transfers"),
    (Limit::Bodies, "bodies"),
    (Limit::Registrations, "registrations"),
    (Limit::Calls, "calls"),
    (Limit::Timelines, "timelines"),
];
