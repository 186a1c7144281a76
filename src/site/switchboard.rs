//! The power drivers behind a trait, so that the lifecycle can be simulated without them.

use async_trait::async_trait;

use crate::api::{Secret, Server};
use crate::power::{self, Power, PowerState, Request, Target};
use crate::store;

#[async_trait]
pub trait Switchboard: Send + Sync {
    async fn run(
        &self,
        server: &Server,
        secrets: &[Secret],
        request: Request,
    ) -> Result<PowerState, PowerFault>;
}

#[derive(Clone, Debug)]
pub struct PowerFault {
    pub message: String,
    pub needs_a_person: bool,
}

impl From<power::Error> for PowerFault {
    fn from(error: power::Error) -> Self {
        Self {
            message: error.to_string(),
            needs_a_person: error.needs_a_person(),
        }
    }
}

impl From<store::Error> for PowerFault {
    fn from(error: store::Error) -> Self {
        Self {
            message: format!("cannot read the credentials: {error}"),
            needs_a_person: false,
        }
    }
}

#[async_trait]
impl Switchboard for Power {
    async fn run(
        &self,
        server: &Server,
        secrets: &[Secret],
        request: Request,
    ) -> Result<PowerState, PowerFault> {
        match Target::of(server, secrets)? {
            Some(target) => Ok(Power::run(self, &target, request).await?),
            None => Ok(PowerState::Unknown),
        }
    }
}
