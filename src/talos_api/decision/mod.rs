//! Whether a node has left etcd, or may leave it, from what the nodes say.
//!
//! A member is known by the ID that its own etcd reports. Names and URLs can change, so they never
//! pick the member that leaves.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use super::LeaveError::{self, Unknown, Unsafe};
use super::grpc::quote;
use super::messages::{EtcdMember, EtcdMemberStatus};

/// The state of Talos's `etcd` service.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Healthy,
    /// It runs, and fails Talos's check or has had none yet.
    Unhealthy,
    /// It does not run, and Talos may start it at any time.
    Pending,
    /// It stays stopped until the node reboots.
    Ended,
}

/// What one node's etcd says.
#[derive(Clone)]
pub struct View {
    pub address: IpAddr,
    pub status: EtcdMemberStatus,
    pub members: Result<Vec<EtcdMember>, String>,
}

/// What Talos knows of an etcd that does not answer.
pub struct Remains {
    pub service: Service,
    pub has_data: bool,
    /// The name that it would have as a member. Empty if Talos has not chosen one.
    pub name: String,
    pub addresses: Vec<IpAddr>,
}

/// The etcd of the node that is to leave.
pub enum Own {
    Answering(Service, View),
    Silent(Remains),
}

/// A peer's view, or why it gave none.
pub type Peer = Result<View, String>;

#[derive(Debug, PartialEq)]
pub enum Step {
    HasLeft,
    Leave { id: u64, is_leader: bool },
}

pub fn decide(own: &Own, peers: &[Peer]) -> Result<Step, LeaveError> {
    match own {
        Own::Answering(service, view) => may_leave(*service, view, peers),
        Own::Silent(remains) => has_left(remains, peers),
    }
}

/// Whether a peer still lists the member `id`.
pub fn is_listed(id: u64, peers: &[Peer]) -> Result<bool, LeaveError> {
    let members = agreed_members(None, peers)?;
    Ok(members.iter().any(|member| member.id == id))
}

fn may_leave(service: Service, own: &View, peers: &[Peer]) -> Result<Step, LeaveError> {
    let id = own.status.member_id;
    let stays = |member: &&EtcdMember| member.id != id && !member.is_learner;
    if (own.list()).is_ok_and(|members| !members.iter().any(|member| stays(&member))) {
        return Err(Unsafe("it is etcd's last voting member".to_owned()));
    }
    let members = agreed_members(own.list().ok(), peers)?;
    let Some(member) = members.iter().find(|member| member.id == id) else {
        let why = format!("its etcd runs as member {id:016x}, which its peers do not list");
        return Err(Unknown(why));
    };
    let staying = Vec::from_iter(members.iter().filter(stays));
    let (healthy, others): (Vec<&EtcdMember>, Vec<_>) = (staying.iter().copied())
        .partition(|member| views_of(member, peers).any(|view| view.trouble().is_none()));
    let (healthy, voters) = (healthy.len(), staying.len());
    if healthy <= voters / 2 {
        let cause = others.first().map(|member| trouble_of(member, peers));
        return Err(Unsafe(format!(
            "etcd would be left with {healthy} of {voters} voting members healthy, and no quorum{}",
            cause.map_or(String::new(), |cause| format!("; {cause}"))
        )));
    }
    // Talos waits for its own etcd to be healthy before it leaves, which a learner's never is.
    if member.is_learner || service != Service::Healthy {
        let why = format!(
            "its etcd is not healthy, so it cannot leave as {}",
            named(member)
        );
        return Err(Unknown(why));
    }
    let is_leader = own.status.leader == id;
    Ok(Step::Leave { id, is_leader })
}

/// The node cannot tell its ID, so each member must be shown to be another node.
fn has_left(remains: &Remains, peers: &[Peer]) -> Result<Step, LeaveError> {
    let members = agreed_members(None, peers)?;
    let is_unclaimed = |member: &&EtcdMember| views_of(member, peers).next().is_none();
    let unclaimed = Vec::from_iter(members.iter().filter(is_unclaimed));
    let alike = unclaimed.iter().find(|member| remains.resembles(member));
    // Data lets a node run as a member of any name and URL.
    let could_be_any = remains.has_data || remains.name.is_empty();
    if let Some(member) = alike.or(unclaimed.first().filter(|_| could_be_any)) {
        let why = format!("its etcd does not answer, and it may be {}", named(member));
        return Err(Unknown(why));
    }
    // A healthy etcd is a member of some cluster, if not of this one.
    if remains.service == Service::Healthy {
        return Err(Unknown("its etcd runs, and does not answer".to_owned()));
    }
    // Talos joins the cluster whenever it starts an etcd that has no data.
    if !remains.has_data && remains.service != Service::Ended {
        return Err(Unknown("its etcd is starting, and may yet join".to_owned()));
    }
    Ok(Step::HasLeft)
}

/// The members, if some node lists them and none lists others.
fn agreed_members<'a>(
    own: Option<&'a [EtcdMember]>,
    peers: &'a [Peer],
) -> Result<&'a [EtcdMember], LeaveError> {
    let answers = (peers.iter()).map(|peer| peer.as_ref().map_err(String::clone)?.list());
    let lists = Vec::from_iter(own.into_iter().chain(answers.clone().flatten()));
    let Some(first) = lists.first().copied() else {
        let cause = answers.filter_map(Result::err).next();
        let cause = cause.as_deref().unwrap_or("none is known");
        return Err(Unknown(format!("no peer lists etcd's members; {cause}")));
    };
    let roles =
        |list: &[EtcdMember]| BTreeSet::from_iter(list.iter().map(|it| (it.id, it.is_learner)));
    match lists.iter().all(|list| roles(list) == roles(first)) {
        true => Ok(first),
        false => Err(Unknown("the nodes disagree on etcd's members".to_owned())),
    }
}

fn views_of<'a>(member: &EtcdMember, peers: &'a [Peer]) -> impl Iterator<Item = &'a View> {
    (peers.iter().flatten()).filter(|view| view.status.member_id == member.id)
}

fn trouble_of(member: &EtcdMember, peers: &[Peer]) -> String {
    (views_of(member, peers).find_map(View::trouble))
        .or_else(|| peers.iter().find_map(|peer| peer.as_ref().err().cloned()))
        .unwrap_or_else(|| format!("{} is none of the known peers", named(member)))
}

/// The ID is written as `talosctl etcd remove-member` takes it.
fn named(member: &EtcdMember) -> String {
    match member.hostname.as_str() {
        "" => format!("member {:016x}", member.id),
        name => format!("member {:016x} ({})", member.id, quote(name)),
    }
}

impl View {
    /// A list that lacks its own author, as an empty one does, proves nobody's absence.
    fn list(&self) -> Result<&[EtcdMember], String> {
        let members = self.members.as_ref().map_err(String::clone)?;
        match members.iter().any(|it| it.id == self.status.member_id) {
            true => Ok(members),
            false => Err(format!("etcd at {} does not list itself", self.address)),
        }
    }

    fn trouble(&self) -> Option<String> {
        match self.status.errors.first() {
            Some(error) => Some(format!("etcd at {} reports {}", self.address, quote(error))),
            None => self.list().err(),
        }
    }
}

impl Remains {
    fn resembles(&self, member: &EtcdMember) -> bool {
        let socket = |url: &String| url.split_once("://")?.1.parse::<SocketAddr>().ok();
        let mut sockets = member.peer_urls.iter().filter_map(socket);
        member.hostname.eq_ignore_ascii_case(&self.name)
            || sockets.any(|socket| self.addresses.contains(&socket.ip()))
    }
}
