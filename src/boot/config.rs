//! Answers `/configdata`. The fetch is on record before the config leaves.

use std::net::IpAddr;

use ironwake_api::{Assignment, Holder, Kind, Mac, Sensitive, Uuid};
use ironwake_plan::access::{self, Proof};
use ironwake_plan::boot::Target;
use ironwake_plan::config::Rendered;
use ironwake_plan::history::Step;
use ironwake_plan::identity::{self, Marks};
use ironwake_plan::lifecycle::delivery::{self, Fetch};
use ironwake_plan::lifecycle::telemetry::address_change;
use ironwake_plan::{Host, Presence, World, allocation, cluster_identity};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{Refusal, Service};
use crate::admission::RequestKind;
use crate::base_config;
use crate::hosts::Confirm;
use crate::logging::RATIONED;
use crate::metrics::{self, Outcome, Protocol};
use crate::token::Grant;

/// How long the address that fetched a boot script is taken to be that machine's.
const ADDRESS_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ConfigRequest {
    pub uuid: String,
    pub mac: String,
    pub token: Sensitive,
}

impl Service {
    /// `neighbour` is the sender's MAC, if it is on the same link.
    pub async fn config(
        &self,
        request: &ConfigRequest,
        address: IpAddr,
        neighbour: Option<Mac>,
    ) -> Result<Sensitive, Refusal> {
        let (host, proof) = (self.identify(request, address, neighbour))
            .inspect_err(|_| metrics::request(Protocol::Config, Outcome::Missing))?;
        let grant = self.signer.open(request.token.expose(), self.cache.now());
        let fetch = Fetch {
            address,
            reports_directly: (self.scripts.destinations.as_ref())
                .is_some_and(|destinations| destinations.borrow().link.is_none()),
            is_stamped: matches!(
                grant,
                Some((
                    Grant::Config {
                        is_stamped: true,
                        ..
                    },
                    _
                ))
            ),
        };
        let outcome = self.deliver(&host, &proof, fetch).await;
        let refusal = outcome.as_ref().err().map(ToString::to_string);
        let name = host.name();
        let before = self.cache.with_presence(&host, |presence| {
            presence.note_config_answer(self.cache.now(), refusal.clone())
        });
        match &refusal {
            None => {
                self.timeline.note_server(name, Step::ConfigServed, "");
                tracing::info!(server = name, %address, "server {name} fetched its config from {address}");
            }
            Some(why) => {
                self.timeline.note_server(name, Step::ConfigRefused, why);
                if before != refusal {
                    tracing::warn!(target: RATIONED, server = name, %address, "server {name} gets no config: {why}");
                }
            }
        }
        let (config, address_change) = outcome?;
        if let Some(address_change) = address_change {
            let wait = address_change
                .duration_since(self.cache.now())
                .max(SignedDuration::ZERO);
            tokio::time::sleep((wait + address_change::NOTICE).unsigned_abs()).await;
        }
        Ok(config)
    }

    fn identify(
        &self,
        request: &ConfigRequest,
        address: IpAddr,
        neighbour: Option<Mac>,
    ) -> Result<(Host, Proof), Refusal> {
        let view = self.cache.view();
        let world = view.world();
        let unknown = || Refusal::NotFound("no Server has this UUID".to_owned());
        let grant = self.signer.open(request.token.expose(), world.now);
        if let Some((Grant::Config { server, permit, .. }, is_current)) = grant {
            let host = Host::named(world, &server).ok_or_else(unknown)?;
            let proof = match is_current {
                true => Proof::Token(permit),
                false => Proof::ExpiredToken(permit, address),
            };
            return Ok((host, proof));
        }
        let fetched_from = |presence: &Presence| {
            let last = presence.netboots.back()?;
            (!world.has_passed(ADDRESS_LIFETIME, last.at))
                .then(|| (last.address, last.target.clone()))
        };
        // Two show that the address is shared.
        let at_address: Vec<String> = (self.cache.presences().at(address))
            .filter(|(_, presence)| fetched_from(presence).is_some())
            .map(|(uid, _)| uid.to_owned())
            .take(2)
            .collect();
        let host = find(world, request, neighbour, &at_address).ok_or_else(unknown)?;
        let script = fetched_from(&self.cache.presence(&host));
        let proof = Proof::Address {
            address,
            mac: neighbour,
            script_address: (script.filter(|(_, target)| matches!(target, Target::Environment(_))))
                .map(|(from, _)| from),
            is_shared: at_address.iter().any(|uid| *uid != host.record().uid),
        };
        Ok((host, proof))
    }

    /// With the config comes the time from which its machine may leave its address.
    async fn deliver(
        &self,
        cached: &Host,
        proof: &Proof,
        fetch: Fetch,
    ) -> Result<(Sensitive, Option<Timestamp>), Refusal> {
        // Asking the index first keeps a stranger's requests away from the store.
        access::admit(self.cache.view().world(), cached, proof).map_err(Refusal::Forbidden)?;
        let request_kind = match proof {
            Proof::Token(_) | Proof::ExpiredToken(..) => RequestKind::Config,
            Proof::Address { .. } => RequestKind::ConfigWithoutToken,
        };
        let _call = self.admission.call(cached.name(), request_kind)?;
        let store = self.cache.store();
        let claim = (cached.holder().map(Holder::key))
            .ok_or_else(|| Refusal::Forbidden("the server is not allocated".to_owned()))?;
        let base = base_config::read(store, &claim)
            .await?
            .map_err(Refusal::Unavailable)?;
        if let Some(why) = cluster_identity::bars(self.cache.view().world(), cached, &base) {
            return Err(Refusal::Unavailable(why));
        }
        let assignment = self.uncontested_assignment(cached).await?;
        let decide = |world: World, host: &mut Host| {
            access::admit(world, host, proof).map_err(Refusal::Forbidden)?;
            if host.holder() != cached.holder() || host.record().assignment != assignment {
                return Err(Refusal::Unavailable(
                    "the server's claim has just changed".to_owned(),
                ));
            }
            if !host.has_live_claim(world) {
                return Err(Refusal::Forbidden(format!(
                    "{claim} was not given this server"
                )));
            }
            // The whole error can quote a patch, so the boot network gets only its outline.
            let rendered = delivery::render_as_bound(world, host, &base)
                .map_err(|error| Refusal::Unavailable(format!("the server {}", error.brief())))?;
            let is_install = delivery::record(world, host, &rendered, fetch);
            Ok((rendered, is_install))
        };
        let note_delivery = |stored: &Host, outcome: &Result<(Rendered, bool), Refusal>| {
            let (rendered, _) = outcome
                .as_ref()
                .ok()
                .filter(|(_, is_install)| *is_install)?;
            delivery::binding_patch(stored, rendered, &base)
        };
        let lock = self.hosts.write_limiter.lock(cached.name()).await?;
        let changed = (self.hosts).change_locked(&lock, Confirm::Classes, decide, note_delivery);
        let (stored, outcome) = changed.await?.ok_or(Refusal::SessionOver)?;
        let (rendered, is_install) = outcome?;
        let address_change = stored
            .record()
            .reported
            .address_change
            .filter(|_| is_install);
        Ok((
            self.with_reporting(&stored, &rendered.config)?,
            address_change,
        ))
    }

    /// The last guard against two nodes with one address. It needs every binding that is older than
    /// this one, which the index has once its watch has come that far.
    async fn uncontested_assignment(
        &self,
        cached: &Host,
    ) -> Result<Option<Box<Assignment>>, Refusal> {
        let Some(given) = &cached.record().assignment else {
            return Ok(None);
        };
        let index = self.cache.index();
        let version = index.version(&Kind::ServerBinding.named(cached.name()));
        if !version.is_some_and(|version| index.has_watched(Kind::ServerBinding, version)) {
            index.catch_up(Kind::ServerBinding).await?;
        }
        match allocation::contest(&index.fleet(), cached.name(), given) {
            Some(why) => Err(Refusal::Unavailable(why)),
            None => Ok(Some(given.clone())),
        }
    }
}

/// Whom a request without a token asks for. A UUID may be a placeholder or a twin's.
fn find(
    world: World,
    request: &ConfigRequest,
    neighbour: Option<Mac>,
    at_address: &[String],
) -> Option<Host> {
    let servers = &world.fleet.servers;
    let marks = Marks::new(&request.uuid, &request.mac, "");
    let by_mac = |mac: Option<Mac>| {
        let boot_mac = Some(mac?);
        identity::find(
            world.fleet,
            &Marks {
                boot_mac,
                ..marks.clone()
            },
        )
    };
    let by_address = || match at_address {
        [uid] => (world.fleet.server_with_uid(uid)).filter(|server| marks.uuid_agrees_with(server)),
        _ => None,
    };
    let by_name = || {
        let uuid = Uuid::parse(&request.uuid);
        let spellings = uuid.into_iter().flat_map(|uuid| [uuid, uuid.swapped()]);
        (spellings
            .map(|uuid| uuid.to_string())
            .chain([request.uuid.clone()]))
        .find_map(|name| servers.get(&name))
    };
    let server = (by_mac(neighbour).or_else(|| by_mac(marks.boot_mac)))
        .or_else(by_address)
        .or_else(by_name)?;
    Some(Host::of(world, server))
}
