//! A connection to one node, and what Ironwake asks of its identity and its etcd.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use rustls::ClientConfig;

use super::TalosApi;
use super::decision::{Remains, Service, View};
use super::grpc::{Connection, Fault, MALFORMED};
use super::identity::Marks;
use super::messages::{
    EtcdMember, EtcdMemberListRequest, EtcdMemberStatus, EtcdMembers, EtcdSpec, EtcdStatus,
    FileInfo, LinkStatus, ListRequest, Reply, Resource, ResourceItem, ResourceQuery, ServiceList,
    SystemInformation,
};

/// How many times longer than a read each change may take. Leaving includes stopping etcd.
const FORFEITING: u32 = 2;
const LEAVING: u32 = 10;

const LIST: &str = "cosi.resource.State/List";

pub struct Node {
    pub(super) connection: Connection,
    pub(super) patience: Duration,
}

impl Node {
    pub async fn dial(
        api: &TalosApi,
        address: IpAddr,
        tls: Arc<ClientConfig>,
    ) -> Result<Self, String> {
        let address = SocketAddr::new(address.to_canonical(), api.port);
        Ok(Self {
            connection: Connection::open(address, tls, api.patience).await?,
            patience: api.patience,
        })
    }

    pub async fn marks(&self) -> Result<Marks, String> {
        let (systems, links) = tokio::try_join!(
            self.resources::<SystemInformation>(
                "hardware",
                "SystemInformations.hardware.talos.dev"
            ),
            self.resources::<LinkStatus>("network", "LinkStatuses.net.talos.dev"),
        )?;
        let uuid = systems.first().map_or("", |system| &system.uuid);
        Ok(Marks::new(uuid, &links))
    }

    pub async fn service(&self) -> Result<Service, String> {
        let list: ServiceList = self.unary("ServiceList", (), self.patience).await?;
        let Some(etcd) = list.services.into_iter().find(|it| it.id == "etcd") else {
            return Ok(Service::Pending);
        };
        Ok(match etcd.state.as_str() {
            "Running" if etcd.health.is_some_and(|it| it.healthy) => Service::Healthy,
            "Running" => Service::Unhealthy,
            "Finished" | "Failed" => Service::Ended,
            _ => Service::Pending,
        })
    }

    /// What the node's own etcd says. Talos would wait out the deadline for one that is stopped.
    pub async fn view(&self, service: Service) -> Result<View, String> {
        let address = self.connection.address();
        if matches!(service, Service::Pending | Service::Ended) {
            return Err(format!("etcd does not run at {address}"));
        }
        let (status, members) = tokio::join!(self.status(), self.members());
        Ok(View {
            address,
            status: status?,
            members,
        })
    }

    async fn status(&self) -> Result<EtcdMemberStatus, String> {
        let reply: EtcdStatus = self.unary("EtcdStatus", (), self.patience).await?;
        (reply.member_status).ok_or_else(|| self.connection.fault("EtcdStatus", MALFORMED).text)
    }

    /// The read is linearizable, so the list is current, and proves that this member has a quorum.
    pub async fn members(&self) -> Result<Vec<EtcdMember>, String> {
        let request = EtcdMemberListRequest { query_local: true };
        let reply = self.unary::<EtcdMembers>("EtcdMemberList", request, self.patience);
        Ok(reply.await?.members)
    }

    pub async fn remains(&self, service: Service) -> Result<Remains, String> {
        let has_data = self.has_etcd_data().await?;
        let specs = self.resources::<EtcdSpec>("etcd", "EtcdSpecs.etcd.talos.dev");
        let spec = specs.await?.pop().unwrap_or_default();
        let advertised = spec.advertised_addresses.iter().filter_map(|it| {
            let v4 = <[u8; 4]>::try_from(&*it.ip).map(IpAddr::from);
            (v4.or_else(|_| <[u8; 16]>::try_from(&*it.ip).map(IpAddr::from))).ok()
        });
        Ok(Remains {
            service,
            has_data,
            addresses: advertised.chain([self.connection.address()]).collect(),
            name: spec.name,
        })
    }

    pub async fn forfeit_leadership(&self) -> Result<(), String> {
        Ok((self.unary("EtcdForfeitLeadership", (), self.patience * FORFEITING)).await?)
    }

    /// Talos removes the member, stops etcd and deletes its data.
    pub async fn leave(&self) -> Result<(), String> {
        Ok((self.unary("EtcdLeaveCluster", (), self.patience * LEAVING)).await?)
    }

    /// Listing the parent fails while /var is not mounted, when the data would seem to be gone.
    pub async fn has_etcd_data(&self) -> Result<bool, String> {
        Ok(self.holds("/var/lib", "etcd").await? && self.holds("/var/lib/etcd", "member").await?)
    }

    async fn holds(&self, folder: &str, name: &str) -> Result<bool, String> {
        let path = "machine.MachineService/List";
        let request = ListRequest {
            root: folder.to_owned(),
        };
        let files: Vec<FileInfo> = self.connection.call(path, request, self.patience).await?;
        match files.iter().find(|file| !file.error.is_empty()) {
            Some(file) => Err(self.connection.fault(path, &file.error).text),
            None => Ok(files.iter().any(|file| file.relative_name == name)),
        }
    }

    pub(super) async fn resources<T: Message + Default>(
        &self,
        namespace: &str,
        kind: &str,
    ) -> Result<Vec<T>, String> {
        let all = self.list(namespace, kind).await?;
        all.iter().map(|resource| self.spec_of(resource)).collect()
    }

    pub(super) async fn list(&self, namespace: &str, kind: &str) -> Result<Vec<Resource>, String> {
        let query = ResourceQuery {
            namespace: namespace.to_owned(),
            kind: kind.to_owned(),
        };
        let items: Vec<ResourceItem> = self.connection.call(LIST, query, self.patience).await?;
        let resources: Option<Vec<Resource>> = items.into_iter().map(|it| it.resource).collect();
        resources.ok_or_else(|| self.connection.fault(LIST, MALFORMED).text)
    }

    pub(super) fn spec_of<T: Message + Default>(&self, resource: &Resource) -> Result<T, String> {
        (resource
            .spec
            .as_ref()
            .and_then(|spec| T::decode(&*spec.proto_spec).ok()))
        .ok_or_else(|| self.connection.fault(LIST, MALFORMED).text)
    }

    pub(super) async fn unary<T: Message + Default>(
        &self,
        method: &str,
        request: impl Message + 'static,
        deadline: Duration,
    ) -> Result<T, Fault> {
        let path = format!("machine.MachineService/{method}");
        let replies: Vec<Reply> = self.connection.call(&path, request, deadline).await?;
        let item = replies.first().and_then(|reply| reply.messages.first());
        (item.and_then(|item| T::decode(item.as_slice()).ok()))
            .ok_or_else(|| self.connection.fault(method, MALFORMED))
    }
}
