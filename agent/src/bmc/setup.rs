//! The IPMI 2.0 commands that give a BMC an administrator.
//!
//! Every step may be repeated. No other user and no network setting is ever changed.

use std::net::{Ipv4Addr, SocketAddrV4};

use super::{BmcError, Transport};
use crate::bytes::{self, Fields};

/// The specification's name, the network function and the command.
#[derive(Clone, Copy)]
struct Command(&'static str, [u8; 2]);

const GET_DEVICE_ID: Command = Command("Get Device ID", [0x06, 0x01]);
const GET_CHANNEL_ACCESS: Command = Command("Get Channel Access", [0x06, 0x41]);
const GET_CHANNEL_INFO: Command = Command("Get Channel Info", [0x06, 0x42]);
const SET_USER_ACCESS: Command = Command("Set User Access", [0x06, 0x43]);
const GET_USER_ACCESS: Command = Command("Get User Access", [0x06, 0x44]);
const SET_USER_NAME: Command = Command("Set User Name", [0x06, 0x45]);
const GET_USER_NAME: Command = Command("Get User Name", [0x06, 0x46]);
const SET_USER_PASSWORD: Command = Command("Set User Password", [0x06, 0x47]);
const GET_LAN_PARAMETER: Command = Command("Get LAN Configuration Parameters", [0x0c, 0x02]);

/// Completion codes that mean "ask again": busy, timed out, no response, still starting.
const PASSING: [u8; 4] = [0xc0, 0xc3, 0xce, 0xd2];
const ATTEMPTS: u32 = 3;
const NAME_BYTES: usize = 16;
const DEFAULT_PORT: u16 = 623;

/// Succeeds if a BMC answers.
pub(super) fn greet(bmc: &mut dyn Transport) -> Result<(), BmcError> {
    call(bmc, GET_DEVICE_ID, &[]).map(drop)
}

/// Creates the user or resets its password, and tells where it can log in.
pub fn administrator(
    bmc: &mut dyn Transport,
    user: &str,
    password: &str,
) -> Result<SocketAddrV4, BmcError> {
    const ENABLE_USER: u8 = 1;
    const SET_PASSWORD: u8 = 2;
    const LONG_PASSWORD: u8 = 0x80;
    const CHANGE_AND_ALLOW_MESSAGES: u8 = 0x90;
    const ADMINISTRATOR: u8 = 4;

    let (size_flag, password_bytes) = match password.len() {
        ..=16 => (0, 16),
        _ => (LONG_PASSWORD, 20),
    };
    let (name, password) = (pad(user, NAME_BYTES)?, pad(password, password_bytes)?);
    let (channel, endpoint) = find_lan(bmc)?;
    let id = match find_slot(bmc, channel, user)? {
        Slot::Ours(id) => id,
        Slot::Free(id) => {
            call(bmc, SET_USER_NAME, &[&[id], &*name].concat())?;
            id
        }
    };
    // The password comes before the rights, so that an old one never gains them.
    let request = [&[id | size_flag, SET_PASSWORD], &*password].concat();
    call(bmc, SET_USER_PASSWORD, &request)?;
    let access = [CHANGE_AND_ALLOW_MESSAGES | channel, id, ADMINISTRATOR, 0];
    call(bmc, SET_USER_ACCESS, &access)?;
    // Some BMCs want a password's worth of bytes here too.
    let request = [&[id, ENABLE_USER][..], &[0; 16]].concat();
    call(bmc, SET_USER_PASSWORD, &request)?;
    Ok(endpoint)
}

fn pad(text: &str, length: usize) -> Result<Vec<u8>, BmcError> {
    if text.is_empty() || text.len() > length {
        return Err(BmcError::BadCredentials);
    }
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(length, 0);
    Ok(bytes)
}

/// The first LAN channel that can be reached. Vendors number theirs 1, 2, 3 or 8, and some have
/// several.
fn find_lan(bmc: &mut dyn Transport) -> Result<(u8, SocketAddrV4), BmcError> {
    const LAN: u8 = 4;
    const IN_EFFECT: u8 = 0x80;
    const ACCESS_MODE: u8 = 0x07;
    let mut problem = BmcError::NoLan;
    for channel in 1..=11 {
        let info = optional(call(bmc, GET_CHANNEL_INFO, &[channel]))?;
        if info.u8_at(1).is_none_or(|medium| medium & 0x7f != LAN) {
            continue;
        }
        let Some(endpoint) = endpoint(bmc, channel)? else {
            if matches!(problem, BmcError::NoLan) {
                problem = BmcError::NoAddress;
            }
            continue;
        };
        let access = optional(call(bmc, GET_CHANNEL_ACCESS, &[channel, IN_EFFECT]))?;
        if access.u8_at(0).is_none_or(|mode| mode & ACCESS_MODE != 0) {
            return Ok((channel, endpoint));
        }
        problem = BmcError::LanDisabled(endpoint);
    }
    Err(problem)
}

fn endpoint(bmc: &mut dyn Transport, channel: u8) -> Result<Option<SocketAddrV4>, BmcError> {
    const ADDRESS: u8 = 3;
    const PORT: u8 = 8;
    // Each answer starts with a revision.
    let mut get = |parameter| optional(call(bmc, GET_LAN_PARAMETER, &[channel, parameter, 0, 0]));
    let address = get(ADDRESS)?.array_at::<4>(1).map(Ipv4Addr::from);
    let port = get(PORT)?.u16_at(1).filter(|port| *port != 0);
    // A link-local address is that of a port towards the host, or of one whose DHCP has failed.
    let usable =
        address.filter(|ip| !(ip.is_unspecified() || ip.is_broadcast() || ip.is_link_local()));
    Ok(usable.map(|address| SocketAddrV4::new(address, port.unwrap_or(DEFAULT_PORT))))
}

enum Slot {
    Ours(u8),
    Free(u8),
}

fn find_slot(bmc: &mut dyn Transport, channel: u8, user: &str) -> Result<Slot, BmcError> {
    const COUNT: u8 = 0x3f;
    /// How some BMCs say that a slot has never been used: "not present" and "invalid data".
    const UNUSED: [u8; 2] = [0xcb, 0xcc];
    let summary = call(bmc, GET_USER_ACCESS, &[channel, 1])?;
    let [slots, _, fixed] = (summary.array_at(0)).ok_or(BmcError::Short(GET_USER_ACCESS.0))?;
    let mut free = None;
    // Slot 1 is the anonymous user's.
    for id in 2..=slots & COUNT {
        let name = match call(bmc, GET_USER_NAME, &[id]) {
            Ok(name) if name.len() >= NAME_BYTES => bytes::text(&name[..NAME_BYTES]),
            Err(BmcError::Refused(_, code)) if UNUSED.contains(&code) => String::new(),
            // A slot that cannot be read may be somebody's.
            other => {
                optional(other)?;
                continue;
            }
        };
        if name == user {
            return Ok(Slot::Ours(id));
        }
        if id > fixed & COUNT && matches!(&*name, "" | "(Empty User)") {
            free = free.or(Some(id));
        }
    }
    free.map(Slot::Free).ok_or(BmcError::NoFreeSlot)
}

/// The answer, without its completion code.
fn call(bmc: &mut dyn Transport, command: Command, data: &[u8]) -> Result<Vec<u8>, BmcError> {
    let Command(name, code) = command;
    let mut attempt = 1;
    loop {
        let answer = (bmc.exchange(code, data)).map_err(|error| BmcError::Silent(name, error))?;
        match answer.split_first().ok_or(BmcError::Short(name))? {
            (0, answer) => return Ok(answer.to_vec()),
            (code, _) if PASSING.contains(code) && attempt < ATTEMPTS => attempt += 1,
            (code, _) => return Err(BmcError::Refused(name, *code)),
        }
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
}

/// For what a BMC need not have: a firm refusal becomes an empty answer.
fn optional(answer: Result<Vec<u8>, BmcError>) -> Result<Vec<u8>, BmcError> {
    match answer {
        Err(BmcError::Refused(_, code)) if !PASSING.contains(&code) => Ok(Vec::new()),
        answer => answer,
    }
}
