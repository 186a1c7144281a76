//! The order of the questions and the changes by which a node leaves etcd.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use ironwake_talos::Config;
use rustls::ClientConfig;

use super::LeaveError::{self, Unknown};
use super::credentials::{ADMIN, Authority, READER};
use super::decision::{Own, Peer, Step, View, decide, is_listed};
use super::node::Node;
use super::{Departure, TalosApi};

/// Peers cannot list the members while they elect a leader, which takes a second or two.
const CONFIRMATIONS: usize = 3;
const ELECTION: Duration = Duration::from_secs(1);

pub async fn leave(api: &TalosApi, base: &Config, departure: &Departure) -> Result<(), LeaveError> {
    let unknown = |why: &str| Unknown(why.to_owned());
    let authority = Authority::of(base).map_err(unknown)?;
    let admin = authority.client(ADMIN).map_err(unknown)?;
    let reader = authority.client(READER).map_err(unknown)?;

    // The node is asked before its peers, so that their lists show a join that was under way.
    let (node, own) = ask_node(api, departure, admin).await.map_err(Unknown)?;
    let ask = |address: &IpAddr| ask_peer(api, departure, *address, reader.clone());
    let peers = join_all(departure.peers.iter().map(ask)).await;
    let view = |peer: &Result<(Node, View), String>| Ok(peer.as_ref()?.1.clone());
    let views: Vec<Peer> = peers.iter().map(view).collect();
    let Step::Leave { id, is_leader } = decide(&own, &views)? else {
        return Ok(());
    };

    // Talos offers the lead to the first other member alone, which may be down for good. A leader
    // that leaves regardless costs only an election.
    if is_leader && let Err(why) = node.forfeit_leadership().await {
        tracing::warn!("etcd's leader leaves without a successor: {why}");
    }
    // The peers' word counts: the call can fail after the member is removed.
    let outcome = node.leave().await;
    let witnesses = Vec::from_iter(peers.into_iter().flatten());
    match (is_still_listed(id, &witnesses).await, outcome) {
        (Ok(false), _) => Ok(()),
        (_, Err(why)) => Err(Unknown(why)),
        (Ok(true), Ok(())) => Err(Unknown(format!("its peers still list member {id:016x}"))),
        (Err(error), Ok(())) => Err(error),
    }
}

async fn ask_node(
    api: &TalosApi,
    departure: &Departure,
    tls: Arc<ClientConfig>,
) -> Result<(Node, Own), String> {
    let address = departure.address;
    let node = Node::dial(api, address, tls).await?;
    (node.marks().await?.check(departure.uuid, &departure.macs))
        .map_err(|why| format!("the node at {address} may be another machine: {why}"))?;
    let service = node.service().await?;
    let own = match node.view(service).await {
        Ok(view) => Own::Answering(service, view),
        Err(_) => Own::Silent(node.remains(service).await?),
    };
    Ok((node, own))
}

async fn ask_peer(
    api: &TalosApi,
    departure: &Departure,
    address: IpAddr,
    tls: Arc<ClientConfig>,
) -> Result<(Node, View), String> {
    let node = Node::dial(api, address, tls).await?;
    // Under a second address, the departing node would vouch that its member is another's.
    if node
        .marks()
        .await?
        .check(departure.uuid, &departure.macs)
        .is_ok()
    {
        return Err(format!("the peer at {address} is the same machine"));
    }
    let view = node.view(node.service().await?).await?;
    Ok((node, view))
}

async fn is_still_listed(id: u64, witnesses: &[(Node, View)]) -> Result<bool, LeaveError> {
    let mut attempts = 1;
    loop {
        let views = join_all(witnesses.iter().map(ask_again)).await;
        match is_listed(id, &views) {
            Err(_) if attempts < CONFIRMATIONS => attempts += 1,
            answer => return answer,
        }
        tokio::time::sleep(ELECTION).await;
    }
}

async fn ask_again((node, view): &(Node, View)) -> Peer {
    Ok(View {
        members: node.members().await,
        ..view.clone()
    })
}
