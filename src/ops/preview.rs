//! What a wipe would do to each disk, for an operator to see first.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ironwake_api::{Action, Disk, Key, Resource};
use ironwake_plan::lifecycle::{action, order};
use ironwake_plan::wipe::{self, Fate};
use ironwake_plan::{Host, World};
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::OperatorRequest;

pub struct Preview<'a> {
    pub disks: Vec<PreviewedDisk<'a>>,
    /// The ServerSet that a release would take it from.
    pub owner: Option<Key>,
}

pub struct PreviewedDisk<'a> {
    pub disk: &'a Disk,
    pub fate: Fate,
    /// When the agent last looked.
    pub holds_talos: bool,
}

impl<'a> Preview<'a> {
    pub const NO_DISKS: &'static str =
        "no disks are known yet; every fixed disk that no rule protects will be wiped";

    /// Grants the request to a copy of the machine, and shows the order that comes of it.
    pub fn of(world: World, host: &'a Host, request: Option<OperatorRequest>) -> Self {
        let mut copy = match request {
            Some(OperatorRequest::Accept | OperatorRequest::AcceptAndWipe) => host.as_if_accepted(),
            _ => host.clone(),
        };
        if let Some(action) = request
            .and_then(OperatorRequest::action)
            .filter(|it| Action::destroys(*it))
        {
            action::carry_out(world, &mut copy, action);
        }
        order::list_disks(world, &mut copy);
        let with_talos = wipe::with_talos(host);
        let disks = (host.server.disks().iter()).zip(wipe::fates(world, &copy));
        let owner = host.set(world).filter(|set| host.is_owned_by(set));
        Self {
            disks: Vec::from_iter(disks.map(|(disk, (_, fate))| PreviewedDisk {
                disk,
                fate,
                holds_talos: with_talos.contains(disk),
            })),
            owner: owner.map(|set| set.key()),
        }
    }

    /// Stands for all that a confirmation shows. It is no secret, and proves nothing about who
    /// sends it.
    pub fn fingerprint(world: World, host: &'a Host, request: Option<OperatorRequest>) -> String {
        let (record, preview) = (host.record(), Self::of(world, host, request));
        let disks =
            (preview.disks.iter()).map(|it| json!([it.disk, it.fate.to_string(), it.holds_talos]));
        let shown = json!([
            host.server.metadata.uid,
            host.is_accepted(),
            host.server.status.hardware_change,
            host.phase(),
            record.cycle,
            record.wipes,
            record.claim,
            wipe::mode(world, host),
            Vec::from_iter(disks),
        ]);
        BASE64.encode(digest(&SHA256, shown.to_string().as_bytes()))
    }
}
