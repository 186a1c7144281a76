//! Tells the timeline what DHCP shows of a machine.
//!
//! A proxy gives no address. It overhears the machine ask the site's server for one, and that is
//! how the files which follow are known to be for this MAC.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use ironwake_api::{Mac, Uuid};
use ironwake_plan::history::Step;
use ironwake_plan::identity;
use ironwake_proto::dhcp::client::Client;
use ironwake_proto::dhcp::packet::{REQUEST, Request, option};

use super::responder::{Answer, Port, Silence};
use crate::net::listen::{self, Route};
use crate::timeline::Timeline;

/// Between looks at whether this host has the address that machines are sent to, which may move.
const RECHECK_SECONDS: i64 = 10;

pub struct Witness {
    timeline: Arc<Timeline>,
    server: Ipv4Addr,
    checked: AtomicI64,
}

impl Witness {
    pub fn new(timeline: Arc<Timeline>, server: Ipv4Addr) -> Self {
        Self {
            timeline,
            server,
            checked: AtomicI64::new(0),
        }
    }

    pub fn note(&self, port: Port, route: Route, packet: &[u8], outcome: &Result<Answer, Silence>) {
        let timeline = &self.timeline;
        match outcome {
            Ok(Answer {
                mac, client, file, ..
            }) => {
                self.check_server();
                self.note_first_nic(packet);
                let source = route.peer.ip().to_canonical();
                if port == Port::Pxe && !source.is_unspecified() {
                    timeline.note_lease(*mac, source);
                }
                let step = match (client, port) {
                    (Client::Ipxe, _) => Step::IpxeOffered,
                    (_, Port::Dhcp) => Step::Offered,
                    (_, Port::Pxe) => Step::Confirmed,
                };
                timeline.note_dhcp(*mac, step, file);
            }
            Err(Silence::Filtered(mac)) => timeline.note_dhcp(*mac, Step::Denied, ""),
            Err(Silence::Unsupported { mac, architecture }) => {
                timeline.note_dhcp(*mac, Step::Unsupported, &architecture.to_string());
            }
            Err(Silence::RaspberryPi(mac)) => timeline.note_dhcp(*mac, Step::RaspberryPi, ""),
            Err(Silence::NoFile { mac, file }) => timeline.note_dhcp(*mac, Step::NoLoader, file),
            Err(Silence::NotForUs) => {
                if let Some((mac, address, client)) = lease_in(packet) {
                    timeline.note_lease(mac, address);
                    // iPXE asks for the same address again, which is no news.
                    if client != Client::Ipxe {
                        timeline.note_dhcp(mac, Step::Leased, "");
                    }
                }
            }
        }
    }

    /// A Server that was declared by its UUID alone is known by nothing else. Whoever overhears the
    /// UUID has heard it no sooner than this proxy, which thus knows whose it is.
    fn note_first_nic(&self, packet: &[u8]) -> Option<()> {
        let request = Request::parse(packet).filter(|it| it.relay.is_none())?;
        let uuid = Uuid(*request.options.get(option::UUID).last_chunk()?);
        let (cache, fleet) = (self.timeline.cache(), self.timeline.cache().index().fleet());
        let server = identity::named_by(&fleet, uuid).filter(|it| it.macs().next().is_none())?;
        cache.with_presence_of(&server.metadata.uid, |presence| {
            presence.first_nic.get_or_insert(request.mac);
        });
        Some(())
    }

    fn check_server(&self) {
        let now = self.timeline.cache().now().as_second();
        if (now - self.checked.load(Ordering::Relaxed)).abs() >= RECHECK_SECONDS {
            self.checked.store(now, Ordering::Relaxed);
            (self.timeline).set_partial(listen::interface_with(self.server).is_err());
        }
    }
}

/// The address that a netbooting machine asks for. An operating system's lease is not our business.
pub fn lease_in(packet: &[u8]) -> Option<(Mac, IpAddr, Client)> {
    let request = Request::parse(packet).filter(|request| request.kind == REQUEST)?;
    let address = <[u8; 4]>::try_from(request.options.get(option::ADDRESS)).ok()?;
    Some((request.mac, address.into(), Client::of(&request.options)?))
}
