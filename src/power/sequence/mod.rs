//! The steps that a request takes, the same for every driver.
//!
//! A restart is tried another way only after a refusal that leaves no doubt, so a request restarts
//! a machine at most once.

use std::time::Duration;

use super::{BootMode, Driver, Fault, PowerState, Reading, Request, Switch};

/// How often a machine that is changing state is looked at before giving up.
const POLLS: usize = 30;

pub async fn carry_out(
    driver: &mut dyn Driver,
    request: Request,
    poll_interval: Duration,
) -> Result<PowerState, Fault> {
    let mut steps = Steps {
        driver,
        poll_interval,
    };
    let before = match request {
        Request::Status => return steps.heading().await,
        _ => steps.settled().await?,
    };
    if matches!(
        (request, before),
        (Request::NetbootIfOff(_), PowerState::On)
    ) {
        return Ok(before);
    }
    if let Request::Netboot(mode) | Request::NetbootIfOff(mode) = request {
        steps.driver.boot_from_network_once(mode).await?;
    }
    match (request, before) {
        (Request::Status, _) | (Request::On, PowerState::On) | (Request::Off, PowerState::Off) => {}
        (Request::Off, _) => steps.turn(Switch::Off, PowerState::Off).await?,
        (Request::Cycle, PowerState::On | PowerState::Unknown) => steps.restart(None).await?,
        (Request::Netboot(mode), PowerState::On) => steps.restart(Some(mode)).await?,
        (Request::On | Request::Cycle | Request::Netboot(_) | Request::NetbootIfOff(_), _) => {
            steps.turn_on().await?
        }
    }
    Ok(match (request, before) {
        (_, PowerState::Unknown) => PowerState::Unknown,
        (Request::Off, _) => PowerState::Off,
        _ => PowerState::On,
    })
}

struct Steps<'a> {
    driver: &'a mut dyn Driver,
    poll_interval: Duration,
}

impl Steps<'_> {
    async fn heading(&mut self) -> Result<PowerState, Fault> {
        let (Reading::Is(state) | Reading::Becoming(state)) = self.driver.read().await?;
        Ok(state)
    }

    /// BMCs refuse or lose commands during a change of state, so it is waited out.
    async fn settled(&mut self) -> Result<PowerState, Fault> {
        for _ in 0..POLLS {
            if let Reading::Is(state) = self.driver.read().await? {
                return Ok(state);
            }
            tokio::time::sleep(self.poll_interval).await;
        }
        // A machine that is stuck on its way up or down still has power.
        Ok(PowerState::On)
    }

    async fn turn_on(&mut self) -> Result<(), Fault> {
        self.turn(Switch::On, PowerState::On).await
    }

    async fn turn(&mut self, switch: Switch, wanted: PowerState) -> Result<(), Fault> {
        let outcome = self.driver.switch(switch).await;
        // Some BMCs decline to do what is done already, as after a resend or a stale reading.
        if matches!(outcome, Err(Fault::Declined(_))) && self.heading().await == Ok(wanted) {
            return Ok(());
        }
        outcome
    }

    async fn restart(&mut self, netboot: Option<BootMode>) -> Result<(), Fault> {
        for switch in [Switch::Cycle, Switch::Reset] {
            let refusal = match self.driver.switch(switch).await {
                Ok(()) => return Ok(()),
                Err(refusal @ Fault::Declined(_)) => refusal,
                Err(doubt @ (Fault::NoAnswer(_) | Fault::Failed(_))) => {
                    return Err(Fault::Unconfirmed(switch, Box::new(doubt)));
                }
                Err(fault) => return Err(fault),
            };
            match self.settled().await? {
                PowerState::On => {}
                // The first reading was stale, and that is why the BMC declined.
                PowerState::Off => return self.turn_on().await,
                PowerState::Unknown => return Err(refusal),
            }
        }
        self.turn(Switch::Off, PowerState::Off).await?;
        self.wait_until_off().await?;
        if let Some(mode) = netboot {
            // The power off, or the time that it took, may have cleared the choice.
            self.driver.boot_from_network_once(mode).await?;
        }
        self.turn_on().await
    }

    async fn wait_until_off(&mut self) -> Result<(), Fault> {
        for _ in 0..POLLS {
            tokio::time::sleep(self.poll_interval).await;
            if self.driver.read().await? == Reading::Is(PowerState::Off) {
                return Ok(());
            }
        }
        Err(Fault::StaysOn)
    }
}

#[cfg(test)]
mod tests;
