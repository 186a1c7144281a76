//! IPMI 2.0 over LAN (RMCP+), with cipher suites 3 and 17.
//!
//! `link` has the socket and the resends, and this file the chassis commands (IPMI 2.0, section 28).

mod link;
pub mod settings;

use std::net::SocketAddr;
use std::time::Duration;

use async_trait::async_trait;
use ironwake_proto::ipmi::login::{Login, Privilege, Step};
use ironwake_proto::ipmi::session::Session;
use ironwake_proto::ipmi::wire::{Command, Response};
use ironwake_proto::ipmi::{LoginError, TOO_LITTLE_PRIVILEGE};

use super::{BUSY_PAUSES, BootMode, Driver, Fault, PowerState, Reading, Switch};
pub use ironwake_proto::ipmi::crypto::Suite;
pub use ironwake_proto::ipmi::{PORT, Settings};
use link::{Link, Waits};

pub const MAX_USER: usize = 16;
pub const MAX_PASSWORD: usize = 20;

// Boot options, each its parameter number and then its value.
/// Keeps the boot flags valid beyond the 60 seconds after which a BMC otherwise clears them.
const NO_FLAG_TIMEOUT: [u8; 2] = [0x03, 0x08];
/// Tells the firmware that it has not handled these flags yet.
const UNSEEN_BY_FIRMWARE: [u8; 3] = [0x04, 0x01, 0x01];
const PXE_ONCE_BY_BIOS: [u8; 6] = [0x05, 0x80, 0x04, 0, 0, 0];
const PXE_ONCE_BY_UEFI: [u8; 6] = [0x05, 0xa0, 0x04, 0, 0, 0];

impl From<LoginError> for Fault {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::NoAnswer(text) => Self::NoAnswer(text),
            LoginError::Refused(text) => Self::Login(text),
            LoginError::CipherSuite(text) => Self::CipherSuite(text),
            LoginError::Busy(text) => Self::Postponed(text),
            LoginError::Failed(text) => Self::Failed(text),
        }
    }
}

pub struct Ipmi {
    link: Link,
    session: Session,
}

impl Ipmi {
    pub async fn connect(settings: &Settings) -> Result<Self, Fault> {
        let addresses = tokio::net::lookup_host((settings.host.as_str(), settings.port)).await;
        let mut outcome = Err(Fault::Unreachable("the name has no address".to_owned()));
        for address in addresses.map_err(link::unreachable)? {
            outcome = Self::log_in(settings, address).await;
            for pause in BUSY_PAUSES.map(Duration::from_secs) {
                if matches!(outcome, Err(Fault::Postponed(_))) {
                    tokio::time::sleep(pause).await;
                    outcome = Self::log_in(settings, address).await;
                }
            }
            if !matches!(outcome, Err(Fault::Unreachable(_) | Fault::NoAnswer(_))) {
                break;
            }
        }
        outcome
    }

    async fn log_in(settings: &Settings, address: SocketAddr) -> Result<Self, Fault> {
        let mut link = Link::open(address).await?;
        let mut login = Login::new(settings, link.new_random());
        loop {
            let answer = link.exchange(&mut login, link::WITH_RESENDS).await?;
            match answer.unwrap_or_else(|| login.handle_silence()) {
                Step::Next => {}
                Step::Failed(error) => return Err(error.into()),
                Step::Done(session, granted) => {
                    let mut ipmi = Self { link, session };
                    ipmi.raise_privilege(granted).await?;
                    return Ok(ipmi);
                }
            }
        }
    }

    /// A session starts as a mere User. Some BMCs apply the user's limit only now.
    async fn raise_privilege(&mut self, granted: Privilege) -> Result<(), Fault> {
        let levels: &[Privilege] = match granted {
            Privilege::Administrator => &[Privilege::Administrator, Privilege::Operator],
            Privilege::Operator => &[Privilege::Operator],
        };
        for level in levels {
            let data = [*level as u8];
            let response = self.ask(Command::SET_PRIVILEGE, &data, link::WITH_RESENDS);
            if response.await?.completion == 0 {
                return Ok(());
            }
        }
        Err(Fault::Login(TOO_LITTLE_PRIVILEGE.to_owned()))
    }

    async fn ask(
        &mut self,
        command: Command,
        data: &[u8],
        waits: Waits,
    ) -> Result<Response, Fault> {
        let mut pauses = BUSY_PAUSES.into_iter().map(Duration::from_secs);
        loop {
            let mut call = self.session.call(command, data);
            let response = self.link.exchange(&mut call, waits).await?.ok_or_else(|| {
                let name = command.name;
                Fault::NoAnswer(format!("to {name}; if that lasts, restart the BMC"))
            })?;
            let is_passing = response.is_busy() || (response.is_in_doubt() && waits != link::ONCE);
            match pauses.next().filter(|_| is_passing) {
                Some(pause) => tokio::time::sleep(self.link.jittered(pause)).await,
                None if is_passing => return Err(Fault::Busy),
                None => return Ok(response),
            }
        }
    }
}

#[async_trait]
impl Driver for Ipmi {
    async fn read(&mut self) -> Result<Reading, Fault> {
        let response = self.ask(Command::CHASSIS_STATUS, &[], link::WITH_RESENDS);
        match data_of(response.await?, "status request")?.first() {
            Some(flags) if flags & 0x01 != 0 => Ok(Reading::Is(PowerState::On)),
            Some(_) => Ok(Reading::Is(PowerState::Off)),
            None => Err(Fault::Failed(
                "its chassis status is empty; if that lasts, restart the BMC".to_owned(),
            )),
        }
    }

    async fn switch(&mut self, switch: Switch) -> Result<(), Fault> {
        let control = [match switch {
            Switch::Off => 0x00,
            Switch::On => 0x01,
            Switch::Cycle => 0x02,
            Switch::Reset => 0x03,
        }];
        // Few BMCs recognise a resend, and silence does not say which packet was lost.
        let waits = if switch.is_repeatable() {
            link::WITH_RESENDS
        } else {
            link::ONCE
        };
        let response = self.ask(Command::CHASSIS_CONTROL, &control, waits).await?;
        data_of(response, &switch.to_string()).map(drop)
    }

    async fn boot_from_network_once(&mut self, mode: BootMode) -> Result<(), Fault> {
        let (command, waits) = (Command::SET_BOOT_OPTIONS, link::WITH_RESENDS);
        // Not every BMC has these two, and the flags usually work without them.
        for option in [&NO_FLAG_TIMEOUT[..], &UNSEEN_BY_FIRMWARE] {
            self.ask(command, option, waits).await?;
        }
        let flags = match mode {
            BootMode::Uefi => PXE_ONCE_BY_UEFI,
            BootMode::Bios => PXE_ONCE_BY_BIOS,
        };
        data_of(self.ask(command, &flags, waits).await?, "network boot").map(drop)
    }

    async fn close(&mut self) {
        let mut call = self.session.close();
        if let Ok(Some(_)) = self.link.exchange(&mut call, link::BRIEFLY).await {
            self.link.forget_farewell();
        }
    }
}

/// Reads the completion code (IPMI 2.0, table 5-2).
fn data_of(response: Response, request: &str) -> Result<Vec<u8>, Fault> {
    let code = response.completion;
    let words = |why: &str| format!("a {request} {why} (code {code:#04x})");
    match code {
        0x00 => Ok(response.data),
        0x80 | 0xc1 | 0xc9 | 0xcc => Err(Fault::Declined(words("is not supported by this BMC"))),
        0xd5 => Err(Fault::NotNow(words(
            "is not possible in the machine's present state; see the BMC's event log",
        ))),
        0xd6 => Err(Fault::Declined(words("is disabled on this BMC"))),
        0xd4 => Err(Fault::Login(format!(
            "the user may not ask for a {request}; raise its privilege on the BMC"
        ))),
        _ => Err(Fault::Failed(format!(
            "the {request} failed with code {code:#04x}; see the BMC's event log"
        ))),
    }
}
