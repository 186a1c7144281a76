//! Waits until a BMC reports what it has agreed to. It agrees first and acts later, if at all.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{PowerFault, PowerState};

const PAUSE: Duration = Duration::from_secs(2);

/// `read` asks for the state. The error continues a sentence that starts with the BMC.
pub async fn until_reported<F: Future<Output = Result<PowerState, PowerFault>>>(
    wanted: PowerState,
    limit: Duration,
    read: impl Fn() -> F,
) -> Result<(), String> {
    let mut last_seen = "it has not answered since".to_owned();
    let looks = async {
        loop {
            last_seen = match read().await {
                Ok(state) if state == wanted => return Ok(()),
                Ok(state) => format!("it still reports {state}; see the BMC's event log"),
                Err(fault) if fault.needs_a_person => {
                    return Err(format!(
                        "took the request, and then failed: {}",
                        fault.message
                    ));
                }
                Err(fault) => fault.message,
            };
            sleep(PAUSE).await;
        }
    };
    let outcome = timeout(limit, looks).await;
    let seconds = limit.as_secs();
    outcome.unwrap_or_else(|_| {
        Err(format!(
            "took the request, but has not reported {wanted} in {seconds} s: {last_seen}"
        ))
    })
}
