//! Answers Talos when it asks for its config, or whether to go on with the one that it has. The
//! request is on record before the answer leaves.

use ironwake_api::REPORTING_ANNOTATION;
use ironwake_api::{Mac, Sensitive, Uuid};
use ironwake_plan::access::{self, Proof};
use ironwake_plan::boot::Target;
use ironwake_plan::config::Rendered;
use ironwake_plan::history::Step;
use ironwake_plan::identity::{self, Marks};
use ironwake_plan::lifecycle::delivery::{self, Fetch};
use ironwake_plan::lifecycle::hand_over;
use ironwake_plan::lifecycle::telemetry::address_change;
use ironwake_plan::{Host, Peer, Presence, World};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::json;

use super::{Refusal, Service};
use crate::admission::RequestKind;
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

/// A request, and the Server that it is for.
struct Asking {
    host: Host,
    peer: Peer,
    proof: Proof,
    is_stamped: bool,
    /// The fingerprint of the config that Talos has.
    embedded: Option<String>,
}

impl Service {
    pub async fn config(&self, request: &ConfigRequest, peer: Peer) -> Result<Sensitive, Refusal> {
        let asking = self.identify(request, peer);
        let asking =
            asking.inspect_err(|_| metrics::request(Protocol::Config, Outcome::Missing))?;
        if asking.embedded.is_some() {
            return Err(Refusal::Forbidden(
                "this token fetches no config".to_owned(),
            ));
        }
        let (host, rendered) = self.answer(&asking).await?;
        // Those of a schematic too, which may name a SideroLink of its own.
        let args = self.launch_for(&host).map(|launch| launch.args);
        self.with_reporting(&host, &rendered.config, &args.unwrap_or_default())
    }

    /// Lets Talos go on with its embedded config.
    pub async fn authorize(&self, request: &ConfigRequest, peer: Peer) -> Result<(), Refusal> {
        match self.identify(request, peer) {
            Ok(asking) if asking.embedded.is_some() => self.answer(&asking).await.map(drop),
            _ => Err(Refusal::BadToken),
        }
    }

    async fn answer(&self, asking: &Asking) -> Result<(Host, Rendered), Refusal> {
        let outcome = self.deliver(asking).await;
        let (host, address) = (&asking.host, asking.peer.address);
        let name = host.name();
        match &outcome {
            Ok(_) => {
                self.note_config_answer(host, None);
                self.timeline.note_server(name, Step::ConfigServed, "");
                tracing::info!(server = name, %address, "server {name} fetched its config from {address}");
            }
            Err(why) if asking.peer.is_stranger_to(host) => {
                metrics::request(Protocol::Config, Outcome::Refused);
                tracing::warn!(target: RATIONED, server = name, %address, "a stranger gets no config of server {name}: {why}");
            }
            Err(why) => self.note_config_answer(host, Some(why.to_string())),
        }
        let (stored, rendered, is_install) = outcome?;
        if let Some(moment) = (stored.record().reported.address_change).filter(|_| is_install) {
            let wait = moment
                .duration_since(self.cache.now())
                .max(SignedDuration::ZERO);
            tokio::time::sleep((wait + address_change::NOTICE).unsigned_abs()).await;
        }
        Ok((stored, rendered))
    }

    pub(super) fn note_config_answer(&self, host: &Host, refusal: Option<String>) {
        let before = self.cache.with_presence(host, |presence| {
            presence.note_config_answer(self.cache.now(), refusal.clone())
        });
        let (name, Some(why)) = (host.name(), &refusal) else {
            return;
        };
        self.timeline.note_server(name, Step::ConfigRefused, why);
        if before != refusal {
            tracing::warn!(target: RATIONED, server = name, "server {name} gets no config: {why}");
        }
    }

    fn identify(&self, request: &ConfigRequest, peer: Peer) -> Result<Asking, Refusal> {
        let view = self.cache.view();
        let world = view.world();
        let unknown = || Refusal::NotFound("no Server has this UUID".to_owned());
        let grant = self.signer.open(request.token.expose(), world.now);
        if let Some((
            Grant::Config {
                server,
                permit,
                is_stamped,
                embedded,
            },
            is_current,
        )) = grant
        {
            return Ok(Asking {
                host: Host::named(world, &server).ok_or_else(unknown)?,
                peer,
                proof: match (is_current, &embedded) {
                    (true, None) => Proof::Token(permit),
                    (true, Some(_)) => Proof::Embedded(permit),
                    (false, _) => Proof::ExpiredToken(permit),
                },
                is_stamped,
                embedded,
            });
        }
        let fetched_from = |presence: &Presence| {
            let last = presence.netboots.back()?;
            (!world.has_passed(ADDRESS_LIFETIME, last.at))
                .then(|| (last.address, last.target.clone()))
        };
        // Two show that the address is shared.
        let at_address: Vec<String> = (self.cache.presences().at(peer.address))
            .filter(|(_, presence)| fetched_from(presence).is_some())
            .map(|(uid, _)| uid.to_owned())
            .take(2)
            .collect();
        let host = find(world, request, peer.mac, &at_address).ok_or_else(unknown)?;
        let script = fetched_from(&self.cache.presence(&host));
        let proof = Proof::Address {
            script_address: (script.filter(|(_, target)| matches!(target, Target::Environment(_))))
                .map(|(from, _)| from),
            is_shared: at_address.iter().any(|uid| *uid != host.record().uid),
        };
        Ok(Asking {
            host,
            peer,
            proof,
            is_stamped: false,
            embedded: None,
        })
    }

    /// Gives the host as it is stored, its config, and whether Talos may install from that.
    async fn deliver(&self, asking: &Asking) -> Result<(Host, Rendered, bool), Refusal> {
        let Asking {
            host: cached,
            proof,
            peer,
            ..
        } = asking;
        // Asking the index first keeps a stranger's requests away from the store.
        access::admit(self.cache.view().world(), cached, proof, *peer)
            .map_err(Refusal::Forbidden)?;
        let request_kind = match proof {
            Proof::Address { .. } => RequestKind::ConfigWithoutToken,
            _ => RequestKind::Config,
        };
        let _call = self.admission.call(cached.name(), request_kind)?;
        let base = self.base(cached).await??;
        let fetch = Fetch {
            address: peer.address,
            reports_directly: (self.scripts.destinations.as_ref())
                .is_some_and(|destinations| destinations.borrow().link.is_none()),
            is_stamped: asking.is_stamped,
        };
        let decide = |world: World, host: &mut Host| {
            access::admit(world, host, proof, *peer).map_err(Refusal::Forbidden)?;
            let rendered = base.render(world, host)?;
            if (asking.embedded.iter()).any(|it| *it != rendered.summary().fingerprint) {
                delivery::retry_if_corrected(host, &rendered);
                hand_over::note_stale_config(host);
                return Err(Refusal::Forbidden(
                    "the config has changed since Talos was started; netboot the machine again"
                        .to_owned(),
                ));
            }
            let is_install = delivery::record(world, host, &rendered, fetch);
            Ok((rendered, is_install))
        };
        let note_delivery = |stored: &Host, outcome: &Result<(Rendered, bool), Refusal>| {
            let (rendered, _) = outcome
                .as_ref()
                .ok()
                .filter(|(_, is_install)| *is_install)?;
            let mut patch = delivery::binding_patch(stored, rendered, &base.config)?;
            let args = self
                .launch_for(stored)
                .map(|launch| launch.args)
                .unwrap_or_default();
            let reporting = self
                .reporting(stored, &rendered.config, &args)
                .without_token();
            patch["metadata"]["annotations"][REPORTING_ANNOTATION] =
                json!(json!(reporting).to_string());
            Some(patch)
        };
        let lock = self.hosts.write_limiter.lock(cached.name()).await?;
        let changed = (self.hosts).change_locked(&lock, Confirm::Classes, decide, note_delivery);
        let (stored, outcome) = changed.await?.ok_or(Refusal::SessionOver)?;
        outcome.map(|(rendered, is_install)| (stored, rendered, is_install))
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
