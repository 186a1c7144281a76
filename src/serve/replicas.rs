//! The flags by which several `serve` processes share a cluster.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use clap::ArgAction;
use ironwake_store::election::Election;
use ironwake_store::{self as store, Error, Location};
use jiff::SignedDuration;

#[derive(clap::Args)]
#[command(next_help_heading = "Replicas")]
pub struct Replicas {
    /// On Kubernetes, reconcile and control power only while holding a Lease
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    enable_leader_election: bool,
    /// How long the others wait for a silent leader
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = lease_duration)]
    leader_lease_duration: Duration,
}

impl Replicas {
    /// The embedded store needs none: its lock admits one `serve`.
    pub async fn election(
        &self,
        location: &Location,
        namespace: &str,
    ) -> Result<Option<Election>, Error> {
        let Some(leases) = store::leases(location, namespace).await? else {
            return Ok(None);
        };
        if !self.enable_leader_election {
            tracing::warn!("leader election is off, so run no other `serve` on this cluster");
            return Ok(None);
        }
        // Pods on the host's network share its name.
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let random = RandomState::new().hash_one(std::process::id());
        Ok(Some(Election {
            leases,
            identity: format!("{}_{random:016x}", host.trim()),
            duration: self.leader_lease_duration,
        }))
    }
}

fn lease_duration(given: &str) -> Result<Duration, String> {
    let duration = given.parse::<SignedDuration>().ok();
    duration
        .filter(|time| time.subsec_nanos() == 0 && (3..=3600).contains(&time.as_secs()))
        .map(SignedDuration::unsigned_abs)
        .ok_or_else(|| "give whole seconds from 3s to 1h, such as 15s".to_owned())
}
