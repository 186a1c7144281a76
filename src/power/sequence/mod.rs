//! The steps that a request takes, the same for every driver.
//!
//! A restart is tried another way only after a refusal that leaves no doubt, so a request restarts
//! a machine at most once.

use std::ops::Range;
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
    match (request, before) {
        (Request::Netboot(mode), PowerState::On) => {
            match steps.driver.boot_from_network_once(mode).await {
                // A machine with nothing to boot may never leave the self-test that holds the choice up.
                Err(Fault::NotNow(_)) => {
                    return steps.off_and_on(Some(mode)).await.map(|()| before);
                }
                outcome => outcome?,
            }
        }
        (Request::Netboot(mode) | Request::NetbootIfOff(mode), _) => {
            steps.choose_netboot(mode).await?
        }
        _ => {}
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
        let mut tries = 1..POLLS;
        loop {
            let refusal = match self.driver.switch(switch).await {
                Err(fault) if fault.is_refusal() => fault,
                outcome => return outcome,
            };
            // Some BMCs decline to do what is done already, as after a resend or a stale reading.
            if self.heading().await == Ok(wanted) {
                return Ok(());
            }
            self.pause_after(refusal, &mut tries).await?;
        }
    }

    async fn choose_netboot(&mut self, mode: BootMode) -> Result<(), Fault> {
        let mut tries = 1..POLLS;
        while let Err(fault) = self.driver.boot_from_network_once(mode).await {
            self.pause_after(fault, &mut tries).await?;
        }
        Ok(())
    }

    /// A BMC needs some seconds to catch up with a change of power. Any other fault is given back.
    async fn pause_after(&mut self, fault: Fault, tries: &mut Range<usize>) -> Result<(), Fault> {
        if !matches!(fault, Fault::NotNow(_)) || tries.next().is_none() {
            return Err(fault);
        }
        tokio::time::sleep(self.poll_interval).await;
        Ok(())
    }

    async fn restart(&mut self, netboot: Option<BootMode>) -> Result<(), Fault> {
        for switch in [Switch::Cycle, Switch::Reset] {
            let refusal = match self.driver.switch(switch).await {
                Ok(()) => return Ok(()),
                Err(fault) if fault.is_refusal() => fault,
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
        self.off_and_on(netboot).await
    }

    async fn off_and_on(&mut self, netboot: Option<BootMode>) -> Result<(), Fault> {
        self.turn(Switch::Off, PowerState::Off).await?;
        self.wait_until_off().await?;
        // The power off, or the time that it took, may have cleared an earlier choice.
        let chosen = match netboot {
            Some(mode) => self.choose_netboot(mode).await,
            None => Ok(()),
        };
        // The machine was on, and is not left off for want of the choice.
        self.turn_on().await?;
        chosen.map_err(|fault| Fault::NotChosen(Box::new(fault)))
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
