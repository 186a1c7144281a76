//! The habits of vendors' BMCs that `ipmi_sim` does not have, on a model of our own.

use super::setup::administrator;
use super::*;

struct Model {
    lan_channel: u8,
    address: [u8; 4],
    access_mode: u8,
    /// From slot 1 on: a name, or the code with which reading it is refused.
    names: Vec<Result<&'static str, u8>>,
    busy_answers: u32,
    /// The command and data of each change.
    changes: Vec<(u8, Vec<u8>)>,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            lan_channel: 1,
            address: [192, 0, 2, 9],
            access_mode: 2,
            names: vec![Ok(""), Ok("root"), Ok("")],
            busy_answers: 0,
            changes: Vec::new(),
        }
    }
}

impl Transport for Model {
    fn exchange(&mut self, [_, command]: [u8; 2], data: &[u8]) -> io::Result<Vec<u8>> {
        if self.busy_answers > 0 {
            self.busy_answers -= 1;
            return Ok(vec![0xc0]);
        }
        Ok(match (command, data) {
            (0x42, [channel]) if *channel == self.lan_channel => vec![0, *channel, 4],
            (0x02, [_, 3, ..]) => [&[0, 0x11][..], &self.address].concat(),
            (0x41, _) => vec![0, self.access_mode, 4],
            (0x44, _) => vec![0, self.names.len() as u8, 1, 1, 0],
            (0x46, [id]) => match self.names[usize::from(*id) - 1] {
                Ok(name) => format!("\0{name:\0<16}").into_bytes(),
                Err(code) => vec![code],
            },
            (0x43 | 0x45 | 0x47, _) => {
                self.changes.push((command, data.to_vec()));
                vec![0]
            }
            _ => vec![0xcc],
        })
    }
}

#[test]
fn a_busy_bmc_with_its_lan_on_channel_8() {
    let mut bmc = Model {
        lan_channel: 8,
        busy_answers: 1,
        ..Model::default()
    };
    let endpoint = administrator(&mut bmc, "iw", "seventeen-letters").unwrap();
    assert_eq!(endpoint.to_string(), "192.0.2.9:623");
    assert_eq!(
        bmc.changes,
        [
            (0x45, [&b"\x03iw"[..], &[0; 14]].concat()),
            (0x47, b"\x83\x02seventeen-letters\0\0\0".to_vec()),
            (0x43, vec![0x98, 3, 4, 0]),
            (0x47, [&[3, 1][..], &[0; 16]].concat()),
        ]
    );
}

#[test]
fn the_slot_is_our_own_or_one_that_is_surely_free() {
    for (names, slot) in [
        ([Ok(""), Ok(""), Ok("iw")], 3),
        ([Ok(""), Ok("root"), Err(0xcc)], 3),
        ([Ok(""), Ok("(Empty User)"), Ok("")], 2),
        ([Ok(""), Err(0xd4), Ok("")], 3),
    ] {
        let mut bmc = Model {
            names: names.to_vec(),
            ..Model::default()
        };
        administrator(&mut bmc, "iw", "p").unwrap();
        assert_eq!(bmc.changes[0].1[0], slot, "{names:?}");
    }
}

#[test]
fn a_bmc_that_cannot_serve_is_left_unchanged() {
    let full = vec![Ok(""), Ok("root")];
    for (mut bmc, password, message) in [
        (
            Model {
                lan_channel: 0,
                ..Model::default()
            },
            "p",
            "no LAN channel",
        ),
        (
            Model {
                address: [0; 4],
                ..Model::default()
            },
            "p",
            "no IPv4 address",
        ),
        (
            Model {
                access_mode: 0,
                ..Model::default()
            },
            "p",
            "turned off",
        ),
        (
            Model {
                names: full,
                ..Model::default()
            },
            "p",
            "no free user slot",
        ),
        (
            Model {
                busy_answers: 9,
                ..Model::default()
            },
            "p",
            "code 0xc0",
        ),
        (Model::default(), "twenty-one-characters", "1 to 20"),
    ] {
        let error = administrator(&mut bmc, "iw", password)
            .unwrap_err()
            .to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(bmc.changes, []);
    }
}
