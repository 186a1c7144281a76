//! Why a request failed, in words that are safe to put in a condition.

use std::fmt;

use super::{REQUEST_LIMIT, Switch};

/// Names the driver and endpoint, or the Server, then the cause and the fix. Never a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{subject}: {fault}")]
pub struct Error {
    subject: String,
    fault: Fault,
}

impl Error {
    pub(super) fn new(subject: impl fmt::Display, fault: Fault) -> Self {
        Self {
            subject: subject.to_string(),
            fault,
        }
    }

    /// Whether trying again is useless until a setting changes. It may do harm too: failed logins
    /// count towards a lock-out.
    pub fn needs_a_person(&self) -> bool {
        matches!(
            self.fault,
            Fault::Settings(_) | Fault::Login(_) | Fault::Certificate(_) | Fault::CipherSuite(_)
        )
    }

    /// Whether the machine was certainly not restarted, so that the try need not count.
    pub fn is_postponed(&self) -> bool {
        matches!(
            self.fault,
            Fault::Postponed(_)
                | Fault::NotNow(_)
                | Fault::Busy
                | Fault::Queued
                | Fault::Unreachable(_)
        )
    }
}

impl Fault {
    /// Whether the other side has certainly done nothing, and another way may be tried.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Declined(_) | Self::NotNow(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    /// The Server or its Secret needs a change, which the text names.
    #[error("{0}")]
    Settings(String),
    #[error("cannot connect: {0}; check the endpoint and the route to it")]
    Unreachable(String),
    /// The text says what was asked and what to check.
    #[error("no answer {0}")]
    NoAnswer(String),
    /// The text says what is wrong with the credentials and where they are set.
    #[error("the login was refused: {0}")]
    Login(String),
    #[error("its certificate is not trusted: {0}")]
    Certificate(String),
    #[error("no common cipher suite: {0}")]
    CipherSuite(String),
    /// The other side has certainly done nothing, so another way may be tried.
    #[error("{0}")]
    Declined(String),
    /// As `Declined`, but for the state that the machine is in, such as its self-test.
    #[error("{0}")]
    NotNow(String),
    /// Nothing was done, and the same request may work later.
    #[error("{0}")]
    Postponed(String),
    #[error("it says that it is busy; if that lasts, restart the BMC")]
    Busy,
    /// The other side failed or makes no sense.
    #[error("{0}")]
    Failed(String),
    #[error(
        "the {0} was sent but not confirmed ({1}); it was not sent again, because the machine may \
         be restarting already"
    )]
    Unconfirmed(Switch, Box<Fault>),
    #[error(
        "the machine was restarted by its own boot order, since no network boot could be chosen: {0}"
    )]
    NotChosen(Box<Fault>),
    #[error(
        "the machine is still on after a power off, so it was not restarted; it may yet go off \
         and need powering on"
    )]
    StaysOn,
    #[error(
        "the request did not finish in {} s; if that lasts, restart the BMC",
        REQUEST_LIMIT.as_secs()
    )]
    TooSlow,
    #[error(
        "earlier requests kept it busy for {} s, so nothing was sent; if that lasts, restart the BMC",
        REQUEST_LIMIT.as_secs()
    )]
    Queued,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_may_have_restarted_the_machine_or_is_hopeless_counts() {
        let counts = |fault| !Error::new("bmc", fault).is_postponed();
        let not_now = || Fault::NotNow(String::new());
        assert_eq!(
            [Fault::Busy, Fault::Queued, not_now()].map(counts),
            [false; 3]
        );
        let restarted = Fault::NotChosen(Box::new(not_now()));
        assert_eq!(
            [restarted, Fault::TooSlow, Fault::Declined(String::new())].map(counts),
            [true; 3]
        );
    }
}
