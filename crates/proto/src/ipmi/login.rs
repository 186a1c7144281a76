//! The RMCP+ handshake, without I/O (IPMI 2.0, sections 13.17 to 13.24 and 13.31).
//!
//! The cipher suite is found by proposing each in turn. Get Channel Cipher Suites would add a
//! round trip and no certainty: many BMCs leave it unanswered, and the proposal decides anyway.

use super::crypto::{Keys, Random, Suite, same_code};
use super::session::Session;
use super::wire::{self, Command, Packet, Reader};
use super::{Exchange, LoginError, Settings};

// Payload types. Each is answered by the next higher one.
const OPEN_SESSION: u8 = 0x10;
const RAKP_1: u8 = 0x12;
const RAKP_3: u8 = 0x14;

const INVALID_INTEGRITY_CHECK: u8 = 0x0f;
/// In RAKP 1: the user is looked up by name, not by name and privilege.
const BY_NAME_ONLY: u8 = 0x10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// Enough by the specification.
    Operator = 3,
    /// What some BMCs demand for boot flags.
    Administrator = 4,
}

pub struct Login<'a> {
    settings: &'a Settings,
    random: Random,
    stage: Stage,
    /// Only ever gets weaker, so that the search ends whatever the BMC answers.
    proposed: Suite,
    /// The suite that the BMC chose.
    suite: Suite,
    privilege: Privilege,
    /// Whether a proposal met silence, which proves nothing about the suites that the BMC has.
    was_ignored: bool,
    /// Comes back in each answer.
    tag: u8,
    our_id: u32,
    our_nonce: [u8; 16],
}

#[derive(Clone, Copy)]
enum Stage {
    Probe,
    Propose,
    Challenge {
        bmc_id: u32,
    },
    Prove(Peer),
    /// The BMC's code was not made with our password, and it still waits for a proof.
    Abort {
        bmc_id: u32,
    },
}

/// What the BMC has said of itself.
#[derive(Clone, Copy)]
struct Peer {
    id: u32,
    nonce: [u8; 16],
    guid: [u8; 16],
}

pub enum Step {
    /// There is a new request to transmit.
    Next,
    Done(Session, Privilege),
    Failed(LoginError),
}

impl<'a> Login<'a> {
    pub fn new(settings: &'a Settings, mut random: Random) -> Self {
        let proposed = settings.pinned_suite.unwrap_or(Suite::Sha256);
        Self {
            settings,
            stage: Stage::Probe,
            proposed,
            suite: proposed,
            privilege: Privilege::Administrator,
            was_ignored: false,
            tag: 0,
            // Zero means "no session".
            our_id: u32::from_le_bytes(random.draw()).max(1),
            our_nonce: random.draw(),
            random,
        }
    }

    /// What follows when the request has been sent often enough and nothing came back.
    pub fn handle_silence(&mut self) -> Step {
        let what = match self.stage {
            Stage::Probe => {
                "on UDP; check spec.bmc.endpoint and spec.bmc.port, and that IPMI over LAN is \
                 enabled on the BMC"
            }
            Stage::Propose => {
                self.was_ignored = true;
                return self.try_weaker_suite();
            }
            Stage::Challenge { .. } => {
                "to the user name, which is how some BMCs refuse an unknown user; check \
                 spec.bmc.user or spec.bmc.userFrom"
            }
            Stage::Prove(_) | Stage::Abort { .. } => {
                "at the end of the login; if that lasts, restart the BMC"
            }
        };
        Step::Failed(LoginError::NoAnswer(what.to_owned()))
    }

    fn handle_capabilities(&mut self, datagram: &[u8]) -> Option<Step> {
        let response = Command::CAPABILITIES.response(0, wire::decode_sessionless(datagram)?)?;
        match (response.completion, response.data.as_slice()) {
            _ if response.is_busy() => None,
            (0, [_, types, _, versions, ..]) if types & 0x80 != 0 && versions & 0x02 != 0 => {
                Some(self.go_to(Stage::Propose))
            }
            _ => Some(Step::Failed(LoginError::Failed(
                "it does not offer IPMI 2.0; enable RMCP+ (lanplus) on the BMC".to_owned(),
            ))),
        }
    }

    fn handle_acceptance(&mut self, mut answer: Reader<'_>) -> Option<Step> {
        let bmc_id = u32::from_le_bytes(answer.array()?);
        let mut algorithm = || answer.array::<8>().map(|record| record[4] & 0x3f);
        let algorithms = [algorithm()?, algorithm()?, algorithm()?];
        // Some BMCs answer every proposal with the one suite that they have.
        let pinned = self.settings.pinned_suite;
        let chosen = (Suite::ALL.into_iter())
            .filter(|suite| pinned.is_none_or(|pinned| pinned == *suite))
            .find(|suite| suite.algorithms() == algorithms);
        let Some(suite) = chosen else {
            return Some(self.try_weaker_suite());
        };
        self.suite = suite;
        Some(self.go_to(Stage::Challenge { bmc_id }))
    }

    fn handle_challenge(&mut self, bmc_id: u32, mut answer: Reader<'_>) -> Option<Step> {
        let peer = Peer {
            id: bmc_id,
            nonce: answer.array()?,
            guid: answer.array()?,
        };
        let expected = self.sign(&[
            &self.our_id.to_le_bytes(),
            &peer.id.to_le_bytes(),
            &self.our_nonce,
            &peer.nonce,
            &peer.guid,
        ]);
        if same_code(answer.bytes(expected.len())?, &expected) {
            return Some(self.go_to(Stage::Prove(peer)));
        }
        self.stage = Stage::Abort { bmc_id };
        // No other suite is tried, since failed logins count towards a lock-out.
        Some(refused(
            "wrong password; check spec.bmc.pass or spec.bmc.passFrom",
        ))
    }

    fn handle_confirmation(&self, peer: &Peer, mut answer: Reader<'_>) -> Option<Step> {
        let expected = self.suite.short_hmac(
            &self.session_key(peer),
            &[&self.our_nonce, &peer.id.to_le_bytes(), &peer.guid],
        );
        Some(if same_code(answer.bytes(expected.len())?, &expected) {
            Step::Done(self.session(peer), self.privilege)
        } else {
            refused(
                "the BMC derived another session key, as it does when a BMC key (Kg) is set; \
                 clear that key",
            )
        })
    }

    fn handle_refusal(&mut self, status: u8) -> Step {
        let is_proposal = matches!(self.stage, Stage::Propose);
        match status {
            0x01 | 0x0b => Step::Failed(LoginError::Busy(
                "it has no free session; close other IPMI clients, or wait a minute".to_owned(),
            )),
            0x09 | 0x0a if self.privilege == Privilege::Administrator => {
                self.privilege = Privilege::Operator;
                self.go_to(Stage::Propose)
            }
            // Each suite has a privilege limit of its own, so that too speaks against the suite.
            _ if is_proposal => self.try_weaker_suite(),
            0x04..=0x07 | 0x10 | 0x11 => self.try_weaker_suite(),
            0x09 | 0x0a => refused(super::TOO_LITTLE_PRIVILEGE),
            0x0c | 0x0d => refused(
                "the user is unknown, disabled or barred from the LAN; check spec.bmc.user or \
                 spec.bmc.userFrom",
            ),
            _ => refused(&format!(
                "RMCP+ status {status:#04x}; check the user and password in spec.bmc"
            )),
        }
    }

    fn try_weaker_suite(&mut self) -> Step {
        let pinned = self.settings.pinned_suite;
        if pinned.is_none() && self.proposed == Suite::Sha256 {
            (self.proposed, self.privilege) = (Suite::Sha1, Privilege::Administrator);
            return self.go_to(Stage::Propose);
        }
        Step::Failed(match (pinned, self.was_ignored) {
            (Some(suite), false) => LoginError::CipherSuite(format!(
                "it refuses suite {suite}; enable that on the BMC, or remove spec.bmc.cipherSuite"
            )),
            (None, false) => LoginError::CipherSuite(
                "it refuses suites 17 and 3; enable one of them on the BMC".to_owned(),
            ),
            (Some(suite), true) => LoginError::NoAnswer(format!(
                "to a proposal of cipher suite {suite}; enable that on the BMC, or remove \
                 spec.bmc.cipherSuite"
            )),
            (None, true) => LoginError::NoAnswer(
                "to a request for a session; check that cipher suite 17 or 3 is enabled on the \
                 BMC, or restart it"
                    .to_owned(),
            ),
        })
    }

    fn go_to(&mut self, stage: Stage) -> Step {
        self.stage = stage;
        Step::Next
    }

    fn role(&self) -> u8 {
        BY_NAME_ONLY | self.privilege as u8
    }

    /// The user's name after its length, which the settings have bounded.
    fn user(&self) -> Vec<u8> {
        let name = self.settings.user.expose().as_bytes();
        [&[name.len() as u8], name].concat()
    }

    /// Every code that the password makes ends with the role and the user.
    fn sign(&self, parts: &[&[u8]]) -> Vec<u8> {
        let password = self.settings.password.expose().as_bytes();
        (self.suite).hmac(password, &[&parts.concat(), &[self.role()], &self.user()])
    }

    fn session_key(&self, peer: &Peer) -> Vec<u8> {
        self.sign(&[&self.our_nonce, &peer.nonce])
    }

    fn session(&self, peer: &Peer) -> Session {
        let keys = Keys::derive(self.suite, &self.session_key(peer));
        Session::new(keys, self.random.clone(), self.our_id, peer.id)
    }
}

impl Exchange for Login<'_> {
    type Answer = Step;

    fn transmit(&mut self) -> Vec<u8> {
        // A BMC answers a repeated proposal or challenge with new values and forgets the old, so
        // only the answer to the latest counts. A proof has but one answer.
        if !matches!(self.stage, Stage::Prove(_)) {
            self.tag = self.tag.wrapping_add(1);
        }
        let (head, our_id) = ([self.tag, 0, 0, 0], self.our_id.to_le_bytes());
        match self.stage {
            Stage::Probe => {
                let this_channel_with_2_0_data = 0x8e;
                let data = [this_channel_with_2_0_data, Privilege::Operator as u8];
                wire::encode_sessionless(&Command::CAPABILITIES.request(0, &data))
            }
            Stage::Propose => {
                let records: Vec<u8> = (0..)
                    .zip(self.proposed.algorithms())
                    .flat_map(|(kind, algorithm)| [kind, 0, 0, 8, algorithm, 0, 0, 0])
                    .collect();
                let head = [self.tag, self.privilege as u8, 0, 0];
                outside_session(OPEN_SESSION, &[&head, &our_id, &records])
            }
            Stage::Challenge { bmc_id } => {
                let (bmc_id, role) = (bmc_id.to_le_bytes(), [self.role(), 0, 0]);
                let user = self.user();
                outside_session(RAKP_1, &[&head, &bmc_id, &self.our_nonce, &role, &user])
            }
            Stage::Prove(peer) => {
                let proof = self.sign(&[&peer.nonce, &our_id]);
                outside_session(RAKP_3, &[&head, &peer.id.to_le_bytes(), &proof])
            }
            Stage::Abort { bmc_id } => {
                let head = [self.tag, INVALID_INTEGRITY_CHECK, 0, 0];
                outside_session(RAKP_3, &[&head, &bmc_id.to_le_bytes()])
            }
        }
    }

    fn farewell(&mut self) -> Option<Vec<u8>> {
        match self.stage {
            // There is no way to withdraw before RAKP 2, and an early RAKP 3 crashes pyghmi.
            Stage::Probe | Stage::Propose | Stage::Challenge { .. } => None,
            Stage::Abort { .. } => Some(self.transmit()),
            // The BMC may have our proof, and only its answer was lost.
            Stage::Prove(peer) => Some(self.session(&peer).close().transmit()),
        }
    }

    fn handle(&mut self, datagram: &[u8]) -> Option<Step> {
        let asked = match self.stage {
            Stage::Probe => return self.handle_capabilities(datagram),
            Stage::Propose => OPEN_SESSION,
            Stage::Challenge { .. } => RAKP_1,
            Stage::Prove(_) | Stage::Abort { .. } => RAKP_3,
        };
        let packet = Packet::decode(datagram)?;
        let mut answer = Reader(packet.payload);
        let [tag, status] = answer.array()?;
        if packet.payload_type != asked + 1 || tag != self.tag {
            return None;
        }
        // A refusal may end here.
        if status != 0 {
            return Some(self.handle_refusal(status));
        }
        let [_, _, our_id @ ..] = answer.array::<6>()?;
        if u32::from_le_bytes(our_id) != self.our_id {
            return None;
        }
        match self.stage {
            Stage::Propose => self.handle_acceptance(answer),
            Stage::Challenge { bmc_id } => self.handle_challenge(bmc_id, answer),
            Stage::Prove(peer) => self.handle_confirmation(&peer, answer),
            Stage::Probe | Stage::Abort { .. } => None,
        }
    }
}

fn outside_session(payload_type: u8, parts: &[&[u8]]) -> Vec<u8> {
    let packet = Packet {
        payload_type,
        session_id: 0,
        sequence: 0,
        payload: &parts.concat(),
    };
    packet.encode()
}

fn refused(why: &str) -> Step {
    Step::Failed(LoginError::Refused(why.to_owned()))
}
