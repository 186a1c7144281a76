//! Commands in an established session, without I/O.

use super::Exchange;
use super::crypto::{Keys, Random};
use super::wire::{Command, Response};

pub struct Session {
    keys: Keys,
    random: Random,
    /// Each side picks the ID that it wants to see in packets.
    our_id: u32,
    bmc_id: u32,
    /// Counts packets, so a resend has a new number and is not dropped as a replay.
    last_sent: u32,
    last_heard: Option<u32>,
    /// Counts commands, so a resend has the same number and any of its answers will do.
    last_call: u8,
}

impl Session {
    pub fn new(keys: Keys, random: Random, our_id: u32, bmc_id: u32) -> Self {
        Self {
            keys,
            random,
            our_id,
            bmc_id,
            last_sent: 0,
            last_heard: None,
            last_call: 0,
        }
    }

    pub fn call(&mut self, command: Command, data: &[u8]) -> Call<'_> {
        self.last_call = self.last_call.wrapping_add(1);
        Call {
            command,
            message: command.request(self.last_call, data),
            session: self,
        }
    }

    pub fn close(&mut self) -> Call<'_> {
        self.call(Command::CLOSE_SESSION, &self.bmc_id.to_le_bytes())
    }

    fn seal(&mut self, sequence: u32, message: &[u8]) -> Vec<u8> {
        (self.keys).seal(self.bmc_id, sequence, self.random.draw(), message)
    }

    /// With one command at a time, a packet that is not the newest can only be stale or replayed.
    fn is_new(&self, sequence: u32) -> bool {
        (self.last_heard).is_none_or(|last| sequence.wrapping_sub(last).cast_signed() > 0)
    }
}

/// One command, waiting for its response.
pub struct Call<'a> {
    session: &'a mut Session,
    command: Command,
    message: Vec<u8>,
}

impl Exchange for Call<'_> {
    type Answer = Response;

    fn transmit(&mut self) -> Vec<u8> {
        self.session.last_sent = self.session.last_sent.wrapping_add(1);
        self.session.seal(self.session.last_sent, &self.message)
    }

    fn farewell(&mut self) -> Option<Vec<u8>> {
        // Made with the next numbers and without using them up, since it is seldom sent.
        let session = &mut *self.session;
        let number = session.last_call.wrapping_add(1);
        let message = Command::CLOSE_SESSION.request(number, &session.bmc_id.to_le_bytes());
        Some(session.seal(session.last_sent.wrapping_add(1), &message))
    }

    fn handle(&mut self, datagram: &[u8]) -> Option<Response> {
        let session = &mut *self.session;
        let (sequence, message) = session.keys.open(session.our_id, datagram)?;
        if !session.is_new(sequence) {
            return None;
        }
        session.last_heard = Some(sequence);
        self.command.response(session.last_call, &message)
    }
}
