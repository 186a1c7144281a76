//! Moves one record on by what has been heard of its machine, and by its operator's request.

use ironwake_api::{Action, Kind, Phase};
use ironwake_plan::cluster::removal;
use ironwake_plan::config::Rendered;
use ironwake_plan::control_plane::{self, Leaver};
use ironwake_plan::lifecycle::action::{self, Preparation};
use ironwake_plan::lifecycle::{delivery, hand_over, order, telemetry};
use ironwake_plan::{Host, World, cluster_identity};
use ironwake_store::{Error, Store};

use super::bases::Bases;
use super::etcd::Departures;
use super::status;
use crate::cache::Cache;
use crate::talos_api::LeaveError;

/// What there is to do once the record is stored.
#[derive(Default)]
pub struct Sequel {
    pub preparation: Option<Preparation>,
    /// The request waits until the node has left etcd, or cannot be made to.
    pub leaver: Option<Leaver>,
    answered: Option<Action>,
    ignored: Option<String>,
}

/// The part of [`advance`] that needs no request.
pub fn follow_presence(cache: &Cache, world: World, host: &mut Host, bases: &Bases) {
    let presence = cache.presence(host);
    order::note_age(host, &presence);
    hand_over::note_script(world, host, &presence);
    telemetry::follow_lease(host, &presence, |address, uid| {
        cache.is_used_by_another(address, uid)
    });
    if host.phase() == Phase::Failed
        && let Some(Ok(rendered)) = current_config(world, host, bases)
    {
        delivery::retry_if_corrected(host, &rendered);
    }
}

pub fn advance(
    cache: &Cache,
    world: World,
    host: &mut Host,
    bases: &Bases,
    departures: &Departures,
) -> Sequel {
    follow_presence(cache, world, host, bases);
    let mut sequel = Sequel::default();
    match Action::requested(&host.server, host.record().cycle) {
        None => {}
        Some(Err(why)) => {
            host.drop_request();
            sequel.ignored = Some(why);
        }
        Some(Ok(action)) => {
            let config = current_config(world, host, bases);
            let fault = config.map_or(Some(action::NO_BASE_CONFIG.to_owned()), Result::err);
            let fault = fault.or_else(|| {
                let base = bases.of(&host.holder()?.key()).ok()?;
                cluster_identity::bars(world, host, base)
            });
            let is_granted = action::refusal(world, host, action, fault.as_deref()).is_none();
            if is_granted && removal::delays(world, host, action) {
                return sequel;
            }
            let leaver = is_granted.then(|| leaver(world, host, action, bases));
            if let Some(leaver) = leaver.flatten() {
                match departures.outcome(&leaver) {
                    None => {
                        sequel.leaver = Some(leaver);
                        return sequel;
                    }
                    Some(Err(LeaveError::Unsafe(why))) => {
                        host.advance_cycle(format!(
                            "{action} was refused, since the node cannot leave etcd: {why}; repair \
                             or remove the other members first"
                        ));
                        return sequel;
                    }
                    // Where Talos cannot be asked, the operator's word stands for it.
                    Some(Ok(()) | Err(LeaveError::Unknown(_))) => {}
                }
            }
            sequel.preparation = action::answer(world, host, action, fault.as_deref());
            let is_done = sequel.preparation.is_none() && host.record().refusal.is_empty();
            sequel.answered = is_done.then_some(action);
        }
    }
    sequel
}

/// The machine, if it should leave etcd before this action.
fn leaver(world: World, host: &Host, action: Action, bases: &Bases) -> Option<Leaver> {
    let set = host
        .holder()?
        .set()
        .filter(|_| action.destroys() && !removal::has_left(host))?;
    let base = bases.of(&set).ok();
    let peers = control_plane::may_be_in_etcd(host, base)
        .then(|| control_plane::peers(world, host, base))?;
    (!peers.is_empty()).then(|| Leaver::new(host, &peers))
}

pub fn current_config(
    world: World,
    host: &Host,
    bases: &Bases,
) -> Option<Result<Rendered, String>> {
    let claim = (host.holder().filter(|_| host.has_live_claim(world)))?.key();
    Some(bases.of(&claim).map_err(str::to_owned).and_then(|base| {
        delivery::render_as_bound(world, host, base).map_err(|error| format!("the server {error}"))
    }))
}

pub async fn follow_up(store: &dyn Store, host: &Host, sequel: Sequel) -> Result<(), Error> {
    let server = &*host.server;
    if let Some(why) = sequel.ignored {
        status::notify(store, server, true, "RequestIgnored", &why).await;
    }
    if let Some(action) = sequel.answered {
        let message = format!("an operator asked for {action}");
        status::notify(store, server, false, "ActionAccepted", &message).await;
    }
    match sequel.preparation {
        None | Some(Preparation::Wait) => {}
        Some(Preparation::Shrink { set, patch }) => drop(store.patch(&set, patch).await?),
        Some(Preparation::RestoreBinding(binding)) => {
            store
                .create(&Kind::ServerBinding.named(host.name()), binding)
                .await?;
        }
    }
    Ok(())
}
