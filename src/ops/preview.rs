//! What a wipe would do to each disk, for an operator to see first.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ironwake_api::Phase;
use ironwake_api::{Action, Disk, Key, Resource};
use ironwake_plan::lifecycle::delivery;
use ironwake_plan::lifecycle::{action, order};
use ironwake_plan::wipe::{self, Fate};
use ironwake_plan::{Host, World};
use ironwake_store::Store;
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::OperatorRequest;
use crate::base_config;

pub struct Preview<'a> {
    pub disks: Vec<PreviewedDisk<'a>>,
    /// The ServerSet that a release would take it from.
    pub owner: Option<Key>,
}

pub struct PreviewedDisk<'a> {
    pub disk: &'a Disk,
    pub fate: Fate,
    pub content: Content,
}

/// What a disk held when the agent last probed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Talos,
    Data,
    Blank,
    Unknown,
}

impl Content {
    pub fn words(self) -> &'static str {
        match self {
            Self::Talos => "holds Talos",
            Self::Data => "holds data",
            Self::Blank => "blank",
            Self::Unknown => "content unknown",
        }
    }

    fn of(host: &Host) -> impl Fn(&Disk) -> Self {
        let (with_talos, not_blank, record) =
            (wipe::with_talos(host), wipe::not_blank(host), host.record());
        let installed = record
            .install_disk
            .as_ref()
            .and_then(|id| id.find(host.server.disks()));
        // A node writes to its disks without the agent seeing it.
        let has_run_talos =
            record.claim.is_some() || !matches!(host.phase(), Phase::Discovered | Phase::Available);
        let boot = record
            .agent
            .as_ref()
            .filter(|it| it.left.is_none() || !has_run_talos);
        move |disk| match boot {
            _ if with_talos.contains(disk) => Self::Talos,
            None if installed == Some(disk) && host.phase() == Phase::Provisioned => Self::Talos,
            _ if not_blank.contains(disk) => Self::Data,
            Some(boot)
                if !boot.unreadable.contains(&disk.device_name)
                    && wipe::is_inventory_current(host) =>
            {
                Self::Blank
            }
            _ => Self::Unknown,
        }
    }
}

/// Says so if a new install would go to another disk than the last.
pub async fn install_disk_change(
    store: &dyn Store,
    world: World<'_>,
    host: &Host,
) -> Option<String> {
    let (old, claim) = (
        host.record()
            .install_disk
            .as_ref()?
            .find(host.server.disks())?,
        host.holder()?.key(),
    );
    let base = base_config::read_with_values(store, &claim, &world.fleet.patch_secrets)
        .await
        .ok()?
        .ok()?;
    let new = delivery::render_as_bound(world, host, &base)
        .ok()?
        .install_disk;
    (new.device != old.device_name
        && new.id.and_then(|id| id.find(host.server.disks())) != Some(old))
    .then(|| {
        format!(
            "the install disk changes from {} to {}",
            old.device_name, new.device
        )
    })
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
        let content_of = Content::of(host);
        let disks = (host.server.disks().iter()).zip(wipe::fates(world, &copy));
        let owner = host.set(world).filter(|set| host.is_owned_by(set));
        Self {
            disks: Vec::from_iter(disks.map(|(disk, (_, fate))| PreviewedDisk {
                disk,
                fate,
                content: content_of(disk),
            })),
            owner: owner.map(|set| set.key()),
        }
    }

    /// Stands for all that a confirmation shows. It is no secret, and proves nothing about who
    /// sends it.
    pub fn fingerprint(world: World, host: &'a Host, request: Option<OperatorRequest>) -> String {
        let (record, preview) = (host.record(), Self::of(world, host, request));
        let disks = (preview.disks.iter())
            .map(|it| json!([it.disk, it.fate.to_string(), it.content == Content::Talos]));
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
