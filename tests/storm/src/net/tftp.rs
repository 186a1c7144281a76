//! TFTP, with the options that UEFI firmware asks for.

use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::time::timeout;

use super::TFTP_PORT;

const DATA: u8 = 3;
const ACK: u8 = 4;
const OPTION_ACK: u8 = 6;
const BLOCK: usize = 1468;
const WINDOW: u16 = 4;
/// Silences in a row after which the firmware gives up.
const ATTEMPTS: u32 = 6;

pub fn request(file: &str) -> Vec<u8> {
    let options = format!("tsize\x000\0blksize\0{BLOCK}\0windowsize\0{WINDOW}\0");
    format!("\0\x01{file}\0octet\0{options}").into_bytes()
}

/// The file, and how many packets had to be sent again.
pub async fn fetch(
    from: Ipv4Addr,
    server: Ipv4Addr,
    file: &str,
    patience: Duration,
) -> Option<(Vec<u8>, u32)> {
    let socket = UdpSocket::bind((from, 0)).await.expect("cannot bind");
    let (mut content, mut buffer) = (Vec::new(), vec![0; 4 + BLOCK]);
    let mut peer = (server, TFTP_PORT).into();
    // The last block in order, once the options are agreed, and the last that was acknowledged.
    let (mut received, mut acknowledged) = (None, 0);
    let (mut silences, mut repeats, mut must_send) = (0, 0, true);
    loop {
        if must_send {
            acknowledged = received.unwrap_or(0);
            let packet = received.map_or_else(|| request(file), ack);
            drop(socket.send_to(&packet, peer).await);
        }
        let wait = patience * 2_u32.pow(silences);
        let Ok(Ok((length, sender))) = timeout(wait, socket.recv_from(&mut buffer)).await else {
            (silences, repeats, must_send) = (silences + 1, repeats + 1, true);
            if silences == ATTEMPTS {
                return None;
            }
            continue;
        };
        must_send = match (&buffer[..length], received) {
            ([0, OPTION_ACK, ..], None | Some(0)) => {
                (peer, received) = (sender, Some(0));
                true
            }
            ([0, DATA, high, low, block @ ..], Some(last))
                if u16::from_be_bytes([*high, *low]) == last + 1 =>
            {
                content.extend(block);
                (received, silences) = (Some(last + 1), 0);
                if block.len() < BLOCK {
                    drop(socket.send_to(&ack(last + 1), peer).await);
                    return Some((content, repeats));
                }
                last + 1 - acknowledged == WINDOW
            }
            ([0, DATA | OPTION_ACK, ..], _) => false,
            _ => return None,
        };
    }
}

fn ack(block: u16) -> Vec<u8> {
    [[0, ACK], block.to_be_bytes()].concat()
}
