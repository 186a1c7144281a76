//! An IPMI BMC on loopback that speaks cipher suite 17, and misbehaves on request.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use ironwake_lab::wait_until;

use super::rmcp::{Session, frame, response};
use crate::operator::PATIENCE;

pub const CHASSIS_STATUS: u8 = 0x01;
pub const CHASSIS_CONTROL: u8 = 0x02;
pub const BOOT_OPTIONS: u8 = 0x08;

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    Without(u8),
    /// Answers a proposal of a suite that it lacks with silence.
    IgnoresOtherSuites,
    /// Denies the user this privilege and any above: 3 is Operator, and 4 Administrator.
    Denies(u8),
    /// Carries this chassis command out, and does not answer.
    Swallows(u8),
    /// Answers this chassis command with this completion code alone.
    Answers(u8, u8),
    /// As `Answers`, but only the first time.
    AnswersOnce(u8, u8),
    /// Has no free session at the first login.
    FullOnce,
    /// Says yes to Chassis Control, and does nothing.
    OnlyAgrees,
    /// Loses every other packet that it is sent.
    Lossy,
    /// Sends each answer cut short, then whole, then again.
    Noisy,
    Silent,
}

#[derive(Default)]
pub struct State {
    pub is_on: bool,
    /// Each chassis command that came, with its data.
    pub commands: Vec<Vec<u8>>,
    /// The suite of each login that succeeded.
    pub logins: Vec<u8>,
    pub challenges: usize,
    quirks: Vec<Quirk>,
    sessions: BTreeMap<[u8; 4], Session>,
    packets: u32,
}

pub struct Responder {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Responder {
    pub fn start(quirks: &[Quirk]) -> Self {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let responder = Self {
            port: socket.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        responder.state().quirks = quirks.to_vec();
        let state = responder.state.clone();
        thread::spawn(move || {
            let mut buffer = [0; 1024];
            while let Ok((length, console)) = socket.recv_from(&mut buffer) {
                for answer in state.lock().unwrap().receive(&buffer[..length]) {
                    socket.send_to(&answer, console).unwrap();
                }
            }
        });
        responder
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The data of each command with this code.
    pub fn received(&self, code: u8) -> Vec<Vec<u8>> {
        (self.state().commands.iter())
            .filter_map(|command| Some(command.strip_prefix(&[code])?.to_vec()))
            .collect()
    }

    #[track_caller]
    pub fn assert_no_session_is_left(&self) {
        wait_until("every session is closed", PATIENCE, || {
            self.state().sessions.is_empty()
        });
    }
}

impl State {
    fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    fn receive(&mut self, packet: &[u8]) -> Vec<Vec<u8>> {
        self.packets += 1;
        if self.has(Quirk::Silent) || (self.has(Quirk::Lossy) && self.packets % 2 == 1) {
            return Vec::new();
        }
        let Some(answer) = self.answer(packet) else {
            return Vec::new();
        };
        if !self.has(Quirk::Noisy) {
            return vec![answer];
        }
        let lengths = (0..answer.len()).step_by(3).chain([answer.len(); 2]);
        lengths.map(|length| answer[..length].to_vec()).collect()
    }

    fn answer(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        match packet[4..6] {
            [0, _] => {
                let capabilities = response(&packet[14..], &[0, 1, 0x80, 4, 2, 0, 0, 0, 0]);
                Some([&packet[..13], &[capabilities.len() as u8], &capabilities].concat())
            }
            [6, step @ (0x10 | 0x12 | 0x14)] => {
                let request = &packet[16..];
                let (status, rest) = match self.log_in(step, request)? {
                    Ok(rest) => (0, rest),
                    Err(status) => (status, Vec::new()),
                };
                let privilege = if step == 0x10 { 4 } else { 0 };
                Some(frame(
                    step + 1,
                    &[&[request[0], status, privilege, 0], &rest[..]].concat(),
                ))
            }
            [6, 0xc0] => self.in_session(packet),
            _ => None,
        }
    }

    fn log_in(&mut self, step: u8, request: &[u8]) -> Option<Result<Vec<u8>, u8>> {
        if step == 0x10 {
            return self.open_session(request);
        }
        let id: [u8; 4] = request[4..8].try_into().unwrap();
        let max_privilege = self.max_privilege();
        let session = self.sessions.get_mut(&id)?;
        let outcome = if step == 0x12 {
            self.challenges += 1;
            session.challenge(request, max_privilege)
        } else {
            session
                .confirm(request)
                .inspect(|_| self.logins.push(session.suite))
        };
        if outcome.is_err() {
            self.sessions.remove(&id);
        }
        Some(outcome)
    }

    fn open_session(&mut self, request: &[u8]) -> Option<Result<Vec<u8>, u8>> {
        if self.has(Quirk::FullOnce) {
            self.quirks.retain(|it| *it != Quirk::FullOnce);
            return Some(Err(0x01));
        }
        let suite = match [request[12], request[20], request[28]] {
            [1, 1, 1] => Some(3),
            [3, 4, 1] => Some(17),
            _ => None,
        };
        let Some(suite) = suite.filter(|suite| !self.has(Quirk::Without(*suite))) else {
            return (!self.has(Quirk::IgnoresOtherSuites)).then_some(Err(0x11));
        };
        let (id, console_id) = (self.packets.to_le_bytes(), &request[4..8]);
        self.sessions
            .insert(id, Session::new(suite, id, console_id));
        Some(Ok([console_id, &id, &request[8..32]].concat()))
    }

    fn in_session(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        let id: [u8; 4] = packet[6..10].try_into().unwrap();
        let request = self.sessions.get(&id)?.open(packet)?;
        let command = &request[5..request.len() - 1];
        let is_close = command.strip_prefix(&[0x3c]) == Some(&id);
        let answer = match (request[1] >> 2, command) {
            (0, _) => self.chassis(command)?,
            (6, [0x3b, level]) if *level <= self.max_privilege() => vec![0, *level],
            (6, _) if is_close => vec![0],
            _ => vec![0xc1],
        };
        let sealed = self
            .sessions
            .get_mut(&id)?
            .seal(&response(&request, &answer));
        if is_close {
            self.sessions.remove(&id);
        }
        Some(sealed)
    }

    fn chassis(&mut self, command: &[u8]) -> Option<Vec<u8>> {
        let is_first = self.commands.iter().all(|it| it[0] != command[0]);
        self.commands.push(command.to_vec());
        for quirk in &self.quirks {
            match *quirk {
                Quirk::Answers(code, completion) if code == command[0] => {
                    return Some(vec![completion]);
                }
                Quirk::AnswersOnce(code, completion) if code == command[0] && is_first => {
                    return Some(vec![completion]);
                }
                _ => {}
            }
        }
        let answer = match *command {
            [CHASSIS_STATUS] => vec![0, self.is_on.into(), 0, 0],
            [CHASSIS_CONTROL, control] if !self.has(Quirk::OnlyAgrees) => {
                self.is_on = control != 0;
                vec![0]
            }
            _ => vec![0],
        };
        (!self.has(Quirk::Swallows(command[0]))).then_some(answer)
    }

    fn max_privilege(&self) -> u8 {
        (2..4)
            .find(|level| self.has(Quirk::Denies(level + 1)))
            .unwrap_or(4)
    }
}
